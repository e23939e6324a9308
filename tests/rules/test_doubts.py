"""Label files that read well and are still not whole."""

from pathlib import Path

import pytest

from evalcore.digest import digest
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.labels.doubts import LABEL_DETECTORS
from evalcore.rules.labels.feed_health import CLAIM_DETECTORS, WINDOW_DETECTORS
from evalcore.rules.labels.trust import DETECTORS
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.scorecard import method_digest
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


def standing(desk, week=0):
    card = desk.show(week).scorecard
    return card.positives, card.doubt_code


def sixty(form="c{}"):
    return customers(0, 60).assign(customer_id=[form.format(1000 + n) for n in range(60)])


def export(desk, header, rows, week=6, **options):
    """Evaluates on a label file with columns of its own."""
    desk.labels(through=sunday(week) - DAY)
    (desk.folder / "labels.csv").write_text("\n".join([header, *rows]))
    return evaluate(desk.programme, desk.at(week), **options).labels


def day(n):
    return sunday(0) + DAY * n


@pytest.mark.parametrize(("in_batch", "in_log"), [("c{}@x.org", "C{}@x.org"), ("Ab{}@X.org", "ab{}@x.org")])
def test_ids_in_another_case_are_suspect_until_case_is_ignored(desk, in_batch, in_log):
    desk.events = [((in_batch if n % 2 else in_log).format(1000 + n), day(n)) for n in range(20)]
    desk.backfill([sixty(in_batch)])
    assert standing(desk) == (10, "id_case") and "labels.ignore_case" in desk.show(0).scorecard.doubt
    assert desk.set(labels={"ignore_case": True}).evaluate(6).labels.findings == ()
    assert standing(desk) == (20, None)


def test_with_case_ignored_an_event_counts_for_each_spelling_in_the_batch(desk):
    desk.set(labels={"ignore_case": True}).events = [("ANA", day(3))]
    desk.backfill([customers(0, 3).assign(customer_id=["Ana", "ana", "bo"])])
    assert standing(desk) == (2, None)


@pytest.mark.parametrize("changed", [10, 20])
@pytest.mark.parametrize("form", ["{}", "c00{}", "DE-c{}", "c{}-web"])
def test_any_change_in_the_form_of_ids_is_suspect(desk, form, changed):
    desk.events = [((form if n < changed else "c{}").format(1000 + n), day(n)) for n in range(20)]
    desk.backfill([sixty()])
    assert standing(desk) == (20 - changed, "id_form")


def test_an_accepted_shape_of_the_feed_stays_accepted_in_later_windows(desk):
    desk.events = [(f"{'FR-' * (n % 2)}c{n}", day(n // 4)) for n in range(200)]
    desk.backfill([customers(0)])
    assert standing(desk) == (60, "id_form")
    desk.evaluate(6, accept_labels=True)
    desk.backfill([customers(1)], first=1)
    assert [standing(desk, week) for week in (0, 1)] == [(60, None), (60, None)]


def test_a_feed_in_which_everybody_churns_is_suspect_until_its_rows_are_chosen(desk):
    desk.check(0, sixty())
    rows = [f"c{1000 + n},{day(n % 28)},{int(n % 3 == 2)}" for n in range(60)]
    export(desk, "customer_id,occurred_at,is_cancel", rows)
    assert standing(desk) == (60, "every_row") and "labels.where" in desk.show(0).scorecard.doubt
    desk.set(labels={"where": {"is_cancel": ["1"]}})
    assert export(desk, "customer_id,occurred_at,is_cancel", rows).findings == ()
    assert standing(desk) == (20, None)


def test_a_new_reading_scores_trusted_batches_again_and_is_no_loss_of_events(desk):
    desk.backfill([customers(week) for week in range(3)])
    rows = [f"c{n},{day(n // 10)},{int(n >= 30 and n % 3 == 0)}" for n in range(500)]
    export(desk, "customer_id,occurred_at,is_cancel", rows, week=8, accept_labels=True)
    assert standing(desk, 1) == (300, None)
    desk.set(labels={"where": {"is_cancel": ["1"]}})
    found = export(desk, "customer_id,occurred_at,is_cancel", rows, week=8)
    assert (found.revised, found.findings, standing(desk, 1)) == (tuple(map(sunday, range(3))), (), (100, None))


@pytest.mark.parametrize(("switchers", "code"), [(10, "still_customers"), (3, None)])
def test_churners_with_a_running_row_are_suspect_beyond_the_usual_win_backs(desk, switchers, code):
    desk.check(0, sixty())
    rows = [f"c{1000 + n},2025-06-01,{day(n % 28)}" for n in range(20 + switchers)]
    rows += [f"c{1000 + n},{day(n % 28)}," for n in range(20, 20 + switchers)]
    rows += [f"c{1000 + n},2025-06-01," for n in range(20 + switchers, 60)]
    export(desk, "customer_id,began,occurred_at", rows)
    assert standing(desk) == (20 + switchers, code)
    desk.set(labels={"started_at": "began"})
    assert export(desk, "customer_id,began,occurred_at", rows).findings == ()
    assert standing(desk) == (20, None)


@pytest.mark.parametrize(
    ("stays", "code"),
    [(lambda n: n % 3 == 0, "still_customers"), (lambda n: n % 10 == 0, None), (lambda n: n >= 60, None)],
    ids=["plan switches", "win-backs", "a notice period"],
)
def test_churners_who_are_in_a_later_batch_are_suspect(desk, stays, code):
    desk.events = [(f"c{n}", day(n // 5)) for n in range(140)]
    desk.check(0, customers(0))
    desk.check(4, customers(4).drop([n for n in range(140) if not stays(n)]))
    desk.evaluate(5)
    assert standing(desk) == (140, code)


def test_cancellations_just_before_the_cutoff_point_to_times_in_utc(desk):
    desk.events = [(f"c{1000 + n}", "2026-01-03 21:00" if n < 3 else f"{day(n)} 10:00") for n in range(20)]
    desk.backfill([sixty()])
    assert standing(desk) == (17, "utc_times")
    desk.set(labels={"timezone": "UTC"}).evaluate(6)
    assert standing(desk) == (20, None)


@pytest.mark.parametrize("reactivated", [11, 40])
def test_dates_that_reactivations_blank_ask_for_a_review_and_the_trusted_labels_stay(desk, reactivated):
    desk.backfill([worked_example()])
    before = desk.show(0)
    desk.events[:reactivated] = [(customer, "") for customer, _ in desk.events[:reactivated]]
    for week in (6, 7):
        review = desk.evaluate(week).labels.findings[0]
        assert (review.code, review.action) == ("labels_lost", "review") and "reactivation" in review.message
    assert (desk.show(0).scorecard, desk.show(0).early) == (before.scorecard, before.early)
    desk.evaluate(8, accept_labels=True)
    assert standing(desk) == (100 - reactivated, None)


def test_suspect_labels_never_replace_trusted_ones(desk):
    desk.backfill([worked_example()])
    desk.events[:30] = [(customer.upper(), at) for customer, at in desk.events[:30]]
    assert [finding.code for finding in desk.evaluate(6).labels.findings] == ["labels_doubted"]
    assert standing(desk) == (100, None) and desk.alerts(6)["label_feed"] == "firing"


def test_a_feed_that_loses_half_its_events_pauses_no_sound_model_and_can_be_accepted(desk):
    frames = list(weekly([0.6] * 11))
    for week, frame in enumerate(frames):
        gone = frame.customer_id[frame.pop("churned")]
        log = [(customer, sunday(week) + DAY * (n // 2 % 30), n % 2) for n, customer in enumerate(gone)]
        desk.events += [(customer, at) for customer, at, lost in log if at < sunday(8) or not lost]
    desk.set(acceptance={"precision": 0.5}).backfill(frames)
    assert [standing(desk, week)[1] for week in range(7, 11)] == ["rate_step"] * 4
    assert desk.evaluate(15).situation.incidents == ()
    desk.evaluate(15, accept_labels=True)
    desk.events.append(("10-1999", day(71)))
    assert desk.evaluate(16).labels.revised == (sunday(10),) and doubts(desk, 11) == [None] * 11


def test_each_detector_has_a_code_of_its_own_and_a_row_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/labels.md").read_text()
    assert len(DETECTORS) == len(CLAIM_DETECTORS + WINDOW_DETECTORS + LABEL_DETECTORS)
    assert [code for code in DETECTORS if f"| `{code}` |" not in manual] == []


def test_a_config_without_the_reading_keys_keeps_its_method_digest(desk):
    policy = desk.config.policy
    labels = {"churn_is": "event", "horizon_days": 30, "early_days": 7, "suspended": None}
    released = digest(policy["timezone"], policy["economics"], policy["scorecard"], labels)
    assert method_digest(desk.config) == released
    assert method_digest(desk.set(labels={"ignore_case": True}).config) != released
