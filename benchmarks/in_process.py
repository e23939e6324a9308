"""Times flows or Python calls inside one process, and prints the seconds and CPU seconds of each as JSON.

`benchmarks.interfaces` runs this file in a programme's folder, with the Python of the checkout that is being timed. So
it imports no other benchmark, and the groups `flows` and `released-python` use only names that version 0.1.0 has.
"""

import gc
import json
import os
import sqlite3
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import date
from pathlib import Path

import evalcore

Calls = Iterator[tuple[str, Callable[[], object]]]


def flows(first: date, last: date) -> Calls:
    """On an embedded Prefect server that is already up, whose own CPU time is not counted."""
    from evalcore.flows.compare import monthly_comparison
    from evalcore.flows.weekly import daily_evaluation, manual_backfill, sunday_check

    # isort: split
    import pandas  # noqa: F401 - version 0.1.0 imports it with the flows, and later ones with the first batch
    import prefect  # it reads its settings now, so the flows must have made theirs

    prefect.flow(lambda: None, name="start-the-server")()
    yield "flow: sunday_check", sunday_check
    yield "flow: daily_evaluation", daily_evaluation
    yield "flow: manual_backfill, 8 stored weeks", lambda: manual_backfill(first, last)
    yield "flow: monthly_comparison", monthly_comparison


def released_python(_first: date, _last: date) -> Calls:
    yield "Python: contact_list, first call", evalcore.contact_list
    yield "Python: contact_list", evalcore.contact_list


def python(first: date, last: date) -> Calls:
    """The frames are in memory, and the libraries imported, as in a notebook."""
    import pandas as pd

    evalcore.contact_rows()
    yield "Python: contact_rows", evalcore.contact_rows
    yield "SQL: the four report views", _read_views

    config = tomllib.loads(Path("churnwatch.toml").read_text())
    days = pd.date_range(first, last, freq="7D")
    scores = pd.concat(pd.read_parquet(f"scores_{day.date()}.parquet").assign(scored_on=day) for day in days)
    events, backtest = pd.read_parquet("cancellations.parquet"), evalcore.backtest
    options = {
        "date_column": "scored_on",
        "complete_through": Path("complete_through.txt").read_text(),
        "threshold": config["contact"]["threshold"],
        "settings": {table: config[table] for table in ("features", "scorecard")},
        "progress": False,
    }
    yield "Python: backtest, 8 weeks", lambda: backtest(scores, events, **options, **config["economics"])


def _read_views() -> None:
    with closing(sqlite3.connect("file:state/ledger.sqlite?mode=ro", uri=True)) as ledger:
        for view in ("batches", "metrics", "findings", "incidents"):
            ledger.execute(f"SELECT * FROM report_{view}").fetchall()


def main() -> None:
    group, *days = sys.argv[1:]
    calls = {"flows": flows, "released-python": released_python, "python": python}[group]
    timings = {}
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PREFECT_HOME=home, PREFECT_LOGGING_LEVEL="ERROR")
        for name, call in calls(*map(date.fromisoformat, days)):
            gc.collect()  # a full collection takes longer than a small flow, and would fall on any of them
            start, cpu_start = time.perf_counter(), time.process_time()
            call()
            timings[name] = time.perf_counter() - start, time.process_time() - cpu_start
    print(json.dumps(timings))


if __name__ == "__main__":
    main()
