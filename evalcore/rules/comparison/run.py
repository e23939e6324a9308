"""Puts the champion's logged scores, the challengers' predictions and the baselines through one paired bootstrap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np

from evalcore.config.schema import Challenger, Compare, Config
from evalcore.digest import digest
from evalcore.rules.comparison import results, verdict
from evalcore.rules.comparison.folds import Split
from evalcore.rules.comparison.pipelines import describe
from evalcore.rules.comparison.results import Figures, Prediction, Run, Tested
from evalcore.rules.comparison.training import MOST_ROWS
from evalcore.rules.records.comparisons import (
    METRICS,
    Comparison,
    Metric,
    ModelKind,
    ModelResult,
    OverFolds,
    Rival,
    SeedResult,
)
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.history import History
from evalcore.rules.scorecards.scorecard import baseline_values, usable_scores
from evalcore.rules.triggers.declaration import Present
from evalcore.stats.arrays import Floats
from evalcore.stats.bootstrap.plan import Capacity, Rows
from evalcore.stats.bootstrap.run import Resampled, Sample, resample
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

FoldPredictions = Mapping[str, Sequence[Prediction]]  # by trained challenger, one for each seed

RESAMPLING_SEED = 0
_MOST_BLANK = 0.01  # of a shadow column; up to this share, a blank ranks last
_BASELINES = ("random", "column")
_SHAPING = ("compare", "features", "economics", "acceptance", "scorecard")  # the config sections behind the figures


@dataclass(frozen=True)
class _Bench:
    """What every model is measured on."""

    planned: Comparison
    tests: Sequence[Tested]
    sample: Sample
    present: Present


@dataclass(frozen=True)
class _Measured:
    """One model's result, with the resamples that comparing it takes."""

    result: ModelResult
    run: Run  # of the first seed
    seeds: Sequence[Figures]
    figures: Figures  # their mean


def seeds_of(settings: Compare) -> tuple[int, ...]:
    """The training seeds in their order, without repeats."""
    return tuple(dict.fromkeys(settings.seeds))


def outline(split: Split, config: Config, *, seen: set[date], libraries: dict[str, str], now: datetime) -> Comparison:
    """A comparison's manifest, before any model has run. `seen` holds the batches that earlier ones have used."""
    settings = config.compare
    seen_before = tuple(fold.test for fold in split.folds if fold.test in seen)
    return Comparison(
        at=now,
        version=split.version,
        summary=split.failure or fact("compare.not_run"),
        primary_metric=settings.primary_metric,
        cap=config.contact.cap,
        horizon_days=config.labels.horizon_days,
        economics=config.economics,
        train_weeks=settings.train_weeks,
        seeds=seeds_of(settings),
        resamples=settings.resamples,
        policy_digest=config.digest,
        inputs_digest=digest(
            [[vars(batch) for batch in (fold.test_batch, *fold.train_batches)] for fold in split.folds],
            [config.policy[section] for section in _SHAPING],
            config.contact.cap,
        ),
        libraries=libraries,
        folds=split.folds,
        development=bool(seen_before),
        seen_before=seen_before,
        notes=split.notes,
        failure=split.failure,
    )


def abandoned(planned: Comparison, reason: Fact) -> Comparison:
    """The record of a comparison that stopped. It has no fold, so it uses up no batch."""
    return replace(planned, summary=reason, failure=reason, folds=(), development=False, seen_before=(), notes=())


def complete(
    planned: Comparison,
    tests: Sequence[Tested],
    trained: Sequence[FoldPredictions],
    *,
    history: History,
    config: Config,
) -> Comparison:
    """The planned comparison with every model's result. `tests` and `trained` hold one entry for each fold."""
    assert planned.version is not None
    present = Present(history, planned.at, config, judged_version=planned.version)
    bench = _Bench(planned=planned, tests=tests, sample=_sample(planned, tests), present=present)
    logged = [Prediction(usable_scores(test.batch), test.check.threshold) for test in tests]
    champion = _measure(bench, [logged], name=planned.version, kind="champion", description=fact("model.champion"))
    challengers = {
        challenger.name: _rival(bench, _challenger(bench, challenger, trained), champion)
        for challenger in config.compare.entries
    }
    baselines = {baseline.result.name: _rival(bench, baseline, champion) for baseline in _baselines(bench)}
    winner = verdict.winner_of(challengers, planned.primary_metric)

    notes = [*planned.notes, *verdict.caveats(planned.folds, len(challengers))]
    training_rows = [sum(history.batches[batch_date].rows for batch_date in fold.train) for fold in planned.folds]
    if any(trained) and max(training_rows) > MOST_ROWS:
        notes.append(fact("compare.sampled", rows=MOST_ROWS))
    return replace(
        planned,
        summary=verdict.conclusion(challengers, planned.folds, winner=winner, development=planned.development),
        customers=bench.sample.customers,
        champion=champion.result,
        challengers=challengers,
        baselines=baselines,
        winner=winner,
        notes=tuple(notes),
    )


def _sample(planned: Comparison, tests: Sequence[Tested]) -> Sample:
    """The test rows that are not excluded, with their customers numbered over all the batches."""
    everyone = np.unique(np.concatenate([test.batch.keys[~test.outcomes.excluded] for test in tests]))
    batches = []
    for test in tests:
        kept = ~test.outcomes.excluded
        customer = np.searchsorted(everyone, test.batch.keys[kept])
        batches.append(Rows(test.outcomes.churned[kept], test.outcomes.weights[kept], customer))
    return Sample(
        batches=tuple(batches),
        customers=max(1, len(everyone)),
        resamples=planned.resamples,
        seed=RESAMPLING_SEED,
        capacity=Capacity(planned.cap, benefit=planned.economics.churner_worth, cost=planned.economics.cost),
    )


def _challenger(bench: _Bench, challenger: Challenger, trained: Sequence[FoldPredictions]) -> _Measured:
    name, description = challenger.name, describe(challenger)
    if challenger.column:
        run = [_shadow(test, challenger.column) for test in bench.tests]
        return _measure(bench, [run], name=name, kind="shadow", description=description)
    by_seed = list(zip(*(fold[name] for fold in trained), strict=True))
    return _measure(bench, by_seed, name=name, kind="trained", description=description)


def _shadow(test: Tested, column: str) -> Prediction:
    """A logged column, held to the champion's threshold for that batch."""
    scores = test.batch.shadows.get(column)
    if scores is None:
        return Prediction(failure=fact("fold.no_shadow_column", column=column))
    shadow = replace(test.batch, scores=scores)
    if (~shadow.valid_scores & ~test.outcomes.excluded).mean() > _MOST_BLANK:
        return Prediction(failure=fact("fold.blank_shadow_column", column=column, most=_MOST_BLANK))
    return Prediction(usable_scores(shadow), test.check.threshold)


def _baselines(bench: _Bench) -> Iterator[_Measured]:
    all_tied = [Prediction(np.zeros(len(test.batch))) for test in bench.tests]
    yield _measure(bench, [all_tied], name="random", kind="random", description=fact("model.random"))

    config = bench.present.config
    column = config.scorecard.baseline
    if not column:
        return
    run = []
    for test in bench.tests:
        if column in test.batch.numeric:
            values = baseline_values(test.batch, column, config)
            run.append(Prediction(np.where(np.isfinite(values), values, -np.inf)))
        else:
            run.append(Prediction(failure=fact("fold.no_baseline_column", column=column)))
    description = fact("model.by_column", column=column, first=config.scorecard.baseline_first)
    yield _measure(bench, [run], name=f"by {column}", kind="column", description=description)


def _measure(bench: _Bench, runs: Sequence[Run], *, name: str, kind: ModelKind, description: Fact) -> _Measured:
    """One model's own figures. `runs` holds one run for each seed."""
    runs = _failing_together(runs)
    is_baseline = kind in _BASELINES
    metrics = [metric for metric in METRICS if not (is_baseline and metric == "brier")]
    seeds = [_figures(bench, run, metrics) for run in runs]
    figures = {metric: Resampled.mean([seed[metric] for seed in seeds]) for metric in metrics}
    means = {}
    if any(prediction.scores is not None for prediction in runs[0]):
        means = {metric: results.over_folds(figure) for metric, figure in figures.items()}
    cards = [] if is_baseline else results.scorecards(bench.tests, runs[0], bench.present.config)
    result = ModelResult(
        name=name,
        kind=kind,
        description=description,
        folds=results.fold_scores(bench.tests, runs[0], figures),
        metrics=means,
        slices=results.slice_bias(cards),
        acceptance=results.acceptance(cards, bench.present),
    )
    if is_baseline and means:
        result = _with_undefined_brier(result)
    return _Measured(result=result, run=runs[0], seeds=seeds, figures=figures)


def _failing_together(runs: Sequence[Run]) -> list[Run]:
    """A fold that fails with one seed fails with all, so that no seed's result is passed over."""
    folds = []
    for predictions in zip(*runs, strict=True):
        failed = [prediction for prediction in predictions if prediction.scores is None]
        folds.append((failed[0],) * len(runs) if failed else predictions)
    return list(zip(*folds, strict=True))


def _figures(bench: _Bench, run: Run, metrics: Sequence[Metric]) -> Figures:
    # One model at a time bounds the memory. The sample fixes the draws, so all models are still paired.
    scores: list[Floats | None] = []
    for test, prediction in zip(bench.tests, run, strict=True):
        scores.append(None if prediction.scores is None else prediction.scores[~test.outcomes.excluded])
    (resampled,) = resample(bench.sample, [scores], metrics)
    return {metric: resampled[metric] for metric in metrics}


def _with_undefined_brier(baseline: ModelResult) -> ModelResult:
    undefined = Estimate(reason=Reason.NO_PROBABILITY)
    folds = [
        fold if fold.failure else replace(fold, metrics=fold.metrics | {"brier": undefined}) for fold in baseline.folds
    ]
    return replace(baseline, folds=tuple(folds), metrics=baseline.metrics | {"brier": OverFolds(undefined, None, 0)})


def _rival(bench: _Bench, rival: _Measured, champion: _Measured) -> Rival:
    result = rival.result
    primary = bench.planned.primary_metric

    def differences(figures: Figures) -> dict[Metric, Difference]:
        if not result.metrics:
            return dict.fromkeys(METRICS, Difference(reason=Reason.NO_FOLD))
        delta = dict.fromkeys(METRICS, Difference(reason=Reason.NO_PROBABILITY))  # stays for a baseline's Brier
        for metric, figure in figures.items():
            delta[metric] = (figure - champion.figures[metric]).difference()
        return delta

    delta = differences(rival.figures)
    seeds = []
    if result.kind == "trained":
        for seed, figures in zip(bench.planned.seeds, rival.seeds, strict=True):
            seed_delta = differences(figures)
            seeds.append(SeedResult(seed, verdict.verdict_of(seed_delta[primary], primary), seed_delta))
    narrowing = None
    if primary in rival.figures:
        narrowing = _row_narrowing(rival.figures[primary], champion.figures[primary], delta[primary])
    mcnemar = None
    if result.kind not in _BASELINES:
        mcnemar = results.disagreements(bench.tests, champion.run, rival.run, contact=bench.present.config.contact)
    summary = fact("rival.not_compared", name=result.name)
    if result.metrics:
        summary = verdict.rival_summary(result.name, delta[primary], metric=primary, seeds=seeds)
    return Rival(
        **vars(result),
        verdict=verdict.verdict_of(delta[primary], primary),
        summary=summary,
        delta=delta,
        seeds=tuple(seeds),
        row_narrowing=narrowing,
        mcnemar=mcnemar,
        failure=verdict.rival_failure(result.folds),
    )


def _row_narrowing(rival: Resampled, champion: Resampled, by_customers: Difference) -> float | None:
    """How much narrower than `by_customers` the interval would be if rows were resampled."""
    width = _width(by_customers)
    if not width:
        return None
    width_by_rows = _width((rival - champion).by_rows(RESAMPLING_SEED).difference())
    if not width_by_rows:
        return None
    return 1 - width_by_rows / width


def _width(delta: Difference) -> float | None:
    if delta.low is None or delta.high is None:
        return None
    return delta.high - delta.low
