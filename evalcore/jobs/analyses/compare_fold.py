"""One fold's training, from references to frozen batches. It may run on a thread or on another host."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import TypeVar

from threadpoolctl import threadpool_limits

from evalcore.config.schema import Challenger, Config
from evalcore.errors import UsageError
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.comparison import training
from evalcore.rules.comparison.pipelines import BUILT_IN, CannotScore, Columns, Estimator, around, columns_of
from evalcore.rules.comparison.results import Prediction
from evalcore.rules.comparison.run import FoldPredictions, seeds_of
from evalcore.rules.comparison.training import Examples, Fitted
from evalcore.rules.records.comparisons import Fold, LabelledBatch
from evalcore.store.database import open_store
from evalcore.store.files import Files
from evalcore.store.frozen import thaw_batch, thaw_outcomes

T = TypeVar("T")

_FACTORY = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")
_URL = re.compile(r"\w+://\S+")


def require_known_models(config: Config) -> None:
    for model in (entry.model for entry in config.compare.entries if entry.model):
        if model not in BUILT_IN and not _FACTORY.fullmatch(model):
            raise UsageError(
                f'compare.challengers names {model!r}. Use "logistic", "boosting" or "module:factory"; for a logged '
                f'score, use {{ name = "{model}", column = "{model}" }}.'
            )


def train_fold(config: Config, fold: Fold) -> FoldPredictions:
    """Each trained challenger's scores for the test Sunday, seed by seed. Its labels are never read here."""
    entries = [entry for entry in config.compare.entries if entry.model]
    if not entries:
        return {}
    with open_store(config) as store, one_thread():
        examples = read_examples(store.files, fold.train_batches, config)
        test = thaw_batch(store.files, fold.test_batch.data_digest, config.features.names)

        def prediction(entry: Challenger, seed: int) -> Prediction:
            try:
                fitted, threshold = train(store.files, entry, seed, examples, fold.train_batches, fold.origin, config)
                scores = _guarded(partial(training.predict, fitted, test, config.features))
            except CannotScore as failure:
                return Prediction(failure=str(failure))
            return Prediction(scores, threshold, fitted.train_rows, fitted.calibration_rows)

        return {entry.name: [prediction(entry, seed) for seed in seeds_of(config)] for entry in entries}


def read_examples(files: Files, batches: Sequence[LabelledBatch], config: Config) -> Examples:
    """One batch is in memory at a time, so a long history of large batches costs no more than one of them."""
    quota = training.MOST_ROWS // len(batches)
    parts = [
        training.examples_of(each.batch_date, *_thaw(files, each, config), quota, config.features) for each in batches
    ]
    return training.pooled(parts)


def train(
    files: Files,
    challenger: Challenger,
    seed: int,
    examples: Examples,
    batches: Sequence[LabelledBatch],
    origin: datetime,
    config: Config,
) -> tuple[Fitted, float | None]:
    """A calibrated challenger and its threshold."""
    columns = columns_of(challenger, config.features, examples.features)
    fitted = _guarded(lambda: training.fit(_pipeline(challenger, columns, config), columns, examples, seed))
    tops = [
        _guarded(partial(training.calibration_top, fitted, each.batch_date, *_thaw(files, each, config), config))
        for each in batches[-training.THRESHOLD_BATCHES :]
    ]
    return fitted, training.threshold_from(tops, origin, config)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps BLAS and OpenMP to one thread, as their sums round differently on more. The folds use the cores instead.

    OpenMP's limit belongs to the calling thread, so each fold sets it. OpenBLAS's belongs to the process and obeys only
    the first thread that sets it, so whoever starts the folds must hold it too. Dask starts its workers with it set.
    """
    with threadpool_limits(1):
        yield


def _thaw(files: Files, reference: LabelledBatch, config: Config) -> tuple[Batch, Outcomes]:
    batch = thaw_batch(files, reference.data_digest, config.features.names)
    return batch, thaw_outcomes(files, reference.outcomes_digest)


def _pipeline(challenger: Challenger, columns: Columns, config: Config) -> Estimator:
    model = challenger.model or ""
    if model in BUILT_IN:
        return BUILT_IN[model](columns)
    module, _, name = model.partition(":")
    if (folder := str(config.file.parent.absolute())) not in sys.path:
        sys.path.append(folder)
    try:
        factory = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise CannotScore(f"Cannot load {model}: {_cause(error)} Install it, or put it beside the config.") from None
    return around(factory(), columns)


def _guarded(work: Callable[[], T]) -> T:
    """Runs a user's code. Whatever it raises ends that challenger's fold and nothing else."""
    try:
        return work()
    except CannotScore:
        raise
    except (Exception, SystemExit) as error:
        raise CannotScore(f"It raised {_cause(error)} Fix the estimator or its factory.") from None


def _cause(error: BaseException) -> str:
    """An estimator is never shown a customer id, but its message may quote a URL with a password."""
    first_line = _URL.sub("(a URL)", str(error).strip().partition("\n")[0])[:200].rstrip(".")
    return f"{type(error).__name__}: {first_line}." if first_line else f"{type(error).__name__}."
