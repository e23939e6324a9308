from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri

from evalcore.rules.contact.holdout import draw
from tests.support.leaks import HONEST, LEAKS, labelled, leaks_in, leaks_of_model, world

REFUND = LEAKS["a refund for 30% of churners"]


@pytest.mark.parametrize("column", LEAKS)
def test_a_column_that_knows_the_outcome_is_found(column):
    assert [leak.column for leak in leaks_in(labelled(world(100), x=LEAKS[column]))] == ["x"]


@pytest.mark.parametrize("column", HONEST)
@pytest.mark.parametrize("traits", [{}, {"slope": 3.0, "log_hazard": -8.0}], ids=["usual", "steep"])
def test_a_strong_honest_column_is_not_accused(traits, column):
    assert not leaks_in(labelled(world(100, **traits), x=HONEST[column]))


def test_a_leak_says_which_values_mark_how_many_churners():
    (blank,) = leaks_in(labelled(world(100), x=LEAKS["blank for churners"]))
    assert (blank.group.code, blank.churn.value, blank.elsewhere.value) == ("leak.blank", 1, 0)
    (refund,) = leaks_in(labelled(world(100), x=REFUND))
    assert refund.group.code == "leak.at_least" and refund.share_of_churners == pytest.approx(0.3, abs=0.06)
    (status,) = leaks_in(labelled(world(100), x=LEAKS["today's status on old batches"]))
    assert status.group.values == {"values": ("closed",)} and status.at_first.value < status.churn.value


def test_holdout_weights_keep_saved_customers_from_hiding_a_leak():
    batches = []
    for part in labelled(world(100), x=LEAKS["a refund for every churner"]):
        marked, held_out = part.batch.numeric["x"] > 0, part.batch.keys % np.uint64(5) == 0
        saved = marked & ~held_out & (part.batch.keys % np.uint64(2) == 0)
        weights = np.where(marked, 5.0 * held_out, 1)
        batches.append(replace(part, outcomes=replace(part.outcomes, churned=marked & ~saved, weights=weights)))
    assert leaks_in(batches)[0].churn.value == 1


def test_what_the_champion_knew_at_the_time_or_a_person_vouches_for_is_no_leak():
    batches = labelled(world(100), x=REFUND)
    assert not leaks_in(batches, known_in_advance=["x"])
    knowing = [
        replace(part, batch=replace(part.batch, scores=0.1 + 0.9 * (part.batch.numeric["x"] > 0))) for part in batches
    ]
    assert leaks_in(knowing)  # backfilled scores may have been made with the same hindsight
    assert not leaks_in([replace(part, live=True) for part in knowing])


def test_a_leak_that_takes_two_features_is_found_in_the_scores():
    def billed(truth):
        return 100 * ndtri(draw(truth.keys, "billed"))

    columns = {"billed": billed, "paid": lambda truth: billed(truth) - 30 * truth.churned}
    (leak,) = leaks_of_model(world(100), "logistic", **columns)
    assert leak.group.code == "leak.best_scored" and leak.column in columns


@pytest.mark.parametrize("model", ["logistic", "boosting"])
@pytest.mark.parametrize("column", ["the true risk", "a sign after which 70% churn"])
def test_a_model_with_one_strong_honest_feature_is_not_accused(column, model):
    assert not leaks_of_model(world(100), model, x=HONEST[column])
