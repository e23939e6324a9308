"""The figures of one matured batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evalcore.config.economics import Economics
from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Batch, Outcomes, among, positions
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import best_first
from evalcore.rules.labels.outcomes import reading_keys
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.scorecards import (
    Arms,
    Baseline,
    Confusion,
    Curves,
    EarlyScore,
    ErrorSample,
    ListOutcomes,
    Measurement,
    Metrics,
    Scorecard,
    Step,
)
from evalcore.rules.scorecards.slices import reliability, slices
from evalcore.stats import classification
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.list_rate import summarise
from evalcore.stats.ranking import Ranking, Tally, precisions, rank
from evalcore.stats.reasons import Reason
from evalcore.stats.window_summary import WindowSummary

_SAMPLES = 10


def method_digest(config: Config) -> str:
    """Names the policy values that shape a scorecard. Batches are scored again when it changes."""
    policy = config.policy
    labels = {key: policy["labels"][key] for key in ("churn_is", "horizon_days", "early_days", "suspended")}
    labels |= reading_keys(config)
    return digest(policy["timezone"], policy["economics"], policy["scorecard"], labels)


def gain(precision: Estimate, size: float, economics: Economics) -> Estimate:
    """The expected gain of contacting a list of `size`, over contacting nobody."""
    if not size:
        return Estimate(0.0, 0.0, 0.0, numerator=0, denominator=0)
    return precision.through(lambda share: round(economics.gain(size, size * share), 9))


def score(
    measured: Measurement,
    check: Check,
    batch: Batch,
    listing: Listing,
    outcomes: Outcomes,
    assigned: Assignments,
    cooling: Keys,
    config: Config,
) -> tuple[Scorecard, Curves, tuple[ErrorSample, ...]]:
    churned, weights, scores = outcomes.churned, outcomes.weights, usable_scores(batch)
    listed = among(batch.keys, np.array(listing.keys, np.uint64)) & ~outcomes.excluded
    order = rank(scores)
    ranked = classification.ranked(order, churned, weights)
    size, either = int(listed.sum()), listed | churned
    precision = rate(churned[listed], weights[listed], Reason.NO_LISTED_HOLDOUT if size else Reason.EMPTY_LIST)
    churn_rate = rate(churned, weights, Reason.NO_WEIGHT)
    overlap = rate((listed & churned)[either], weights[either], Reason.NO_CHURNER_OR_LIST)
    metrics = Metrics(
        precision=precision,
        recall=rate(listed[churned], weights[churned], Reason.NO_CHURNER),
        recall_ceiling=_ceiling(churn_rate, measured.rows - measured.excluded, check.cap),
        f1=overlap.through(lambda jaccard: 2 * jaccard / (1 + jaccard)),
        roc_auc=classification.roc_auc(ranked),
        average_precision=classification.average_precision(ranked),
        brier=classification.brier(scores, churned, weights),
        brier_skill=classification.brier_skill(scores, churned, weights),
        observed_expected=classification.observed_expected(scores, churned, weights),
        churn_rate=churn_rate,
        gain=gain(precision, size, config.economics),
    )
    counted = listed & (weights > 0)
    card = Scorecard(
        **vars(replace(measured, summary=summary_of(batch, listing, outcomes, measured.days))),
        economics=config.economics,
        confusion=_confusion(listed, churned, ~outcomes.excluded),
        weighted_confusion=_confusion(listed, churned, weights),
        metrics=metrics,
        baselines=tuple(_baselines(check, batch, outcomes, cooling, size or min(check.cap, len(batch)), config)),
        slices=slices(batch, scores, outcomes, settings=config.scorecard),
        list_outcomes=ListOutcomes(*(tuple(array[counted].tolist()) for array in (batch.keys, weights, churned))),
        arms=_arms(check, batch, outcomes, assigned),
    )
    curves = Curves(reliability(scores, outcomes), _steps(order, ranked.weights, outcomes, check.cap, config.economics))
    return card, curves, _errors(check, batch, listed, outcomes)


def score_early(measured: Measurement, batch: Batch, outcomes: Outcomes, listing: Listing) -> EarlyScore:
    """The figures of a batch's first days."""
    churned, weights, scores = outcomes.churned, outcomes.weights, usable_scores(batch)
    summary = summary_of(batch, listing, outcomes, measured.days)
    return EarlyScore(
        **vars(replace(measured, summary=summary)),
        roc_auc=classification.roc_auc(classification.ranked(rank(scores), churned, weights)),
    )


def summary_of(batch: Batch, listing: Listing, outcomes: Outcomes, days: int) -> WindowSummary:
    """What the early stop keeps of a window of `days` days."""
    kept = ~outcomes.excluded
    listed = among(batch.keys, np.array(listing.keys, np.uint64))
    return summarise(batch.scores[kept], outcomes.churned[kept], outcomes.weights[kept], listed=listed[kept], days=days)


def usable_scores(batch: Batch) -> Floats:
    """The scores, with 0 for each invalid one. Such rows carry no weight."""
    return np.where(batch.valid_scores, batch.scores, 0)


def baseline_values(batch: Batch, column: str, config: Config) -> Floats:
    """The baseline's column, signed so that the highest value is contacted first."""
    return batch.numeric[column] * (1 if config.scorecard.baseline_first == "highest" else -1)


def thinned(sizes: Ints, cap: int, points: int = 80) -> Ints:
    """Which steps of a rising list size to keep for a chart: dense around the cap, sparse over the rest."""
    if len(sizes) <= 3 * points:
        return np.arange(len(sizes))
    near, far = np.linspace(0, 2 * cap, points), np.linspace(0, sizes[-1], points)
    wanted = np.concatenate([near, far, np.geomspace(1, max(sizes[-1], 1), points // 2)])
    return np.unique(np.minimum(np.searchsorted(sizes, wanted), len(sizes) - 1))


def _confusion(listed: Bools, churned: Bools, weights: Floats | Bools) -> Confusion:
    tn, fn, fp, tp = np.bincount(2 * listed.astype(np.int8) + churned, weights, 4).tolist()
    return Confusion(*(round(cell) if weights.dtype == bool else cell for cell in (tp, fp, fn, tn)))


def _ceiling(churn_rate: Estimate, rows: int, cap: int) -> Estimate:
    if not churn_rate.value:
        return Estimate(reason=Reason.NO_CHURNER)
    most = churn_rate.through(lambda share: -min(1.0, cap / max(share * rows, 1e-9)))
    assert most.value is not None and most.low is not None and most.high is not None
    return Estimate(
        -most.value,
        -most.high,
        -most.low,
        numerator=min(cap, churn_rate.numerator or 0),
        denominator=churn_rate.numerator,
    )


def _baselines(
    check: Check, batch: Batch, outcomes: Outcomes, cooling: Keys, size: int, config: Config
) -> Iterator[Baseline]:
    """The rivals choose among the same customers as the model did: those outside the cooldown."""
    free = ~outcomes.excluded & ~among(batch.keys, cooling)
    churn_rate = rate(outcomes.churned, outcomes.weights * free, Reason.NO_WEIGHT)
    nobody = Estimate(reason=Reason.NOBODY_CONTACTED, numerator=0, denominator=0)
    yield Baseline("nobody", None, nobody, gain(nobody, 0, config.economics))
    yield Baseline("random", None, churn_rate, gain(churn_rate, size, config.economics))
    column = config.scorecard.baseline
    if column in batch.numeric:
        assert column is not None
        values = baseline_values(batch, column, config)
        rows = best_first(values, batch.keys, np.isfinite(values) & free, size, check.batch_date)
        precision = rate(outcomes.churned[rows], outcomes.weights[rows], Reason.NO_WEIGHT)
        yield Baseline("column", column, precision, gain(precision, len(rows), config.economics))


def _arms(check: Check, batch: Batch, outcomes: Outcomes, assigned: Assignments) -> Arms | None:
    first = assigned.check_ids == check.id
    if not check.holdout_share or not first.any():
        return None
    rows, found = positions(batch.keys, assigned.keys[first])
    held, kept, churned = assigned.weights[first][found] > 0, ~outcomes.excluded[rows], outcomes.churned[rows]
    counts = (~held & kept, ~held & churned, held & kept, held & churned)
    return Arms(check.holdout_share, *(int(rows.sum()) for rows in counts))


def _steps(order: Ranking, counts: Tally, outcomes: Outcomes, cap: int, economics: Economics) -> tuple[Step, ...]:
    sizes = np.cumsum(np.bincount(order.level[~outcomes.excluded], minlength=len(order.scores)))
    hits, misses, precision = np.cumsum(counts.positives), np.cumsum(counts.negatives), precisions(counts)
    steps = []
    for n in thinned(sizes, cap):
        step = Step(
            threshold=float(order.scores[n]),
            size=int(sizes[n]),
            recall=float(hits[n] / hits[-1]) if hits[-1] else None,
            false_positive_rate=float(misses[n] / misses[-1]) if misses[-1] else None,
            precision=float(precision[n]),
            gain=float(economics.gain(sizes[n], sizes[n] * precision[n])),
        )
        steps.append(step if hits[n] + misses[n] else replace(step, precision=None, gain=None))
    return tuple(steps)


def _errors(check: Check, batch: Batch, listed: Bools, outcomes: Outcomes) -> tuple[ErrorSample, ...]:
    """The lowest-scored churners, and the highest-scored listed customers who stayed without being contacted."""
    missed = best_first(-batch.scores, batch.keys, outcomes.churned & ~listed, _SAMPLES, check.batch_date)
    stayed = listed & ~outcomes.churned & (outcomes.weights > 0)
    alarms = best_first(batch.scores, batch.keys, stayed, _SAMPLES, check.batch_date)

    def features(row: int) -> dict[str, float | str | None]:
        numbers = {name: float(v[row]) if np.isfinite(v[row]) else None for name, v in batch.numeric.items()}
        texts = {name: c.labels[c.codes[row]] if c.codes[row] >= 0 else None for name, c in batch.categorical.items()}
        return {**numbers, **texts}

    return tuple(
        ErrorSample(
            "miss" if n < len(missed) else "false_alarm",
            batch.ids[row].as_py(),
            batch.scores[row].item(),
            features(row),
        )
        for n, row in enumerate([*missed.tolist(), *alarms.tolist()])
    )
