"""Faulty and harmless batches, each after four ordinary weeks."""

import json

import numpy as np
import pandas as pd
import pytest

from evalcore.store.codec import encode
from tests.support.desk import customers, normal, sunday


def plans(rng, rows):
    return rng.choice(["basic", "plus"], rows)


def usual(seed, rows=2000, **changes):
    return customers(seed, rows, **{"x": normal(), "plan": plans, **changes})


def after(bench, frame, reference=usual):
    bench.set(features={"numeric": ["x"], "categorical": ["plan"]})
    bench.backfill([reference(seed) for seed in range(4)])
    return bench.check(9, frame)


def raised(check, *actions):
    wanted = actions or ("pause", "review")
    return {(f.code, f.column) for f in check.findings if f.action in wanted and f.code != "not_compared"}


def drift_of(check, column="x"):
    return next(drift for drift in check.feature_drift if drift.column == column)


def blank(share):
    return lambda rng, rows: np.where(rng.random(rows) < share, np.nan, rng.normal(0, 1, rows))


def first_is(value):
    return lambda rng, rows: np.r_[value, rng.normal(0, 1, rows - 1)]


def test_a_tiny_shift_in_200_000_rows_is_no_finding(bench):
    check = after(bench, usual(9, 200_000, x=normal(0.02)), lambda seed: usual(seed, 200_000))
    assert bench.open and check.findings == ()


def test_fifty_rows_are_too_few_to_tell(bench):
    check = after(bench, usual(9, 50))
    assert (drift_of(check).verdict, drift_of(check).reason.code) == ("unknown", "drift.too_few_rows")
    assert raised(check, "review") == set()


def test_the_same_shares_at_half_the_size_are_drift_0(bench):
    values = np.random.default_rng(0).normal(size=1000)
    check = after(bench, usual(9, 1000, x=values), lambda seed: usual(seed, x=np.tile(values, 2)))
    assert drift_of(check).psi == pytest.approx(0, abs=1e-12)
    assert raised(check) == {("row_count", None)}


@pytest.mark.parametrize("share", [1, 0.4])
def test_a_column_that_goes_blank_pauses_and_explains_its_own_drift(bench, share):
    check = after(bench, usual(9, x=blank(share)))
    assert not bench.open and raised(check) == {("missing_values", "x")}


def test_a_blank_column_pauses_the_very_first_batch(bench):
    bench.set(features={"numeric": ["x"]})
    assert raised(bench.check(0, customers(0, x=np.nan))) == {("missing_values", "x")}
    assert bench.set(quality={"sparse": ["x"]}).check(0).clean


def test_a_column_that_is_always_30_percent_blank_is_no_finding(bench):
    assert after(bench, usual(9, x=blank(0.3)), lambda seed: usual(seed, x=blank(0.3))).findings == ()


def test_every_fault_is_reported_at_once(bench):
    frame = usual(9, x=np.nan).drop(columns="plan").assign(score=0.5)
    check = after(bench, pd.concat([frame, frame.head(3)]))
    expected = {("missing_values", "x"), ("absent_column", "plan"), ("collapsed_scores", "score")}
    assert raised(check) == expected | {("duplicate_ids", "customer_id")}


def test_one_blank_week_in_the_reference_hides_no_later_shift(bench):
    bench.set(quality={"missing_rise": 1, "max_missing": 1})
    check = after(bench, usual(9, x=normal(1)), lambda seed: usual(seed, x=blank(seed == 2)))
    assert len(check.reference) == 4 and drift_of(check).limit < 0.2
    assert raised(check) == {("feature_drift", "x")}


def test_infinities_are_invalid_and_never_listed(bench):
    frame = usual(9, x=first_is(np.inf))
    frame.loc[1, "score"] = np.inf
    check = after(bench, frame)
    assert raised(check, "pause") == {("invalid_values", "score")}
    assert raised(check, "review") == {("invalid_values", "x")}
    assert check.list_size == 200 and check.expected_precision.value < 1
    json.loads(encode(check), parse_constant=pytest.fail)


def test_values_outside_a_declared_range_pause(bench):
    bench.set(features={"numeric": ["x"], "ranges": {"x": [-1, 100]}})
    assert raised(bench.check(0, usual(0))) == {("invalid_values", "x")}


def test_a_column_that_was_always_constant_is_drift_0(bench):
    check = after(bench, usual(9, x=3), lambda seed: usual(seed, x=3))
    assert drift_of(check).psi == 0 and check.findings == ()
    assert raised(bench.check(10, usual(10, x=2))) == {("feature_drift", "x")}


@pytest.mark.parametrize("column", ["x", "plan"])
def test_a_column_gone_constant_pauses(bench, column):
    assert raised(after(bench, usual(9, **{column: 0}))) == {("constant_column", column)}


def test_values_past_the_references_range_give_a_finite_psi(bench):
    assert 1 < drift_of(after(bench, usual(9, x=normal(50)))).psi < 20


def test_one_huge_value_hides_no_shift(bench):
    check = after(bench, usual(9, x=lambda rng, rows: first_is(1e15)(rng, rows) + 1))
    assert drift_of(check).psi == pytest.approx(0.92, abs=0.15)
    assert bench.open and raised(check) == {("feature_drift", "x")}


@pytest.mark.parametrize(("rows", "action"), [(1, "note"), (1500, "review")])
def test_a_new_category_is_named_and_reviewed_only_when_common(bench, rows, action):
    frame = usual(9, 5000)
    frame.loc[: rows - 1, "plan"] = "gold"
    check = after(bench, frame, lambda seed: usual(seed, 5000))
    (finding,) = (finding for finding in check.findings if finding.code == "new_category")
    assert bench.open and finding.action == action and finding.message.values["labels"] == ("gold",)


def test_a_column_of_thousands_of_categories_raises_nothing(bench):
    def many(seed):
        return usual(seed, 20_000, plan=lambda rng, rows: rng.integers(0, 8000, rows))

    assert after(bench, many(9), many).findings == ()


def test_four_scores_each_moved_by_a_billionth_are_no_drift(bench):
    def coarse(seed, moved=0):
        return usual(seed).assign(score=np.random.default_rng(seed).choice([0.1, 0.3, 0.6, 0.9], 2000) + moved)

    for moved, week in [(1e-9, 9), (-1e-9, 10)]:
        check = after(bench, coarse(week, moved), coarse) if week == 9 else bench.check(week, coarse(week, moved))
        assert check.score_drift.psi < 0.01 and check.findings == ()


def test_tenure_in_a_young_base_does_not_alarm_but_a_jump_does(bench):
    ages = np.random.default_rng(0).integers(0, 40, 2000)
    check = after(bench, usual(9, x=ages + 63), lambda week: usual(week, x=ages + 7 * week))
    assert drift_of(check).calendar and check.findings == ()
    assert raised(bench.check(10, usual(10, x=ages + 400))) == {("feature_drift", "x")}


def test_a_reordered_copy_of_last_week_pauses(bench):
    assert raised(after(bench, usual(3).sample(frac=1, random_state=0))) == {("copied_batch", None)}


def test_a_copy_with_a_few_rows_gone_pauses_too(bench):
    assert raised(after(bench, usual(3).iloc[40:])) == {("copied_batch", None)}


@pytest.mark.parametrize(("rows", "high"), [(5000, [160, 158, 162, 155, 145]), (50_000, [100] * 5)])
def test_a_few_high_scores_among_tied_ones_are_neither_collapsed_nor_a_copy(bench, rows, high):
    for week, count in enumerate(high):
        top = np.random.default_rng(week).permutation(rows) < count
        bench.check(week, customers(0, rows).assign(score=np.where(top, 0.6, 0.02)))
        assert bench.open


def test_a_new_version_that_arrives_misjoined_pauses(crowd):
    crowd.run_weeks(3)
    crowd.version = "v2"
    crowd.approve(crowd.at(3, hour=5), "v2")
    crowd.run_weeks(1)
    assert raised(crowd.check_now("misjoined_scores")) == {("misjoined_scores", "score")}


def test_a_late_batch_is_reviewed_and_still_released(bench):
    check = bench.check(0, customers(0), day=1)
    assert bench.open and raised(check) == {("late_delivery", None)}
    assert bench.check(0, day=2).id == check.id


@pytest.mark.parametrize("fault", ["reversed_scores", "misjoined_scores"])
def test_scores_that_no_longer_follow_their_customers_pause(crowd, fault):
    crowd.run_weeks(3)
    assert raised(crowd.check_now(fault)) == {(fault, "score")}


def test_a_broken_batch_joins_no_reference(bench):
    bench.set(features={"numeric": ["x"], "categorical": ["plan"]})
    bench.backfill([usual(seed, x=blank(seed == 1)) for seed in range(5)])
    assert bench.check(9, usual(9)).reference == tuple(map(sunday, [0, 2, 3]))


def test_a_file_delivered_after_a_pin_is_held_against_the_pinned_one_every_time(bench):
    after(bench, usual(9, 900))
    bench.pin(9)
    first, second = (bench.check(9, usual(9, 900, x=blank(0.4)), hour=hour) for hour in (8, 9))
    assert raised(first, "pause") == {("missing_values", "x")} and second == first


@pytest.mark.parametrize(("rows", "expected"), [(1300, {("row_count", None)}), (1950, set())])
def test_a_step_in_rows_far_larger_than_usual_asks_for_a_review(bench, rows, expected):
    check = after(bench, usual(9, rows))
    assert raised(check, "review") - {("late_delivery", None)} == expected and bench.open


@pytest.mark.parametrize("odd", [blank(1), normal(1)])
def test_an_odd_week_among_the_first_four_neither_joins_the_reference_nor_hides_a_shift(bench, odd):
    bench.set(features={"numeric": ["x"], "categorical": ["plan"]})
    bench.backfill([usual(0), usual(1), usual(2, x=odd), usual(3)])
    for week in (4, 5):
        drift = drift_of(bench.check(week, usual(week, x=normal(1))))
        assert drift.verdict == "breach" and drift.limit < 0.15


def test_a_score_that_is_never_under_a_half_pauses_until_a_person_confirms_it(bench):
    def confidence(seed):
        return customers(seed).assign(score=lambda frame: np.maximum(frame["score"], 1 - frame["score"]))

    assert raised(bench.check(0, confidence(0)), "pause") == {("score_is_confidence", "score")}
    bench.pin(0)
    assert raised(bench.check(0, hour=8), "pause") == raised(bench.check(1, confidence(1)), "pause") == set()
