from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from evalcore.stats.early_stop import BatchSummary, judge
from evalcore.stats.list_rate import summarise

SIZE = 10_000
SCORES = (np.arange(SIZE) + 0.5) / SIZE
TRAIT = norm.ppf(SCORES)
LISTED = np.arange(SIZE) >= SIZE - 200
START = date(2026, 1, 4)


def risks(slope):
    """Each customer's 30-day risk under a model of this sharpness, where one customer in ten churns."""
    shifts = np.linspace(-5, 0, 51)
    means = [expit(shift + slope * TRAIT).mean() for shift in shifts]
    return expit(np.interp(0.1, means, shifts) + slope * TRAIT)


SOUND, HALVED, USELESS = risks(1.35), risks(0.6), risks(0)  # the list's precision is 0.58, 0.29 and 0.10


def day(week):
    return START + timedelta(weeks=week)


def stream(weekly_risks, seed=0, levels=None, early_risk=None):
    """Batches with these risks. `levels` multiply each week's hazard, and contact saves everybody it reaches."""
    rng, batches = np.random.default_rng(seed), []
    levels = np.ones(len(weekly_risks) + 4) if levels is None else np.asarray(levels)
    for week, risk in enumerate(weekly_risks):
        weights = np.where(LISTED, 5.0 * (rng.random(SIZE) < 0.2), 1)
        lot = np.where(weights > 0, rng.random(SIZE), 1)
        early = 1 - (1 - risk) ** (levels[week] * 7 / 30) if early_risk is None else early_risk
        full = 1 - (1 - risk) ** np.mean(levels[week : week + 4])
        batches.append(
            BatchSummary(
                day(week),
                early=summarise(SCORES, lot < early, weights, listed=LISTED, days=7),
                full=summarise(SCORES, lot < full, weights, listed=LISTED, days=30),
            )
        )
    return batches


def verdicts(batches, floor, **options):
    return [projection.verdict for projection in judge(batches, floor, **options)]


def test_a_halved_model_is_stopped_within_three_lists_and_projected_near_the_truth():
    delays, projected = [], []
    for seed in range(10):
        projections = judge(stream([SOUND] * 8 + [HALVED] * 3, seed), 0.5)
        delays.append([projection.verdict for projection in projections].index("breach") - 7)
        projected.append(projections[-1].precision.value)
    assert 1 <= min(delays) <= max(delays) <= 3
    assert np.mean(projected) == pytest.approx(HALVED[LISTED].mean(), abs=0.03)


def test_the_upper_bound_covers_the_truth_at_every_look_of_nine_years_in_ten():
    truth, missed_years, covered = SOUND[LISTED].mean(), 0, []
    for seed in range(20):
        projections = judge(stream([SOUND] * 52, seed), truth)[4:]
        missed_years += any(projection.upper_bound < truth for projection in projections)
        covered += [projection.precision.low <= truth <= projection.precision.high for projection in projections]
    assert missed_years <= 2
    assert np.mean(covered) > 0.92


@pytest.mark.parametrize(
    "levels",
    [
        [1] * 8 + [0.5] * 2 + [1.5] * 2 + [1] * 12,
        [1] * 8 + [0.4] * 16,
        [1] * 8 + [3] * 16,
        [0.65] * 24,
        [0.7, 0.7, 0.7, 1.9] * 6,
    ],
    ids=["dip and surge", "long dip", "long surge", "begun in a low season", "monthly peak"],
)
def test_a_sound_model_is_not_blamed_for_the_level_of_churn(levels):
    for seed in range(3):
        assert "breach" not in verdicts(stream([SOUND] * 20, seed, levels), 0.53)


def test_a_model_that_picks_its_list_well_and_sorts_nobody_else_is_not_blamed():
    for seed in range(5):
        assert "breach" not in verdicts(stream([np.where(LISTED, 0.6, 0.09)] * 20, seed), 0.5)


def test_a_fall_that_stays_over_the_floor_is_ok():
    assert verdicts(stream([SOUND] * 8 + [HALVED] * 12), 0.2)[4:].count("ok") >= 15


@pytest.mark.parametrize(("risk", "floor"), [(USELESS, 0.25), (HALVED, 0.6)])
def test_a_model_that_was_always_bad_is_unknown_until_a_batch_matures_and_then_stopped(risk, floor):
    projections = judge(stream([risk] * 12), floor)
    assert [projection.code for projection in projections[:4]] == ["no_reference"] * 4
    assert projections[0].precision.value is None
    assert "breach" in [projection.verdict for projection in projections[4:]]


def test_lists_before_a_restart_count_against_neither_a_fix_nor_for_a_false_one():
    mended = stream([SOUND] * 8 + [USELESS] * 3 + [SOUND] * 5)
    assert verdicts(mended, 0.5)[11] == "breach"
    restarted = judge(mended, 0.5, since=day(11))
    assert [projection.day for projection in restarted] == [day(week) for week in range(11, 16)]
    assert restarted[0].first_day == day(11)
    assert "breach" not in [projection.verdict for projection in restarted]
    assert restarted[2].verdict == "ok"
    assert verdicts(stream([SOUND] * 8 + [USELESS] * 4), 0.5, since=day(11)) == ["breach"]


def test_weeks_in_which_nobody_can_cancel_are_unknown():
    projections = judge(stream([SOUND] * 16, levels=[4, 0, 0, 0] * 5), 0.5)
    assert {projection.code for week, projection in enumerate(projections) if week > 4 and week % 4} == {"few_churners"}
    assert "breach" not in [projection.verdict for projection in projections]


def test_a_heavier_first_of_the_month_is_not_taken_for_a_loss_of_lift():
    batches = stream([SOUND] * 5, levels=[3, 0, 0, 0, 8, 0, 0, 0, 0])
    projection = judge(batches, 0.5)[-1]
    assert projection.verdict != "breach"
    assert projection.precision.value > batches[0].full.fitted_rate


def test_first_days_that_never_showed_who_would_churn_are_unknown():
    projections = judge(stream([SOUND] * 20, early_risk=0.01), 0.5)
    assert "breach" not in [projection.verdict for projection in projections]
    assert projections[-1].code == "no_early_signal"


def test_an_empty_list_is_unknown():
    batches = stream([SOUND] * 8)
    nobody = summarise(SCORES, LISTED, np.ones(SIZE), listed=np.zeros(SIZE, bool), days=7)
    assert judge([*batches, BatchSummary(day(8), nobody)], 0.5)[-1].code == "no_list"


def test_a_verdict_stays_the_same_as_batches_arrive_and_mature():
    batches = stream([SOUND] * 8 + [HALVED] * 6)
    in_hindsight = judge(batches, 0.5)
    for week in range(len(batches)):
        known = [batch if week - n >= 4 else replace(batch, full=None) for n, batch in enumerate(batches[: week + 1])]
        assert judge(known, 0.5, newest=1) == [in_hindsight[week]]


def test_more_looks_widen_the_bound():
    batches = stream([SOUND] * 8)
    assert judge(batches, 0.5, looks_a_year=365)[-1].upper_bound > judge(batches, 0.5)[-1].upper_bound


def test_a_stream_out_of_order_or_an_impossible_floor_is_refused():
    assert judge([], 0.5) == []
    with pytest.raises(ValueError, match="date order"):
        judge(stream([SOUND] * 2)[::-1], 0.5)
    with pytest.raises(ValueError, match="floor"):
        judge([], 50)
