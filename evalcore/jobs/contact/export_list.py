"""Writes the permitted customers to a file for the sender."""

import csv
import glob
import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from evalcore.cache import UNUSABLE, cache_folder
from evalcore.config.contact import EXACT, ID_COLUMN
from evalcore.config.path_dates import dates_in, wildcard
from evalcore.config.schema import Config
from evalcore.config.sources import Batches
from evalcore.digest import digest
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.contact.gate import as_rows
from evalcore.sources.formats.places import covers
from evalcore.store.database import FILES_URL

_FORMULA = re.compile(r"\s*[=@]|[\t\r\n]|\s*[+-](?![\d.]*$)")
_SUFFIXES = (".csv", ".json")


def withdraw(path: Path, config: Config) -> None:
    """Removes an earlier export, so that no sender finds an old list behind a closed gate."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"--export {path}: give a name that ends in .csv or .json.")
    with _explained(path):
        use = next(_uses(path, config), None)
        if use:
            raise UsageError(f"--export {path}: that is {use}. Give the list a file of its own.")
        path.unlink(missing_ok=True)


def withdraw_if_exported(path: Path) -> None:
    """`withdraw` for when the config is at fault, and so cannot say which files are the user's.

    An opt-out list looks just like an export. So it removes only what `export` wrote there, if it is unchanged.
    """
    with suppress(*UNUSABLE):
        if _receipt_of(path).read_bytes() == digest(path.read_bytes()).encode():
            path.unlink()


def export(customers: Sequence[str], path: Path, details: Mapping[str, Sequence[str]] | None = None) -> dict[str, int]:
    """Writes the list as JSON or CSV, by the ending of `path`. A reader never sees half of it.

    `details` are the sender's columns. Returns how many cells of each column had to be altered, if any had.
    """
    altered: dict[str, int] = {}
    if path.suffix.lower() == ".json":
        text = json.dumps(as_rows(customers, details) if details else list(customers), ensure_ascii=False)
    else:
        text, altered = _sheet({ID_COLUMN: customers, **(details or {})})
    content = text.encode()
    with suppress(*UNUSABLE):
        _receipt_of(path).write_bytes(digest(content).encode())
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with _explained(path):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return altered


def _receipt_of(path: Path) -> Path:
    """The file that holds a digest of the last export to `path`."""
    return cache_folder("exports") / digest(os.path.realpath(path.parent), path.name)


def _uses(path: Path, config: Config) -> Iterator[str]:
    """What `path` is to churnwatch, whether or not the file has been delivered yet."""
    real = Path(os.path.realpath(path))
    if _same(real, config.file):
        yield "the config"
    for key, pattern in [
        ("batches.path", config.batches.path),
        ("labels.path", config.labels.path),
        ("labels.complete_through.file", config.labels.complete_through.file),
        ("contact_log.path", config.contact_log.path if config.contact_log else None),
        ("contact.exclude.path", config.contact.exclude.path if config.contact.exclude else None),
    ]:
        if not pattern:
            continue
        linked = any(_same(real, file) for file in _files(str(config.resolve(pattern)), real, config.batches))
        if linked or covers(config, pattern, path):
            yield f"an input, named by {key}"
    for key, folder in [("state_dir", config.state_dir), (FILES_URL, os.environ.get(FILES_URL))]:
        if folder and any(_same(parent, config.resolve(folder.removeprefix("file://"))) for parent in real.parents):
            yield f"inside the store, named by {key}"


def _files(pattern: str, wanted: Path, batches: Batches) -> Iterator[Path]:
    """The pattern's files that are there, and those that it would have on the days in `wanted`."""
    yield from map(Path, glob.iglob(glob.escape(pattern).replace("{date}", wildcard(batches.date_in_path))))  # noqa: PTH207
    for day in (None, *dates_in(str(wanted), batches.date_in_path)):
        yield Path(batches.dated(pattern, day))


def _same(real: Path, other: Path) -> bool:
    try:
        return real.samefile(other)
    except OSError:
        return str(real) == os.path.realpath(other)


def _sheet(columns: Mapping[str, Sequence[str]]) -> tuple[str, dict[str, int]]:
    """A cell that a spreadsheet would run as a formula gets a leading apostrophe, and a further column has it exactly.

    Returns the CSV, and the number of altered cells in each column that has any.
    """
    safe, exact, altered = [], [], {}
    for name, cells in columns.items():
        safe.append([name, *(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)])
        count = sum(1 for cell in cells if _FORMULA.match(cell))
        if count:
            altered[name] = count
            exact.append([name + EXACT, *(json.dumps(cell, ensure_ascii=False) for cell in cells)])
    return "".join(map(_line, zip(*safe, *exact, strict=True))), altered


def _line(cells: Sequence[str]) -> str:
    """The writer quotes the characters of its line ending, so it is given both, and the line then ends in one."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(cells)
    return text.getvalue().removesuffix("\r\n") + "\n"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ChurnwatchError(
            f"Cannot write {path}: {error.strerror}. Give --export a file that can be written."
        ) from None
