"""Puts the champion's logged scores, the challengers' predictions and the baselines through one paired bootstrap."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import islice

import numpy as np

from evalcore.config.schema import Challenger, Config
from evalcore.rules.batch import Batch
from evalcore.rules.checks.scale import threshold_for
from evalcore.rules.comparison import lists, results, verdict
from evalcore.rules.comparison.leaks import LeakFinder
from evalcore.rules.comparison.lists import Logged, Played, Turn
from evalcore.rules.comparison.pipelines import describe
from evalcore.rules.comparison.results import Figures, Prediction, Run, Tested
from evalcore.rules.comparison.training import MOST_ROWS
from evalcore.rules.contact.listing import policy_of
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
from evalcore.rules.scorecards.scorecard import baseline_values
from evalcore.rules.triggers.declaration import Present
from evalcore.stats.arrays import Floats, Keys
from evalcore.stats.bootstrap.lists import Lister, Queue, resample_lists
from evalcore.stats.bootstrap.plan import Rows
from evalcore.stats.bootstrap.run import Resampled, Sample
from evalcore.stats.difference import Difference
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason

FoldPredictions = Mapping[str, Sequence[Prediction]]  # by trained challenger, one for each seed

RESAMPLING_SEED = 0
_MOST_BLANK = 0.01  # of a shadow column; up to this share, a blank ranks last
_BASELINES = ("random", "column")
_OF_LISTS = ("precision", "gain")
_ROWS_AT_ONCE = 8_000_000  # of the runs that share one pass of draws. Each row takes about 30 bytes meanwhile


@dataclass(frozen=True)
class Evidence:
    """What a comparison reads from the store."""

    tests: Sequence[Tested]  # one for each fold
    released: Mapping[date, Keys]  # the real lists before the first lead-in, by the day of their hand-out
    leaks: LeakFinder


@dataclass(frozen=True)
class _Bench:
    """What every model is measured on."""

    planned: Comparison
    evidence: Evidence
    customers: Keys  # of all test batches, sorted; the sample numbers them in this order
    sample: Sample
    present: Present

    @property
    def tests(self) -> Sequence[Tested]:
        return self.evidence.tests

    @property
    def config(self) -> Config:
        return self.present.config

    def why_no_brier(self, kind: ModelKind) -> Reason | None:
        """Why a model of this kind has no Brier score to set against the champion's. None if it has one."""
        if any(test.batch.score_is == "rank" for test in self.tests):
            return Reason.RANKS
        return Reason.NO_PROBABILITY if kind in _BASELINES else None


@dataclass(frozen=True, kw_only=True)
class _Entrant:
    """A model that is still to be measured."""

    name: str
    kind: ModelKind
    description: Fact
    runs: Sequence[Run]  # one for each seed


@dataclass(frozen=True)
class _Measured:
    """One model's result, with the resamples that comparing it takes."""

    result: ModelResult
    run: Run  # of the first seed
    seeds: Sequence[Figures]
    figures: Figures  # their mean


def complete(
    planned: Comparison,
    evidence: Evidence,
    trained: Sequence[FoldPredictions],
    *,
    history: History,
    config: Config,
) -> Comparison:
    """The planned comparison with every model's result. `trained` holds one entry for each fold."""
    assert planned.version is not None
    present = Present(history, planned.at, config, judged_version=planned.version)
    customers = np.unique(np.concatenate([test.batch.keys for test in evidence.tests]))
    sample = _sample(planned, evidence.tests, customers)
    bench = _Bench(planned=planned, evidence=evidence, customers=customers, sample=sample, present=present)
    logged = [Prediction(test.batch.filled_scores, test.check.threshold) for test in evidence.tests]
    entrants = [_Entrant(name=planned.version, kind="champion", description=fact("model.champion"), runs=[logged])]
    entrants += [_entrant(bench, challenger, trained) for challenger in config.compare.entries]
    champion, *others = _measure(bench, entrants)
    challengers = {
        challenger.name: _challenger(bench, challenger, measured, champion)
        for challenger, measured in zip(config.compare.entries, others, strict=True)
    }
    baselines = {
        baseline.result.name: _rival(bench, baseline, champion) for baseline in _measure(bench, list(_baselines(bench)))
    }
    winner = verdict.winner_of(challengers, planned.primary_metric)
    notes = [
        *planned.notes,
        *_notes_on_models(planned, challengers, champion.result),
        *_notes_on_lists(evidence, config),
    ]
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


def _notes_on_models(planned: Comparison, challengers: dict[str, Rival], champion: ModelResult) -> Iterator[Fact]:
    """What a reader must know before trusting the challengers' figures."""
    yield from verdict.caveats(planned.folds, len(challengers))
    yield from verdict.empty_lists(challengers)
    yield from verdict.shorter_lists(challengers, champion, planned.primary_metric)
    if any(rival.leaks for rival in challengers.values()):
        yield fact("compare.leaky_figures")


def _notes_on_lists(evidence: Evidence, config: Config) -> Iterator[Fact]:
    """Where the lists could not be played under the whole contact policy."""
    policy = policy_of(config)
    unlistable = tuple(test.check.batch_date for test in evidence.tests if not policy.applies_to(test.batch))
    if unlistable:
        yield fact("compare.cannot_list", batch_dates=unlistable)
    if config.batches.score_is == "rank" and policy.thresholds:
        yield fact("compare.group_ranks")
    first = evidence.tests[0]
    lead_in_dates = [logged.check.batch_date for logged in first.lead_in]
    earliest_list = min([first.check.batch_date, *lead_in_dates, *map(config.schedule.batch_on, evidence.released)])
    if (first.check.batch_date - earliest_list).days + config.schedule.period_days < policy.cooldown_days:
        yield fact("compare.cold_start")


def _sample(planned: Comparison, tests: Sequence[Tested], customers: Keys) -> Sample:
    """The test rows that are not excluded, with their customers numbered over all the batches."""
    batches = []
    for test in tests:
        kept = ~test.outcomes.excluded
        customer = np.searchsorted(customers, test.batch.keys[kept])
        batches.append(Rows(test.outcomes.churned[kept], test.outcomes.weights[kept], customer))
    return Sample(tuple(batches), customers=max(1, len(customers)), resamples=planned.resamples, seed=RESAMPLING_SEED)


def _entrant(bench: _Bench, challenger: Challenger, trained: Sequence[FoldPredictions]) -> _Entrant:
    name, description = challenger.name, describe(challenger)
    if challenger.column:
        run = [_shadow(test, challenger.column) for test in bench.tests]
        return _Entrant(name=name, kind="shadow", description=description, runs=[run])
    by_seed = list(zip(*(fold[name] for fold in trained), strict=True))
    return _Entrant(name=name, kind="trained", description=description, runs=_failing_together(by_seed))


def _challenger(bench: _Bench, challenger: Challenger, measured: _Measured, champion: _Measured) -> Rival:
    """A challenger against the champion, with its verdict withheld if it leaks."""
    finder = bench.evidence.leaks
    leaks = finder.in_shadow(challenger.column) if challenger.column else finder.in_model(measured.run)
    rival = _rival(bench, measured, champion)
    return verdict.withheld(rival, leaks) if leaks and rival.metrics else rival


def _shadow(test: Tested, column: str) -> Prediction:
    """A logged column, held to the champion's threshold for that batch.

    A rank has a scale of its own, so it gets the threshold that as many customers reach.
    """
    scores = test.batch.shadows.get(column)
    if scores is None:
        return Prediction(failure=fact("fold.no_shadow_column", column=column))
    shadow = replace(test.batch, scores=scores)
    if (~shadow.valid_scores & ~test.outcomes.excluded).mean() > _MOST_BLANK:
        return Prediction(failure=fact("fold.blank_shadow_column", column=column, most=_MOST_BLANK))
    lead_in = [logged.batch.shadows.get(column) for logged in test.lead_in]
    threshold = test.check.threshold
    if shadow.score_is == "rank":
        threshold = threshold_for(shadow, int((test.batch.valid_scores & (test.batch.scores >= threshold)).sum()))
    return Prediction(shadow.filled_scores, threshold, lead_in=lead_in)


def _baselines(bench: _Bench) -> Iterator[_Entrant]:
    config = bench.config
    all_tied = [_ranked(test, lambda batch: np.zeros(len(batch))) for test in bench.tests]
    yield _Entrant(name="random", kind="random", description=fact("model.random"), runs=[all_tied])

    column = config.scorecard.baseline
    if not column:
        return

    def ranking(batch: Batch) -> Floats:
        if column not in batch.numeric:
            return np.zeros(len(batch))
        values = baseline_values(batch, column, config)
        return np.where(np.isfinite(values), values, -np.inf)

    absent = Prediction(failure=fact("fold.no_baseline_column", column=column))
    run = [_ranked(test, ranking) if column in test.batch.numeric else absent for test in bench.tests]
    description = fact("model.by_column", column=column, first=config.scorecard.baseline_first)
    yield _Entrant(name=f"by {column}", kind="column", description=description, runs=[run])


def _ranked(test: Tested, ranking: Callable[[Batch], Floats]) -> Prediction:
    return Prediction(ranking(test.batch), lead_in=[ranking(logged.batch) for logged in test.lead_in])


def _measure(bench: _Bench, entrants: Sequence[_Entrant]) -> list[_Measured]:
    """Each model's own figures. They share their draws, so all or none of them must be baselines."""
    no_brier = bench.why_no_brier(entrants[0].kind)
    metrics = [metric for metric in METRICS if not (no_brier and metric == "brier")]
    runs = [(run, _lists(bench, run, kind=entrant.kind)) for entrant in entrants for run in entrant.runs]
    played = (own_lists for _, own_lists in runs)
    figures = _figures(bench, runs, metrics)
    measured = []
    for entrant in entrants:
        first_lists, *_ = islice(played, len(entrant.runs))
        measured.append(_summed_up(bench, entrant, first_lists, seeds=list(islice(figures, len(entrant.runs)))))
    return measured


def _summed_up(bench: _Bench, entrant: _Entrant, played: Sequence[Played], *, seeds: Sequence[Figures]) -> _Measured:
    """A model's result, from the lists of its first seed and the figures of every seed."""
    run = entrant.runs[0]
    figures = {metric: Resampled.mean([seed[metric] for seed in seeds]) for metric in seeds[0]}
    means = {}
    if any(prediction.scores is not None for prediction in run):
        means = {metric: results.over_folds(figure) for metric, figure in figures.items()}
    cards = [] if entrant.kind in _BASELINES else results.scorecards(bench.tests, run, played, bench.config)
    result = ModelResult(
        name=entrant.name,
        kind=entrant.kind,
        description=entrant.description,
        folds=results.fold_scores(bench.tests, run, played, figures),
        metrics=means,
        slices=results.slice_bias(cards),
        acceptance=results.acceptance(cards, bench.present),
    )
    no_brier = bench.why_no_brier(entrant.kind)
    if no_brier and means:
        result = _with_undefined_brier(result, no_brier)
    return _Measured(result=result, run=run, seeds=seeds, figures=figures)


def _lists(bench: _Bench, run: Run, *, kind: ModelKind) -> list[Played]:
    """A model's list in each test batch. Its lists for the lead-in batches are made too, for their cooldown."""

    def turn(scores: Floats | None, threshold: float | None) -> Turn | None:
        if scores is None or np.isnan(scores).all():
            return None
        if kind in _BASELINES:
            return lists.baseline_turn(scores, bench.config, bench.planned.economics)
        return lists.turn_of(scores, threshold, bench.config, is_champion=kind == "champion")

    batches: list[Logged] = []
    turns: list[Turn | None] = []
    for test, prediction in zip(bench.tests, run, strict=True):
        lead_in = prediction.lead_in or [None] * len(test.lead_in)
        batches += [*test.lead_in, test]
        turns += [turn(scores, prediction.threshold) for scores in (*lead_in, prediction.scores)]
    played = lists.played(batches, turns, released=bench.evidence.released, config=bench.config)
    return [listed for logged, listed in zip(batches, played, strict=True) if isinstance(logged, Tested)]


def _failing_together(runs: Sequence[Run]) -> list[Run]:
    """A fold that fails with one seed fails with all, so that no seed's result is passed over."""
    folds = []
    for predictions in zip(*runs, strict=True):
        failed = [prediction for prediction in predictions if prediction.scores is None]
        folds.append((failed[0],) * len(runs) if failed else predictions)
    return list(zip(*folds, strict=True))


def _figures(
    bench: _Bench, runs: Sequence[tuple[Run, Sequence[Played]]], metrics: Sequence[Metric]
) -> Iterator[Figures]:
    """Each run's figures. A few at a time bound the memory. The sample fixes the draws, so all are still paired."""
    at_once = max(1, _ROWS_AT_ONCE // max(1, sum(len(test.batch) for test in bench.tests)))
    of_scores = [metric for metric in metrics if metric not in _OF_LISTS]
    for first in range(0, len(runs), at_once):
        models = [_lister(bench, run, played) for run, played in runs[first : first + at_once]]
        for resampled in resample_lists(bench.sample, models, bench.planned.cap, metrics=of_scores):
            yield {metric: resampled[metric] for metric in metrics}


def _lister(bench: _Bench, run: Run, played: Sequence[Played]) -> Lister:
    config = bench.config
    scores: list[Floats | None] = []
    queues: list[Queue | None] = []
    for test, prediction, listed in zip(bench.tests, run, played, strict=True):
        scores.append(None if prediction.scores is None else prediction.scores[~test.outcomes.excluded])
        queue = None
        if prediction.scores is not None and policy_of(config).applies_to(test.batch):
            queue = lists.queue_of(test.batch, test.outcomes, listed.queue, customers=bench.customers, config=config)
        queues.append(queue)
    return Lister(queues, scores)


def _with_undefined_brier(model: ModelResult, reason: Reason) -> ModelResult:
    undefined = Estimate(reason=reason)
    folds = [
        fold if fold.failure else replace(fold, metrics=fold.metrics | {"brier": undefined}) for fold in model.folds
    ]
    return replace(model, folds=tuple(folds), metrics=model.metrics | {"brier": OverFolds(undefined, None, 0)})


def _rival(bench: _Bench, rival: _Measured, champion: _Measured) -> Rival:
    result = rival.result
    primary = bench.planned.primary_metric

    def differences(figures: Figures) -> dict[Metric, Difference]:
        if not result.metrics:
            return dict.fromkeys(METRICS, Difference(reason=Reason.NO_FOLD))
        delta = dict.fromkeys(METRICS, Difference(reason=bench.why_no_brier(result.kind)))  # stays for such a Brier
        for metric, figure in figures.items():
            delta[metric] = (figure - champion.figures[metric]).difference()
        if 0 in (result.list_size, champion.result.list_size):
            delta["precision"] = replace(delta["precision"], reason=Reason.EMPTY_LIST)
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
        mcnemar = results.disagreements(bench.tests, champion.run, rival.run, contact=bench.config.contact)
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
