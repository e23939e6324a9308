"""One model's results over a comparison's test batches, alone and against the champion."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from statistics import fmean, stdev

import numpy as np

from evalcore.config.contact import Contact
from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Outcomes, among
from evalcore.rules.comparison.lists import Logged, Played
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import best_first
from evalcore.rules.records.checks import Listing
from evalcore.rules.records.comparisons import FoldScore, Limit, LimitRule, Metric, OverFolds
from evalcore.rules.records.facts import Fact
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
_OF_PROBABILITIES = ("calibration", "slices")


@dataclass(frozen=True)
class Tested(Logged):
    """A fold's test batch, with today's labels."""

    card: Scorecard
    outcomes: Outcomes
    lead_in: Sequence[Logged] = ()  # the untested batches before it


@dataclass(frozen=True)
class Prediction:
    """One model's scores for every row of one test batch, or why it has none."""

    scores: Floats | None = None
    threshold: float | None = None
    train_rows: int = 0
    calibration_rows: int = 0
    failure: Fact | None = None
    lead_in: Sequence[
        Floats | None
    ] = ()  # its scores for the fold's lead-in batches, where they are not the champion's
    reliance: Mapping[str, float] = field(default_factory=dict)  # a trained model's, on each of its features


Run = Sequence[Prediction]  # one model and seed, on each test batch


def fold_scores(tests: Sequence[Tested], run: Run, lists: Sequence[Played], figures: Figures) -> tuple[FoldScore, ...]:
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
                list_size=len(lists[index].rows),
            )
        )
    return tuple(scores)


def over_folds(figure: Resampled) -> OverFolds:
    """A metric's mean and spread over the folds in which it is defined."""
    values = figure.observed[figure.defined].tolist()
    spread = stdev(values) if len(values) > 1 else None
    return OverFolds(figure.estimate(), spread, len(values))


def scorecards(tests: Sequence[Tested], run: Run, lists: Sequence[Played], config: Config) -> list[Scorecard]:
    """The scorecard that each batch would have had with this model's scores and list."""
    unassigned = Assignments(())
    cards = []
    for test, prediction, played in zip(tests, run, lists, strict=True):
        if prediction.scores is None:
            continue
        batch = replace(test.batch, scores=prediction.scores)
        listing = Listing(tuple(batch.keys[played.rows].tolist()), (False,) * len(played.rows))
        measured = Measurement(**{part.name: getattr(test.card, part.name) for part in fields(Measurement)})
        check = replace(test.check, cap=config.contact.cap)
        card = scorecard.score(measured, check, batch, listing, test.outcomes, unassigned, played.cooling, config)[0]
        cards.append(card)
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
        if rule in _OF_PROBABILITIES and cards[-1].metrics.brier.reason == Reason.RANKS:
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
    """McNemar's test of being among each model's best `cap` scores, in the latest batch that both scored.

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
            rows &= Assignments(()).held_out(keys, contact)
        on_old_list = among(keys, _best_scored(test, old.scores, contact.cap))
        on_new_list = among(keys, _best_scored(test, new.scores, contact.cap))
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


def _best_scored(test: Tested, scores: Floats, count: int) -> Keys:
    return test.batch.keys[best_first(scores, test.batch.keys, ~test.outcomes.excluded, count, test.check.batch_date)]
