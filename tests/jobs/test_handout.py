"""Nobody is handed out who must not be: ids, the cooldown, the cap, the newest list and the arms."""

import pandas as pd
import pytest

from evalcore.errors import Refused, SourceError
from evalcore.jobs.contact import decisions
from evalcore.jobs.contact.export_list import export
from evalcore.jobs.contact.restored import restored
from tests.support.desk import Desk, customers, sunday
from tests.support.promises import backed_up, restore


def padded(week, form="{:05d}"):
    """The same customers with nearly the same scores, so that a forgotten cooldown lists the same ones."""
    frame = customers(0)
    frame["score"] = 0.9 * frame["score"] + 0.1 * customers(week + 1)["score"]
    return frame.assign(customer_id=[form.format(number) for number in range(len(frame))])


def pausing(result):
    return {finding.code for finding in result.check.pauses}


def resume(desk, at, incident=1):
    return decisions.resume(desk.programme, at, incident, by="ana", cause="c", fix="f")


@pytest.mark.parametrize("form", ["{}", "DE-{:05d}", "{:05d}_de", "{:08d}"])
@pytest.mark.parametrize("weeks", [1, 5])
def test_ids_that_change_their_form_pause(desk, form, weeks):
    for week in range(weeks):
        assert desk.check(week, padded(week)).open
    assert pausing(desk.check(weeks, padded(weeks, form))) == {"ids_changed"}


def test_a_few_ids_that_lose_their_zeros_pause(desk):
    desk.check(0, padded(0, "{:03d}"))
    desk.check(1, padded(1, "{:03d}"))
    assert pausing(desk.check(2, padded(2, "{}"))) == {"ids_changed"}  # only 100 of 2,000 had a zero


def test_wholly_new_ids_pause_until_mended_and_no_override_releases_them(desk):
    desk.backfill(map(padded, range(3)))
    for week in (3, 4, 5):
        assert pausing(desk.check(week, padded(week, "{:x}x9"))) == {"ids_changed"}
    with pytest.raises(Refused, match="No override"):
        decisions.override(desk.programme, desk.at(5, hour=7), 1, by="ana", reason="r", days=7)
    assert pausing(desk.check(5, padded(5), hour=8)) == set()


def test_accepted_ids_wait_for_the_cooldown_of_the_old_ones(desk):
    for week in range(3):
        desk.check(week, padded(week))
    desk.check(3, padded(3, "DE-{}"))
    decisions.approve(desk.programme, desk.at(3, hour=7), "unversioned", by="ana", reference=[sunday(3)])
    found = [pausing(desk.check(week, padded(week, "DE-{}"), hour=8)) for week in range(3, 7)]
    assert found == [{"cooldown_unknown"}] * 3 + [set()]


def test_a_pin_does_not_vouch_for_another_file_of_that_week(desk):
    desk.backfill(map(padded, range(3)))
    decisions.pause(desk.programme, desk.at(3, hour=5), by="ana", reason="r")
    desk.check(3, padded(3))
    decisions.approve(desk.programme, desk.at(3, hour=7), "unversioned", by="ana", reference=[sunday(3)])
    assert pausing(desk.check(3, padded(3, "{}"), hour=8)) == {"ids_changed"}
    assert pausing(desk.check(3, padded(3).assign(score=1 - padded(3)["score"]), hour=9)) >= {"reversed_scores"}


def test_a_programme_of_new_customers_each_week_stays_open(desk):
    for week in range(6):
        ids = [f"{week * 2000 + number:07d}" for number in range(2000)]
        assert desk.check(week, customers(week).assign(customer_id=ids)).open


@pytest.mark.parametrize("checked_first", [False, True])
def test_the_cooldown_counts_from_the_day_that_the_list_could_go_out(desk, checked_first):
    if checked_first:
        desk.check(0, padded(0), hour=4)
    decisions.pause(desk.programme, desk.at(0, hour=5), by="ana", reason="r")
    desk.check(0, padded(0))
    resume(desk, desk.at(0, day=4))
    thursday, again = set(desk.gate(0, day=4).customers), []
    for week in range(1, 6):
        desk.check(week, padded(week))
        again.append(bool(thursday & set(desk.gate(week).customers)))
    assert again == [False, False, False, False, True]  # after 24 days they are still left alone


def test_a_submitted_list_with_customers_in_the_cooldown_pauses_and_an_override_withholds_them(desk):
    desk.set(batches={"listed": "listed"})
    best = padded(0)["score"].rank(ascending=False)
    desk.check(0, padded(0).assign(listed=best <= 50))
    first = set(desk.gate(0).customers)
    assert pausing(desk.check(1, padded(1).assign(listed=best <= 100))) == {"listed_in_cooldown"}
    decisions.override(desk.programme, desk.at(1, hour=7), 1, by="ana", reason="r", days=7)
    answer = desk.gate(1)
    assert answer.customers and not first & set(answer.customers) and answer.withheld == len(first)


def test_a_clock_set_back_does_not_reopen_an_older_list(desk):
    desk.check(0, padded(0))
    desk.check(1, padded(1), hour=1)
    assert not desk.gate(0, day=3).open and not desk.check(0, day=3).open
    desk.set(timezone="America/New_York")
    assert not desk.gate(0, day=6, hour=13).open  # the instant of the second check


def test_a_cap_lowered_in_midweek_hands_out_only_the_first_places(desk):
    desk.check(0, padded(0))
    whole = desk.gate(0).customers
    answer = desk.set(contact={"cap": 20}).gate(0, day=3)
    assert 10 < len(answer.customers) <= 20 and answer.customers == whole[: len(answer.customers)]
    assert answer.withheld == len(whole) - len(answer.customers)


def test_a_cooldown_raised_in_midweek_withholds_last_weeks_customers(desk):
    desk.set(contact={"cooldown_days": 0})
    desk.check(0, padded(0))
    first = set(desk.gate(0).customers)
    desk.check(1, padded(1))
    assert first & set(desk.gate(1).customers)
    assert not first & set(desk.set(contact={"cooldown_days": 28}).gate(1, day=2).customers)


def test_customers_contacted_with_no_holdout_keep_their_arm(desk):
    desk.set(contact={"cooldown_days": 0, "holdout_share": 0.0})
    desk.check(0, padded(0))
    contacted = set(desk.gate(0).customers)
    desk.set(contact={"holdout_share": 0.5}).check(1, padded(1))
    listed = set(padded(1).nlargest(200, "score")["customer_id"])
    assert len(contacted & listed) > 150 and contacted & listed <= set(desk.gate(1).customers)


@pytest.fixture
def rewound(tmp_path, no_pages):
    """A ledger from before the release of week 1, and the customers of that release."""
    desk = Desk(tmp_path)
    desk.check(0, padded(0))
    backup = backed_up(tmp_path)
    desk.check(1, padded(1))
    lost = desk.gate(1).customers
    restore(tmp_path, backup)
    assert not restored(desk.programme, desk.at(1, day=2), by="ana").open
    return desk, lost


def test_a_restore_resumes_only_with_the_lost_lists_or_a_waiver(rewound):
    desk, _ = rewound
    with pytest.raises(Refused):
        resume(desk, desk.at(1, day=3))
    with pytest.raises(Refused):
        decisions.override(desk.programme, desk.at(1, day=3), 1, by="ana", reason="r", days=7)
    restored(desk.programme, desk.at(1, day=3), by="ana", waiver="Nothing was sent.")
    assert resume(desk, desk.at(1, day=3)).incidents == ()


@pytest.mark.parametrize("source", ["csv", "json", "log"])
def test_the_lost_lists_return_to_the_cooldown_and_their_week_gets_no_second_list(rewound, source):
    desk, lost = rewound
    if source == "log":
        pd.DataFrame({"customer_id": lost, "contacted_at": sunday(1)}).to_csv(desk.folder / "log.csv", index=False)
        restored(desk.set(contact_log={"path": "log.csv"}).programme, desk.at(1, day=3), by="ana", contact_log=True)
    else:
        export(lost, path := desk.folder / f"list_{sunday(1)}.{source}")
        restored(desk.programme, desk.at(1, day=3), by="ana", lists=[path])
    resume(desk, desk.at(1, day=3))
    assert not desk.check(1, day=4).open
    assert desk.check(2, padded(2)).open and not set(lost) & set(desk.gate(2).customers)


def test_a_file_that_is_no_exported_list_recovers_nothing(rewound):
    desk, _ = rewound
    (desk.folder / "labels.txt").write_text("id\n7\n")
    with pytest.raises(SourceError, match=r"labels\.txt"):
        restored(desk.programme, desk.at(1, day=3), by="ana", lists=[desk.folder / "labels.txt"])


def test_a_monthly_list_that_was_reopened_late_keeps_its_cooldown_under_a_daily_schedule(desk):
    desk.set(schedule={"every": "month", "on": 4}, contact={"cooldown_days": 10}).check(0, padded(0))
    decisions.pause(desk.programme, desk.at(1), by="ana", reason="A holiday.")
    resume(desk, desk.at(3, day=4))
    first = set(desk.gate(3, day=4).customers)
    desk.values["schedule"] = {"every": "day"}
    desk.set().check(4, padded(1))
    assert first and desk.gate(4).customers and not first & set(desk.gate(4).customers)
