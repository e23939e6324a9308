"""Predicted against observed churn, by declared slice and by score bin, and each slice's errors and gain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from evalcore.config.schema import Scorecard
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.contact.stakes import Stakes, measured_gain
from evalcore.rules.records.scorecards import Confusion, Group
from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.classification import predicted_rate
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.reasons import Reason

FEWEST_ROWS = 10
MOST_GROUPS = 12
_SCORE_CUTS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Listed:
    """A matured batch's list, with one entry for each row of the batch."""

    on_list: Bools
    contacted: Bools  # on the list, and no holdout
    stakes: Stakes

    def gain(self, outcomes: Outcomes, among: Ints | None = None) -> Estimate:
        """The gain of its contacts, or of those `among` these rows."""
        rows = np.flatnonzero(self.on_list) if among is None else among[self.on_list[among]]
        return measured_gain(
            self.stakes.take(rows),
            outcomes.churned[rows],
            outcomes.weights[rows],
            contacts=self.contacted[rows],
            empty=Reason.NO_LISTED_HOLDOUT,
        )


def confusion(listed: Bools, churned: Bools, weights: Floats | Bools) -> Confusion:
    """The four cells. They are whole counts if `weights` only says which rows count."""
    tn, fn, fp, tp = np.bincount(2 * listed.astype(np.int8) + churned, weights, 4).tolist()
    return Confusion(*(round(cell) if weights.dtype == bool else cell for cell in (tp, fp, fn, tn)))


def slices(
    batch: Batch, scores: Floats | None, outcomes: Outcomes, *, listed: Listed, settings: Scorecard
) -> tuple[Group, ...]:
    """`scores` are any model's probabilities for the rows of `batch`. With None, no churn is predicted.

    A slice that the batch was not frozen for is left out.
    """
    groups: list[Group] = []
    for name in settings.slices:
        cuts = sorted(settings.cuts.get(name, ()))
        if name in batch.categorical:
            labels, membership = _by_label(batch, name)
        elif name in batch.numeric and cuts:
            labels, membership = by_cuts(batch.numeric[name], cuts)
        else:
            continue
        for group, rows in _groups(name, labels, membership, scores=scores, outcomes=outcomes):
            errors = confusion(listed.on_list[rows], outcomes.churned[rows], np.ones(len(rows), bool))
            groups.append(replace(group, confusion=errors, gain=listed.gain(outcomes, rows)))
    return tuple(groups)


def reliability(scores: Floats, outcomes: Outcomes) -> tuple[Group, ...]:
    """Predicted against observed churn in fixed score bins."""
    bins = _groups("score", *by_cuts(scores, _SCORE_CUTS), scores=scores, outcomes=outcomes)
    return tuple(group for group, _ in bins)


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


def _groups(
    column: str, labels: list[str], group: Ints, *, scores: Floats | None, outcomes: Outcomes
) -> Iterator[tuple[Group, Ints]]:
    """Each group that has a row, with its rows."""
    group = np.where(outcomes.excluded, -1, group).astype(np.int16)
    for index, label in enumerate(labels):
        rows = np.flatnonzero(group == index)
        if not len(rows):
            continue
        churned, weights = outcomes.churned[rows], outcomes.weights[rows]
        observed = rate(churned, weights, Reason.ALL_CONTACTED)
        if observed.denominator and observed.denominator < FEWEST_ROWS:
            observed = replace(observed, value=None, low=None, high=None, reason=Reason.SMALL_GROUP)
        figures = Group(
            column=column,
            label=label,
            rows=len(rows),
            churners=int(churned.sum()),
            predicted=None if scores is None else predicted_rate(scores[rows], weights),
            observed=observed,
        )
        yield figures, rows
