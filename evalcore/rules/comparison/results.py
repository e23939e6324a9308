"""One model's results over a comparison's test weeks, alone and against the champion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean, stdev

import numpy as np

from evalcore.config.schema import Config, Contact
from evalcore.digest import digest
from evalcore.rules.batch import NOBODY, Batch, Outcomes, among
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.listing import best_first
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.comparisons import FoldScore, Limit, LimitRule, Metric, OverFolds
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Group, Measurement, Scorecard
from evalcore.rules.scorecards import scorecard
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers import performance
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.pooled import PoolJudge
from evalcore.stats.arrays import Floats, Keys
from evalcore.stats.bootstrap.run import Resampled
from evalcore.stats.difference import McNemar
from evalcore.stats.intervals import mean_of_overlapping
from evalcore.stats.mcnemar import mcnemar

Figures = Mapping[Metric, Resampled]

_JUDGES: dict[LimitRule, PoolJudge] = {
    "precision": performance.judge_precision,
    "recall": performance.judge_recall,
    "calibration": performance.judge_calibration,
    "slices": performance.judge_slices,
}


@dataclass(frozen=True)
class Week:
    """A test Sunday, with today's labels."""

    check: Check
    card: Scorecard
    batch: Batch
    outcomes: Outcomes


@dataclass(frozen=True)
class Prediction:
    """One model's scores for every row of one test Sunday, or why it has none."""

    scores: Floats | None = None
    threshold: float | None = None
    train_rows: int = 0
    calibration_rows: int = 0
    failure: str | None = None


Run = Sequence[Prediction]  # one model and seed, in each week


def fold_scores(weeks: Sequence[Week], run: Run, figures: Figures) -> tuple[FoldScore, ...]:
    return tuple(
        FoldScore(week.check.batch_date, {}, failure=each.failure)
        if each.scores is None
        else FoldScore(
            week.check.batch_date,
            {name: figure.batch(n).estimate() for name, figure in figures.items()},
            each.threshold,
            each.train_rows,
            each.calibration_rows,
            digest(np.ascontiguousarray(each.scores).data),
        )
        for n, (week, each) in enumerate(zip(weeks, run, strict=True))
    )


def over_folds(figure: Resampled) -> OverFolds:
    values = figure.observed[figure.defined].tolist()
    return OverFolds(figure.estimate(), stdev(values) if len(values) > 1 else None, len(values))


def scorecards(weeks: Sequence[Week], run: Run, config: Config) -> list[Scorecard]:
    """The scorecard that each week would have had with this model's list: its threshold and the cap, no cooldown."""
    cards, unassigned = [], assignments(History(), {})
    for week, each in zip(weeks, run, strict=True):
        if each.scores is None:
            continue
        batch, keys = (
            replace(week.batch, scores=each.scores),
            _listed(week, each.scores, each.threshold, config.contact.cap),
        )
        listing = Listing(tuple(keys.tolist()), (False,) * len(keys))
        measured = Measurement(**{field.name: getattr(week.card, field.name) for field in fields(Measurement)})
        check = replace(week.check, cap=config.contact.cap)
        cards.append(scorecard.score(measured, check, batch, listing, week.outcomes, unassigned, NOBODY, config)[0])
    return cards


def acceptance(cards: Sequence[Scorecard], present: Present) -> tuple[Limit, ...]:
    """The monitor's own rules on those scorecards. The monitor waits for proof; here a miss is never called ok."""
    limits = []
    for rule, judge in _JUDGES.items():
        if not cards or (rule == "slices" and not present.config.scorecard.slices):
            continue
        reading = judge(Pool(cards), present)
        value = reading.estimate.value if reading.estimate else None
        short = rule != "calibration" and value is not None and reading.limit is not None and value < reading.limit
        verdict = "unknown" if short and reading.verdict == "ok" else reading.verdict
        limits.append(Limit(rule, verdict, reading.text, reading.estimate, reading.limit))
    return tuple(limits)


def slice_bias(cards: Sequence[Scorecard]) -> tuple[Group, ...]:
    """Each slice's mean over the weeks in which it is large enough to tell."""
    weekly: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for group in (each for card in cards for each in card.slices):
        weekly[group.column, group.label].append(group)
    pooled = []
    for (column, label), groups in weekly.items():
        told = [group for group in groups if group.observed.value is not None] or groups
        predicted = [group.predicted for group in told if group.predicted is not None]
        observed = mean_of_overlapping([group.observed for group in told], told[0].observed.reason or "")
        rows, churners = sum(group.rows for group in told), sum(group.churners for group in told)
        pooled.append(Group(column, label, rows, churners, fmean(predicted) if predicted else None, observed))
    return tuple(pooled)


def disagreements(weeks: Sequence[Week], champion: Run, challenger: Run, contact: Contact) -> McNemar | None:
    """McNemar's test of being on each model's list at the cap, in the latest week that both scored.

    One week gives one row for each customer, and lists of one size: unequal ones would test the thresholds and not the
    models. The test takes no weights. So where people were contacted, it keeps to the holdout share of all customers,
    which is a random sample that nobody contacted.
    """
    for week, old, new in reversed(list(zip(weeks, champion, challenger, strict=True))):
        if old.scores is None or new.scores is None:
            continue
        keys, rows = week.batch.keys, week.outcomes.weights > 0
        if (~rows & ~week.outcomes.excluded).any():
            rows &= assignments(History(), {}).held_out(keys, contact)
        lists = (among(keys, _listed(week, scores, -np.inf, contact.cap)) for scores in (old.scores, new.scores))
        return mcnemar(week.outcomes.churned[rows], *(listed[rows] for listed in lists))
    return None


def _listed(week: Week, scores: Floats, threshold: float | None, cap: int) -> Keys:
    candidates = (scores >= (np.inf if threshold is None else threshold)) & ~week.outcomes.excluded
    return week.batch.keys[best_first(scores, week.batch.keys, candidates, cap, week.check.batch_date)]
