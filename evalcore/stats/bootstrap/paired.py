"""The paired customer bootstrap: is the challenger really better than the champion?"""

from collections.abc import Sequence
from math import isfinite
from numbers import Real

import numpy as np

from evalcore.stats.arrays import Ints
from evalcore.stats.bootstrap import inputs as read
from evalcore.stats.bootstrap.inputs import Column
from evalcore.stats.bootstrap.plan import AT_CAPACITY, METRICS, Capacity, Rows
from evalcore.stats.bootstrap.run import Sample, resample
from evalcore.stats.difference import Difference


def paired_bootstrap(
    labels: Column,
    champion: Column,
    challenger: Column,
    customers: Column,
    metrics: Sequence[str] = ("roc_auc", "average_precision"),
    resamples: int = 2000,
    seed: int = 0,
    *,
    weights: Column | None = None,
    batches: Column | None = None,
    capacity: int | None = None,
    benefit: float | None = None,
    cost: float | None = None,
    threads: int | None = None,
) -> dict[str, Difference]:
    """Challenger minus champion in each metric, with a 95% percentile interval from resampling customers.

    Each resample draws customers with replacement, with all their rows, and both models get the same draw. The
    interval assumes that customers are independent of each other. It covers which customers happened to be observed,
    and not another period or another training run. Neither the order of the rows nor `threads` bears on the draws.

    Args:
        labels: 1 or True for a churner. Every column is a list, array or Series, and rows pair up by position.
        champion, challenger: Scores, higher for more likely to churn. `brier` needs probabilities.
        customers: Each row's customer, as text or integers.
        metrics: Any of `roc_auc`, `average_precision`, `brier` (lower is better), and `precision`, `recall` and
            `gain` in the best `capacity` rows.
        resamples, seed: The same seed gives the same result.
        weights: Each row's weight. A weight of 0 removes a row from every metric, though it still takes a place.
        batches: Each row's week. Metrics are then computed in each batch, and averaged over those where they exist.
        capacity: Places on each batch's list. A row takes one each time it is drawn, whatever its weight, and rows
            tied for the last places share them evenly.
        benefit, cost: For `gain`: what listing a churner is worth, and what any contact costs.
        threads: Default: the cores available.

    Returns:
        By metric, a `Difference` with `value`, `low`, `high`, `share_positive` and the count of `undefined`
        resamples. What cannot be computed is None, and `reason` says why.

    Raises:
        ValueError: An argument is unusable. The message names it and the remedy.

    Example:
        >>> labels, customers = [1, 0, 1, 0] * 25, range(100)
        >>> result = paired_bootstrap(labels, [0.9, 0.6, 0.4, 0.1] * 25, [0.9, 0.3, 0.4, 0.1] * 25, customers)
        >>> result["roc_auc"].value, result["roc_auc"].share_positive
        (0.25, 1.0)
    """
    names = _known(metrics)
    optional = {name: column for name, column in (("weights", weights), ("batches", batches)) if column is not None}
    read.same_length(labels=labels, champion=champion, challenger=challenger, customers=customers, **optional)
    churned = read.binary(labels)
    customer = read.numbered("customers", customers)
    models = {"champion": read.finite("champion", champion), "challenger": read.finite("challenger", challenger)}
    if "brier" in names:
        for name, scores in models.items():
            read.probabilities(name, scores)
    weight = np.ones(len(churned)) if weights is None else read.non_negative(weights)
    parts: Sequence[slice | Ints] = [slice(None)] if batches is None else _split(read.numbered("batches", batches))
    sample = Sample(
        batches=tuple(Rows(churned[part], weight[part], customer[part]) for part in parts),
        customers=int(customer.max()) + 1,
        resamples=read.whole_number("resamples", resamples, 1),
        seed=read.whole_number("seed", seed, 0),
        capacity=_capacity(names, capacity, benefit=benefit, cost=cost),
    )
    workers = None if threads is None else read.whole_number("threads", threads, 1)
    old, new = resample(
        sample, [[scores[part] for part in parts] for scores in models.values()], names, threads=workers
    )
    return {name: (new[name] - old[name]).difference() for name in names}


def _known(metrics: Sequence[str]) -> tuple[str, ...]:
    names: tuple[str, ...] = ()
    if isinstance(metrics, str):
        names = (metrics,)
    elif metrics is not None:
        names = tuple(dict.fromkeys(metrics))
    if not names or not set(names) <= set(METRICS):
        raise ValueError(f"`metrics` is {metrics!r}. Choose from {', '.join(METRICS)}.")
    return names


def _split(batch: Ints) -> list[Ints]:
    """The row numbers of each batch."""
    return np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1])


def _capacity(
    names: Sequence[str], places: int | None, *, benefit: float | None, cost: float | None
) -> Capacity | None:
    if AT_CAPACITY.isdisjoint(names):
        return None
    if places is None:
        raise ValueError("`precision`, `recall` and `gain` are measured on a list. Pass its size as `capacity`.")
    if "gain" in names and not all(isinstance(amount, Real) and isfinite(amount) for amount in (benefit, cost)):
        raise ValueError("`gain` needs finite numbers for `benefit` (save rate × customer value) and `cost`.")
    return Capacity(read.whole_number("capacity", places, 1), benefit or 0, cost or 0)
