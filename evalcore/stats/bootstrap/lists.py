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


def reach(places: int) -> int:
    """How long a queue must be. The chance that a resample draws fewer than `places` of so many is under e⁻⁵⁰."""
    return 2 * places + 100


def resample_lists(
    sample: Sample,
    queues: Sequence[Queue | None],
    places: int,
    *,
    scores: Sequence[Floats | None] = (),
    metrics: Sequence[str] = (),
) -> dict[str, Resampled]:
    """`precision` and `gain` of each batch's list, which is the first `places` of its queue. None is no list at all.

    Each draw of a customer takes a place, whatever their weight. An empty list gains 0 and has no precision.
    The result also has the `metrics` of a model's `scores` in each batch, since drawing costs more than measuring.
    """
    observed = np.full((2, len(queues)), np.nan)
    draws = np.full((2, len(queues), sample.resamples), np.nan)
    present = [(batch, queue) for batch, queue in enumerate(queues) if queue is not None]
    for batch, queue in present:
        observed[:, batch] = _figures(queue, np.ones((len(queue.customer), 1)), places)[:, 0]

    def measure_lists(start: int, counts: Weights) -> None:
        block = slice(start, start + counts.shape[1])
        for batch, queue in present:
            draws[:, batch, block] = _figures(queue, counts[queue.customer].astype(float), places)

    (of_scores,) = resample(sample, [scores], metrics, on_draws=measure_lists)
    of_lists = {
        metric: Resampled(metric, observed[index], draws[index], sample.customers)
        for index, metric in enumerate(("precision", "gain"))
    }
    return {**of_scores, **of_lists}


def _figures(queue: Queue, counts: Floats, places: int) -> Floats:
    """Precision and gain (rows) for each column of draw counts. Rows with weight speak for the whole list."""
    listed = counts * admitted(counts, places)
    size, weight = listed.sum(axis=0), queue.weights @ listed
    churners = queue.weights * queue.labels
    gain = size * ratio((churners * queue.worth) @ listed, weight) - queue.cost @ listed
    return np.array([ratio(churners @ listed, weight), np.where(size > 0, gain, 0)])
