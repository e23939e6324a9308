from datetime import date

import openpyxl
import pytest

from evalcore.config.file import parse_config
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels


@pytest.fixture
def configure(tmp_path):
    """A config in `tmp_path`. Each keyword adds keys to a table, or replaces a plain value."""

    def build(**changes):
        values = {
            "owner": "oncall",
            "timezone": "Asia/Shanghai",
            "batches": {"path": "scores_{date}.csv"},
            "features": {"numeric": ["spend"], "categorical": ["plan"]},
            "labels": {"path": "labels.csv", "complete_through": {"file": "through.txt"}},
            "contact": {"threshold": 0.2},
            "economics": {"cost": 10, "save_rate": 0.25, "value": 200},
        }
        for key, change in changes.items():
            values[key] = values.get(key, {}) | change if isinstance(change, dict) else change
        return parse_config(values, tmp_path / "churnwatch.toml")

    return build


@pytest.fixture
def save(tmp_path):
    """Write text, bytes, a data frame, or a workbook's rows (by sheet name, if several). Returns the file's name."""

    def write(stem, content):
        if isinstance(content, str | bytes):
            (tmp_path / f"{stem}.csv").write_bytes(content.encode() if isinstance(content, str) else content)
            return f"{stem}.csv"
        if isinstance(content, list | dict):
            workbook = openpyxl.Workbook()
            for name, rows in content.items() if isinstance(content, dict) else [("Scores", content)]:
                sheet = workbook.create_sheet(name)
                for row in rows:
                    sheet.append(row)
            workbook.save(tmp_path / f"{stem}.xlsx")
            return f"{stem}.xlsx"
        content.to_parquet(tmp_path / f"{stem}.parquet")
        return f"{stem}.parquet"

    return write


@pytest.fixture
def sunday():
    return date(2026, 9, 6)


@pytest.fixture
def deliver(configure, save, sunday):
    def read(content, features=None, **batches):
        config = configure(batches={"path": save("scores", content)} | batches, features=features or {})
        return read_batch(config, sunday)

    return read


@pytest.fixture
def feed(configure, save):
    def read(content, timezone="Asia/Shanghai", **labels):
        return read_labels(configure(labels={"path": save("labels", content)} | labels, timezone=timezone))

    return read
