"""Puts the champion's logged scores, the challengers' predictions and the baselines through one paired bootstrap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np

from evalcore.config.schema import Challenger, Config
from evalcore.digest import digest
from evalcore.rules.comparison import results as models
from evalcore.rules.comparison import verdict as words
from evalcore.rules.comparison.folds import Split
from evalcore.rules.comparison.pipelines import describe
from evalcore.rules.comparison.results import Figures, Prediction, Run, Week
from evalcore.rules.comparison.training import MOST_ROWS
from evalcore.rules.records.comparisons import (
    METRIC_NAMES,
    Comparison,
    Metric,
    ModelKind,
    ModelResult,
    OverFolds,
    Rival,
    SeedResult,
)
from evalcore.rules.records.history import History
from evalcore.rules.scorecards.scorecard import baseline_values, usable_scores
from evalcore.rules.triggers.declaration import Present
from evalcore.stats.bootstrap.plan import Capacity, Rows
from evalcore.stats.bootstrap.run import Resampled, Sample, resample
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate

FoldPredictions = Mapping[str, Sequence[Prediction]]  # by trained challenger, one for each seed

RESAMPLING_SEED = 0
_MOST_BLANK = 0.01  # of a shadow column; up to this share, a blank ranks last
_BASELINES = ("random", "column")
_NO_PROBABILITY = "a baseline gives no probability"


@dataclass(frozen=True)
class Bench:
    """What every model is measured on."""

    weeks: Sequence[Week]
    sample: Sample
    present: Present


@dataclass(frozen=True)
class Measured:
    result: ModelResult
    run: Run  # of the first seed
    seeds: Sequence[Figures]
    figures: Figures  # their mean


def seeds_of(config: Config) -> tuple[int, ...]:
    return tuple(dict.fromkeys(config.compare.seeds))


def outline(split: Split, seen: set[date], libraries: dict[str, str], now: datetime, config: Config) -> Comparison:
    """A comparison's manifest, before any model has run."""
    settings, again = config.compare, tuple(fold.test for fold in split.folds if fold.test in seen)
    shaping = ("compare", "features", "economics", "acceptance", "scorecard")
    return Comparison(
        at=now,
        version=split.version,
        summary=split.failure or "",
        primary_metric=settings.primary_metric,
        cap=config.contact.cap,
        horizon_days=config.labels.horizon_days,
        economics=config.economics,
        train_weeks=settings.train_weeks,
        seeds=seeds_of(config),
        resamples=settings.resamples,
        policy_digest=config.digest,
        inputs_digest=digest(
            [[vars(each) for each in (fold.test_batch, *fold.train_batches)] for fold in split.folds],
            [config.policy[key] for key in shaping],
            config.contact.cap,
        ),
        libraries=libraries,
        folds=split.folds,
        development=bool(again),
        seen_before=again,
        notes=split.notes,
        failure=split.failure,
    )


def abandoned(planned: Comparison, reason: str) -> Comparison:
    return replace(planned, summary=reason, failure=reason, folds=(), development=False, seen_before=(), notes=())


def complete(
    planned: Comparison, weeks: Sequence[Week], trained: Sequence[FoldPredictions], history: History, config: Config
) -> Comparison:
    """`weeks` and `trained` hold one entry for each planned fold."""
    assert planned.version is not None
    bench = Bench(weeks, _sample(weeks, config), Present(history, planned.at, config, planned.version))
    logged = [Prediction(usable_scores(week.batch), week.check.threshold) for week in weeks]
    champion = _measure(bench, planned.version, "champion", "the scores that were logged at the time", [logged])
    challengers = {}
    for entry in config.compare.entries:
        if entry.column:
            runs: Sequence[Run] = [[_shadow(week, entry) for week in weeks]]
        else:
            runs = list(zip(*(fold[entry.name] for fold in trained), strict=True))
        measured = _measure(bench, entry.name, "shadow" if entry.column else "trained", describe(entry), runs)
        challengers[entry.name] = _rival(bench, measured, champion, planned)
    winner = words.winner_of(challengers, planned.primary_metric)
    notes = [*planned.notes, *words.caveats(planned.folds, len(challengers))]
    sizes = (sum(history.batches[batch_date].rows for batch_date in fold.train) for fold in planned.folds)
    if any(trained) and max(sizes) > MOST_ROWS:
        notes.append(f"A fold with over {MOST_ROWS:,} training rows learns from a weighted sample of that many.")
    return replace(
        planned,
        summary=words.conclusion(challengers, winner, planned.folds, planned.development),
        customers=bench.sample.customers,
        champion=champion.result,
        challengers=challengers,
        baselines={each.result.name: _rival(bench, each, champion, planned) for each in _baselines(bench, config)},
        winner=winner,
        notes=tuple(notes),
    )


def _sample(weeks: Sequence[Week], config: Config) -> Sample:
    kept = [~week.outcomes.excluded for week in weeks]
    keys = [week.batch.keys[rows] for week, rows in zip(weeks, kept, strict=True)]
    everyone = np.unique(np.concatenate(keys))
    batches = tuple(
        Rows(week.outcomes.churned[rows], week.outcomes.weights[rows], np.searchsorted(everyone, own))
        for week, rows, own in zip(weeks, kept, keys, strict=True)
    )
    economics = config.economics
    capacity = Capacity(config.contact.cap, economics.gain(contacts=0, churners=1), economics.cost)
    return Sample(batches, max(1, len(everyone)), config.compare.resamples, RESAMPLING_SEED, capacity)


def _shadow(week: Week, challenger: Challenger) -> Prediction:
    """A logged column, held to the champion's threshold of that week."""
    scores = week.batch.shadows.get(challenger.column or "")
    if scores is None:
        return Prediction(
            failure=f"The frozen batch has no column {challenger.column!r}. Backfill that Sunday with it."
        )
    shadow = replace(week.batch, scores=scores)
    if (~shadow.valid_scores & ~week.outcomes.excluded).mean() > _MOST_BLANK:
        return Prediction(
            failure=f"Over {_MOST_BLANK:.0%} of {challenger.column!r} is blank or outside 0 to 1. "
            "Log a probability for every customer."
        )
    return Prediction(usable_scores(shadow), week.check.threshold)


def _baselines(bench: Bench, config: Config) -> Iterator[Measured]:
    tied = [Prediction(np.zeros(len(week.batch))) for week in bench.weeks]
    yield _measure(bench, "random", "random", "a random list, in expectation", [tied])
    if column := config.scorecard.baseline:
        first, run = config.scorecard.baseline_first, []
        for week in bench.weeks:
            if column in week.batch.numeric:
                values = baseline_values(week.batch, column, config)
                run.append(Prediction(np.where(np.isfinite(values), values, -np.inf)))
            else:
                run.append(Prediction(failure=f"The frozen batch has no column {column!r}."))
        yield _measure(bench, f"by {column}", "column", f"ranking by {column}, {first} first", [run])


def _measure(bench: Bench, name: str, kind: ModelKind, description: str, runs: Sequence[Run]) -> Measured:
    """A fold counts only if every seed completed it, so that no seed's result is passed over."""
    failed = [next((each for each in fold if each.scores is None), None) for fold in zip(*runs, strict=True)]
    runs = [[failure or each for failure, each in zip(failed, run, strict=True)] for run in runs]
    names = [metric for metric in METRIC_NAMES if metric != "brier" or kind not in _BASELINES]
    seeds = [_figures(bench, run, names) for run in runs]
    figures = {metric: Resampled.mean([seed[metric] for seed in seeds]) for metric in names}
    cards = [] if kind in _BASELINES else models.scorecards(bench.weeks, runs[0], bench.present.config)
    result = ModelResult(
        name=name,
        kind=kind,
        description=description,
        folds=models.fold_scores(bench.weeks, runs[0], figures),
        metrics={} if all(failed) else {metric: models.over_folds(figure) for metric, figure in figures.items()},
        slices=models.slice_bias(cards),
        acceptance=models.acceptance(cards, bench.present),
    )
    return Measured(_with_every_metric(result), runs[0], seeds, figures)


def _figures(bench: Bench, run: Run, names: Sequence[Metric]) -> Figures:
    # One model at a time bounds the memory. The sample fixes the draws, so all models are still paired.
    pairs = zip(bench.weeks, run, strict=True)
    scores = [None if each.scores is None else each.scores[~week.outcomes.excluded] for week, each in pairs]
    (found,) = resample(bench.sample, [scores], names)
    return {name: found[name] for name in names}


def _with_every_metric(result: ModelResult) -> ModelResult:
    if result.kind not in _BASELINES or not result.metrics:
        return result
    absent = Estimate(reason=_NO_PROBABILITY)
    folds = (fold if fold.failure else replace(fold, metrics=fold.metrics | {"brier": absent}) for fold in result.folds)
    return replace(result, folds=tuple(folds), metrics=result.metrics | {"brier": OverFolds(absent, None, 0)})


def _rival(bench: Bench, measured: Measured, champion: Measured, planned: Comparison) -> Rival:
    result, primary = measured.result, planned.primary_metric

    def deltas(figures: Figures) -> dict[Metric, Difference]:
        if not result.metrics:
            return dict.fromkeys(METRIC_NAMES, Difference(reason="it completed no fold"))
        found = {name: (figure - champion.figures[name]).difference() for name, figure in figures.items()}
        return {name: found.get(name, Difference(reason=_NO_PROBABILITY)) for name in METRIC_NAMES}

    delta, narrowing = deltas(measured.figures), None
    verdict = words.verdict_of(delta[primary], primary)
    by_seed = zip(planned.seeds, map(deltas, measured.seeds), strict=True) if result.kind == "trained" else ()
    seeds = tuple(SeedResult(seed, words.verdict_of(each[primary], primary), each) for seed, each in by_seed)
    if width := _width(delta[primary]):
        by_rows = (measured.figures[primary] - champion.figures[primary]).by_rows(RESAMPLING_SEED).difference()
        narrowing = 1 - narrower / width if (narrower := _width(by_rows)) else None
    test = models.disagreements(bench.weeks, champion.run, measured.run, bench.present.config.contact)
    summary = words.in_words(result.name, verdict, delta[primary], primary, seeds)
    return Rival(
        **vars(result),
        verdict=verdict,
        summary=summary if result.metrics else f"{result.name} could not be compared.",
        delta=delta,
        seeds=seeds,
        row_narrowing=narrowing,
        mcnemar=None if result.kind in _BASELINES else test,
        failure=words.failures(result.folds),
    )


def _width(delta: Difference) -> float | None:
    return None if delta.low is None or delta.high is None else delta.high - delta.low
