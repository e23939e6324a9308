"""The precision and gain of given lists, on the same draws of customers as every other metric of a `Sample`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.bootstrap.draws import block_size, draw
from evalcore.stats.bootstrap.run import Resampled, Sample
from evalcore.stats.ranking import admitted, ratio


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


def resample_lists(sample: Sample, queues: Sequence[Queue | None], places: int) -> dict[str, Resampled]:
    """`precision` and `gain` of each batch's list, which is the first `places` of its queue. None is no list at all.

    Each draw of a customer takes a place, whatever their weight. An empty list gains 0 and has no precision.
    """
    width = block_size(sample.customers)
    observed = np.full((2, len(queues)), np.nan)
    draws = np.full((2, len(queues), sample.resamples), np.nan)
    present = [(batch, queue) for batch, queue in enumerate(queues) if queue is not None]
    for batch, queue in present:
        observed[:, batch] = _figures(queue, np.ones((len(queue.customer), 1)), places)[:, 0]
    for start in range(0, sample.resamples, width):
        counts = draw(sample.customers, sample.seed, start // width, np.float32)[:, : sample.resamples - start]
        for batch, queue in present:
            draws[:, batch, start : start + width] = _figures(queue, counts[queue.customer].astype(float), places)
    return {
        metric: Resampled(metric, observed[index], draws[index], sample.customers)
        for index, metric in enumerate(("precision", "gain"))
    }


def _figures(queue: Queue, counts: Floats, places: int) -> Floats:
    """Precision and gain (rows) for each column of draw counts. Rows with weight speak for the whole list."""
    listed = counts * admitted(counts, places)
    size, weight = listed.sum(axis=0), queue.weights @ listed
    churners = queue.weights * queue.labels
    gain = size * ratio((churners * queue.worth) @ listed, weight) - queue.cost @ listed
    return np.array([ratio(churners @ listed, weight), np.where(size > 0, gain, 0)])
