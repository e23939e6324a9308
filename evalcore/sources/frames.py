"""pandas, Polars and Arrow frames as a programme's sources. Their cells are read as a Parquet file's are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.config.sources import Source
from evalcore.errors import UsageError
from evalcore.rules.batch import Delivery, Events
from evalcore.sources import limits
from evalcore.sources.batches import batch_columns
from evalcore.sources.cells.text import as_typed
from evalcore.sources.dated import DatedTable
from evalcore.sources.events import read_labels
from evalcore.sources.formats.parquet_file import plain_columns
from evalcore.sources.inputs import ConfiguredSources
from evalcore.sources.past import BatchesOfTable
from evalcore.sources.table import Request, Table, locate, numbered
from evalcore.sources.where import rows_where

Frame: TypeAlias = pd.DataFrame | pa.Table


def as_frame(frame: Any, name: str) -> Frame:
    """A pandas frame with its named index among its columns, or any other as an Arrow table. `name` is for errors."""
    if isinstance(frame, pd.DataFrame):
        levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        return frame.reset_index(levels) if levels else frame
    if hasattr(frame, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column has that method too
            return pa.table(frame)
    raise UsageError(
        f"`{name}` is a {type(frame).__name__}. Give a pandas or Polars DataFrame, or an Arrow table. "
        "Collect a lazy frame first."
    )


@dataclass(frozen=True)
class FrameSources(ConfiguredSources):
    """A frame of every batch and a frame of events, in place of the paths of `[batches]` and `[labels]`."""

    scores: Frame
    events: Frame

    def batch(self, batch_date: date) -> Delivery:
        """The rows of `scores` that have that date."""
        return self.past(None).batch(batch_date)

    def past(self, span: tuple[date, date] | None) -> BatchesOfTable:
        """Every batch of `scores`."""
        source = self.config.batches
        wanted = (*batch_columns(self.config), source.date_column or "")
        table = _table(self.scores, Request(source, "batches", wanted, file_name="`scores`"))
        return BatchesOfTable(DatedTable([table], table.request, self.config), self.config)

    def labels_fingerprint(self) -> None:
        """A frame has none."""

    def labels_written(self) -> None:
        """A frame does not say."""

    def labels(self) -> Events:
        """The rows of `events`."""

        def read(_config: Config, source: Source, *, section: str, wanted: Sequence[str]) -> list[Table]:
            return [_table(self.events, Request(source, section, tuple(wanted), file_name="`events`"))]

        return read_labels(self.config, read)


def _table(frame: Frame, asked: Request) -> Table:
    """The requested columns, in the rows that the source's `where` keeps. No other column is converted."""
    names = tuple(dict.fromkeys((*asked.wanted, *asked.source.where)))
    request = replace(asked, wanted=names)
    header = tuple(map(str, frame.columns if isinstance(frame, pd.DataFrame) else frame.column_names))
    positions = locate(header, request)
    limits.check(request.name, rows=len(frame), cells=len(frame) * len(positions))
    cells = pa.table({header[index]: _column(frame, index, asked.source) for index in positions.values()})
    columns = plain_columns(cells, {name: header[index] for name, index in positions.items()}, request)
    table = Table(request=request, header=header, columns=columns, places=numbered(1, len(frame)))
    [kept] = rows_where([table], request, asked.wanted)
    return kept


def _column(frame: Frame, index: int, source: Source) -> pa.Array | pa.ChunkedArray:
    if not isinstance(frame, pd.DataFrame):
        return frame.column(index)
    series = frame.iloc[:, index]
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types, as in ids that are partly numbers
        values = series.astype(object).where(series.notna(), None)
        return pa.array([as_typed(value, source.decimal, exact_below=2**53) for value in values], pa.string())
