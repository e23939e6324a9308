"""The first step of a model that `compare --export` wrote.

Exported files name this module and class, and hold its parameters. None of them can be renamed.
"""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin

from evalcore.config.schema import Features
from evalcore.config.sources import Source
from evalcore.errors import SourceError
from evalcore.reports.text.sentences import say
from evalcore.rules.comparison.pipelines import model_frame
from evalcore.sources.cells.numbers import read_numbers
from evalcore.sources.cells.text import as_typed, read_categories
from evalcore.sources.table import Request, Table, locate, numbered

_NAME = "the DataFrame"


class ReadBatch(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Reads a raw batch's features with the code that read the batches which the model was trained on.

    `decimal` is the config's `batches.decimal`, or None if it names none.
    """

    def __init__(self, numeric: tuple[str, ...], categorical: tuple[str, ...], decimal: str | None = None) -> None:
        self.numeric, self.categorical, self.decimal = numeric, categorical, decimal

    def fit(self, frame: pd.DataFrame, labels: Any = None) -> Self:
        """There is nothing to learn."""
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The features as the model takes them. An unreadable cell counts as blank, with a warning.

        Raises `ValueError` if a feature's column is missing or occurs twice.
        """
        table = self._table(frame)
        numbers = {name: read_numbers(table, name, yes_no=True) for name in self.numeric}
        categories = {name: read_categories(table, name) for name in self.categorical}
        for _, fault in (*numbers.values(), *categories.values()):
            if fault:
                warnings.warn(
                    f"Unreadable cells of {fault.column!r} count as blank ({fault.count:,}). {say(fault.explanation)}",
                    stacklevel=2,
                )
        return model_frame(
            {name: values for name, (values, _) in numbers.items()},
            {name: column for name, (column, _) in categories.items()},
            Features(numeric=self.numeric, categorical=self.categorical),
            rows=len(frame),
        ).set_axis(frame.index)

    def _table(self, frame: pd.DataFrame) -> Table:
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"The batch is a {type(frame).__name__}. Pass a pandas DataFrame with its column names.")
        source = Source.model_validate({"path": _NAME} | ({"decimal": self.decimal} if self.decimal else {}))
        request = Request(source, "batches", (*self.numeric, *self.categorical), file_name=_NAME)
        header = tuple(map(str, frame.columns))
        try:
            places = locate(header, request)
        except SourceError as error:
            raise ValueError(str(error)) from None
        missing = [name for name in request.wanted if name not in places]
        if missing:
            raise ValueError(f"The batch has no column {', '.join(map(repr, missing))}. Pass every feature's column.")
        columns = {name: _cells(frame.iloc[:, place], source.decimal) for name, place in places.items()}
        return Table(request=request, header=header, columns=columns, places=numbered(1, len(frame)))


def _cells(column: pd.Series, decimal: str) -> pa.ChunkedArray:
    """A column as Arrow. One of Python objects may mix types, so it goes through text as a sheet's column does."""
    if column.dtype != np.dtype(object):
        return pa.table({"cells": column})["cells"]
    texts = [None if blank else as_typed(cell, decimal) for cell, blank in zip(column, column.isna(), strict=True)]
    return pa.chunked_array([pa.array(texts, pa.large_string())])
