"""Label files that read well and are still not whole."""

import pytest

from evalcore.rules.windows import DAY
from tests.support.desk import customers, sunday, weekly, worked_example


def doubts(desk, weeks):
    return [desk.show(week).scorecard.doubt for week in range(weeks)]


@pytest.mark.parametrize("churn_is", ["event", "no_event"])
def test_a_first_export_that_starts_after_the_first_batches_casts_doubt_on_just_those(desk, churn_is):
    log = [(f"c{n}", str(sunday(0) + DAY * (n // 10))) for n in range(700)]
    desk.set(labels={"churn_is": churn_is}).events = log[210:]
    desk.backfill([customers(week) for week in range(5)])
    assert [bool(each and "further back" in each) for each in doubts(desk, 5)] == [True, True, True, False, False]
    desk.events = log
    desk.evaluate(10)
    assert doubts(desk, 5) == [None] * 5


def test_events_that_all_come_late_in_their_window_are_no_late_start(desk):
    frames = list(weekly([0.5] * 6))
    for week, frame in enumerate(frames):
        gone = frame.pop("churned")
        desk.events += [
            (each, str(sunday(week) + DAY * (15 + n % 9))) for n, each in enumerate(frame.customer_id[gone])
        ]
    desk.backfill(frames)
    assert doubts(desk, 6) == [None] * 6


@pytest.mark.parametrize(("in_batch", "in_log"), [("{:05}", "{}"), ("{}", "{:05}")])
def test_ids_that_match_only_without_their_zeros_cast_doubt(desk, in_batch, in_log):
    frame = customers(0).assign(customer_id=[in_batch.format(n) for n in range(1, 2001)])
    desk.events = [((in_batch if n % 10 else in_log).format(n), str(sunday(0) + DAY * (n % 30))) for n in range(1, 201)]
    desk.backfill([frame])
    card = desk.show(0).scorecard
    assert card.positives == 180 and card.doubt.startswith("10% of the customers with an event match only if")


def test_007_and_7_may_both_be_customers(desk):
    ids = [form.format(n) for n in range(1, 501) for form in ("{:05}", "{}")]
    desk.events = [(each, str(sunday(0) + DAY * (n % 30))) for n, each in enumerate(ids[:300:3])]
    desk.backfill([customers(0, 1000).assign(customer_id=ids)])
    assert (desk.show(0).scorecard.positives, doubts(desk, 1)) == (100, [None])


@pytest.mark.parametrize(("undated", "doubted"), [(5, False), (50, True), (900, False)])
def test_rows_with_no_date_cast_doubt_unless_few_or_all_who_stayed(desk, undated, doubted):
    frame = worked_example()
    desk.events = [(each, "#N/A") for each in frame.customer_id[~frame.churned][:undated]]
    desk.backfill([frame])
    assert bool(doubts(desk, 1)[0]) == doubted
    del desk.events[:undated]
    desk.evaluate(6)
    assert (desk.show(0).scorecard.positives, doubts(desk, 1)) == (100, [None])


@pytest.mark.parametrize("lost", ["id", "1970-01-01", "1899-12-30"])
def test_cancellations_with_no_id_or_a_placeholder_date_cast_doubt(desk, lost):
    desk.deliver(0, frame := worked_example())
    desk.events[:30] = [("", at) if lost == "id" else (who, lost) for who, at in desk.events[:30]]
    desk.backfill([frame.drop(columns="churned")])
    assert desk.show(0).scorecard.positives == 70 and doubts(desk, 1)[0].startswith("30 ")


def test_a_feed_of_billing_days_with_no_earlier_history_is_no_late_start(desk):
    desk.events = [(f"c{month * 100 + n}", f"2026-0{month}-01") for month in range(2, 6) for n in range(100)]
    assert desk.backfill([customers(week) for week in range(10)]).labels.findings == ()
    assert doubts(desk, 10) == [None] * 10
