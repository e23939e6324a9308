"""Walk-forward comparison of challengers with the champion. It only measures: promotion is a person's act."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial
from importlib.metadata import version

from evalcore.config.schema import Config
from evalcore.errors import Refused, UsageError, quotable
from evalcore.jobs.analyses.compare_fold import one_thread, refit, require_known_models, train_fold
from evalcore.jobs.analyses.earlier_lists import earlier_lists
from evalcore.jobs.analyses.stand_ins import stand_ins_for
from evalcore.jobs.arguments import require_words
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish, publish_analysis
from evalcore.reports.pages.names import comparison_page
from evalcore.rules.batch import Batch
from evalcore.rules.comparison import folds, manifest
from evalcore.rules.comparison.leaks import Labelled, LeakFinder
from evalcore.rules.comparison.lists import Logged
from evalcore.rules.comparison.pipelines import CannotScore
from evalcore.rules.comparison.promotion import promotion_of
from evalcore.rules.comparison.results import Tested
from evalcore.rules.comparison.run import Evidence, FoldPredictions, complete
from evalcore.rules.contact.listing import policy_of
from evalcore.rules.contact.prices import current_economics
from evalcore.rules.models.record import champion_batches
from evalcore.rules.records.comparisons import Comparison, Fold, LabelledBatch, Promotion
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Band
from evalcore.store.database import Store
from evalcore.store.frozen import thaw_batch, thaw_outcomes
from evalcore.store.ledger import Ledger

FoldRunner = Callable[[Config, Sequence[Fold]], Sequence[FoldPredictions]]

FOLDS_AT_ONCE = min(os.cpu_count() or 1, 4)  # each holds a training set in memory
_LIBRARIES = ("churnwatch", "scikit-learn", "numpy", "scipy")


@dataclass(frozen=True)
class Compared:
    """A stored comparison, and the address of its page."""

    id: int
    result: Comparison
    report: str


@dataclass(frozen=True)
class NotDue:
    """Why there is nothing new to compare."""

    reason: Fact


def on_threads(config: Config, planned: Sequence[Fold]) -> list[FoldPredictions]:
    """Trains the folds side by side in this process."""
    with ThreadPoolExecutor(FOLDS_AT_ONCE) as pool:
        return list(pool.map(partial(train_fold, config), planned))


def compare(programme: Programme, now: datetime, *, run_folds: FoldRunner = on_threads) -> Compared:
    """Compares on the latest matured batches. Too little history is a stored result, with `failure` set."""
    config = programme.config
    require_known_models(config.compare)
    with programme.store.lock("compare"):
        history, revisions, seen = programme.steps("read-history", partial(_history, programme.store))
        split = folds.split(history, revisions, folds.design_of(config))
        return _run(programme, history, split, revisions=revisions, seen=seen, now=now, run_folds=run_folds)


def compare_if_due(programme: Programme, now: datetime, *, run_folds: FoldRunner = on_threads) -> Compared | NotDue:
    """Compares only on batches after all those that earlier comparisons used. With none, it stores nothing."""
    config = programme.config
    require_known_models(config.compare)
    if not config.features.names and not config.compare.shadow_columns:
        return NotDue(fact("compare.no_challenger"))
    with programme.store.lock("compare"):
        history, revisions, seen = programme.steps("read-history", partial(_history, programme.store))
        split = folds.split(history, revisions, folds.design_of(config), after=max(seen, default=date.min))
        if split.failure:
            return NotDue(split.failure)
        return _run(programme, history, split, revisions=revisions, seen=seen, now=now, run_folds=run_folds)


def stored_comparison(programme: Programme, comparison_id: int) -> Compared:
    """An earlier comparison, as it was stored. Raises `UsageError` if there is none with this number."""
    with programme.store.read() as ledger:
        stored = ledger.analyses(Comparison)
    if comparison_id not in stored:
        known = f"The newest is {max(stored)}." if stored else "Run `churnwatch compare` first."
        raise UsageError(f"--id {comparison_id}: there is no such comparison. {known}")
    return Compared(comparison_id, stored[comparison_id], page_address(programme, comparison_page(comparison_id)))


def pin_band(programme: Programme, now: datetime, compared: Compared, *, by: str) -> Band:
    """Makes the champion's ROC-AUC over the folds the reference band that the monitor holds its version to."""
    require_words(by=by)
    champion = compared.result.champion
    area = champion.metrics["roc_auc"] if champion else None
    if champion is None or area is None or area.mean.value is None or area.spread is None:
        raise Refused("No band was pinned: a spread takes two folds with a ROC-AUC. Compare on more history.")
    band = Band(now, champion.name, by, area.mean.value, area.spread, compared.id)
    with programme.store.write() as ledger:
        ledger.note(band)
    publish(programme, now, send=False)
    return band


def labelled_history(ledger: Ledger) -> tuple[History, folds.Revisions]:
    """The history, and every label revision of each batch that a fold could use."""
    history = ledger.history()
    return history, {check.id: ledger.revisions(check.id) for check in folds.usable_batches(history)}


def library_versions() -> dict[str, str]:
    """The installed versions of the packages that shape the figures."""
    return {name: version(name) for name in _LIBRARIES}


def _history(store: Store) -> tuple[History, folds.Revisions, set[date]]:
    with store.read() as ledger:
        return *labelled_history(ledger), folds.seen_batches(ledger.analyses(Comparison).values())


def _run(
    programme: Programme,
    history: History,
    split: folds.Split,
    *,
    revisions: folds.Revisions,
    seen: set[date],
    now: datetime,
    run_folds: FoldRunner,
) -> Compared:
    config = programme.config

    def keep(result: Comparison) -> Compared:
        with programme.store.write() as ledger:
            number = ledger.add_analysis(result)
        publish_analysis(programme, now, comparison_page(number))
        return Compared(number, result, page_address(programme, comparison_page(number)))

    def assess(trained: Sequence[FoldPredictions]) -> Comparison:
        evidence = _evidence(programme, history, split.folds)
        result = complete(planned, evidence, trained, history=history, config=config)
        known = folds.training_set(history, revisions, folds.design_of(config), origin=now)
        return replace(result, promotion=_promotion(programme, result, known))

    economics = current_economics(history, config.economics)
    planned = manifest.outline(split, config, economics=economics, seen=seen, libraries=library_versions(), now=now)
    if planned.failure:
        return keep(planned)
    try:
        with one_thread():
            result = programme.steps("bootstrap", partial(assess, run_folds(config, split.folds)))
    except Exception as error:
        keep(manifest.abandoned(planned, fact("compare.stopped", error=quotable(error, after_type="."))))
        raise
    return keep(result)


def _promotion(programme: Programme, result: Comparison, known: Sequence[LabelledBatch]) -> Promotion | None:
    """The winner's name and threshold in use. A trained one is refitted on `known`, exactly as its export will be."""
    config = programme.config
    winner = next((entry for entry in config.compare.entries if entry.name == result.winner), None)
    if winner is None:
        return None
    if winner.column:
        last = [fold for fold in result.challengers[winner.name].folds if not fold.failure][-1]
        return promotion_of(winner.name, last.test, last.threshold, config)
    try:
        _, threshold = refit(winner, programme.store.files, known, config, seed=result.seeds[0])
    except CannotScore:
        return None
    return promotion_of(winner.name, known[-1].batch_date, threshold, config)


def _evidence(programme: Programme, history: History, planned: Sequence[Fold]) -> Evidence:
    """The folds' batches, with only the columns that the results need."""
    config, files = programme.config, programme.store.files
    columns = {*config.scorecard.slices, *config.compare.shadow_columns, *policy_of(config).columns}
    if config.scorecard.baseline:
        columns.add(config.scorecard.baseline)
    stand_ins = stand_ins_for(programme, [check for check in champion_batches(history) if check.scoreable])

    def listable(digest: str) -> Batch:
        return stand_ins.added_to(thaw_batch(files, digest, columns))

    tests = [
        Tested(
            check=history.batches[fold.test],
            card=history.scorecards[history.batches[fold.test].id],
            batch=listable(fold.test_batch.data_digest),
            outcomes=thaw_outcomes(files, fold.test_batch.outcomes_digest),
            lead_in=[Logged(history.batches[batch.batch_date], listable(batch.data_digest)) for batch in fold.lead_in],
        )
        for fold in planned
    ]
    first = min((batch.batch_date for batch in planned[0].lead_in), default=planned[0].test)
    return Evidence(tests, earlier_lists(programme, history, [first]), _leak_finder(programme, tests, planned))


def _leak_finder(programme: Programme, tests: Sequence[Tested], planned: Sequence[Fold]) -> LeakFinder:
    """Reads every feature, but only for the first rows of each batch."""
    config, files = programme.config, programme.store.files
    features = config.features.names if any(entry.model for entry in config.compare.entries) else ()
    columns = (*features, *config.compare.shadow_columns)
    heads = [
        Labelled(thaw_batch(files, fold.test_batch.data_digest, columns, head=True), test.outcomes, test.check.live)
        for fold, test in zip(planned, tests, strict=True)
    ]
    earlier = None
    if planned[-1].train_batches:
        newest = planned[-1].train_batches[-1]
        batch = thaw_batch(files, newest.data_digest, columns, head=True)
        earlier = Labelled(batch, thaw_outcomes(files, newest.outcomes_digest))
    return LeakFinder(heads, earlier, features=features, known_in_advance=config.compare.known_in_advance)
