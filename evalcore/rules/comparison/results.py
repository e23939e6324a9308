"""One model's results over a comparison's test batches, alone and against the champion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from statistics import fmean, stdev

import numpy as np

from evalcore.config.contact import Contact
from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import NOBODY, Batch, Outcomes, among
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.listing import best_first
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.comparisons import FoldScore, Limit, LimitRule, Metric, OverFolds
from evalcore.rules.records.facts import Fact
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
from evalcore.stats.reasons import Reason

Figures = Mapping[Metric, Resampled]

_JUDGES: dict[LimitRule, PoolJudge] = {
    "precision": performance.judge_precision,
    "recall": performance.judge_recall,
    "calibration": performance.judge_calibration,
    "slices": performance.judge_slices,
}


@dataclass(frozen=True)
class Tested:
    """A fold's test batch, with today's labels."""

    check: Check
    card: Scorecard
    batch: Batch
    outcomes: Outcomes


@dataclass(frozen=True)
class Prediction:
    """One model's scores for every row of one test batch, or why it has none."""

    scores: Floats | None = None
    threshold: float | None = None
    train_rows: int = 0
    calibration_rows: int = 0
    failure: Fact | None = None


Run = Sequence[Prediction]  # one model and seed, on each test batch


def fold_scores(tests: Sequence[Tested], run: Run, figures: Figures) -> tuple[FoldScore, ...]:
    """A model's figures in each fold, or why it has none there."""
    scores = []
    for index, (test, prediction) in enumerate(zip(tests, run, strict=True)):
        if prediction.scores is None:
            scores.append(FoldScore(test.check.batch_date, {}, failure=prediction.failure))
            continue
        scores.append(
            FoldScore(
                test=test.check.batch_date,
                metrics={name: figure.batch(index).estimate() for name, figure in figures.items()},
                threshold=prediction.threshold,
                train_rows=prediction.train_rows,
                calibration_rows=prediction.calibration_rows,
                predictions_digest=digest(np.ascontiguousarray(prediction.scores).data),
            )
        )
    return tuple(scores)


def over_folds(figure: Resampled) -> OverFolds:
    """A metric's mean and spread over the folds in which it is defined."""
    values = figure.observed[figure.defined].tolist()
    spread = stdev(values) if len(values) > 1 else None
    return OverFolds(figure.estimate(), spread, len(values))


def scorecards(tests: Sequence[Tested], run: Run, config: Config) -> list[Scorecard]:
    """The scorecard that each batch would have had with this model's list: its threshold and the cap, no cooldown."""
    cap = config.contact.cap
    unassigned = assignments(History(), {})
    cards = []
    for test, prediction in zip(tests, run, strict=True):
        if prediction.scores is None:
            continue
        batch = replace(test.batch, scores=prediction.scores)
        keys = _listed(test, prediction.scores, threshold=prediction.threshold, cap=cap)
        listing = Listing(tuple(keys.tolist()), (False,) * len(keys))
        measured = Measurement(**{field.name: getattr(test.card, field.name) for field in fields(Measurement)})
        check = replace(test.check, cap=cap)
        cards.append(scorecard.score(measured, check, batch, listing, test.outcomes, unassigned, NOBODY, config)[0])
    return cards


def acceptance(cards: Sequence[Scorecard], present: Present) -> tuple[Limit, ...]:
    """The monitor's own rules on those scorecards.

    The monitor calls a figure ok until it is proven to be under its floor. Here such a figure is unknown.
    """
    if not cards:
        return ()
    limits = []
    for rule, judge in _JUDGES.items():
        if rule == "slices" and not present.config.scorecard.slices:
            continue
        reading = judge(Pool(cards), present)
        value = reading.estimate.value if reading.estimate else None
        floor = None if rule == "calibration" else reading.limit
        verdict = reading.verdict
        if verdict == "ok" and value is not None and floor is not None and value < floor:
            verdict = "unknown"
        limits.append(Limit(rule, verdict, reading.text, estimate=reading.estimate, limit=reading.limit))
    return tuple(limits)


def slice_bias(cards: Sequence[Scorecard]) -> tuple[Group, ...]:
    """Each slice's mean over the batches in which it is large enough to tell."""
    by_slice: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for card in cards:
        for group in card.slices:
            by_slice[group.column, group.label].append(group)
    return tuple(_mean_group(groups) for groups in by_slice.values())


def disagreements(tests: Sequence[Tested], champion: Run, challenger: Run, *, contact: Contact) -> McNemar | None:
    """McNemar's test of being on each model's list at the cap, in the latest batch that both scored.

    One batch gives one row for each customer, and lists of one size: unequal ones would test the thresholds and not the
    models. The test takes no weights. So where people were contacted, it keeps to the holdout share of all customers,
    which is a random sample that nobody contacted.
    """
    for test, old, new in reversed(list(zip(tests, champion, challenger, strict=True))):
        if old.scores is None or new.scores is None:
            continue
        keys = test.batch.keys
        rows = test.outcomes.weights > 0
        contacted = ~rows & ~test.outcomes.excluded
        if contacted.any():
            rows &= assignments(History(), {}).held_out(keys, contact)
        on_old_list = among(keys, _listed(test, old.scores, threshold=-np.inf, cap=contact.cap))
        on_new_list = among(keys, _listed(test, new.scores, threshold=-np.inf, cap=contact.cap))
        return mcnemar(test.outcomes.churned[rows], on_old_list[rows], on_new_list[rows])
    return None


def _mean_group(groups: Sequence[Group]) -> Group:
    """One slice over several batches."""
    known = [group for group in groups if group.observed.value is not None] or groups
    first = known[0]
    predicted = [group.predicted for group in known if group.predicted is not None]
    return Group(
        column=first.column,
        label=first.label,
        rows=sum(group.rows for group in known),
        churners=sum(group.churners for group in known),
        predicted=fmean(predicted) if predicted else None,
        observed=mean_of_overlapping([group.observed for group in known], first.observed.reason or Reason.SMALL_GROUP),
    )


def _listed(test: Tested, scores: Floats, *, threshold: float | None, cap: int) -> Keys:
    """Whom these scores would list. A threshold of None lists nobody."""
    lowest = np.inf if threshold is None else threshold
    candidates = (scores >= lowest) & ~test.outcomes.excluded
    return test.batch.keys[best_first(scores, test.batch.keys, candidates, cap, test.check.batch_date)]
