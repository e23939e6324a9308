"""Writes the permitted customers to a file for the sender."""

import csv
import glob
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.store.database import FILES_URL

_FORMULA = re.compile(r"\s*[=@]|[\t\r\n]|\s*[+-](?![\d.]*$)")
_START_OF_A_LIST = re.compile(rb'customer_id(,customer_id_json)?\r?\n|\["|\[\]$')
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


def withdraw_if_a_list(path: Path) -> None:
    """`withdraw` for when the config cannot be read. It removes a file only if that starts like an export."""
    with suppress(OSError):
        if path.suffix.lower() in _SUFFIXES and path.is_file():
            with path.open("rb") as file:
                start = file.read(64)
            if _START_OF_A_LIST.match(start):
                path.unlink()


def export(customers: Sequence[str], path: Path) -> None:
    """Writes the list as JSON or CSV, by the ending of `path`. A reader never sees half of it."""
    as_json = path.suffix.lower() == ".json"
    text = json.dumps(list(customers), ensure_ascii=False) if as_json else _sheet(customers)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with _explained(path):
        try:
            partial.write_text(text, encoding="utf-8", newline="")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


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
    ]:
        if pattern and any(_same(real, file) for file in _files(str(config.resolve(pattern)), real)):
            yield f"an input, named by {key}"
    for key, folder in [("state_dir", config.state_dir), (FILES_URL, os.environ.get(FILES_URL))]:
        if folder and any(_same(parent, config.resolve(folder.removeprefix("file://"))) for parent in real.parents):
            yield f"inside the store, named by {key}"


def _files(pattern: str, wanted: Path) -> Iterator[Path]:
    """The pattern's files that are there, and those that it would have on the days in `wanted`."""
    yield from map(Path, glob.iglob(glob.escape(pattern).replace("{date}", "????-??-??")))  # noqa: PTH207
    for day in ("{date}", *re.findall(r"\d{4}-\d\d-\d\d", str(wanted))):
        yield Path(pattern.replace("{date}", day))


def _same(real: Path, other: Path) -> bool:
    try:
        return real.samefile(other)
    except OSError:
        return str(real) == os.path.realpath(other)


def _sheet(customers: Sequence[str]) -> str:
    """An id that a spreadsheet would run as a formula gets a leading apostrophe, and a second column has it exactly."""
    safe = [f"'{customer}" if _FORMULA.match(customer) else customer for customer in customers]
    columns = [["customer_id", *safe]]
    if safe != list(customers):
        columns.append(["customer_id_json", *(json.dumps(customer, ensure_ascii=False) for customer in customers)])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(zip(*columns, strict=True))
    return text.getvalue()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ChurnwatchError(
            f"Cannot write {path}: {error.strerror}. Give --export a file that can be written."
        ) from None
