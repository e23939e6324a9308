"""Walk-forward comparison of challengers with the champion. It only measures: promotion is a person's act."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from importlib.metadata import version

from evalcore.config.schema import Config
from evalcore.errors import Refused, quotable
from evalcore.jobs.analyses.compare_fold import one_thread, require_known_models, train_fold
from evalcore.jobs.arguments import require_words
from evalcore.jobs.commit import page_address
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import publish, publish_analysis
from evalcore.reports.pages.names import comparison_page
from evalcore.rules.comparison import folds
from evalcore.rules.comparison import run as comparison
from evalcore.rules.comparison.results import Tested
from evalcore.rules.comparison.run import FoldPredictions
from evalcore.rules.records.comparisons import Comparison, Fold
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
    """Compares on the latest matured weeks. Too little history is a stored result, with `failure` set."""
    config = programme.config
    require_known_models(config.compare)
    with programme.store.lock("compare"):
        history, revisions, seen = programme.steps("read-history", partial(_history, programme.store))
        split = folds.split(history, revisions, folds.design_of(config))
        return _run(programme, history, split, seen=seen, now=now, run_folds=run_folds)


def compare_if_due(programme: Programme, now: datetime, *, run_folds: FoldRunner = on_threads) -> Compared | NotDue:
    """Compares only on weeks after all those that earlier comparisons used. With none, it stores nothing."""
    config = programme.config
    require_known_models(config.compare)
    if not config.features.names and not config.compare.shadow_columns:
        return NotDue(fact("compare.no_challenger"))
    with programme.store.lock("compare"):
        history, revisions, seen = programme.steps("read-history", partial(_history, programme.store))
        split = folds.split(history, revisions, folds.design_of(config), after=max(seen, default=date.min))
        if split.failure:
            return NotDue(split.failure)
        return _run(programme, history, split, seen=seen, now=now, run_folds=run_folds)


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
    programme: Programme, history: History, split: folds.Split, *, seen: set[date], now: datetime, run_folds: FoldRunner
) -> Compared:
    config = programme.config

    def keep(result: Comparison) -> Compared:
        with programme.store.write() as ledger:
            number = ledger.add_analysis(result)
        publish_analysis(programme, now, comparison_page(number))
        return Compared(number, result, page_address(programme, comparison_page(number)))

    def assess(trained: Sequence[FoldPredictions]) -> Comparison:
        tests = [_tested(programme, history, fold) for fold in split.folds]
        return comparison.complete(planned, tests, trained, history=history, config=config)

    planned = comparison.outline(split, config, seen=seen, libraries=library_versions(), now=now)
    if planned.failure:
        return keep(planned)
    try:
        with one_thread():
            result = programme.steps("bootstrap", partial(assess, run_folds(config, split.folds)))
    except Exception as error:
        keep(comparison.abandoned(planned, fact("compare.stopped", error=quotable(error, after_type="."))))
        raise
    return keep(result)


def _tested(programme: Programme, history: History, fold: Fold) -> Tested:
    """A fold's test batch, with only the columns that the results need."""
    config, files = programme.config, programme.store.files
    check = history.batches[fold.test]
    columns = {*config.scorecard.slices, *config.compare.shadow_columns}
    if config.scorecard.baseline:
        columns.add(config.scorecard.baseline)
    return Tested(
        check=check,
        card=history.scorecards[check.id],
        batch=thaw_batch(files, fold.test_batch.data_digest, columns),
        outcomes=thaw_outcomes(files, fold.test_batch.outcomes_digest),
    )
