"""Runs the resamples, a block at a time on a pool of threads, and turns them into estimates."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.bootstrap.draws import block_size, draw
from evalcore.stats.bootstrap.plan import Capacity, Plan, Rows, measure, observe, plan
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate

T = TypeVar("T")
R = TypeVar("R")

_SMALL_ROWS = 5_000  # fewer gain nothing from threads or from single precision
_DRAW_BYTES = 1 << 29  # the most that all threads' draw counts may take together
_NO_DIFFERENCE = 1e-12  # rounding, between equal figures that were summed in different orders
_UNDEFINED = {
    "roc_auc": "needs both churners and others",
    "average_precision": "no churner to rank",
    "recall": "no churner to find",
    "brier": "no row carries weight",
    "precision": "no listed row carries weight",
    "gain": "no listed row carries weight",
}


@dataclass(frozen=True)
class Sample:
    """All that fixes the draws. Models resampled on one sample are paired, whether in one call or in several."""

    batches: tuple[Rows, ...]
    customers: int
    resamples: int
    seed: int
    capacity: Capacity | None = None


@dataclass(frozen=True)
class Resampled:
    """One metric in each batch. NaN is undefined."""

    metric: str
    observed: Floats  # (batches,)
    draws: Floats  # (batches, resamples)
    customers: int

    def __sub__(self, other: Self) -> Self:
        pairs = (self.observed, other.observed), (self.draws, other.draws)
        observed, draws = (np.where(abs(a - b) < _NO_DIFFERENCE, 0.0, a - b) for a, b in pairs)
        return type(self)(self.metric, observed, draws, self.customers)

    @classmethod
    def mean(cls, runs: Sequence[Self]) -> Self:
        observed, draws = np.mean([run.observed for run in runs], axis=0), np.mean([run.draws for run in runs], axis=0)
        return cls(runs[0].metric, observed, draws, runs[0].customers)

    def batch(self, index: int) -> Self:
        return type(self)(self.metric, self.observed[index : index + 1], self.draws[index : index + 1], self.customers)

    @property
    def defined(self) -> Bools:
        return ~np.isnan(self.observed)

    def estimate(self) -> Estimate:
        found = self.difference()
        return Estimate(found.value, found.low, found.high, found.reason)

    def difference(self) -> Difference:
        """The mean over the batches where the metric exists. A resample counts only if it exists in all of those."""
        resamples = self.draws.shape[1]
        if not self.defined.any():
            return Difference(reason=_UNDEFINED[self.metric], resamples=resamples, undefined=resamples)
        value, means = float(self.observed[self.defined].mean()), self.draws[self.defined].mean(axis=0)
        means = means[~np.isnan(means)]
        undefined = resamples - len(means)
        if self.customers < 2 or undefined > len(means):
            reason = "one customer gives no interval" if self.customers < 2 else "undefined in most resamples"
            return Difference(value, reason=reason, resamples=resamples, undefined=undefined)
        low, high = np.quantile(means, [0.025, 0.975]).tolist()
        share = float((means > _NO_DIFFERENCE).mean())
        return Difference(value, low, high, share_positive=share, resamples=resamples, undefined=undefined)

    def by_rows(self, seed: int) -> Self:
        """What resampling rows would give, where no customer has two rows in a batch.

        Inside one batch, rows and customers are then the same thing. All that a row bootstrap does differently is to
        draw each batch on its own, which shuffling each batch's resamples reproduces.
        """
        draws = np.random.default_rng(seed).permuted(self.draws, axis=1)
        return type(self)(self.metric, self.observed, draws, self.customers)


def resample(
    sample: Sample, models: Sequence[Sequence[Floats | None]], metrics: Sequence[str], threads: int | None = None
) -> list[Mapping[str, Resampled]]:
    """Each model's metrics. A model is its scores in each batch, with None for a batch that it did not score."""
    dtype, width = _precision(sample), block_size(sample.customers)
    scored = [(m, b, scores) for m, model in enumerate(models) for b, scores in enumerate(model) if scores is not None]
    observed = np.full((len(models), len(metrics), len(sample.batches)), np.nan)
    draws = np.full((*observed.shape, sample.resamples), np.nan)

    def lay_out(cell: tuple[int, int, Floats]) -> tuple[int, int, Plan]:
        model, batch, scores = cell
        laid_out = plan(sample.batches[batch], scores, sample.customers, metrics, sample.capacity, dtype)
        found = observe(laid_out, sample.customers, sample.capacity)
        observed[model, :, batch] = [found[name] for name in metrics]
        return model, batch, laid_out

    def run_block(start: int) -> None:
        counts = draw(sample.customers, sample.seed, start // width, dtype)
        for model, batch, laid_out in plans:
            found = measure(laid_out, counts, sample.capacity)
            draws[model, :, batch, start : start + width] = [
                found[name][: sample.resamples - start] for name in metrics
            ]

    room = max(1, _DRAW_BYTES // (sample.customers * width * np.dtype(dtype).itemsize))
    workers = min(room, threads or (1 if _rows(sample) < _SMALL_ROWS else _cores()))
    plans = _each(lay_out, scored, min(workers, 2))  # sorting takes the most memory
    _each(run_block, range(0, sample.resamples, width), workers)
    return [
        {name: Resampled(name, observed[m, n], draws[m, n], sample.customers) for n, name in enumerate(metrics)}
        for m in range(len(models))
    ]


def _rows(sample: Sample) -> int:
    return sum(len(rows.labels) for rows in sample.batches)


def _precision(sample: Sample) -> type[np.floating[Any]]:
    """Single precision where every tally is a whole number that it holds exactly, with room for a heavy resample."""
    whole = all((rows.weights == np.rint(rows.weights)).all() for rows in sample.batches)
    largest = max(sample.customers, *(max(rows.weights.sum(), len(rows.weights)) for rows in sample.batches))
    return np.float32 if whole and _rows(sample) >= _SMALL_ROWS and largest < 1 << 23 else np.float64


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _each(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    if workers == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
