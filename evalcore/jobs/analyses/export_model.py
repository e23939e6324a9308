"""Refits a comparison's challenger on all that was known when it ran, and writes it with skops."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from sklearn.pipeline import Pipeline

from evalcore.config.schema import Challenger, Config
from evalcore.errors import Refused, UsageError
from evalcore.exported_model import ReadBatch
from evalcore.jobs.analyses.compare import Compared, labelled_history, library_versions
from evalcore.jobs.analyses.compare_fold import refit
from evalcore.jobs.programme import Programme
from evalcore.reports.text.sentences import say, worded
from evalcore.rules.comparison.folds import design_of, training_set
from evalcore.rules.comparison.manifest import models_digest
from evalcore.rules.comparison.pipelines import CannotScore, describe
from evalcore.rules.comparison.promotion import approval_steps, promotion_of
from evalcore.rules.records.comparisons import LabelledBatch, Metric, RivalVerdict, Step
from evalcore.rules.records.facts import fact
from evalcore.stats.difference import Difference
from evalcore.store.codec import plain
from evalcore.store.files import Files


@dataclass(frozen=True)
class Manifest:
    """What an exported model was made from, and the evidence for it."""

    version: str  # a suggested name for the batches' model version column
    challenger: str
    description: str
    trained_at: datetime
    seed: int
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    threshold: float | None  # None: no list would pay, so contact nobody
    horizon_days: int
    train_batches: tuple[LabelledBatch, ...]
    train_rows: int
    calibration_rows: int
    comparison: int
    champion: str | None
    verdict: RivalVerdict
    development: bool
    delta: dict[Metric, Difference]
    policy_digest: str
    libraries: dict[str, str]


@dataclass(frozen=True)
class Exported:
    """A model file that was written."""

    path: str
    manifest: Manifest
    trusted: tuple[str, ...]  # the types that `skops.io.load` must be told to trust
    next_steps: tuple[Step, ...]


def require_exportable(config: Config, path: Path, challenger: str | None) -> None:
    """Raises `UsageError` for a path or a challenger that no export could take. Ask before the comparison runs."""
    if path.suffix != ".skops":
        raise UsageError(f"--export {path}: give a name that ends in .skops.")
    if path.exists():
        raise UsageError(f"--export {path}: that file exists, and may be a deployed model. Give a new name.")
    if not path.parent.is_dir():
        raise UsageError(f"--export {path}: there is no folder {path.parent}. Create it first.")
    trained = [entry.name for entry in config.compare.entries if entry.model]
    if challenger is not None and challenger not in trained:
        raise UsageError(f"--challenger {challenger}: name a trained challenger ({', '.join(trained) or 'none is'}).")


def export_model(
    programme: Programme, now: datetime, compared: Compared, path: Path, challenger: str | None = None
) -> Exported:
    """Writes the winner, or the `challenger` that a person names, as a dict of `model`, `threshold` and `manifest`."""
    import skops.io

    config = programme.config
    require_exportable(config, path, challenger)
    entry = _chosen(config, compared, challenger)
    result = compared.result
    with programme.store.read() as ledger:
        batches = training_set(*labelled_history(ledger), design_of(config), origin=result.at)
    if not batches:
        raise Refused("Nothing was exported: no clean batch with trusted labels is left to train on.")
    try:
        fitted, threshold = refit(entry, programme.store.files, batches, config, seed=result.seeds[0])
    except CannotScore as failure:
        raise Refused(f"Nothing was exported: {entry.name} failed when refitted. {say(failure.why)}") from None
    promotion = promotion_of(entry.name, batches[-1].batch_date, threshold, config)
    manifest = Manifest(
        version=promotion.name,
        challenger=entry.name,
        description=say(describe(entry)),
        trained_at=now,
        seed=fitted.seed,
        numeric=fitted.columns.numeric,
        categorical=fitted.columns.categorical,
        threshold=threshold,
        horizon_days=result.horizon_days,
        train_batches=batches,
        train_rows=fitted.train_rows,
        calibration_rows=fitted.calibration_rows,
        comparison=compared.id,
        champion=result.version,
        verdict=result.challengers[entry.name].verdict,
        development=result.development,
        delta=result.challengers[entry.name].delta,
        policy_digest=config.digest,
        libraries=library_versions(),
    )
    decimal = config.batches.decimal if "decimal" in config.batches.model_fields_set else None
    reader = ReadBatch(fitted.columns.numeric, fitted.columns.categorical, decimal)
    model = Pipeline([("read", reader), ("score", fitted.model)])
    bundle = {"model": model, "threshold": threshold, "manifest": plain(worded(manifest))}
    try:
        content = skops.io.dumps(bundle)
    except Exception as error:
        raise Refused(
            f"Nothing was exported: skops cannot save {entry.name} ({type(error).__name__}). "
            "Build it from importable classes and functions, with no lambda or open file."
        ) from None
    with Files(str(path.parent)).writing(path.name, durable=True) as sink:
        sink.write(content)
    trusted = tuple(skops.io.get_untrusted_types(data=content))
    return Exported(str(path), manifest, trusted, approval_steps(promotion, fact("step.deploy", file=str(path))))


def _chosen(config: Config, compared: Compared, named: str | None) -> Challenger:
    """The challenger to export. Raises `Refused` if it leaks, or is no longer the model that was compared."""
    result = compared.result
    if result.models_digest != models_digest(config):
        raise Refused(
            f"Nothing was exported: comparison {compared.id} is not of today's features and challengers. "
            "Run `churnwatch compare` again."
        )
    name = named or result.winner
    candidates = [rival for rival in result.challengers.values() if name in (None, rival.name)]
    for rival in candidates:
        if rival.leaks:
            raise Refused(f"Nothing was exported. {say(rival.summary)}")
    if name not in result.challengers:
        raise Refused(
            "Nothing was exported: no challenger is shown to be better. To export one anyway, add --challenger NAME."
        )
    entry = next(entry for entry in config.compare.entries if entry.name == name)
    if entry.model is None:
        raise Refused(f"Nothing was exported: the winner, {name}, is a logged column, and your pipeline has its model.")
    return entry
