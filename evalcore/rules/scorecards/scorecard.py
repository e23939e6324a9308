"""The figures of one matured batch."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from evalcore.config.economics import Economics
from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Batch, Outcomes, among, positions
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import as_keys, best_first, merits_of, policy_of
from evalcore.rules.contact.prices import with_means
from evalcore.rules.contact.stakes import list_terms, measured_gain, stakes_of
from evalcore.rules.labels.outcomes import reading_keys
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.scorecards import (
    Arms,
    Baseline,
    Curves,
    EarlyScore,
    ErrorSample,
    ListOutcomes,
    Measurement,
    Metrics,
    Scorecard,
    Step,
)
from evalcore.rules.scorecards.list_outcomes import ListedRows, packed
from evalcore.rules.scorecards.slices import Listed, confusion, reliability, slices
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
    """A batch's scorecard, its curves and its error samples. `cooling` were in the cooldown when its list was built."""
    churned, weights, scores = outcomes.churned, outcomes.weights, batch.filled_scores
    list_keys = as_keys(listing.keys)
    listed = among(batch.keys, list_keys) & ~outcomes.excluded
    held_out = among(batch.keys, list_keys[np.array(listing.holdout, bool)])
    the_list = Listed(listed, listed & ~held_out, stakes_of(batch, config.economics))
    free = ~outcomes.excluded & ~among(batch.keys, cooling)
    if batch.barred is not None:
        free &= ~batch.barred
    means = list_terms(batch, np.flatnonzero(listed), config.economics) or check.economics
    order = rank(scores)
    ranked = classification.ranked(order, churned, weights)
    size, either = int(listed.sum()), listed | churned
    precision = rate(churned[listed], weights[listed], Reason.NO_LISTED_HOLDOUT if size else Reason.EMPTY_LIST)
    churn_rate = rate(churned, weights, Reason.NO_WEIGHT)
    overlap = rate((listed & churned)[either], weights[either], Reason.NO_CHURNER_OR_LIST)
    chances = None if batch.chances is None else scores

    def of_chances(figure: Callable[[Floats, Bools, Floats], Estimate]) -> Estimate:
        return Estimate(reason=Reason.RANKS) if chances is None else figure(chances, churned, weights)

    metrics = Metrics(
        precision=precision,
        recall=rate(listed[churned], weights[churned], Reason.NO_CHURNER),
        recall_ceiling=_ceiling(churn_rate, measured.rows - measured.excluded, check.cap),
        f1=overlap.through(lambda jaccard: 2 * jaccard / (1 + jaccard)),
        roc_auc=classification.roc_auc(ranked),
        average_precision=classification.average_precision(ranked),
        brier=of_chances(classification.brier),
        brier_skill=of_chances(classification.brier_skill),
        observed_expected=of_chances(classification.observed_expected),
        churn_rate=churn_rate,
        gain=the_list.gain(outcomes),
    )
    card = Scorecard(
        **vars(replace(measured, summary=summary_of(batch, listing, outcomes, measured.days))),
        economics=with_means(config.economics, means),
        confusion=confusion(listed, churned, ~outcomes.excluded),
        weighted_confusion=confusion(listed, churned, weights),
        metrics=metrics,
        baselines=tuple(_baselines(check, batch, outcomes, listed=the_list, free=free, config=config)),
        slices=slices(batch, chances, outcomes, listed=the_list, settings=config.scorecard),
        list_outcomes=_list_outcomes(batch.keys, the_list, outcomes, config.economics.columns),
        arms=_arms(check, batch, outcomes, listing=listing, assigned=assigned),
        contacts=int(the_list.contacted.sum()),
    )
    listable = free & merits_of(batch, policy_of(config, check.threshold)).pays
    steps = _steps(order, ranked.weights, outcomes, listable=listable, listed=the_list, check=check)
    bins = () if chances is None else reliability(chances, outcomes)
    return card, Curves(bins, steps), _errors(check, batch, listed, outcomes)


def score_early(measured: Measurement, batch: Batch, outcomes: Outcomes, listing: Listing) -> EarlyScore:
    """The figures of a batch's first days."""
    churned, weights, scores = outcomes.churned, outcomes.weights, batch.filled_scores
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


def _list_outcomes(keys: Keys, listed: Listed, outcomes: Outcomes, columns: Collection[str]) -> ListOutcomes:
    rows = np.flatnonzero(listed.on_list & (outcomes.weights > 0))
    terms = {term: getattr(listed.stakes, term)[rows] for term in columns}
    return packed(
        ListedRows(keys=keys[rows], weights=outcomes.weights[rows], churned=outcomes.churned[rows], terms=terms)
    )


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


def _contact_share(check: Check, listed: Listed) -> float:
    """The share of the list that was no holdout. Other lists that it is compared with are given the same."""
    if not listed.on_list.any():
        return 1 - check.holdout_share
    return float(listed.contacted.sum() / listed.on_list.sum())


def _baselines(
    check: Check, batch: Batch, outcomes: Outcomes, *, listed: Listed, free: Bools, config: Config
) -> Iterator[Baseline]:
    """The rivals choose among the same `free` customers as the model did, and make as many contacts."""
    size, share = int(listed.on_list.sum()) or min(check.cap, len(batch)), _contact_share(check, listed)

    def rival(kind: Literal["random", "column"], column: str | None, *, rows: Ints) -> Baseline:
        """`size` places, spread evenly over these rows."""
        churned, weights = outcomes.churned[rows], outcomes.weights[rows]
        contacts = np.full(len(rows), share * min(1.0, size / max(len(rows), 1)))
        gained = measured_gain(listed.stakes.take(rows), churned, weights, contacts=contacts, empty=Reason.NO_WEIGHT)
        return Baseline(kind, column, rate(churned, weights, Reason.NO_WEIGHT), gained)

    nobody = Estimate(reason=Reason.NOBODY_CONTACTED, numerator=0, denominator=0)
    yield Baseline("nobody", None, nobody, Estimate(0.0, 0.0, 0.0, numerator=0, denominator=0))
    yield rival("random", None, rows=np.flatnonzero(free))
    column = config.scorecard.baseline
    if column in batch.numeric:
        assert column is not None
        values = baseline_values(batch, column, config)
        rows = best_first(values, batch.keys, np.isfinite(values) & free, size, check.batch_date)
        yield rival("column", column, rows=rows)


def _arms(check: Check, batch: Batch, outcomes: Outcomes, *, listing: Listing, assigned: Assignments) -> Arms | None:
    keys, holdouts = assigned.first_listed_by(check.id)
    if not check.holdout_share or not len(keys):
        return None
    rows, found = positions(batch.keys, keys)
    held, kept, churned = holdouts[found], ~outcomes.excluded[rows], outcomes.churned[rows]
    sent = among(keys[found], assigned.handed_out(check.id, listing))
    counts = (~held & kept, ~held & churned, held & kept, held & churned, ~held & kept & ~sent)
    return Arms(check.holdout_share, *(int(rows.sum()) for rows in counts))


def _steps(
    order: Ranking, counts: Tally, outcomes: Outcomes, *, listable: Bools, listed: Listed, check: Check
) -> tuple[Step, ...]:
    """The rates are of all rows. The sizes and gains are of the `listable` ones."""
    hits, misses, precision = np.cumsum(counts.positives), np.cumsum(counts.negatives), precisions(counts)
    rows = np.flatnonzero(listable)
    levels, stakes, share = order.level[rows], listed.stakes.take(rows), _contact_share(check, listed)

    def running(values: Floats | None) -> Floats:
        return np.cumsum(np.bincount(levels, values, len(order.scores)), dtype=np.float64)

    sizes, worth, cost = running(None).astype(np.intp), running(stakes.worth), running(stakes.cost)
    at_stake = stakes.worth * outcomes.weights[rows]
    seen, lost = running(at_stake), running(at_stake * outcomes.churned[rows])
    ranks = np.cumsum(np.bincount(order.level[~outcomes.excluded], minlength=len(order.scores)))
    steps = []
    for n in np.union1d(thinned(ranks, check.cap), thinned(sizes, check.cap)):
        step = Step(
            threshold=float(order.scores[n]),
            size=int(sizes[n]),
            recall=float(hits[n] / hits[-1]) if hits[-1] else None,
            false_positive_rate=float(misses[n] / misses[-1]) if misses[-1] else None,
            precision=float(precision[n]) if hits[n] + misses[n] else None,
            gain=float(share * (worth[n] * lost[n] / seen[n] - cost[n])) if seen[n] else None,
        )
        steps.append(step)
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
