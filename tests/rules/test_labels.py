from datetime import UTC, date

import pandas as pd
import pytest

from evalcore.errors import SourceError
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.models.record import matured
from evalcore.rules.schedule import DAY, Schedule
from tests.support.desk import FIRST, customers, sunday, worked_example


def few(*ids):
    return pd.DataFrame({"customer_id": ids, "score": [0.9 - n / 100 for n in range(len(ids))]})


def own_customers(week):
    """The worked example on customers whom no other week has."""
    frame = worked_example()
    return frame.assign(customer_id=frame["customer_id"] + f"-{week}")


def test_a_range_holds_its_sundays_and_both_ends():
    assert Schedule(UTC).between(date(2026, 1, 4), date(2026, 1, 18)) == [sunday(0), sunday(1), sunday(2)]
    assert Schedule(UTC).between(date(2026, 1, 5), date(2026, 1, 17)) == [sunday(1)]


@pytest.mark.parametrize(
    ("zone", "day", "inside", "outside"),
    [
        (
            "Asia/Shanghai",
            date(2026, 1, 4),
            ["2026-01-03T16:00:00Z", "2026-02-02T15:59:59Z", "2026-02-02T23:59:59+08:00", "2026-02-02 23:59:59"],
            ["2026-01-03T15:59:59Z", "2026-02-02T16:00:00Z", "2026-02-03T00:00:00+08:00", "2026-02-03"],
        ),
        (
            "America/New_York",
            date(2026, 3, 8),
            ["2026-03-08T05:00Z", "2026-04-07T03:59Z"],
            ["2026-03-08T04:59Z", "2026-04-07T04:00Z"],
        ),
        (
            "America/New_York",
            date(2026, 11, 1),
            ["2026-11-01T04:00Z", "2026-12-01T04:59Z"],
            ["2026-11-01T03:59Z", "2026-12-01T05:00Z"],
        ),
    ],
)
def test_there_is_one_day_30_boundary(desk, zone, day, inside, outside):
    week, times = (day - FIRST).days // 7, inside + outside
    ids = [f"c{n}" for n in range(len(times))]
    desk.set(timezone=zone, contact={"cap": len(inside)}).events = list(zip(ids, times, strict=True))
    desk.backfill([few(*ids)], first=week)
    assert tuple(vars(desk.show(week).scorecard.confusion).values()) == (len(inside), 0, 0, len(outside))


def test_maturity_needs_the_declared_day_and_that_day_past(desk):
    desk.check(0, worked_example())
    desk.events.append(("somebody", str(sunday(8))))
    assert desk.evaluate(9, through=sunday(0) + DAY * 28).labels.scored == ()
    desk.labels(through=sunday(0) + DAY * 29)
    assert evaluate(desk.programme, desk.at(0, day=29, hour=23)).labels.scored == ()
    assert evaluate(desk.programme, desk.at(0, day=30, hour=0)).labels.scored == (sunday(0),)


def test_ids_are_text_and_a_customer_deleted_upstream_still_counts(desk):
    desk.set(contact={"holdout_share": 0, "cap": 1}).check(0, few("007", "7", "NA"))
    (desk.folder / f"scores_{sunday(0)}.csv").unlink()
    desk.events = [("7", "2026-01-09"), ("NA", "2026-01-09")]
    desk.evaluate(5)
    assert tuple(vars(desk.show(0).scorecard.confusion).values()) == (0, 1, 2, 0)


def test_churn_can_be_the_absence_of_an_event(desk):
    desk.set(labels={"churn_is": "no_event"}).events = [("a", "2026-01-09"), ("a", "2026-01-10"), ("b", "2026-02-03")]
    desk.backfill([few("a", "b", "c")])
    assert desk.show(0).scorecard.positives == 2


@pytest.mark.parametrize(("rule", "positives", "excluded"), [("churn", 2, 0), ("not_churn", 1, 0), ("exclude", 1, 1)])
def test_suspended_accounts_follow_the_declared_rule(desk, rule, positives, excluded):
    desk.set(labels={"suspended": {"column": "kind", "values": ["hold"], "rule": rule}}).check(0, few("a", "b", "c"))
    desk.labels(through=sunday(5))
    rows = "a,2026-01-05,hold\na,2026-01-09,cancel\nb,2026-01-09,hold\n"
    (desk.folder / "labels.csv").write_text(f"customer_id,occurred_at,kind\n{rows}")
    evaluate(desk.programme, desk.at(6))
    card = desk.show(0).scorecard
    assert (card.positives, card.excluded) == (positives, excluded)


def test_a_late_label_revises_just_the_batches_that_it_touches(desk):
    desk.backfill([customers(week, 300) for week in range(8)])
    desk.events += [("c5", str(sunday(5) + DAY * 3)), ("a stranger", str(sunday(7)))]
    assert desk.evaluate(13).labels.revised == tuple(map(sunday, [2, 3, 4, 5]))
    assert [each.positives for each in desk.show(2).revisions] == [0, 1]
    assert desk.evaluate(14).labels.revised == ()


@pytest.mark.parametrize("fault", ["emptied", "receded", "silent", "other ids"])
def test_a_failing_feed_is_never_blamed_on_the_model(desk, fault):
    desk.set(contact={"threshold": 0.5}, acceptance={"precision": 0.5}).backfill(map(own_customers, range(5)))
    sound, before = list(desk.events), desk.show(4).scorecard
    for week in range(9, 16):
        desk.check(week, own_customers(week))
    later = desk.events[len(sound) :]
    desk.events = {"emptied": [], "silent": sound, "other ids": sound + [(f"0{i}", t) for i, t in later]}.get(
        fault, sound + later
    )
    found = desk.evaluate(20, through=sunday(2) if fault == "receded" else None)
    assert [each.incident.rule for each in found.situation.incidents] == ["blind"]
    assert desk.show(4).scorecard == before
    alerts = desk.alerts(20)
    assert alerts["label_feed"] == "firing" and alerts["precision"] in ("ok", "unknown")
    desk.events = sound + later
    desk.evaluate(21)
    assert desk.alerts(21)["label_feed"] == "ok" and desk.show(15).scorecard.positives == 100


def test_a_feed_that_rightly_shrank_can_be_accepted(desk):
    desk.backfill([worked_example()])
    del desk.events[40:]
    assert desk.evaluate(6).labels.revised == ()
    assert desk.evaluate(6, accept_labels=True).labels.revised == (sunday(0),)
    assert desk.evaluate(7).labels.findings == () and desk.show(0).scorecard.positives == 40


def test_a_feed_that_keeps_only_its_last_months_erases_nothing(desk):
    desk.backfill(map(own_customers, range(20)))
    desk.events = [event for event in desk.events if event[1] >= str(sunday(8))]
    assert desk.evaluate(25).labels.revised == () and desk.alerts(25)["label_feed"] == "ok"
    assert desk.evaluate(25, accept_labels=True).labels.revised == () and desk.show(7).scorecard.positives == 100


def test_a_short_rolling_feed_wears_no_window_down_and_blocks_no_new_one(desk):
    log = [(f"c{n}", FIRST + DAY * n) for n in range(120)]
    for day in range(0, 112, 2):
        if day % 14 == 0:
            desk.check(day // 7, customers(day, 200))
        desk.events = [event for event in log if day - 45 <= (event[1] - FIRST).days < day]
        desk.labels(through=FIRST + DAY * (day - 1))
        evaluate(desk.programme, desk.at(0, day, 7))
    assert all(27 <= desk.show(week).scorecard.positives <= 30 for week in range(0, 12, 2))
    assert desk.alerts(16)["label_feed"] == "ok"


@pytest.mark.parametrize("frequency", ["ME", "W-MON"])
def test_cancellations_on_billing_days_are_no_fault_of_the_feed(desk, frequency):
    days = pd.date_range("2025-10-01", "2026-06-20", freq=frequency)
    usual = 200 if frequency == "ME" else 50
    counts = [usual if day < pd.Timestamp("2026-03-15") else usual * 3 // 4 for day in days]
    desk.events = [(f"c{(n * 53 + k) % 2000}", str(day.date())) for n, day in enumerate(days) for k in range(counts[n])]
    done = desk.backfill([customers(week) for week in range(19)])
    assert done.labels.findings == () and len(done.labels.scored) == 19
    assert [week for week in range(19) if desk.show(week).scorecard.doubt or desk.show(week).early.doubt] == []


def test_rows_passed_over_and_labels_in_doubt_are_reported_at_once(desk):
    desk.events = [("C1", "2026-01-09"), ("c2", "#N/A")]
    found = desk.backfill([customers(0)]).labels.findings
    assert [each.code for each in found] == ["file_layout", "labels_doubted"] and "no occurred_at" in found[0].message


def test_a_backfill_mends_imported_labels_and_an_evaluation_finds_late_ones(desk):
    desk.backfill([worked_example()])
    desk.events.append(("c999", "2026-01-09"))
    desk.backfill([worked_example()])
    desk.events.append(("c998", "2026-01-09"))
    desk.evaluate(7)
    assert [each.known_at for each in desk.show(0).revisions] == [
        desk.at(0, 30, 0),
        desk.at(0, 30, 0),
        desk.at(7, hour=5),
    ]


@pytest.mark.parametrize(
    ("text", "day"),
    [("2026-02-02 03:00", 1), ("2026-02-02T20:00:00Z", 2), ("2026-02-02 23:59:59", 2), ("2026-02-02 00:00:00", 2)],
)
def test_part_of_a_day_is_not_a_complete_day(desk, text, day):
    desk.set(labels={"encoding": "gb18030"}).labels(through=f"\ufeff{text}")
    assert evaluate(desk.programme, desk.at(9)).labels.complete_through == date(2026, 2, day)


@pytest.mark.parametrize("row", ["CUST00001,2026/10/6 8:30 AM", "CUST00001", "ana@example.com,2026年1月6日"])
def test_a_log_with_no_header_is_refused_without_quoting_a_customer(desk, row):
    (desk.folder / "labels.csv").write_text(f"{row}\n")
    with pytest.raises(SourceError, match="has no header") as raised:
        evaluate(desk.programme, desk.at(9))
    assert row[:9] not in str(raised.value)


def test_a_stalled_feed_makes_labels_overdue(desk):
    desk.check(0, worked_example())
    desk.evaluate(5, through=sunday(2))
    assert (desk.alerts(5)["labels_overdue"], desk.alerts(6)["labels_overdue"]) == ("ok", "firing")


def test_under_a_declared_day_that_is_still_to_come_the_clock_matures_nothing(desk):
    never = date(2099, 12, 31)
    desk.check(0, few("a", "b"))
    for events in ([], [("a", "2026-01-09")], [("a", "2026-01-09"), ("b", "2026-02-02 23:00"), ("c", "2098-01-01")]):
        desk.events = events
        found = desk.evaluate(6, through=never).labels
        assert (found.scored, [each.code for each in found.findings]) == ((), ["labels_ahead"])
        assert (desk.alerts(6)["label_feed"], desk.alerts(6)["labels_overdue"]) == ("firing", "firing")
    desk.events.append(("d", "2026-02-03"))
    assert desk.evaluate(6, through=never).labels.scored == (sunday(0),)


def test_after_the_horizon_is_raised_shorter_windows_are_no_longer_mature(desk):
    desk.backfill(map(own_customers, range(6)))
    desk.set(labels={"horizon_days": 60}).evaluate(11)
    cards = matured(desk.programme.history(), "unversioned")
    assert [(card.batch_date, card.days) for card in cards] == [(sunday(week), 60) for week in range(3)]
    assert desk.show(3).scorecard is None


def test_a_slice_that_a_batch_was_not_frozen_for_does_not_stop_its_scoring(desk):
    desk.set(features={"numeric": ["code"]}).check(0, worked_example().assign(code=[1, 2] * 500))
    desk.set(features={"numeric": [], "categorical": ["code"]}, scorecard={"slices": ["code"]}).evaluate(5)
    assert (desk.show(0).scorecard.positives, desk.show(0).scorecard.slices) == (100, ())


def test_a_horizon_that_is_changed_back_is_scored_again(desk):
    desk.backfill([worked_example()])
    desk.set(labels={"horizon_days": 14}).evaluate(6)
    desk.set(labels={"horizon_days": 30}).evaluate(7)
    assert [card.days for card in desk.show(0).revisions] == [30, 14, 30]


@pytest.mark.parametrize("stray", ["2025-06-01", "2026-01-20"])
def test_one_back_dated_row_does_not_hide_that_a_feed_keeps_only_its_last_months(desk, stray):
    desk.backfill(map(own_customers, range(20)))
    desk.events = [("somebody", stray), *(event for event in desk.events if event[1] >= str(sunday(8)))]
    assert [each.code for each in desk.evaluate(25).labels.findings] == ["labels_outlived"]
    assert desk.evaluate(25, accept_labels=True).labels.revised == () and desk.show(2).scorecard.positives == 100


@pytest.mark.parametrize("change", [{"horizon_days": 28}, {"early_days": 5}])
def test_a_new_window_length_on_a_rolling_feed_scores_what_the_feed_covers(desk, change):
    desk.backfill(map(own_customers, range(12)))
    desk.check(12, own_customers(12))
    desk.events = [event for event in desk.events if event[1] >= str(sunday(8))]
    found = desk.set(labels=change).evaluate(18).labels
    assert (found.scored, [each.code for each in found.findings]) == ((sunday(12),), ["labels_outlived"])
