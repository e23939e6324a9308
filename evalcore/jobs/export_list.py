"""Writes the permitted customers to a file for the sender."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evalcore.errors import ChurnwatchError, UsageError

_FORMULA = re.compile(r"\s*[=@]|[\t\r\n]|\s*[+-](?![\d.]*$)")


def withdraw(path: Path) -> None:
    """Removes an earlier export, so that no sender finds an old list behind a closed gate."""
    if path.suffix.lower() not in (".csv", ".json"):
        raise UsageError(f"--export {path}: give a name that ends in .csv or .json.")
    with _explained(path):
        path.unlink(missing_ok=True)


def export(customers: Sequence[str], path: Path) -> None:
    text = json.dumps(list(customers), ensure_ascii=False) if path.suffix.lower() == ".json" else _sheet(customers)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    with _explained(path):
        try:
            partial.write_text(text, encoding="utf-8", newline="")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def _sheet(customers: Sequence[str]) -> str:
    """An id that a spreadsheet would run as a formula gets a leading apostrophe, and a second column has it exactly."""
    safe = [f"'{each}" if _FORMULA.match(each) else each for each in customers]
    columns = [["customer_id", *safe]]
    if safe != list(customers):
        columns.append(["customer_id_json", *(json.dumps(each, ensure_ascii=False) for each in customers)])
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
