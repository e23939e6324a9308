"""A backfill of frames in a scratch store, for a notebook. Only its figures and pages are kept."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from evalcore.config.file import parse_config
from evalcore.config.schema import Config
from evalcore.errors import UsageError
from evalcore.jobs.monitor.backfill import Backfill, backfill
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report_pages import Site
from evalcore.jobs.steps import silently
from evalcore.reports.pages import names
from evalcore.reports.pages.index import IndexView
from evalcore.reports.pages.notebook import backtest_view, notebook_view
from evalcore.reports.pages.rendering import Frame, render
from evalcore.reports.text.sentences import say
from evalcore.sources.cadence import cadence_of
from evalcore.sources.frames import FrameSources, as_frame
from evalcore.store.database import scratch_store
from evalcore.store.views import METRIC_COLUMNS, metric_rows


@dataclass(frozen=True, eq=False)
class Backtest:
    """What a backtest measured. In a notebook it shows its pages."""

    metrics: pd.DataFrame = field(repr=False)  # a row for each metric of each matured batch, as in `report_metrics`
    batches: tuple[date, ...]  # those that were checked
    scored: tuple[date, ...]  # those whose labels had matured
    problems: tuple[str, ...]  # the batches that were skipped or are broken, and the doubts about the labels
    pages: Mapping[str, str] = field(repr=False)  # HTML by file name

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes the pages into `folder`, and returns the path of their index."""
        if not self.pages:
            raise UsageError("This backtest has no pages. Run it without pages=False.")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name, html in self.pages.items():
            Path(folder, name).write_text(html, encoding="utf-8")
        return Path(folder, names.INDEX)

    def _repr_html_(self) -> str | None:
        return notebook_view(self.pages) if self.pages else None


def backtest(
    scores: Any,
    events: Any,
    *,
    date_column: str,
    complete_through: date | str | Mapping[str, int],
    cost: float | Mapping[str, str],
    save_rate: float | Mapping[str, str],
    value: float | Mapping[str, str],
    threshold: float,
    cap: int = 200,
    customer_id: str = "customer_id",
    score: str = "score",
    score_is: str = "probability",
    occurred_at: str = "occurred_at",
    churn_is: str = "event",
    horizon_days: int = 30,
    timezone: str = "UTC",
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    pages: bool = True,
) -> Backtest:
    """Checks and scores every batch of a frame, as `churnwatch backfill` would. It needs no config and leaves no file.

    Args:
        scores: a pandas, Polars or Arrow frame, with a row for each customer and batch date.
        events: a frame of cancellations, or of purchases if `churn_is` is "no_event".
        date_column: the column of `scores` that holds the batch dates. The schedule is taken from them.
        complete_through: the last day for which `events` holds every event, or `{"lag_days": 2}`.
        settings: any other keys of the config, by table, as in `{"features": {"numeric": ["spend"]}}`.
        progress: whether to count the batches on standard error.
        pages: whether to render the pages, which takes longer than the figures.

    The other arguments are the config's keys of the same names. Each of the result's `problems` is also a warning.

    Raises:
        UsageError: for a wrong argument. Its message names the config's key.
        SourceError: if a frame cannot be read.
    """
    frames = as_frame(scores, "scores"), as_frame(events, "events")
    through = dict(complete_through) if isinstance(complete_through, Mapping) else {"date": complete_through}
    values: dict[str, Any] = {
        "name": "backtest",
        "owner": "nobody",
        "timezone": timezone,
        "batches": {
            "path": "scores",
            "date_column": date_column,
            "customer_id": customer_id,
            "score": score,
            "score_is": score_is,
        },
        "labels": {
            "path": "events",
            "customer_id": customer_id,
            "occurred_at": occurred_at,
            "churn_is": churn_is,
            "horizon_days": horizon_days,
            "complete_through": through,
        },
        "contact": {"threshold": threshold, "cap": cap},
        "economics": {"cost": cost, "save_rate": save_rate, "value": value},
    }
    for key, setting in (settings or {}).items():
        values[key] = values.get(key, {}) | dict(setting) if isinstance(setting, Mapping) else setting
    if "schedule" not in values:
        cadence = cadence_of(FrameSources(_config(values), *frames).past(None).dates())
        values["schedule"] = cadence.table if cadence else {"every": "day"}  # which any date fits, month ends too
    config, now = _config(values), datetime.now(UTC)

    with scratch_store() as store:
        programme = Programme(config, sources=FrameSources(config, *frames), store=store)
        done = backfill(programme, now, progress=_counting if progress else silently, pages=False)
        problems = tuple(_problems(done))
        result = Backtest(
            metrics=pd.DataFrame(metric_rows(store, programme.name), columns=list(METRIC_COLUMNS)),
            batches=done.checked,
            scored=done.labels.scored,
            problems=problems,
            pages=_pages_of(programme, now, problems) if pages else {},
        )
    for problem in result.problems:
        warnings.warn(problem, stacklevel=2)
    return result


def _config(values: dict[str, Any]) -> Config:
    try:
        return parse_config(values, Path("backtest.toml").absolute())
    except UsageError as error:
        mistakes = str(error).partition("\n")[2]
        raise UsageError(f"The arguments of backtest need correcting:\n{mistakes}") from None


def _counting(days: Sequence[date], doing: str) -> Iterator[date]:
    """Counts on one line, which a notebook shows without any widget."""
    for number, day in enumerate(days, 1):
        ending = "\n" if number == len(days) else ""
        print(f"\r{doing} {number} of {len(days)}", end=ending, file=sys.stderr, flush=True)
        yield day


def _problems(done: Backfill) -> Iterator[str]:
    for day, reason in done.unread.items():
        yield f"{day} was skipped. {reason}"
    for day, fault in done.broken.items():
        yield f"The batch of {day} is broken. {say(fault)}"
    for finding in done.labels.findings:
        if finding.action != "note":
            yield say(finding.message)


def _pages_of(programme: Programme, now: datetime, problems: tuple[str, ...]) -> dict[str, str]:
    site, frame = Site(programme, now), Frame(programme.schedule.zone, overrides=())
    pages = {}
    for page in site.pages(drilldowns=()):
        template, view = page.template, page.view_of(page.content())
        if isinstance(view, IndexView):
            template, view = "backtest.html", backtest_view(view, site.history, problems)
        pages[page.name] = render(template, view, frame, now=now)
    return pages
