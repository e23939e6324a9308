"""Finds and reads the config file, and words every mistake in it with key, value and remedy."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from evalcore.config.schema import Config
from evalcore.config.scores import threshold_mistake
from evalcore.config.section import Section
from evalcore.config.sources import binds_date
from evalcore.config.values import BACKSLASHES, CREDENTIALS, expand_home
from evalcore.errors import UsageError


def config_path(given: str | os.PathLike[str] | None = None) -> Path:
    """The path given, or else that in CHURNWATCH_CONFIG, or else churnwatch.toml in the current folder."""
    return expand_home(given or os.environ.get("CHURNWATCH_CONFIG") or "churnwatch.toml").absolute()


def load_config(given: str | os.PathLike[str] | None = None, *, for_gate: bool = False) -> Config:
    """Reads and checks a config. The gate runs no trigger, so `for_gate` spares it the time to look their keys up."""
    path = config_path(given)
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(
            f"Cannot read the config {path}: {error.strerror}. Pass --config, or write one with `churnwatch init`."
        ) from None
    except ValueError as error:
        remedy = f" There {BACKSLASHES}." if re.match("Unescaped|Escaped|Invalid hex", str(error)) else ""
        raise UsageError(f"{path} is not valid UTF-8 TOML: {error}.{remedy}") from None
    return parse_config(values, path, for_gate=for_gate)


def parse_config(values: dict[str, Any], path: Path, *, for_gate: bool = False) -> Config:
    """The config with these values, as if read from `path`. Raises `UsageError` with every mistake in it."""
    try:
        config = _with_group_column(Config.model_validate(values))
        mistakes = [*_conflicts(config), *_score_conflicts(config)]
        if config.triggers and not for_gate:
            mistakes += _trigger_mistakes(config.triggers)
    except ValidationError as error:
        mistakes = [_explain(detail) for detail in error.errors() if not _other_branch(detail)]
    if mistakes:
        raise UsageError("\n".join([f"The config {path} needs correcting:", *(f"  {line}" for line in mistakes)]))
    return config.located(path)


def _with_group_column(config: Config) -> Config:
    """The column of `contact.thresholds` decides who is listed, so it is checked and kept as a categorical feature."""
    features, thresholds = config.features, config.contact.thresholds
    if thresholds is None or thresholds.column in features.names:
        return config
    features = features.model_copy(update={"categorical": (*features.categorical, thresholds.column)})
    return config.model_copy(update={"features": features})


def section_of(annotation: Any) -> type[Section] | None:
    """The table type inside a field's annotation, if it has one."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def keys_of(table: type[Section]) -> dict[str, FieldInfo]:
    """A table's fields, by the names that they have in the file."""
    return {field.alias or name: field for name, field in table.model_fields.items()}


def _other_branch(error: ErrorDetails) -> bool:
    """A challenger is a name or a table; its failure to be the other is no news. Nor is a list left short by it."""
    emptied = error["type"] == "too_short" and bool(error["input"])
    return emptied or ("constrained-str" in error["loc"] and isinstance(error["input"], dict))


def _explain(error: ErrorDetails) -> str:
    steps = [step for step in error["loc"] if isinstance(step, str) and "[" not in step and step != "constrained-str"]
    key = ".".join(steps)
    table: type[Section] = Config
    for step in steps[:-1]:
        if step in keys_of(table):
            table = section_of(keys_of(table)[step].annotation) or table
    if error["type"] == "extra_forbidden":
        return _unknown_key(key, keys_of(table))
    field = keys_of(table).get(steps[-1])
    meaning = f" ({field.description})" if field and field.description else ""
    if error["type"] == "missing":
        return f"{key} is missing. Add it.{meaning}"
    if error["type"] == "string_too_short":
        return f"{key} is empty. Fill it in.{meaning}"
    shown = _shown(key, error["input"])
    if error["type"] == "model_type" and field and (inner := section_of(field.annotation)):
        return f"{key}{shown}: it should be a table, with keys among: {', '.join(keys_of(inner))}."
    remedy = error["msg"].removeprefix("Value error, ").replace("Input should", "it should").replace("tuple", "list")
    return f"{key}{shown}: {remedy}.{meaning}"


def _shown(key: str, value: object) -> str:
    """Nothing, for a value that may hold a secret."""
    if (
        isinstance(value, dict)
        or key.endswith(("query", "_env"))
        or "://" in str(value)
        or CREDENTIALS.search(str(value))
    ):
        return ""
    return f" = {value}" if isinstance(value, date) else f" = {value!r}"


def _trigger_mistakes(settings: Mapping[str, str]) -> Iterator[str]:
    from evalcore.rules.triggers.catalogue import TRIGGERS  # it imports NumPy, which the gate otherwise does without

    keys = {trigger.code: trigger.settings for trigger in TRIGGERS if len(trigger.settings) > 1}
    for key, setting in settings.items():
        if key not in keys:
            yield _unknown_key(f"triggers.{key}", keys)
        elif setting not in keys[key]:
            yield f"triggers.{key} = {setting!r}: it should be {' or '.join(map(repr, keys[key]))}."


def _unknown_key(key: str, known: Collection[str]) -> str:
    """The value stays out of the message, as a misplaced key may well hold a password."""
    near = difflib.get_close_matches(key.rpartition(".")[2], known, n=1)
    advice = f"Did you mean `{near[0]}`?" if near else f"Remove it, or use one of: {', '.join(known)}."
    return f"{key} is not a known key. {advice}"


def _whole_date(form: str) -> bool:
    parts = ["[Yy]", "[mbBj]", "[dj]", *(["p"] if "%I" in form else [])]
    return all(re.search(f"%{part}", form) for part in parts)


def _score_conflicts(config: Config) -> Iterator[str]:
    """The settings that the kind of score rules out."""
    kind, contact = config.batches.score_is, config.contact
    thresholds = {"contact.threshold": contact.threshold}
    if contact.thresholds:
        thresholds |= {f"contact.thresholds.values.{group}": own for group, own in contact.thresholds.values.items()}
    for key, threshold in thresholds.items():
        remedy = threshold_mistake(threshold, kind)
        if remedy:
            yield f"{key} = {threshold:g}: {remedy}"
    if kind == "probability":
        return
    because = 'needs a probability, but batches.score_is = "rank"'
    for term, column in config.economics.columns.items():
        yield (
            f"economics.{term} names the column {column!r}. Each customer's expected gain {because}. "
            "Give one number for all customers, or export probabilities."
        )
    if config.compare.primary_metric == "brier":
        yield f"compare.primary_metric = 'brier' {because}. Use another, such as 'average_precision'."


def _conflicts(config: Config) -> Iterator[str]:
    batches, features, scorecard = config.batches, config.features, config.scorecard
    if batches.query and not binds_date(batches.query) and not batches.date_column:
        remedy = "Add a condition such as `WHERE scored_on = :date`, or set batches.date_column."
        yield f"batches.query does not use :date. {remedy}"
    sources = {"batches": batches, "labels": config.labels, "contact_log": config.contact_log}
    for section, source in (*sources.items(), ("contact.exclude", config.contact.exclude)):
        if source and (form := source.date_format) and not _whole_date(form):
            remedy = 'give the year, month and day, as in "%d/%m/%Y", and %p beside any %I'
            yield f"{section}.date_format = {form!r}: {remedy}."
    columns = [batches.customer_id, batches.score, *features.names]
    for name in sorted({name for name in columns if columns.count(name) > 1}):
        yield f"features: {name!r} is named twice among the id, the score and the features. Keep one."
    dropped = [name for challenger in config.compare.entries for name in challenger.drop]
    grouped_by = [config.contact.thresholds.column] if config.contact.thresholds else []
    for key, used, home, known in [
        ("features.calendar", features.calendar, "features.numeric", features.numeric),
        ("features.ranges", features.ranges, "features.numeric", features.numeric),
        ("quality.sparse", config.quality.sparse, "[features]", features.names),
        ("scorecard.slices", scorecard.slices, "[features]", features.names),
        ("scorecard.cuts", scorecard.cuts, "features.numeric", features.numeric),
        ("scorecard.baseline", filter(None, [scorecard.baseline]), "features.numeric", features.numeric),
        ("contact.thresholds.column", grouped_by, "features.categorical", features.categorical),
        ("compare.challengers.drop", dropped, "[features]", features.names),
    ]:
        yield from (f"{key} names {name!r}: add it to {home}, or remove it." for name in used if name not in known)
    for term, column in config.economics.columns.items():
        if column == batches.customer_id or column in features.categorical:
            yield f"economics.{term} names {column!r}, which holds no numbers. Name a number column."
    for name in scorecard.slices:
        if name in features.numeric and not scorecard.cuts.get(name):
            yield f"scorecard.slices names the number column {name!r}: give its boundaries in scorecard.cuts."
    for name, (low, high) in features.ranges.items():
        if low > high:
            yield f"features.ranges.{name} = [{low}, {high}]: put the lower bound first."
    if config.labels.started_at and config.labels.churn_is == "no_event":
        yield 'labels.started_at is for subscriptions that end, but labels.churn_is = "no_event". Remove one of them.'
    names = [challenger.name for challenger in config.compare.entries]
    if len(set(names)) < len(names):
        yield f"compare.challengers = {names}: give each challenger a name of its own."
