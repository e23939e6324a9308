"""Which threshold is recommended."""

import pytest

from evalcore.rules.batch import NOBODY
from evalcore.rules.scorecards.thresholds import advise, terms_of, top_of
from tests.support.desk import customers, weekly, worked_example

DEAR = {"cost": 20, "save_rate": 0.1}


def advice_of(bench):
    """The advice on every scored batch. Backfilled lists start no cooldown."""
    config, tops = bench.config, []
    current = config.contact.threshold
    for card in bench.history.scorecards.values():
        batch, outcomes = bench.shelf.batches[card.check_id], bench.shelf.outcomes[card.outcomes_digest]
        tops.append(top_of(card.batch_date, batch, outcomes, cooling=NOBODY, current=current, cap=config.contact.cap))
    return advise(tops, terms_of(config), version="v1", current=current, after_contact=False, now=bench.at(20))


def test_the_threshold_respects_the_cap_and_may_be_nobody(bench):
    bench.backfill([worked_example()])
    advice = advice_of(bench)
    assert (advice.recommended, advice.best.gain.value, advice.candidates) == (0.6, 2000, 5)
    assert [(neighbour.threshold, neighbour.fits) for neighbour in advice.neighbours] == [
        (None, True),
        (0.9, True),
        (0.6, True),
        (0.3, False),
    ]
    assert advice_of(bench.set(contact={"cap": 45})).recommended == 0.9
    assert advice_of(bench.set(economics=DEAR)).recommended is None


def test_tied_scores_just_over_the_cap_are_recommended_as_cut_there(bench):
    bench.set(contact={"cap": 150}).backfill(weekly([0.6] * 2))
    advice = advice_of(bench)
    assert (advice.recommended, advice.best.size, advice.best.gain.value) == pytest.approx((0.6, 150, 3000))


def test_a_recommendation_under_the_floor_names_the_best_that_is_not(bench):
    bench.set(acceptance={"precision": 0.7}).backfill([worked_example()])
    _, caveat = advice_of(bench).summary.values["parts"]
    assert (caveat.code, caveat.values["safe"]) == ("threshold.under_floor", 0.9)


def test_one_lucky_customer_at_the_top_makes_no_recommendation(bench):
    frame = customers(0)
    bench.backfill([frame.assign(churned=frame["score"].rank(ascending=False).isin([1, 500, 900]))])
    assert advice_of(bench).recommended is None
