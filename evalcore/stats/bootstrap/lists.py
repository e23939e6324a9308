"""The precision and gain of given lists, on the same draws of customers as every other metric of a `Sample`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.bootstrap.run import Resampled, Sample, resample
from evalcore.stats.ranking import Weights, admitted, ratio


@dataclass(frozen=True)
class Queue:
    """The customers who are eligible for one list, best first, as far down as `reach` says."""

    customer: Ints  # numbered as in the sample
    labels: Bools
    weights: Floats
    worth: Floats  # what listing the customer brings in if they are a churner
    cost: Floats  # what listing them costs


@dataclass(frozen=True)
class Lister:
    """One model's queue and scores in each batch. None is no list at all, or no scores."""

    queues: Sequence[Queue | None]
    scores: Sequence[Floats | None] = ()


def reach(places: int) -> int:
    """How long a queue must be. The chance that a resample draws fewer than `places` of so many is under e⁻⁵⁰."""
    return 2 * places + 100


def resample_lists(
    sample: Sample, models: Sequence[Lister], places: int, *, metrics: Sequence[str] = ()
) -> list[dict[str, Resampled]]:
    """Each model's `precision` and `gain` of each batch's list, which is the first `places` of its queue.

    Each draw of a customer takes a place, whatever their weight. An empty list gains 0 and has no precision.
    A model's result also has the `metrics` of its scores, since drawing costs more than measuring.
    """
    observed = [np.full((2, len(model.queues)), np.nan) for model in models]
    draws = [np.full((2, len(model.queues), sample.resamples), np.nan) for model in models]
    present = []
    for number, model in enumerate(models):
        present += [(number, batch, queue) for batch, queue in enumerate(model.queues) if queue is not None]
    for number, batch, queue in present:
        observed[number][:, batch] = _figures(queue, np.ones((len(queue.customer), 1)), places)[:, 0]

    def measure_lists(start: int, counts: Weights) -> None:
        block = slice(start, start + counts.shape[1])
        for number, batch, queue in present:
            draws[number][:, batch, block] = _figures(queue, counts[queue.customer].astype(float), places)

    of_scores = resample(sample, [model.scores for model in models], metrics, on_draws=measure_lists)
    results = [dict(figures) for figures in of_scores]
    for number, figures in enumerate(results):
        for index, metric in enumerate(("precision", "gain")):
            figures[metric] = Resampled(metric, observed[number][index], draws[number][index], sample.customers)
    return results


def _figures(queue: Queue, counts: Floats, places: int) -> Floats:
    """Precision and gain (rows) for each column of draw counts. Rows with weight speak for the whole list."""
    listed = counts * admitted(counts, places)
    size, weight = listed.sum(axis=0), queue.weights @ listed
    churners = queue.weights * queue.labels
    gain = size * ratio((churners * queue.worth) @ listed, weight) - queue.cost @ listed
    return np.array([ratio(churners @ listed, weight), np.where(size > 0, gain, 0)])
