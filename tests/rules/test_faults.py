"""Faulty and harmless batches, each after four ordinary weeks."""

import json

import numpy as np
import pandas as pd
import pytest

from evalcore.jobs.contact.decisions import approve
from evalcore.store.codec import encode
from evalcore.store.database import open_store
from tests.support.desk import customers, normal, sunday


def plans(rng, rows):
    return rng.choice(["basic", "plus"], rows)


def usual(seed, rows=2000, **changes):
    return customers(seed, rows, **{"x": normal(), "plan": plans, **changes})


def after(desk, frame, reference=usual):
    desk.set(features={"numeric": ["x"], "categorical": ["plan"]})
    desk.backfill([reference(seed) for seed in range(4)])
    return desk.check(9, frame)


def raised(result, *actions):
    wanted = actions or ("pause", "review")
    return {(f.code, f.column) for f in result.check.findings if f.action in wanted and f.code != "not_compared"}


def drift_of(result, column="x"):
    return next(each for each in result.check.feature_drift if each.column == column)


def blank(share):
    return lambda rng, rows: np.where(rng.random(rows) < share, np.nan, rng.normal(0, 1, rows))


def first_is(value):
    return lambda rng, rows: np.r_[value, rng.normal(0, 1, rows - 1)]


def test_a_tiny_shift_in_200_000_rows_is_no_finding(desk):
    result = after(desk, usual(9, 200_000, x=normal(0.02)), lambda seed: usual(seed, 200_000))
    assert result.open and result.check.findings == ()


def test_fifty_rows_are_too_few_to_tell(desk):
    result = after(desk, usual(9, 50))
    assert (drift_of(result).verdict, drift_of(result).reason) == ("unknown", "too few rows to tell")
    assert raised(result, "review") == set()


def test_the_same_shares_at_half_the_size_are_drift_0(desk):
    values = np.random.default_rng(0).normal(size=1000)
    result = after(desk, usual(9, 1000, x=values), lambda seed: usual(seed, x=np.tile(values, 2)))
    assert drift_of(result).psi == pytest.approx(0, abs=1e-12)
    assert raised(result) == {("row_count", None)}


@pytest.mark.parametrize("share", [1, 0.4])
def test_a_column_that_goes_blank_pauses_and_explains_its_own_drift(desk, share):
    result = after(desk, usual(9, x=blank(share)))
    assert not result.open and raised(result) == {("missing_values", "x")}


def test_a_blank_column_pauses_the_very_first_batch(desk):
    desk.set(features={"numeric": ["x"]})
    assert raised(desk.check(0, customers(0, x=np.nan))) == {("missing_values", "x")}
    assert desk.set(quality={"sparse": ["x"]}).check(0).check.clean


def test_a_column_that_is_always_30_percent_blank_is_no_finding(desk):
    assert after(desk, usual(9, x=blank(0.3)), lambda seed: usual(seed, x=blank(0.3))).check.findings == ()


def test_every_fault_is_reported_at_once(desk):
    frame = usual(9, x=np.nan).drop(columns="plan").assign(score=0.5)
    result = after(desk, pd.concat([frame, frame.head(3)]))
    expected = {("missing_values", "x"), ("absent_column", "plan"), ("collapsed_scores", "score")}
    assert raised(result) == expected | {("duplicate_ids", "customer_id")}


def test_one_blank_week_in_the_reference_hides_no_later_shift(desk):
    desk.set(quality={"missing_rise": 1, "max_missing": 1})
    result = after(desk, usual(9, x=normal(1)), lambda seed: usual(seed, x=blank(seed == 2)))
    assert len(result.check.reference) == 4 and drift_of(result).limit < 0.2
    assert raised(result) == {("feature_drift", "x")}


def test_infinities_are_invalid_and_never_listed(desk):
    frame = usual(9, x=first_is(np.inf))
    frame.loc[1, "score"] = np.inf
    result = after(desk, frame)
    assert raised(result, "pause") == {("invalid_values", "score")}
    assert raised(result, "review") == {("invalid_values", "x")}
    assert result.check.list_size == 200 and result.check.expected_precision.value < 1
    json.loads(encode(result.check), parse_constant=pytest.fail)


def test_values_outside_a_declared_range_pause(desk):
    desk.set(features={"numeric": ["x"], "ranges": {"x": [-1, 100]}})
    assert raised(desk.check(0, usual(0))) == {("invalid_values", "x")}


def test_text_in_a_number_column_pauses(desk):
    assert raised(after(desk, usual(9, x=["many"] * 20 + list(normal()(np.random.default_rng(0), 1980))))) == {
        ("bad_type", "x")
    }


def test_a_column_that_was_always_constant_is_drift_0(desk):
    result = after(desk, usual(9, x=3), lambda seed: usual(seed, x=3))
    assert drift_of(result).psi == 0 and result.check.findings == ()
    assert raised(desk.check(10, usual(10, x=2))) == {("feature_drift", "x")}


@pytest.mark.parametrize("column", ["x", "plan"])
def test_a_column_gone_constant_pauses(desk, column):
    assert raised(after(desk, usual(9, **{column: 0}))) == {("constant_column", column)}


def test_values_past_the_references_range_give_a_finite_psi(desk):
    assert 1 < drift_of(after(desk, usual(9, x=normal(50)))).psi < 20


def test_one_huge_value_hides_no_shift(desk):
    result = after(desk, usual(9, x=lambda rng, rows: first_is(1e15)(rng, rows) + 1))
    assert drift_of(result).psi == pytest.approx(0.92, abs=0.15)
    assert result.open and raised(result) == {("feature_drift", "x")}


@pytest.mark.parametrize(("rows", "action"), [(1, "note"), (1500, "review")])
def test_a_new_category_is_named_and_reviewed_only_when_common(desk, rows, action):
    frame = usual(9, 5000)
    frame.loc[: rows - 1, "plan"] = "gold"
    result = after(desk, frame, lambda seed: usual(seed, 5000))
    (finding,) = (each for each in result.check.findings if each.code == "new_category")
    assert result.open and finding.action == action and "'gold'" in finding.message


def test_a_column_of_thousands_of_categories_raises_nothing(desk):
    def many(seed):
        return usual(seed, 20_000, plan=lambda rng, rows: rng.integers(0, 8000, rows))

    assert after(desk, many(9), many).check.findings == ()


def test_four_scores_each_moved_by_a_billionth_are_no_drift(desk):
    def coarse(seed, moved=0):
        return usual(seed).assign(score=np.random.default_rng(seed).choice([0.1, 0.3, 0.6, 0.9], 2000) + moved)

    for moved, week in [(1e-9, 9), (-1e-9, 10)]:
        result = after(desk, coarse(week, moved), coarse) if week == 9 else desk.check(week, coarse(week, moved))
        assert result.check.score_drift.psi < 0.01 and result.check.findings == ()


def test_tenure_in_a_young_base_does_not_alarm_but_a_jump_does(desk):
    ages = np.random.default_rng(0).integers(0, 40, 2000)
    result = after(desk, usual(9, x=ages + 63), lambda week: usual(week, x=ages + 7 * week))
    assert drift_of(result).calendar and result.check.findings == ()
    assert raised(desk.check(10, usual(10, x=ages + 400))) == {("feature_drift", "x")}


def test_features_dated_after_the_cutoff_pause(desk):
    desk.set(batches={"features_as_of": "as_of"})
    assert desk.check(0, customers(0, as_of=f"{sunday(0)} 00:00")).open
    assert raised(desk.check(1, customers(1, as_of=f"{sunday(1)}T00:00:00Z"))) == {("features_after_cutoff", "as_of")}


def test_a_reordered_copy_of_last_week_pauses(desk):
    assert raised(after(desk, usual(3).sample(frac=1, random_state=0))) == {("copied_batch", None)}


def test_a_copy_with_a_few_rows_gone_pauses_too(desk):
    assert raised(after(desk, usual(3).iloc[40:])) == {("copied_batch", None)}


@pytest.mark.parametrize(("rows", "high"), [(5000, [160, 158, 162, 155, 145]), (50_000, [100] * 5)])
def test_a_few_high_scores_among_tied_ones_are_neither_collapsed_nor_a_copy(desk, rows, high):
    for week, count in enumerate(high):
        top = np.random.default_rng(week).permutation(rows) < count
        assert desk.check(week, customers(0, rows).assign(score=np.where(top, 0.6, 0.02))).open


def test_a_new_version_that_arrives_misjoined_is_reviewed(team):
    team.run_weeks(3)
    team.version = "v2"
    approve(team.programme, team.at(hour=5), "v2", by="ana")
    team.run_weeks(1)
    team.deliver(fault="misjoined_scores")
    assert raised(team.check()) == {("unsteady_scores", "score")}


def test_a_late_batch_is_reviewed_and_still_released(desk):
    result = desk.check(0, customers(0), day=1)
    assert result.open and raised(result) == {("late_delivery", None)}
    assert desk.check(0, day=2).check.id == result.check.id


@pytest.mark.parametrize("fault", ["reversed_scores", "misjoined_scores"])
def test_scores_that_no_longer_follow_their_customers_pause(team, fault):
    team.run_weeks(3)
    team.deliver(fault=fault)
    assert raised(team.check()) == {(fault, "score")}


def test_a_broken_batch_joins_no_reference(desk):
    desk.set(features={"numeric": ["x"], "categorical": ["plan"]})
    desk.backfill([usual(seed, x=blank(seed == 1)) for seed in range(5)])
    assert desk.check(9, usual(9)).check.reference == tuple(map(sunday, [0, 2, 3]))


def test_a_file_delivered_after_a_pin_is_held_against_the_pinned_one_every_time(desk):
    after(desk, usual(9, 900))
    approve(desk.programme, desk.at(9, hour=7), "unversioned", by="ana", reference=[sunday(9)])
    first, second = (desk.check(9, usual(9, 900, x=blank(0.4)), hour=hour) for hour in (8, 9))
    assert raised(first, "pause") == {("missing_values", "x")} and second.check == first.check


def test_ids_in_a_category_column_pause_and_are_kept_out_of_the_record(desk):
    frame = usual(9)
    frame.loc[1000:, "plan"] = frame["customer_id"]
    result = after(desk, frame)
    (fault,) = [each for each in result.check.pauses if each.code == "bad_type"]
    assert "1,000 of the rows" in fault.message and "line 1002" in fault.message and "own id" in fault.message
    with open_store(desk.config) as store, store.read() as ledger:
        assert set(ledger.profiles([result.check.id])[result.check.id].feature("plan").labels) == {"basic", "plus"}


def test_a_blank_and_a_repeated_id_are_located(desk):
    frame = customers(0)
    frame.loc[[40, 70], "customer_id"] = ["", "c3"]
    blank_id, repeated = (each.message for each in desk.check(0, frame).check.pauses)
    assert "line 42 of scores_" in blank_id and "line 72 of scores_" in repeated and "c3" not in repeated


def test_a_bad_cell_in_a_shadow_score_is_only_noted(desk):
    desk.set(compare={"challengers": [{"name": "next", "column": "next"}]})
    result = desk.check(0, customers(0, next=["error", *[0.5] * 1999]))
    assert result.open and raised(result, "note") == {("bad_type", "next")}


def test_store_numbers_that_some_customers_have_as_their_id_are_no_slip(desk):
    numbers = np.arange(2000, 0, -1)
    frame = customers(0).assign(customer_id=numbers, store=numbers % 50)
    assert desk.set(features={"categorical": ["store"]}).check(0, frame).open


@pytest.mark.parametrize(("rows", "expected"), [(1300, {("row_count", None)}), (1950, set())])
def test_a_step_in_rows_far_larger_than_usual_asks_for_a_review(desk, rows, expected):
    result = after(desk, usual(9, rows))
    assert raised(result, "review") - {("late_delivery", None)} == expected and result.open


@pytest.mark.parametrize("odd", [blank(1), normal(1)])
def test_an_odd_week_among_the_first_four_neither_joins_the_reference_nor_hides_a_shift(desk, odd):
    desk.set(features={"numeric": ["x"], "categorical": ["plan"]})
    desk.backfill([usual(0), usual(1), usual(2, x=odd), usual(3)])
    for week in (4, 5):
        found = drift_of(desk.check(week, usual(week, x=normal(1))))
        assert found.verdict == "breach" and found.limit < 0.15


def test_a_score_that_is_never_under_a_half_pauses_until_a_person_confirms_it(desk):
    def confidence(seed):
        return customers(seed).assign(score=lambda frame: np.maximum(frame["score"], 1 - frame["score"]))

    assert raised(desk.check(0, confidence(0)), "pause") == {("score_is_confidence", "score")}
    approve(desk.programme, desk.at(0, hour=7), "unversioned", by="ana", reference=[sunday(0)])
    assert raised(desk.check(0, hour=8), "pause") == raised(desk.check(1, confidence(1)), "pause") == set()
