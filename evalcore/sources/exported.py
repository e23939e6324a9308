"""Reads back a list that `gate --export` wrote."""

import csv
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
        if path.suffix.lower() == ".json":
            ids = json.loads(text)
        else:
            rows = csv.DictReader(text.splitlines(keepends=True))
            exact = "customer_id_json" in (rows.fieldnames or ())
            ids = [json.loads(row["customer_id_json"]) if exact else row["customer_id"] for row in rows]
    except (ValueError, KeyError, csv.Error):
        ids = None
    if not isinstance(ids, list) or not all(isinstance(customer, str) for customer in ids):
        raise SourceError(
            f"{path} is not a list as `churnwatch gate --export` writes it. Give --list that file, unedited."
        )
    return ids
