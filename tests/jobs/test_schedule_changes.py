"""A live store whose schedule changes to one with an older current batch date."""

from datetime import date

from evalcore.jobs.contact.gate import gate
from evalcore.jobs.contact.restored import restored
from evalcore.jobs.publish.status import status
from evalcore.rules.contact.cooldown import cooldown_of
from evalcore.rules.records.facts import fact
from tests.support.desk import Desk, customers, sunday

FEBRUARY = date(2026, 2, 1)


def test_contact_waits_for_the_new_schedules_first_batch_and_the_clock_is_not_blamed(tmp_path, no_pages):
    desk = Desk(tmp_path)
    desk.check(0, customers(0))
    desk.set(schedule={"every": "month"})
    situation = status(desk.programme, desk.at(0, day=2))
    assert situation.reasons == (fact("gate.schedule_changed", newest=sunday(0), next_batch=FEBRUARY),)
    assert not gate(desk.programme, desk.at(0, day=2)).open


def test_a_list_that_a_restore_lost_joins_the_cooldown_though_its_month_has_an_earlier_release(tmp_path, no_pages):
    desk = Desk(tmp_path)
    desk.check(0, customers(0))
    desk.set(schedule={"every": "month"})
    lists = [tmp_path / f"list-{sunday(week)}.csv" for week in (0, 1)]
    lists[0].write_text("customer_id\nknown\n")
    lists[1].write_text("customer_id\nc1\nc2\n")
    restored(desk.programme, desk.at(2), by="ana", lists=lists)
    cooldown = cooldown_of(desk.programme.history(), FEBRUARY, 40, desk.config.schedule)
    assert [(len(lost.keys), day) for lost, day in cooldown.recovered.items()] == [(2, sunday(1))]
