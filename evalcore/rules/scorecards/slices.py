"""Predicted against observed churn, by declared slice and by score bin."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from evalcore.config.schema import Scorecard
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.records.scorecards import Group
from evalcore.stats.arrays import Floats, Ints
from evalcore.stats.classification import predicted_rate
from evalcore.stats.intervals import rate
from evalcore.stats.reasons import Reason

FEWEST_ROWS = 10
MOST_GROUPS = 12
_SCORE_CUTS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


def slices(batch: Batch, scores: Floats, outcomes: Outcomes, *, settings: Scorecard) -> tuple[Group, ...]:
    """`scores` may be any model's, for the rows of `batch`. A slice that the batch was not frozen for is left out."""
    groups: list[Group] = []
    for name in settings.slices:
        cuts = sorted(settings.cuts.get(name, ()))
        if name in batch.categorical:
            groups += _groups(name, *_by_label(batch, name), scores=scores, outcomes=outcomes)
        elif name in batch.numeric and cuts:
            groups += _groups(name, *by_cuts(batch.numeric[name], cuts), scores=scores, outcomes=outcomes)
    return tuple(groups)


def reliability(scores: Floats, outcomes: Outcomes) -> tuple[Group, ...]:
    """Predicted against observed churn in fixed score bins."""
    return tuple(_groups("score", *by_cuts(scores, _SCORE_CUTS), scores=scores, outcomes=outcomes))


def _by_label(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The groups' labels, and each row's group. The commonest categories have their own, and the rest share one."""
    column = batch.categorical[name]
    sizes = np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]
    kept = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
    group = np.full(len(column.labels) + 1, len(kept))
    group[kept] = np.arange(len(kept))
    group[-1] = len(kept) + 1  # a blank's code is -1
    return [*(column.labels[code] for code in kept), "(others)", "(blank)"], group[column.codes]


def by_cuts(values: Floats, cuts: Sequence[float]) -> tuple[list[str], Ints]:
    """The groups' labels, and each row's group. A value on a cut belongs to the group above it."""
    ends = [f"{cut:g}" for cut in cuts]
    middles = [f"{low} to under {high}" for low, high in pairwise(ends)]
    labels = [f"under {ends[0]}", *middles, f"{ends[-1]} and over", "(blank)"]
    return labels, np.where(np.isnan(values), len(labels) - 1, np.searchsorted(cuts, values, "right"))


def _groups(column: str, labels: list[str], group: Ints, *, scores: Floats, outcomes: Outcomes) -> Iterator[Group]:
    group = np.where(outcomes.excluded, -1, group).astype(np.int16)
    for index, label in enumerate(labels):
        rows = np.flatnonzero(group == index)
        if not len(rows):
            continue
        churned, weights = outcomes.churned[rows], outcomes.weights[rows]
        observed = rate(churned, weights, Reason.ALL_CONTACTED)
        if observed.denominator and observed.denominator < FEWEST_ROWS:
            observed = replace(observed, value=None, low=None, high=None, reason=Reason.SMALL_GROUP)
        yield Group(
            column=column,
            label=label,
            rows=len(rows),
            churners=int(churned.sum()),
            predicted=predicted_rate(scores[rows], weights),
            observed=observed,
        )
