"""Writes a first config, with its keys proposed from samples of the scores and the labels, and makes its store."""

import json
import os
import re
import secrets
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from tzlocal import get_localzone_name

from evalcore.config.economics import TERMS, Economics
from evalcore.config.file import config_path, parse_config
from evalcore.config.schema import Config
from evalcore.config.sources import binds_date
from evalcore.config.values import expand_home, text_codec
from evalcore.errors import ChurnwatchError, NeedsSetting, NotDelivered, SourceError, UsageError
from evalcore.jobs.admin.init_questions import questions
from evalcore.reports.templating import environment
from evalcore.sources.cadence import Cadence, cadence_of
from evalcore.sources.proposals.batches import ProposedBatches, propose_batches
from evalcore.sources.proposals.columns import ProposedColumns
from evalcore.sources.proposals.labels import ProposedLabels, propose_labels
from evalcore.sources.proposals.profiles import Keys
from evalcore.store.database import create_store
from evalcore.store.identity import slug

_ECONOMICS = Economics(cost=10, save_rate=0.25, value=200)
_SUNDAYS = Cadence("week", "sunday")
_DATED_PATH = "data/scores_{date}.csv"

Sample = str | Path | None  # a file, a folder, a glob or a URL


@dataclass(frozen=True)
class Proposal:
    """What a first config says, and what is left for the user to fill in. An empty value is left to the user."""

    path: Path  # the config that was written
    batches_path: str | None
    query: str | None
    date_column: str | None
    dates: tuple[date, ...]  # of the batches in the sample
    schedule: dict[str, str | int]
    timezone: str
    columns: ProposedColumns  # those chosen, and those left out with the reason
    batches: Keys  # the keys of [batches] that say how it is written
    labels: Keys  # the keys of [labels]
    has_labels: bool  # they come from a sample, and are not examples
    to_edit: tuple[str, ...]  # what only the user can know, as sentences
    must_edit: bool  # no command works until it is edited
    next_command: str
    encoding: str | None
    name: str
    state_dir: str


def init(
    path: Path,
    sample: Sample,
    encoding: str | None = None,
    *,
    labels: Sample = None,
    query: str | None = None,
    labels_query: str | None = None,
) -> Proposal:
    """Writes a config and makes its store. If the store cannot be made, the config stays and the error says so."""
    proposal = write_config(path, sample, encoding, labels=labels, query=query, labels_query=labels_query)
    # The store depends on little, so a key that is left to choose does not hold it up.
    place = {"query": proposal.query} if proposal.query else {"path": proposal.batches_path}
    config = _bare_config(path, proposal.timezone, batches=place, name=proposal.name, state_dir=proposal.state_dir)
    try:
        create_store(config)
    except ChurnwatchError as error:
        raise ChurnwatchError(
            f"Wrote {path}, but could not make its store. {error} Once that is mended, run `churnwatch create`."
        ) from None
    return proposal


def write_config(
    path: Path,
    sample: Sample,
    encoding: str | None = None,
    *,
    labels: Sample = None,
    query: str | None = None,
    labels_query: str | None = None,
) -> Proposal:
    """Writes a commented config to `path`, which must not exist. It is valid, unless a key is left to choose.

    The scores come from `sample` or `query`, and the events from `labels` or `labels_query`. Any may be left out.
    """
    if path.exists():
        raise UsageError(f"{path} already exists, and is never overwritten. Move it, or pass another --config.")
    if (sample and query) or (labels and labels_query):
        raise UsageError("Give the scores as a path or as --query, and the labels as --labels or --labels-query.")
    if binds_date(query):
        raise UsageError("Give --query without :date, so that it returns every batch with its date.")
    try:
        encoding = None if encoding is None else text_codec(encoding)
    except ValueError as error:
        raise UsageError(f"--encoding {encoding}: {error}.") from None
    zone = _machine_zone()
    batches_place, labels_place = _place(sample, query, path, encoding), _place(labels, labels_query, path, encoding)
    batches = log = None
    if batches_place:
        with _about_a_sample():
            batches = propose_batches(_bare_config(path, zone, batches=batches_place), with_ids=bool(labels_place))
    if labels_place:
        with _about_a_sample():
            log = propose_labels(_bare_config(path, zone, labels=labels_place), batches.ids if batches else None)

    name = _new_name(path)
    state_dir = _free_state_dir(path, name)
    to_edit = list(questions(batches, log, zone))
    if path.stem == "churnwatch" and state_dir != "state":
        to_edit.append(
            f"state/ is in use, so this programme starts afresh in {state_dir}/. If this config replaces the one "
            "that used state/, set state_dir and name back to what that one had."
        )
    found = batches or ProposedBatches(path=_DATED_PATH)
    columns, date_column = found.columns, _date_column(found)
    cadence = cadence_of(found.dates) if found.dates else _SUNDAYS
    batches_keys = found.keys | ({"date_format": ""} if date_column and not found.dates else {})
    labels_keys = _labels_keys(log, labels_place, columns)
    unsettled = None in (columns.customer_id, columns.score, cadence) or not columns.consents.settled
    unsettled |= bool(log and log.unreadable)
    proposal = Proposal(
        path=path,
        batches_path=found.path,
        query=query,
        date_column=date_column,
        dates=found.dates,
        schedule=cadence.table if cadence else {"every": ""},
        timezone=zone,
        columns=columns,
        batches=batches_keys,
        labels=labels_keys,
        has_labels=log is not None,
        to_edit=tuple(to_edit),
        must_edit=unsettled or "" in (date_column, *batches_keys.values(), *labels_keys.values()),
        next_command=_next_command(found, cadence, path, zone=ZoneInfo(zone), has_labels=log is not None),
        encoding=encoding,
        name=name,
        state_dir=state_dir,
    )
    _write(proposal)
    return proposal


def _write(proposal: Proposal) -> None:
    templates = environment(keep_trailing_newline=True)
    templates.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    text = templates.get_template("churnwatch.toml.j2").render(proposal=proposal, economics=_ECONOMICS)
    try:
        proposal.path.parent.mkdir(parents=True, exist_ok=True)
        with proposal.path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ChurnwatchError(f"Cannot write {proposal.path}: {error.strerror}. Pass another --config.") from None


def _place(sample: Sample, query: str | None, config: Path, encoding: str | None) -> dict[str, str]:
    """The keys by which the config names a sample. A path is relative to the config if it lies in its folder."""
    if not sample:
        return {"query": query} if query else {}
    location = os.fspath(sample)
    if "://" not in location:
        given = expand_home(location)
        folder, file = config.parent.resolve(), given.parent.resolve() / given.name
        location = (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
        location = f"./{location}" if location.startswith("~") else location
    return {"path": location, "encoding": encoding} if encoding else {"path": location}


def _bare_config(path: Path, zone: str, **tables: Any) -> Config:
    """A valid config with little but `tables` in it: enough to read a sample, or to make the store."""
    values = {
        "owner": "init",
        "timezone": zone,
        "labels": {"path": "labels.csv"},
        "contact": {"threshold": _ECONOMICS.break_even},
        "economics": _ECONOMICS.model_dump(include=set(TERMS)),
        **tables,
        "batches": {"date_column": "date"} | tables.get("batches", {"path": _DATED_PATH}),
    }
    return parse_config(values, path)


@contextmanager
def _about_a_sample() -> Iterator[None]:
    """Rewords the remedies that speak of a config, since there is none yet."""
    try:
        yield
    except NotDelivered as error:
        raise SourceError(re.sub(r"Deliver it, or correct \w+\.path\.$", "Correct its path.", str(error))) from None
    except NeedsSetting as error:
        if error.key.endswith(".encoding"):
            raise SourceError(error.message.replace(error.key, "--encoding")) from None
        raise SourceError(
            f"{error} To get a config in which to set that key, run `churnwatch init` with no sample."
        ) from None


def _date_column(batches: ProposedBatches) -> str | None:
    """None if the source needs none, and "" if the user must name it."""
    needs_one = batches.rival_date_columns or batches.ids_repeat or batches.path is None
    return batches.date_column or ("" if needs_one else None)


def _labels_keys(log: ProposedLabels | None, place: dict[str, str], columns: ProposedColumns) -> Keys:
    if log is None:
        return {
            "path": "data/cancellations.csv",
            "customer_id": columns.customer_id or "customer_id",
            "occurred_at": "cancelled_at",
            "churn_is": "event",
        }
    keys: Keys = {**place, "customer_id": log.customer_id or "", "occurred_at": log.occurred_at or "", **log.keys}
    if log.format_in_doubt:
        keys["date_format"] = ""
    if log.started_at:
        keys["started_at"] = log.started_at
    return keys | {"churn_is": log.churn_is or ""}


def _next_command(
    batches: ProposedBatches, cadence: Cadence | None, path: Path, *, zone: ZoneInfo, has_labels: bool
) -> str:
    """`backfill` where there are past batches and labels to score them on. Otherwise `check` of the newest batch."""
    schedule = (cadence or _SUNDAYS).in_zone(zone)
    current = schedule.current(datetime.now(UTC))
    due = [day for day in batches.dates if day <= current and schedule.batch_on(day) == day]
    dates_unknown = cadence is None or (_date_column(batches) is not None and not batches.dates)
    words = ["churnwatch", "check"]
    if has_labels and (dates_unknown or (due and due[0] < current)):
        words = ["churnwatch", "backfill"]
    elif due and due[-1] < current and not dates_unknown:
        words.append(str(due[-1]))
    if path.absolute() != config_path():
        words += ["--config", str(path)]
    return shlex.join(words)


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


def _machine_zone() -> str:
    try:
        return ZoneInfo(get_localzone_name() or "UTC").key
    except (KeyError, ValueError, OSError):
        return "UTC"
