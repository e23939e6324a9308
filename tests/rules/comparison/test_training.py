from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from evalcore.config.schema import Challenger, Features
from evalcore.rules.batch import Batch, Categories, Outcomes, customer_keys
from evalcore.rules.comparison import training
from evalcore.rules.comparison.pipelines import BUILT_IN, CannotScore, Columns, around, columns_of, frame_of

FEATURES = Features(numeric=("x", "absent"), categorical=("plan",))
SUNDAY = date(2026, 1, 4)


def week(rows, weights=None, plans=("a", "b")):
    rng, ids = np.random.default_rng(0), [str(n) for n in range(rows)]
    x = rng.normal(size=rows)
    churned = rng.random(rows) < 1 / (1 + np.exp(1 - 2 * x))
    plan = Categories(plans, rng.integers(-1, len(plans), rows).astype(np.int32))
    batch = Batch(pa.array(ids), customer_keys(ids), np.zeros(rows), {"x": x}, {"plan": plan})
    return batch, Outcomes(
        churned, np.zeros(rows, bool), np.ones(rows) if weights is None else weights(x, churned, rng)
    )


def fitted(make, batch, outcomes):
    examples = training.examples_of(SUNDAY, batch, outcomes, quota=10**6, features=FEATURES)
    columns = columns_of(Challenger(name="c", model="logistic"), FEATURES, examples.features)
    return training.fit(make(columns), columns, examples, seed=0)


@pytest.mark.parametrize("model", BUILT_IN)
def test_built_in_models_take_blanks_infinities_and_unseen_categories(model):
    later, _ = week(50, plans=("a", "new", "中文"))
    later.numeric["x"][:2] = np.nan, np.inf
    scores = training.predict(fitted(BUILT_IN[model], *week(1000)), later, FEATURES)
    assert ((scores > 0) & (scores < 1)).all()


def test_the_calibrator_gets_only_customers_whom_the_model_never_saw():
    seen = []

    class Spy(LogisticRegression):
        def fit(self, x, y):
            seen.append(set(x[:, 0]))
            return super().fit(x, y)

        def decision_function(self, x):
            seen.append(set(x[:, 0]))
            return super().decision_function(x)

    batch, outcomes = week(400)
    once = training.examples_of(SUNDAY, batch, outcomes, quota=10**6, features=FEATURES)
    columns = Columns(("x",), ())
    training.fit(around(Spy(), columns), columns, training.pooled([once] * 3), seed=0)
    assert not seen[0] & seen[1] and len(seen[0] | seen[1]) == 400


@pytest.mark.parametrize("classifier", [GaussianNB(), KNeighborsClassifier(100)])
def test_holdout_weights_restore_the_churners_whom_contact_hid(classifier):
    def weights(x, churned, rng):
        return np.where(churned, np.where(rng.random(len(x)) < 0.3, 1 / 0.3, 0), 1.0)

    batch, outcomes = week(8000, weights)
    model = fitted(lambda columns: around(classifier, columns), batch, outcomes)
    base = model.model.estimator.predict_proba(frame_of(batch, FEATURES))[:, 1]
    for scores in (base, training.predict(model, batch, FEATURES)):
        assert scores.mean() == pytest.approx(outcomes.churned.mean(), abs=0.04)


def test_a_large_batch_is_sampled_without_bias_and_keeps_its_holdouts():
    batch, outcomes = week(60_000, lambda x, churned, rng: np.where(x > 1, 10.0 * (rng.random(len(x)) < 0.1), 1))
    sample = training.examples_of(SUNDAY, batch, outcomes, quota=12_000, features=FEATURES)
    assert 10_000 < len(sample.keys) <= 12_500
    assert (sample.features["x"] > 1).sum() == (outcomes.weights == 10).sum()
    expected = np.average(outcomes.churned, weights=outcomes.weights)
    assert np.average(sample.churned, weights=sample.weights) == pytest.approx(expected, abs=0.012)


def test_a_challenger_with_no_feature_left_says_so():
    frame = pd.DataFrame({"x": [1.0], "absent": [np.nan], "plan": ["a"]})
    with pytest.raises(CannotScore) as refusal:
        columns_of(Challenger(name="c", model="logistic", drop=("x", "plan")), FEATURES, frame)
    assert refusal.value.why.code == "fold.no_feature"
