"""One fold's training, from references to frozen batches. It may run on a thread or on another host."""

import importlib
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from evalcore.config.schema import Challenger, Compare, Config, Features
from evalcore.errors import UsageError
from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.comparison import training
from evalcore.rules.comparison.lists import challenger_policy
from evalcore.rules.comparison.manifest import seeds_of
from evalcore.rules.comparison.pipelines import BUILT_IN, CannotScore, Columns, Estimator, around, columns_of
from evalcore.rules.comparison.results import Prediction
from evalcore.rules.comparison.run import FoldPredictions
from evalcore.rules.comparison.training import Examples, Fitted
from evalcore.rules.contact.listing import policy_of
from evalcore.rules.records.comparisons import Fold, LabelledBatch
from evalcore.rules.records.facts import fact
from evalcore.stats.arrays import Floats
from evalcore.store.database import open_store
from evalcore.store.files import Files
from evalcore.store.frozen import thaw_batch, thaw_outcomes

_FACTORY = re.compile(r"[^\W\d][\w.]*:[^\W\d]\w*")
_URL = re.compile(r"\w+://\S+")


@dataclass(frozen=True)
class TrainingSet:
    """The batches that a challenger learns from, and the rows taken from them."""

    files: Files
    batches: Sequence[LabelledBatch]  # oldest first
    examples: Examples


def require_known_models(settings: Compare) -> None:
    """Raises `UsageError` for a model that is neither built in nor written as `module:factory`."""
    for model in (entry.model for entry in settings.entries if entry.model):
        if model not in BUILT_IN and not _FACTORY.fullmatch(model):
            raise UsageError(
                f'compare.challengers names {model!r}. Use "logistic", "boosting" or "module:factory"; for a logged '
                f'score, use {{ name = "{model}", column = "{model}" }}.'
            )


def train_fold(config: Config, fold: Fold) -> FoldPredictions:
    """Each trained challenger's scores for the test batch, seed by seed. Its labels are never read here."""
    challengers = [entry for entry in config.compare.entries if entry.model]
    if not challengers:
        return {}
    with open_store(config) as store, one_thread():
        known = read_training_set(store.files, fold.train_batches, config.features)
        test = thaw_batch(store.files, fold.test_batch.data_digest, config.features.names)

        def lead_in_scores(fitted: Fitted) -> Iterator[Floats]:
            for reference in fold.lead_in:
                batch = thaw_batch(store.files, reference.data_digest, config.features.names)
                with _users_code():
                    scores = training.predict(fitted, batch, config.features)
                yield scores

        def prediction(challenger: Challenger, seed: int) -> Prediction:
            try:
                fitted, threshold = train(challenger, known, config, seed=seed)
                with _users_code():
                    scores = training.predict(fitted, test, config.features)
                    reliance = training.reliance(fitted, test, scores, config.features)
                lead_in = list(lead_in_scores(fitted))
            except CannotScore as failure:
                return Prediction(failure=failure.why)
            return Prediction(
                scores,
                threshold,
                train_rows=fitted.train_rows,
                calibration_rows=fitted.calibration_rows,
                lead_in=lead_in,
                reliance=reliance,
            )

        seeds = seeds_of(config.compare)
        return {challenger.name: [prediction(challenger, seed) for seed in seeds] for challenger in challengers}


def read_training_set(files: Files, batches: Sequence[LabelledBatch], features: Features) -> TrainingSet:
    """Reads one batch at a time, so a long history of large batches takes no more memory than one of them."""
    quota = training.MOST_ROWS // len(batches)
    parts = [
        training.examples_of(batch.batch_date, *_thaw(files, batch, features.names), quota=quota, features=features)
        for batch in batches
    ]
    return TrainingSet(files, batches, training.pooled(parts))


def train(challenger: Challenger, known: TrainingSet, config: Config, *, seed: int) -> tuple[Fitted, float | None]:
    """A calibrated challenger and its threshold. Raises `CannotScore` if it cannot be trained."""
    features = config.features
    columns = columns_of(challenger, features, known.examples.features)
    with _users_code():
        pipeline = _pipeline(challenger, columns, config.file.parent)
        fitted = training.fit(pipeline, columns, known.examples, seed=seed)
    set_aside = []
    for reference in known.batches[-training.THRESHOLD_BATCHES :]:
        batch, outcomes = _thaw(known.files, reference, {*features.names, *policy_of(config).columns})
        with _users_code():
            set_aside.append((reference.batch_date, *training.calibration_batch(fitted, batch, outcomes, config)))
        del batch, outcomes  # before the next batch is read
    return fitted, training.threshold_from(set_aside, challenger_policy(config, 0))


def refit(
    challenger: Challenger, files: Files, batches: Sequence[LabelledBatch], config: Config, *, seed: int
) -> tuple[Fitted, float | None]:
    """`train` on these batches, outside any fold."""
    with one_thread():
        return train(challenger, read_training_set(files, batches, config.features), config, seed=seed)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keeps BLAS and OpenMP to one thread, as their sums round differently on more. The folds use the cores instead.

    OpenMP's limit belongs to the calling thread, so each fold sets it. OpenBLAS's belongs to the process and obeys only
    the first thread that sets it, so whoever starts the folds must hold it too. Dask starts its workers with it set.
    """
    with threadpool_limits(1):
        yield


def _thaw(files: Files, reference: LabelledBatch, columns: Collection[str]) -> tuple[Batch, Outcomes]:
    batch = thaw_batch(files, reference.data_digest, columns)
    return batch, thaw_outcomes(files, reference.outcomes_digest)


def _pipeline(challenger: Challenger, columns: Columns, config_folder: Path) -> Estimator:
    model = challenger.model or ""
    if model in BUILT_IN:
        return BUILT_IN[model](columns)
    module, _, name = model.partition(":")
    folder = str(config_folder.absolute())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        factory = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise CannotScore(fact("fold.cannot_load", model=model, error=_cause(error))) from None
    return around(factory(), columns)


@contextmanager
def _users_code() -> Iterator[None]:
    """Runs a user's code. Whatever it raises ends that challenger's fold and nothing else."""
    try:
        yield
    except CannotScore:
        raise
    except (Exception, SystemExit) as error:
        raise CannotScore(fact("fold.raised", error=_cause(error))) from None


def _cause(error: BaseException) -> str:
    """The error's type and first line. An estimator never sees a customer id, but may quote a URL with a password."""
    first_line = _URL.sub("(a URL)", str(error).strip().partition("\n")[0])[:200].rstrip(".")
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
