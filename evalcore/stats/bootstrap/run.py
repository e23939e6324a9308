"""Runs the resamples, a block at a time on a pool of threads, and turns them into estimates."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.bootstrap.draws import block_size, draw
from evalcore.stats.bootstrap.plan import Capacity, Plan, Rows, measure, observe, plan
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate
from evalcore.stats.ranking import Weights
from evalcore.stats.reasons import Reason

T = TypeVar("T")
R = TypeVar("R")

_SMALL_ROWS = 5_000  # fewer gain nothing from threads or from single precision
_DRAW_BYTES = 1 << 29  # the most that all threads' draw counts may take together
_REUSED_BYTES = 1 << 24  # more than the arrays of one stretch take together
_NO_DIFFERENCE = 1e-12  # rounding, between equal figures that were summed in different orders
_UNDEFINED = {
    "roc_auc": Reason.ONE_CLASS,
    "average_precision": Reason.NO_CHURNER_TO_RANK,
    "recall": Reason.NO_CHURNER_TO_FIND,
    "brier": Reason.NO_WEIGHT,
    "precision": Reason.NO_LISTED_WEIGHT,
    "gain": Reason.NO_LISTED_WEIGHT,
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
        return replace(self, observed=_minus(self.observed, other.observed), draws=_minus(self.draws, other.draws))

    @classmethod
    def mean(cls, runs: Sequence[Self]) -> Self:
        """The mean of several runs on one sample, such as a model's seeds."""
        observed = np.mean([run.observed for run in runs], axis=0)
        draws = np.mean([run.draws for run in runs], axis=0)
        return replace(runs[0], observed=observed, draws=draws)

    def batch(self, index: int) -> Self:
        """One batch alone."""
        return replace(self, observed=self.observed[index : index + 1], draws=self.draws[index : index + 1])

    @property
    def defined(self) -> Bools:
        """In which batches the metric exists."""
        return ~np.isnan(self.observed)

    def estimate(self) -> Estimate:
        """The same mean and interval as `difference`, without the counts of resamples."""
        mean = self.difference()
        return Estimate(mean.value, mean.low, mean.high, reason=mean.reason)

    def difference(self) -> Difference:
        """The mean over the batches where the metric exists. A resample counts only if it exists in all of those."""
        resamples = self.draws.shape[1]
        if not self.defined.any():
            return Difference(reason=_UNDEFINED[self.metric], resamples=resamples, undefined=resamples)
        value = float(self.observed[self.defined].mean())
        means = self.draws[self.defined].mean(axis=0)
        means = means[~np.isnan(means)]
        undefined = resamples - len(means)
        if self.customers < 2 or undefined > len(means):
            reason = Reason.ONE_CUSTOMER if self.customers < 2 else Reason.MOSTLY_UNDEFINED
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
        return replace(self, draws=draws)


def resample(
    sample: Sample,
    models: Sequence[Sequence[Floats | None]],
    metrics: Sequence[str],
    *,
    threads: int | None = None,
    on_draws: Callable[[int, Weights], None] | None = None,
) -> list[Mapping[str, Resampled]]:
    """Each model's metrics. A model is its scores in each batch, with None for a batch that it did not score.

    `on_draws` gets each block's first resample and its draw counts, on any thread. It saves drawing them again.
    """
    dtype = _float_type(sample)
    width = block_size(sample.customers)
    scored = []
    for model, batches in enumerate(models):
        scored += [(model, batch, scores) for batch, scores in enumerate(batches) if scores is not None]
    observed = np.full((len(models), len(metrics), len(sample.batches)), np.nan)
    draws = np.full((*observed.shape, sample.resamples), np.nan)

    def lay_out(cell: tuple[int, int, Floats]) -> tuple[int, int, Plan]:
        model, batch, scores = cell
        laid_out = plan(
            sample.batches[batch],
            scores,
            customers=sample.customers,
            metrics=metrics,
            capacity=sample.capacity,
            dtype=dtype,
        )
        figures = observe(laid_out, sample.customers, sample.capacity)
        observed[model, :, batch] = [figures[name] for name in metrics]
        return model, batch, laid_out

    def run_block(start: int) -> None:
        counts = draw(sample.customers, sample.seed, start // width, dtype)
        if on_draws:
            on_draws(start, counts[:, : sample.resamples - start])
        for model, batch, laid_out in plans:
            figures = measure(laid_out, counts, sample.capacity)
            draws[model, :, batch, start : start + width] = [
                figures[name][: sample.resamples - start] for name in metrics
            ]

    room = max(1, _DRAW_BYTES // (sample.customers * width * np.dtype(dtype).itemsize))
    if not threads:
        threads = 1 if _rows(sample) < _SMALL_ROWS else _cores()
    workers = min(room, threads)
    plans = _on_threads(lay_out, scored, min(workers, 2))  # sorting takes the most memory
    _keep_freed_memory()
    _on_threads(run_block, range(0, sample.resamples, width), workers)
    return [
        {
            name: Resampled(name, observed[model, index], draws[model, index], sample.customers)
            for index, name in enumerate(metrics)
        }
        for model in range(len(models))
    ]


def _minus(left: Floats, right: Floats) -> Floats:
    difference = left - right
    return np.where(abs(difference) < _NO_DIFFERENCE, 0.0, difference)


def _rows(sample: Sample) -> int:
    return sum(len(rows.labels) for rows in sample.batches)


def _float_type(sample: Sample) -> type[np.floating[Any]]:
    """Single precision where every tally is a whole number that it holds exactly, with room for a heavy resample."""
    whole = all((rows.weights == np.rint(rows.weights)).all() for rows in sample.batches)
    largest = max([sample.customers, *(max(rows.weights.sum(), len(rows.weights)) for rows in sample.batches)])
    return np.float32 if whole and _rows(sample) >= _SMALL_ROWS and largest < 1 << 23 else np.float64


def _keep_freed_memory() -> None:
    """Lets each stretch reuse the memory of the one before, which otherwise costs a page fault for every 4 kB.

    glibc hands memory back to the system once twice its largest freed block lies unused: see mallopt(3). So this
    frees one large block, which was never touched and so took no memory.
    """
    np.empty(_REUSED_BYTES, np.uint8)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _on_threads(work: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    if workers == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
