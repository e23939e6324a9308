"""One model's scores on one batch, ranked once and laid out so that a resample is a sparse matrix product.

Each matrix has a row for each level of the ranking and a column for each customer. Multiplied by a block of draw
counts, it gives the tallies that the ranking kernel turns into metrics.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import ceil, log2, sqrt
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from evalcore.stats import ranking
from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.bootstrap.draws import block_size
from evalcore.stats.ranking import Stretch, Tally, Weights, ratio

METRICS = ("roc_auc", "average_precision", "brier", "precision", "recall", "gain")
AT_CAPACITY = frozenset({"precision", "recall", "gain"})
_FROM_DESCENT = frozenset({"roc_auc", "average_precision", "recall"})
_STRETCH_CELLS = 400_000  # levels × resamples at a time: small enough for the cache, large enough to free the GIL
_CELLS_PER_CALL = 2_000  # `cumsum` adds about this many numbers in the time that one more NumPy call costs
_SUM_CUSTOMERS = 256  # losses are added in single precision over this many customers, then in double

Matrix = Any  # a SciPy csr_array


@dataclass(frozen=True)
class Rows:
    """The rows of one batch."""

    labels: Bools
    weights: Floats
    customer: Ints  # numbered over all batches


@dataclass(frozen=True)
class Capacity:
    """A list of the best `places` rows of each batch, whose gain is `benefit` × churners − `cost` × contacts."""

    places: int
    benefit: float = 0
    cost: float = 0


@dataclass(frozen=True)
class Layout:
    """How a ranking is cut into equal stretches, and each of those into `runs` of `depth` levels."""

    stretches: int
    depth: int
    runs: int

    @classmethod
    def of(cls, levels: int, resamples: int) -> Self:
        """The fastest layout with room for `levels`. Deeper runs take more NumPy calls, and leave less to `cumsum`."""
        stretches = ceil(levels * resamples / _STRETCH_CELLS)
        height = ceil(levels / stretches)
        depth = 2 ** round(log2(max(1, sqrt(height * resamples / _CELLS_PER_CALL))))
        height += -height % max(depth, ranking.SIDE_BY_SIDE)
        return cls(stretches, depth, height // depth)

    @property
    def height(self) -> int:
        """The levels in one stretch."""
        return self.depth * self.runs

    def rows(self) -> Ints:
        """The matrix row of each level, such that a stretch's rows come in the order that `Stretch` has them."""
        rows = np.arange(self.stretches * self.height).reshape(self.stretches, self.depth, self.runs)
        return rows.transpose(0, 2, 1).ravel()


@dataclass(frozen=True)
class Plan:
    """The matrices that turn draw counts into the tallies of the chosen metrics."""

    stretches: tuple[tuple[Matrix, Matrix | None, Matrix | None], ...]  # the fields of each `Stretch`
    depth: int  # of their runs
    head: tuple[Matrix, Matrix, Matrix] | None  # churners, others and places, on the levels that a list can reach
    losses: tuple[Matrix, Matrix] | None  # squared errors and weights
    brier: float  # of the rows themselves, in double precision


def plan(
    rows: Rows,
    scores: Floats,
    *,
    customers: int,
    metrics: Collection[str],
    capacity: Capacity | None,
    dtype: type[np.floating[Any]],
) -> Plan:
    """Ranks one model's scores on one batch, and builds only the matrices that `metrics` need."""

    def matrix(level: Ints, values: Floats, kept: Bools, height: int) -> Matrix:
        cells = level[kept].astype(np.int32), rows.customer[kept].astype(np.int32)
        return csr_array((values[kept].astype(dtype), cells), shape=(height, customers))

    counted = rows.weights > 0
    churners, others = counted & rows.labels, counted & ~rows.labels
    stretches, run_depth, head, losses, brier = [], 1, None, None, np.nan
    order = ranking.rank(scores)
    if not _FROM_DESCENT.isdisjoint(metrics):
        has_churner = np.bincount(order.level[churners], minlength=len(order.scores)) > 0
        layout = Layout.of(int(has_churner.sum()) + 1, block_size(customers))
        merged: Ints = layout.rows()[np.cumsum(has_churner) - has_churner][order.level]
        level_shared = has_churner[order.level]
        height, step, run_depth = layout.stretches * layout.height, layout.height, layout.depth
        kinds = churners, others & ~level_shared, others & level_shared
        whole = [matrix(merged, rows.weights, kept, height) for kept in kinds]
        for start in range(0, height, step):
            positives, above, tied = (sparse[start : start + step] if height > step else sparse for sparse in whole)
            stretches.append((positives, above if above.nnz or not tied.nnz else None, tied if tied.nnz else None))
    if capacity and not AT_CAPACITY.isdisjoint(metrics):
        depth = _reach(order, rows.customer, customers=customers, places=capacity.places)
        near = order.level < depth
        head = (
            matrix(order.level, rows.weights, near & churners, depth),
            matrix(order.level, rows.weights, near & others, depth),
            matrix(order.level, np.ones(len(scores)), near, depth),
        )
    if "brier" in metrics:
        errors, group = rows.weights * (scores - rows.labels) ** 2, rows.customer // _SUM_CUSTOMERS
        groups = customers // _SUM_CUSTOMERS + 1
        losses = matrix(group, errors, counted, groups), matrix(group, rows.weights, counted, groups)
        brier = float(ratio(errors.sum(), rows.weights.sum()))
    return Plan(tuple(stretches), run_depth, head, losses, brier)


def measure(laid_out: Plan, draws: Weights, capacity: Capacity | None) -> dict[str, Floats]:
    """Each planned metric in each column of `draws`; NaN where it is undefined."""
    figures: dict[str, Floats] = {}
    descent = ranking.descend(_tallies(laid_out, draws), draws.shape[1:])
    if laid_out.stretches:
        figures |= {"roc_auc": descent.roc_auc, "average_precision": descent.average_precision}
    if laid_out.head and capacity:
        positives, negatives, places = ((sparse @ draws).astype(np.float64) for sparse in laid_out.head)
        listed = ranking.within(Tally(positives, negatives), places, capacity.places)
        precision = ratio(listed.positives, listed.positives + listed.negatives)
        contacts = np.minimum(places.sum(axis=0), capacity.places)
        figures |= {
            "precision": precision,
            "recall": ratio(listed.positives, descent.positives),
            "gain": contacts * (capacity.benefit * precision - capacity.cost),
        }
    if laid_out.losses:
        errors, weights = ((sparse @ draws).sum(axis=0, dtype=np.float64) for sparse in laid_out.losses)
        figures["brier"] = ratio(errors, weights)
    return figures


def observe(laid_out: Plan, customers: int, capacity: Capacity | None) -> dict[str, float]:
    """Each planned metric on the rows themselves: the resample that draws everybody once."""
    figures = measure(laid_out, np.ones((customers, 1)), capacity)
    return {name: float(values[0]) for name, values in figures.items()} | {"brier": laid_out.brier}


def _tallies(laid_out: Plan, draws: Weights) -> Iterator[Stretch]:
    def tally(sparse: Matrix) -> Weights:
        weights: Weights = (sparse @ draws).reshape(laid_out.depth, -1, draws.shape[1])
        return weights

    for positives, above, tied in laid_out.stretches:
        yield Stretch(tally(positives), *(None if sparse is None else tally(sparse) for sparse in (above, tied)))


def _reach(order: ranking.Ranking, customer: Ints, *, customers: int, places: int) -> int:
    """How many levels a list can reach: those that hold the best 2 × `places` + 100 customers.

    By Chernoff's bound, the chance that a resample draws fewer than `places` of these is under e⁻⁵⁰.
    """
    levels, enough = len(order.scores), 2 * places + 100
    if enough >= customers:
        return levels
    best = np.full(customers, levels - 1)
    np.minimum.at(best, customer, order.level)
    return int(np.partition(best, enough)[enough]) + 1
