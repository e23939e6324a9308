"""Permits, the cooldown and the contact log under each schedule, and across a change of schedule."""

from datetime import date

import pytest

from evalcore.errors import UsageError
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.publish.status import status
from evalcore.rules.records.journal import ContactAudit
from evalcore.rules.schedule import DAY
from tests.support.desk import Desk, customers

THURSDAY, FIFTH = date(2026, 1, 8), date(2026, 2, 5)


def released_on(desk, day):
    """Delivers and checks that day's batch. Returns who is handed out at noon."""
    customers(day.toordinal()).to_csv(desk.folder / f"scores_{day}.csv", index=False)
    check(desk.programme, desk.config.schedule.instant(day, 6))
    return answer(desk, day).customers


def answer(desk, day, hour=12):
    return gate(desk.programme, desk.config.schedule.instant(day, hour))


@pytest.mark.parametrize(
    ("keys", "day", "next_batch"),
    [
        ({"on": "thursday"}, THURSDAY, date(2026, 1, 15)),
        ({"every": "day"}, THURSDAY, date(2026, 1, 9)),
        ({"every": "month", "on": 5}, FIFTH, date(2026, 3, 5)),
    ],
)
def test_a_permit_lasts_until_the_next_batch_and_the_cap_is_for_one_batch(tmp_path, keys, day, next_batch):
    desk = Desk(tmp_path).set(schedule=keys, contact={"cap": 50, "holdout_share": 0, "cooldown_days": 40})
    first = released_on(desk, day)
    assert answer(desk, next_batch - DAY, hour=23).customers == first
    assert status(desk.programme, desk.config.schedule.instant(day, 12)).until == desk.config.schedule.instant(
        next_batch
    )
    assert not answer(desk, next_batch, hour=0).open
    second = released_on(desk, next_batch)
    assert len(first) == len(second) == 50 and not set(first) & set(second)


def test_a_day_that_is_no_batch_date_is_refused_with_the_one_before(tmp_path):
    desk = Desk(tmp_path).set(schedule={"on": "thursday"})
    with pytest.raises(UsageError, match="2026-01-08"):
        check(desk.programme, desk.at(2), date(2026, 1, 11))


def test_a_change_of_schedule_keeps_the_history_the_cooldown_and_the_contact_logs_innocence(tmp_path):
    desk = Desk(tmp_path).set(contact={"cap": 50}, contact_log={"path": "log.csv"})
    log, handed_out, sunday = ["customer_id,contacted_at"], [], date(2026, 1, 4)
    changes = [({}, sunday), ({"on": "thursday"}, THURSDAY), ({"every": "day"}, date(2026, 1, 10))]
    for keys, day in [*changes, ({"every": "month", "on": 20}, date(2026, 1, 20))]:
        desk.values["schedule"] = keys
        desk.set()
        assert not answer(desk, day, hour=5).open
        listed = released_on(desk, day)
        assert len(listed) > 30 and not set(listed) & set(handed_out)
        handed_out += listed
        log += [f"{customer},{day}" for customer in listed]
    (tmp_path / "log.csv").write_text("\n".join(log))
    desk.labels(through=date(2026, 1, 20))
    evaluate(desk.programme, desk.config.schedule.instant(date(2026, 1, 21), 5))
    history = desk.programme.history()
    assert list(history.released) == [sunday, THURSDAY, date(2026, 1, 10), date(2026, 1, 20)]
    audit = history.latest(ContactAudit)
    assert (audit.contacts, audit.last_violation) == (len(handed_out), None)
