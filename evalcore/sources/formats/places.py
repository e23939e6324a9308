"""Finds the files that a source's `path` names: one file, a folder of parts, or a glob, here or on another filesystem.

One local file needs no pyarrow, so that a run with nothing to do starts quickly.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evalcore.config.path_dates import dates_in, wildcard
from evalcore.config.schema import Config
from evalcore.errors import NotDelivered, SourceError, UsageError

DATE = "{date}"
_WILDCARD = re.compile(r"[*?\[]|\{date\}")
_HIDDEN = ("_", ".", "~$")  # markers, checksums and Excel's lock files
UNFINISHED_FILE = re.compile(r"\.(tmp|part|partial|filepart|crdownload|inprogress|gstmp|_COPYING_)$")
_STAGING_FOLDER = re.compile(r"_temporary|\.spark-staging.*|\.hive-staging.*")
_SPARK_PART = re.compile(r"part-([mr]-)?\d{5}")
_BIGQUERY_SHARD = re.compile(r"(.*\D)(0{7}\d{5})(\.[^/]*)?")  # numbered from 0, with no gap
_SHARD_OF_TOTAL = re.compile(r"(.*\D)\d+[-_]of[-_](0\d+|\d{1,3})(?!\d)[^/]*")  # Beam's scores-00002-of-00008
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_COPYING_TIME = timedelta(minutes=10)  # a copy of a finished folder may write its _SUCCESS before its parts


@dataclass(frozen=True)
class Part:
    """One file of a source."""

    path: str  # on its filesystem
    name: str  # for messages: from the source's own folder on
    size: int
    modified: datetime | None
    vouched: bool = field(compare=False)  # it has a _SUCCESS of its own run, which a copy may have written first
    sealed: bool = field(compare=False)  # that was written after it


@dataclass(frozen=True)
class Listing:
    """The files that a path names, in the order of their names."""

    filesystem: Any
    name: str  # how messages name them all
    parts: tuple[Part, ...]
    neighbours: tuple[str, ...]  # the paths of all that lies in the parts' folders, hidden or not
    is_one_file: bool  # the path names a file, and not a folder or a glob


def plain_file(config: Config, location: str) -> Path | None:
    """The one local file that `location` names, whether or not it is there. None for a folder, a glob or a URL."""
    if "://" in location:
        return None
    path = config.resolve(location)
    if os.path.isdir(path) or (_WILDCARD.search(location) and not os.path.exists(path)):  # noqa: PTH110, PTH112
        return None
    return path


def list_parts(config: Config, location: str, *, section: str, success_file: bool | None = None) -> Listing:
    """The files of a folder, a glob or a URL. Raises `NotDelivered` if there are none, or a writer is at work."""
    tree = _Tree(config, location, section)
    with explained(tree.shown):
        files = {file.path: file for match in tree.matches(tree.pattern) for file in tree.files_in(match)}
        if not files:
            absence = "has no data file yet" if tree.top.type.name == "Directory" else "is not there"
            raise NotDelivered(f"{tree.shown} {absence}. Deliver it, or correct {section}.path.")
        parts = []
        for path, file in sorted(files.items()):
            successes = tree.require_finished(file, success_file)
            sealed = any(_no_older(success, file) for success in successes)
            if file.size or not successes:  # Spark writes an empty part for a partition with no rows
                parts.append(
                    Part(path, tree.name_of(path), file.size, file.mtime, vouched=bool(successes), sealed=sealed)
                )
        folders = [] if tree.top.is_file else sorted({path.rpartition("/")[0] for path in files})
        neighbours = tuple(entry.path for folder in folders for entry in tree.entries(folder))
    _require_every_shard(tree, files)
    _require_stated_total(tree, files)
    if not parts:
        raise NotDelivered(f"Every file of {tree.shown} is empty. Export it again.")
    return Listing(tree.filesystem, tree.name, tuple(parts), neighbours, is_one_file=tree.top.is_file)


def dates_in_names(config: Config, location: str, *, section: str) -> list[date]:
    """The dates for which a location with `{date}` names something, in order."""
    tree = _Tree(config, location, section)
    first_dated = next(index for index, segment in enumerate(tree.pattern) if DATE in segment)
    days = set()
    with explained(tree.shown):
        for folder in tree.matches(tree.pattern[:first_dated]):
            for entry in tree.entries(folder.path):
                for day in dates_in(entry.base_name, config.batches.date_in_path):
                    own, *below = (config.batches.dated(segment, day) for segment in tree.pattern[first_dated:])
                    if _fits(entry.base_name, own) and any(True for _ in tree.matches(below, entry)):
                        days.add(day)
    return sorted(days)


def folder_of_names(config: Config, location: str) -> str:
    """The start of a location that the names of its parts follow."""
    fixed, pattern = _split(config, location)
    if pattern:
        return fixed
    above, slash, _ = fixed.rstrip("/").rpartition("/")
    return above + slash


def last_written(config: Config, location: str, *, section: str, success_file: bool | None) -> datetime | None:
    """When the newest file that `location` names was written. None if that cannot be told."""
    path = plain_file(config, location)
    if path:
        return datetime.fromtimestamp(path.stat().st_mtime, UTC) if path.is_file() else None
    parts = list_parts(config, location, section=section, success_file=success_file).parts
    return max((part.modified for part in parts if part.modified), default=None)


def covers(config: Config, location: str, path: Path) -> bool:
    """Whether a file written at `path` would be read as part of the source at `location`, on any date."""
    if "://" in location and not location.startswith("file://"):
        return False
    fixed, pattern = _split(config, location.removeprefix("file://"))
    top, real = Path(os.path.realpath(config.resolve(fixed))), Path(os.path.realpath(path))
    if not real.is_relative_to(top):
        return False
    for name, segment in zip(real.relative_to(top).parts, pattern, strict=False):
        if segment == "**":
            return _fits(real.name, pattern[-1])
        if not _fits(name, segment.replace(DATE, wildcard(config.batches.date_in_path))):
            return False
    return len(real.relative_to(top).parts) >= len(pattern)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns a filesystem's failure into an error about the file or folder called `name`."""
    try:
        yield
    except FileNotFoundError:
        raise NotDelivered(f"{name} changed while it was read. Run again once its writer has finished.") from None
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error).rstrip(".")
        raise SourceError(f"Cannot read {name}: {cause}. Restore access to it, then run again.") from None


def _split(config: Config, location: str) -> tuple[str, list[str]]:
    """The start of a location that has no wildcard, and the names and patterns that follow it."""
    if "://" not in location and os.path.exists(config.resolve(location)):  # noqa: PTH110
        return location, []
    segments = (location.replace(os.sep, "/")).rstrip("/").split("/")
    for index, segment in enumerate(segments):
        if _WILDCARD.search(segment):
            return "".join(f"{name}/" for name in segments[:index]), segments[index:]
    return location, []


def _fits(name: str, segment: str) -> bool:
    return name == segment or fnmatchcase(name, segment)


def _require_every_shard(tree: "_Tree", paths: Collection[str]) -> None:
    """BigQuery leaves no marker, but it writes its shards side by side, so one that is not there yet leaves a gap."""
    for shard in filter(None, map(_BIGQUERY_SHARD.fullmatch, paths)):
        start, number, ending = shard.groups("")
        before = f"{start}{int(number) - 1:012}{ending}"
        if int(number) and before not in paths:
            raise NotDelivered(
                f"{tree.shown} has {tree.name_of(shard[0])} but not {tree.name_of(before)}. "
                "Wait for its writer, or export it again."
            )


def _require_stated_total(tree: "_Tree", paths: Collection[str]) -> None:
    """Beam and others put the number of shards into each one's name."""
    if tree.top.is_file:
        return
    series = Counter(shard.groups() for shard in map(_SHARD_OF_TOTAL.fullmatch, paths) if shard)
    for (start, total), present in series.items():
        if present < int(total):
            raise NotDelivered(
                f"{tree.shown} has {present:,} of the {int(total):,} shards named {tree.name_of(start)}*. "
                "Wait for its writer, or export it again."
            )


def _no_older(success: Any, file: Any, *, leeway: timedelta = timedelta(0)) -> bool:
    return success.mtime is None or file.mtime is None or bool(file.mtime <= success.mtime + leeway)


class _Tree:
    """The folders under the start of a location. Each is listed once."""

    def __init__(self, config: Config, location: str, section: str) -> None:
        import pyarrow as pa
        import pyarrow.fs

        self._section = section
        self._entries: dict[str, list[Any]] = {}
        self._hidden: dict[str, dict[str, Any]] = {}
        if "://" in location:
            self.shown, _, options = location.partition("?")
            fixed, self.pattern = _split(config, self.shown)
            url = quote(fixed, safe="/:") + (f"?{options}" if options else "")
            try:
                self.filesystem, top = pyarrow.fs.FileSystem.from_uri(url)
            except (ValueError, ImportError, pa.ArrowException):
                raise UsageError(
                    f"{section}.path is not a URL that pyarrow can open. Write it as in s3://BUCKET/FOLDER/."
                ) from None
            except OSError as error:
                raise SourceError(f"Cannot reach {self.shown}: {error}") from None
        else:
            fixed, self.pattern = _split(config, location)
            self.shown = str(config.resolve(location))
            self.filesystem, top = pyarrow.fs.LocalFileSystem(), config.resolve(fixed).absolute().as_posix()
        top = top.rstrip("/") or "/"
        with explained(self.shown):
            self.top = self.filesystem.get_file_info(top)
        self._above = top if self.pattern else top.rpartition("/")[0]
        self.name = "/".join(self.pattern) or self.top.base_name

    def name_of(self, path: str) -> str:
        """A file's path from where the source's own name starts."""
        return path.removeprefix(self._above).lstrip("/")

    def entries(self, folder: str) -> list[Any]:
        """What lies directly in a folder."""
        from pyarrow.fs import FileSelector

        if folder not in self._entries:
            self._entries[folder] = self.filesystem.get_file_info(FileSelector(folder, allow_not_found=True))
        return self._entries[folder]

    def matches(self, pattern: Sequence[str], start: Any = None) -> Iterator[Any]:
        """The files and folders that fit `pattern`, with the unfinished files that will fit it once renamed."""
        start = self.top if start is None else start
        if not pattern:
            if start.type.name != "NotFound":
                yield start
            return
        if start.type.name != "Directory":
            return
        segment, rest = pattern[0], pattern[1:]
        if segment == "**":
            yield from self.matches(rest, start)
        for entry in self.entries(start.path):
            name = entry.base_name
            if name.startswith(_HIDDEN) and not segment.startswith(_HIDDEN):
                continue
            if segment == "**":
                yield from self.matches(pattern, entry)
            elif _fits(name, segment) or _fits(UNFINISHED_FILE.sub("", name), segment):
                yield from self.matches(rest, entry)

    def files_in(self, match: Any) -> list[Any]:
        """A file itself, or the files at any depth of a folder that are not hidden."""
        from pyarrow.fs import FileSelector

        if match.is_file:
            return [match]
        by_folder = defaultdict(list)
        files = []
        for entry in self.filesystem.get_file_info(FileSelector(match.path, recursive=True)):
            by_folder[entry.path.rpartition("/")[0]].append(entry)
            names = entry.path.removeprefix(match.path).split("/")
            if entry.is_file and not any(name.startswith(_HIDDEN) for name in names):
                files.append(entry)
        self._entries |= by_folder
        return files

    def require_finished(self, file: Any, success_file: bool | None) -> list[Any]:
        """Raises `NotDelivered` if the file's writer is still at work. Returns each `_SUCCESS` that it has left.

        One that is older than the file is that of an earlier run, and does not count.
        """
        if file is self.top and not success_file:
            return []
        if UNFINISHED_FILE.search(file.base_name):
            raise self._unfinished(self.name_of(file.path))
        successes = []
        for folder in self._folders_over(file.path):
            markers = self._markers(folder)
            if "_SUCCESS" in markers:
                successes.append(markers["_SUCCESS"])
            for marker in markers:
                uncommitted = marker.startswith("_started_") and marker.replace("started", "committed") not in markers
                if uncommitted or _STAGING_FOLDER.fullmatch(marker):
                    raise self._unfinished(marker)
                if marker in _TABLE_LOGS:
                    raise SourceError(
                        f"{self.shown} is a {_TABLE_LOGS[marker]} table, whose files also hold deleted rows. "
                        f"Export it as plain Parquet, or read it with {self._section}.query."
                    )
        vouching = [success for success in successes if _no_older(success, file, leeway=_COPYING_TIME)]
        if vouching:
            return vouching
        awaited = bool(successes or _SPARK_PART.match(file.base_name)) if success_file is None else success_file
        if awaited:
            since = f" as new as {self.name_of(file.path)}" if successes else ""
            raise NotDelivered(
                f"{self.shown} has no _SUCCESS file{since}, so it may still be being written. Wait for its writer, "
                f"or set {self._section}.success_file = false if that leaves none."
            )
        return []

    def _markers(self, folder: str) -> dict[str, Any]:
        """A folder's hidden entries, by name."""
        if folder not in self._hidden:
            entries = self.entries(folder)
            self._hidden[folder] = {entry.base_name: entry for entry in entries if entry.base_name.startswith(_HIDDEN)}
        return self._hidden[folder]

    def _folders_over(self, path: str) -> Iterator[str]:
        """The folders of a file up to the top, and on up to its table's if the top is one of its partitions."""
        folder = path.rpartition("/")[0]
        while folder:
            yield folder
            above, _, name = folder.rpartition("/")
            if len(folder) <= len(self.top.path) and "=" not in name:
                return
            folder = above

    def _unfinished(self, sign: str) -> NotDelivered:
        return NotDelivered(
            f"{self.shown} is still being written: it has {sign}. Wait for its writer, or remove that if it has died."
        )
