"""Label feeds that read well and are still not whole."""

import pytest

from evalcore.digest import digest
from evalcore.rules.labels.doubts import LABEL_DETECTORS
from evalcore.rules.labels.feed_health import CLAIM_DETECTORS, WINDOW_DETECTORS
from evalcore.rules.labels.trust import DETECTORS
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.scorecard import method_digest
from tests.support.desk import customers, sunday, weekly, worked_example
from tests.support.facts import codes_in


def standing(bench, week=0):
    """The week's churners, and the code of its doubt."""
    card = bench.card(week)
    return card.positives, card.doubt and card.doubt.code.removeprefix("labels.")


def doubts(bench, weeks):
    return [standing(bench, week)[1] for week in range(weeks)]


def sixty(form="c{}"):
    return customers(0, 60).assign(customer_id=[form.format(1000 + n) for n in range(60)])


def day(n):
    return sunday(0) + DAY * n


@pytest.mark.parametrize("churn_is", ["event", "no_event"])
def test_a_first_export_that_starts_after_the_first_batches_casts_doubt_on_just_those(bench, churn_is):
    log = [(f"c{n}", str(sunday(0) + DAY * (n // 10))) for n in range(700)]
    bench.set(labels={"churn_is": churn_is}).events = log[210:]
    bench.backfill([customers(week) for week in range(5)])
    assert [code == "late_start" for code in doubts(bench, 5)] == [True, True, True, False, False]
    bench.events = log
    bench.evaluate(10)
    assert doubts(bench, 5) == [None] * 5


def test_a_doubt_ends_when_only_the_times_within_its_window_are_corrected(bench):
    bench.events = [(f"c{n}", day(max(n // 10, 25))) for n in range(700)]  # a first load gave old rows its own date
    bench.backfill([customers(0)])
    bench.evaluate(10)
    assert standing(bench) == (300, "late_start")
    bench.events = [(f"c{n}", day(n // 10)) for n in range(700)]
    bench.evaluate(10)
    assert standing(bench) == (300, None)


def test_events_that_all_come_late_in_their_window_are_no_late_start(bench):
    frames = list(weekly([0.5] * 6))
    for week, frame in enumerate(frames):
        gone = frame.pop("churned")
        bench.events += [
            (customer, str(sunday(week) + DAY * (15 + n % 9))) for n, customer in enumerate(frame.customer_id[gone])
        ]
    bench.backfill(frames)
    assert doubts(bench, 6) == [None] * 6


@pytest.mark.parametrize(("in_batch", "in_log"), [("{:05}", "{}"), ("{}", "{:05}")])
def test_ids_that_match_only_without_their_zeros_cast_doubt(bench, in_batch, in_log):
    frame = customers(0).assign(customer_id=[in_batch.format(n) for n in range(1, 2001)])
    bench.events = [
        ((in_batch if n % 10 else in_log).format(n), str(sunday(0) + DAY * (n % 30))) for n in range(1, 201)
    ]
    bench.backfill([frame])
    assert standing(bench) == (180, "id_form") and bench.card(0).doubt.values["share"] == pytest.approx(0.1)


def test_007_and_7_may_both_be_customers(bench):
    ids = [form.format(n) for n in range(1, 501) for form in ("{:05}", "{}")]
    bench.events = [(customer, str(sunday(0) + DAY * (n % 30))) for n, customer in enumerate(ids[:300:3])]
    bench.backfill([customers(0, 1000).assign(customer_id=ids)])
    assert (bench.card(0).positives, doubts(bench, 1)) == (100, [None])


@pytest.mark.parametrize(("undated", "doubted"), [(5, False), (50, True), (900, False)])
def test_rows_with_no_date_cast_doubt_unless_few_or_all_who_stayed(bench, undated, doubted):
    frame = worked_example()
    bench.events = [(customer, None) for customer in frame.customer_id[~frame.churned][:undated]]
    bench.backfill([frame])
    assert doubts(bench, 1) == ["no_dates" if doubted else None]
    del bench.events[:undated]
    bench.evaluate(6)
    assert (bench.card(0).positives, doubts(bench, 1)) == (100, [None])


def test_a_feed_of_billing_days_with_no_earlier_history_is_no_late_start(bench):
    bench.events = [(f"c{month * 100 + n}", f"2026-0{month}-01") for month in range(2, 6) for n in range(100)]
    assert bench.backfill([customers(week) for week in range(10)]).findings == ()
    assert doubts(bench, 10) == [None] * 10


@pytest.mark.parametrize("changed", [10, 20])
@pytest.mark.parametrize("form", ["{}", "c00{}", "DE-c{}", "c{}-web"])
def test_any_change_in_the_form_of_ids_is_suspect(bench, form, changed):
    bench.events = [((form if n < changed else "c{}").format(1000 + n), day(n)) for n in range(20)]
    bench.backfill([sixty()])
    assert standing(bench) == (20 - changed, "id_form")


def test_an_accepted_shape_of_the_feed_stays_accepted_in_later_windows(bench):
    bench.events = [(f"{'FR-' * (n % 2)}c{n}", day(n // 4)) for n in range(200)]
    bench.backfill([customers(0)])
    assert standing(bench) == (60, "id_form")
    bench.evaluate(6, accept=True)
    bench.backfill([customers(1)], first=1)
    assert [standing(bench, week) for week in (0, 1)] == [(60, None), (60, None)]


@pytest.mark.parametrize(
    ("stays", "code"),
    [(lambda n: n % 3 == 0, "still_customers"), (lambda n: n % 10 == 0, None), (lambda n: n >= 60, None)],
    ids=["plan switches", "win-backs", "a notice period"],
)
def test_churners_who_are_in_a_later_batch_are_suspect(bench, stays, code):
    bench.events = [(f"c{n}", day(n // 5)) for n in range(140)]
    bench.check(0, customers(0))
    bench.check(4, customers(4).drop([n for n in range(140) if not stays(n)]))
    bench.evaluate(5)
    assert standing(bench) == (140, code)


@pytest.mark.parametrize(("reactivated", "code"), [(11, "labels.blanked_dates"), (40, "labels.lost_beside_blanks")])
def test_dates_that_reactivations_blank_ask_for_a_review_and_the_trusted_labels_stay(bench, reactivated, code):
    bench.backfill([worked_example()])
    before = bench.card(0), bench.early(0)
    bench.events[:reactivated] = [(customer, None) for customer, _ in bench.events[:reactivated]]
    for week in (6, 7):
        review = bench.evaluate(week).findings[0]
        assert (review.code, review.action) == ("labels_lost", "review")
        assert code in codes_in(review.message)
    assert (bench.card(0), bench.early(0)) == before
    bench.evaluate(8, accept=True)
    assert standing(bench) == (100 - reactivated, None)


def test_suspect_labels_never_replace_trusted_ones(bench):
    bench.backfill([worked_example()])
    bench.events[:30] = [(customer.upper(), at) for customer, at in bench.events[:30]]
    assert [finding.code for finding in bench.evaluate(6).findings] == ["labels_doubted"]
    assert standing(bench) == (100, None) and bench.alerts(6)["label_feed"] == "firing"


def test_a_feed_that_loses_half_its_events_pauses_no_sound_model_and_can_be_accepted(bench):
    frames = list(weekly([0.6] * 11))
    for week, frame in enumerate(frames):
        gone = frame.customer_id[frame.pop("churned")]
        log = [(customer, sunday(week) + DAY * (n // 2 % 30), n % 2) for n, customer in enumerate(gone)]
        bench.events += [(customer, at) for customer, at, lost in log if at < sunday(8) or not lost]
    bench.set(acceptance={"precision": 0.5}).backfill(frames)
    assert [standing(bench, week)[1] for week in range(7, 11)] == ["rate_step"] * 4
    bench.evaluate(15)
    assert bench.incidents == []
    bench.evaluate(15, accept=True)
    bench.events.append(("10-1999", day(71)))
    assert bench.evaluate(16).revised == (sunday(10),) and doubts(bench, 11) == [None] * 11


def test_each_detector_has_a_code_of_its_own():
    assert len(DETECTORS) == len(CLAIM_DETECTORS + WINDOW_DETECTORS + LABEL_DETECTORS)


def test_a_config_without_the_reading_keys_keeps_its_method_digest(bench):
    policy = bench.config.policy
    labels = {"churn_is": "event", "horizon_days": 30, "early_days": 7, "suspended": None}
    released = digest(policy["timezone"], policy["economics"], policy["scorecard"], labels)
    assert method_digest(bench.config) == released
    assert method_digest(bench.set(labels={"ignore_case": True}).config) != released
