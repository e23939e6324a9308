"""Writes a first config, with its columns proposed from a sample batch, and makes its store."""

import json
import re
import secrets
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from evalcore.config.economics import Economics
from evalcore.config.file import parse_config
from evalcore.config.values import text_codec
from evalcore.errors import ChurnwatchError, NeedsSetting, NotDelivered, SourceError, UsageError
from evalcore.reports.templating import environment
from evalcore.rules.schedule import Schedule
from evalcore.sources.sample import ProposedColumns, propose_columns
from evalcore.store.database import create_store
from evalcore.store.identity import slug

_ECONOMICS = Economics(cost=10, save_rate=0.25, value=200)
_DATED_PATH = "data/scores_{date}.csv"


@dataclass(frozen=True)
class Proposal:
    """What a first config says, and what is left for the user to fill in."""

    path: Path  # the config that was written
    batches_path: str
    timezone: str
    columns: ProposedColumns  # those chosen, and those left out with the reason
    to_edit: tuple[str, ...]  # what only the user can know, as sentences
    encoding: str | None
    name: str
    state_dir: str


def init(path: Path, sample: Path | None, encoding: str | None = None) -> Proposal:
    """Writes a config and makes its store. If the store cannot be made, the config stays and the error says so."""
    proposal = write_config(path, sample, encoding)
    values = tomllib.loads(path.read_text(encoding="utf-8"))
    # The store depends on the name and state_dir alone, so a score that is left to choose does not hold it up.
    values["batches"] = {"path": proposal.batches_path}
    del values["features"]
    try:
        create_store(parse_config(values, path))
    except ChurnwatchError as error:
        raise ChurnwatchError(
            f"Wrote {path}, but could not make its store. {error} Once that is mended, run `churnwatch create`."
        ) from None
    return proposal


def write_config(path: Path, sample: Path | None, encoding: str | None = None) -> Proposal:
    """Writes a commented config to `path`, which must not exist. It is valid, unless the score is left to choose."""
    if path.exists():
        raise UsageError(f"{path} already exists, and is never overwritten. Move it, or pass another --config.")
    try:
        encoding = None if encoding is None else text_codec(encoding)
    except ValueError as error:
        raise UsageError(f"--encoding {encoding}: {error}.") from None
    columns = _read_sample(sample, encoding) if sample else ProposedColumns()
    zone = _machine_zone()
    batches_path = _path_pattern(sample, path, Schedule(ZoneInfo(zone))) if sample else _DATED_PATH
    name = _new_name(path)
    state_dir = _free_state_dir(path, name)
    to_edit = list(_to_edit(sample, batches_path, zone, columns))
    if path.stem == "churnwatch" and state_dir != "state":
        to_edit.append(
            f"state/ is in use, so this programme starts afresh in {state_dir}/. If this config replaces the one "
            "that used state/, set state_dir and name back to what that one had."
        )
    proposal = Proposal(
        path=path,
        batches_path=batches_path,
        timezone=zone,
        columns=columns,
        to_edit=tuple(to_edit),
        encoding=encoding,
        name=name,
        state_dir=state_dir,
    )
    templates = environment(keep_trailing_newline=True)
    templates.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    text = templates.get_template("churnwatch.toml.j2").render(proposal=proposal, economics=_ECONOMICS)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ChurnwatchError(f"Cannot write {path}: {error.strerror}. Pass another --config.") from None
    return proposal


def _new_name(path: Path) -> str:
    """The file's or folder's name, with a random ending: programmes that later share a database must differ."""
    stem = path.resolve().parent.name if path.stem == "churnwatch" else path.stem
    return f"{slug(stem).replace('_', '-')}-{secrets.token_hex(3)}"


def _free_state_dir(path: Path, name: str) -> str:
    """`state`, unless something is in it already or another config of the folder points at it."""
    folder = path.parent / "state"
    if any(entry.name != "lost+found" for entry in folder.glob("*")):
        return f"state-{name}"
    for other in path.parent.glob("*.toml"):
        with suppress(OSError, ValueError):
            values = tomllib.loads(other.read_text(encoding="utf-8-sig"))
            if "batches" in values and values.get("state_dir", "state") == "state":
                return f"state-{name}"
    return "state"


def _read_sample(sample: Path, encoding: str | None) -> ProposedColumns:
    try:
        return propose_columns(sample, encoding)
    except NotDelivered:
        raise SourceError(f"The sample {sample} is not there. Give the path of one week's scores.") from None
    except NeedsSetting as error:
        if error.key == "batches.encoding":
            raise SourceError(error.message.replace(error.key, "--encoding")) from None
        raise SourceError(
            f"{error} To get a config in which to set that key, run `churnwatch init` with no sample."
        ) from None


def _path_pattern(sample: Path, config: Path, schedule: Schedule) -> str:
    """The sample's path as the config gives it, with `{date}` for the last batch date that it names."""
    folder, file = config.parent.resolve(), sample.parent.resolve() / sample.name
    path = (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
    folder_and_name = "/".join(path.split("/")[-2:])
    for text in reversed(re.findall(r"\d{4}-\d\d-\d\d", folder_and_name)):
        with suppress(ValueError, OverflowError):
            day = date.fromisoformat(text)
            if schedule.batch_on(day) == day:
                return path.replace(text, "{date}")
    return path


def _machine_zone() -> str:
    try:
        return ZoneInfo(get_localzone_name() or "UTC").key
    except (KeyError, ValueError, OSError):
        return "UTC"


def _to_edit(sample: Path | None, batches_path: str, zone: str, columns: ProposedColumns) -> Iterator[str]:
    if sample is None:
        yield "[batches] and [features]: name your weekly file and its columns."
    else:
        if columns.customer_id is None:
            yield "batches.customer_id: no column of the sample looks like a customer id. Name it."
        yield from _score_to_edit(columns)
        if "{date}" not in batches_path:
            yield (
                "batches.path names one file, to be overwritten each week. To keep and backfill past weeks, "
                "name each file by its Sunday, as in scores_2026-09-06.csv, and write {date} in its place."
            )
    yield "[labels]: name your log of cancellations, its columns, and the file with the last day that it covers."
    yield "[economics] and contact.threshold hold example figures. Put in your own."
    yield f"owner, and timezone if your Sundays are not those of {zone}."


def _score_to_edit(columns: ProposedColumns) -> Iterator[str]:
    others = ", ".join(repr(name) for name in columns.scores if name != columns.score)
    if columns.confidence:
        yield (
            "batches.score is empty, and nothing runs until you name the probability of churn. "
            f"{columns.confidence!r} is never under 0.5, so it may be the confidence in the predicted class. "
            "Export the probability of churn itself."
        )
    elif columns.score is None and others:
        yield (
            "batches.score is empty, and nothing runs until you name the probability of churn (not of staying). "
            f"The names do not settle it: {others}."
        )
    elif columns.score is None:
        yield "batches.score: no column of the sample looks like a churn probability, 0 to 1. Add or name it."
    elif others:
        yield (
            f"batches.score: {columns.score!r} was chosen over {others}. Confirm that it is the probability of churn."
        )
