"""Reads back a list that `gate --export` wrote."""

import csv
import io
import json
from pathlib import Path

from evalcore.errors import SourceError
from evalcore.sources.formats.files import opened


def read_exported(path: Path) -> list[str]:
    """The ids of an exported .csv or .json file, exactly as the gate handed them out."""
    with opened(path, "--list") as file:
        data = file.read()
    try:
        text = data.decode("utf-8-sig")
        ids = _ids_in_json(text) if path.suffix.lower() == ".json" else _ids_in_csv(text)
    except (ValueError, KeyError, csv.Error):
        ids = None
    if not isinstance(ids, list) or not all(isinstance(customer, str) for customer in ids):
        raise SourceError(
            f"{path} is not a list as `churnwatch gate --export` writes it. Give --list that file, unedited."
        )
    return ids


def _ids_in_json(text: str) -> object:
    """An export with `contact.columns` holds an object for each customer."""
    rows = json.loads(text)
    if not isinstance(rows, list):
        return None
    return [row["customer_id"] if isinstance(row, dict) else row for row in rows]


def _ids_in_csv(text: str) -> list[str]:
    """`customer_id_json`, where the file has it, holds each id exactly."""
    rows = csv.DictReader(io.StringIO(text, newline=""))
    if "customer_id_json" in (rows.fieldnames or ()):
        return [json.loads(row["customer_id_json"]) for row in rows]
    return [row["customer_id"] for row in rows]
