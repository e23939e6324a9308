"""Fits a challenger inside a fold. A quarter of the customers are kept from it, for its calibrator and threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from evalcore.config.schema import Config, Features
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.comparison.pipelines import CannotScore, Columns, Estimator, frame_of, seeded
from evalcore.rules.contact.holdout import draw
from evalcore.rules.contact.listing import ListPolicy
from evalcore.rules.records.facts import fact
from evalcore.rules.scorecards.advice import best_threshold
from evalcore.stats.arrays import Bools, Floats, Ints, Keys

MOST_ROWS = 250_000  # in a fold's training set; a larger one is sampled
CALIBRATION_SHARE = 0.25
THRESHOLD_BATCHES = 10  # the latest of the training set, of which the first only fill the cooldown
_FEWEST = 5  # churners, and others, on each side of the calibration split
_ROWS_AT_ONCE = 32_000  # few enough that their encoded features reuse memory, which saves a page fault for every 4 kB
_ROWS_PROBED = 50  # the best-scored of a batch, to see which features put them there
_FEATURES_AT_ONCE = 50


@dataclass(frozen=True)
class Examples:
    """Rows to learn from. A customer has one in each batch that they are in."""

    features: pd.DataFrame
    keys: Keys
    churned: Bools
    weights: Floats


@dataclass(frozen=True)
class Fitted:
    """A trained and calibrated challenger."""

    model: Estimator  # preprocessing, classifier and calibrator
    columns: Columns
    seed: int
    train_rows: int
    calibration_rows: int


def examples_of(batch_date: date, batch: Batch, outcomes: Outcomes, *, quota: int, features: Features) -> Examples:
    """A batch's rows that carry weight; of a larger batch, about `quota` of them.

    A row's chance is proportional to its weight, so the few holdouts that speak for the top of the list are the last
    to go. Dividing each weight by that chance leaves the sample unbiased.
    """
    weights = outcomes.weights
    if np.count_nonzero(weights) > quota:
        weights = weights * (quota / weights.sum())
        weights = np.where(draw(batch.keys, f"train {batch_date}") < weights, np.maximum(weights, 1), 0)
    rows = np.flatnonzero(weights)
    return Examples(
        features=frame_of(batch.take(rows), features),
        keys=batch.keys[rows],
        churned=outcomes.churned[rows],
        weights=weights[rows],
    )


def pooled(parts: Sequence[Examples]) -> Examples:
    """Several batches' examples as one set."""
    return Examples(
        features=pd.concat([part.features for part in parts], ignore_index=True),
        keys=np.concatenate([part.keys for part in parts]),
        churned=np.concatenate([part.churned for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
    )


def calibrates(keys: Keys, seed: int) -> Bools:
    """The customers whom the base model never sees, in any week."""
    return draw(keys, f"calibration {seed}") < CALIBRATION_SHARE


def fit(pipeline: Pipeline, columns: Columns, examples: Examples, *, seed: int) -> Fitted:
    """The pipeline, then Platt's sigmoid on the other customers. Both are holdout-weighted."""
    aside = calibrates(examples.keys, seed)
    base, held = np.flatnonzero(~aside), np.flatnonzero(aside)
    _require_both_classes(examples.churned, base, held)
    features, labels, weights = examples.features[columns.names], examples.churned.astype(int), examples.weights
    rows, options = _weighted(pipeline, base, weights, seed=seed)
    seeded(pipeline, seed).fit(features.iloc[rows], labels[rows], **options)
    everyone = np.arange(len(held))  # a frozen model has nothing to cross-validate
    model = CalibratedClassifierCV(FrozenEstimator(pipeline), method="sigmoid", cv=[(everyone, everyone)])
    with config_context(enable_metadata_routing=True):  # sends the weights to the calibrator alone
        model.fit(features.iloc[held], labels[held], sample_weight=weights[held])
    model.set_params(cv=None)
    return Fitted(model=model, columns=columns, seed=seed, train_rows=len(base), calibration_rows=len(held))


def predict(fitted: Fitted, batch: Batch, features: Features) -> Floats:
    """The calibrated chance of churn of each row."""
    scores = np.empty(len(batch))
    for start in range(0, len(batch), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scores[rows] = fitted.model.predict_proba(frame_of(batch.take(rows), features)[fitted.columns.names])[:, 1]
    if not np.isfinite(scores).all():
        raise CannotScore(fact("fold.bad_scores"))
    return scores


def reliance(fitted: Fitted, batch: Batch, scores: Floats, features: Features) -> dict[str, float]:
    """How far the best `scores` move, on average, when one feature at a time is swapped for other customers'.

    It is exactly 0 for a feature that the model does not use.
    """
    names = fitted.columns.names
    best_rows = np.argsort(-scores, kind="stable")[:_ROWS_PROBED]
    best = frame_of(batch.take(best_rows), features)[names]
    others = frame_of(batch.take(np.arange(len(best))), features)  # in key order, the first rows are a random sample
    moves: dict[str, float] = {}
    for start in range(0, len(names), _FEATURES_AT_ONCE):
        swapped = names[start : start + _FEATURES_AT_ONCE]
        frames = pd.concat([best.assign(**{name: others[name]}) for name in swapped], ignore_index=True)
        probed = fitted.model.predict_proba(frames)[:, 1].reshape(len(swapped), len(best))
        moves |= dict(zip(swapped, np.abs(probed - scores[best_rows]).mean(axis=1).round(12).tolist(), strict=True))
    return moves


def calibration_batch(fitted: Fitted, batch: Batch, outcomes: Outcomes, config: Config) -> tuple[Batch, Outcomes]:
    """One training batch's calibration customers, with the model's scores. Contacted ones stay: they take up places."""
    rows = np.flatnonzero(calibrates(batch.keys, fitted.seed))
    part = batch.take(rows)
    terms = {name: values for name, values in part.numeric.items() if name in config.economics.columns.values()}
    scored = replace(part, scores=predict(fitted, part, config.features), numeric=terms, score_is="probability")
    return scored, Outcomes(outcomes.churned[rows], outcomes.excluded[rows], outcomes.weights[rows])


def threshold_from(batches: Sequence[tuple[date, Batch, Outcomes]], policy: ListPolicy) -> float | None:
    """The threshold that gains most on calibration batches, with the cap scaled to their customers. None is nobody."""
    return best_threshold(batches, replace(policy, cap=max(1, round(policy.cap * CALIBRATION_SHARE))))


def _require_both_classes(churned: Bools, *sides: Ints) -> None:
    if any(np.bincount(churned[rows], minlength=2).min() < _FEWEST for rows in sides):
        raise CannotScore(fact("fold.few_churners", churners=int(churned.sum()), rows=len(churned), fewest=_FEWEST))


def _weighted(pipeline: Pipeline, rows: Ints, weights: Floats, *, seed: int) -> tuple[Ints, dict[str, Floats]]:
    """The rows and options to fit with. A classifier that takes no weights gets repeated rows in their place."""
    name, classifier = pipeline.steps[-1]
    if (weights[rows] == 1).all():
        return rows, {}
    if has_fit_parameter(classifier, "sample_weight"):
        return rows, {f"{name}__sample_weight": weights[rows]}
    copies = np.floor(weights[rows] + np.random.default_rng(seed).random(len(rows))).astype(np.intp)
    return np.repeat(rows, copies), {}
