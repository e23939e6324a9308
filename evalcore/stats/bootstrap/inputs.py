"""Turns a caller's columns into arrays, or says what is wrong with them. No message quotes a customer id."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalcore.stats.arrays import Bools, Floats, Ints

Column = Collection[Any]  # a list, tuple, NumPy array or pandas Series; rows pair up by position


def same_length(**columns: Column) -> None:
    """Requires columns of one length, with at least one row and no masked value."""
    lengths = {}
    for name, column in columns.items():
        if (
            isinstance(column, str | bytes | set | dict)
            or not hasattr(column, "__len__")
            or getattr(column, "ndim", 1) == 0
        ):
            raise ValueError(f"`{name}` is a {type(column).__name__}. Pass a list, array or Series, one value a row.")
        if np.ma.is_masked(column):
            raise ValueError(f"`{name}` has masked values. Drop those rows from every column, or fill them.")
        lengths[name] = len(column)
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"`{name}` has {length:,}" for name, length in lengths.items())
        raise ValueError(f"The columns differ in length: {sizes}. Pass one value for each row in all of them.")
    if not any(lengths.values()):
        raise ValueError("There are no rows. Pass at least one.")


def finite(name: str, column: Column) -> Floats:
    """The column as finite floats."""
    try:
        values = np.asarray(column, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"`{name}` holds text or missing values. Pass a number for every row.") from None
    _flat(name, values)
    _refuse(~np.isfinite(values), f"`{name}` is missing or infinite", "Drop those rows from every column, or fill them")
    return values


def binary(column: Column) -> Bools:
    """The labels as booleans. Each must be 0 or 1."""
    values = finite("labels", column)
    _refuse((values != 0) & (values != 1), "`labels` is neither 0 nor 1", "Use 1 or True for a churner, else 0")
    return values.astype(np.bool_)


def non_negative(column: Column) -> Floats:
    """The weights as floats. None may be negative, and some must be over zero."""
    values = finite("weights", column)
    _refuse(values < 0, "`weights` is negative", "Use 0 to leave a row out")
    if not values.any():
        raise ValueError("`weights` is 0 in every row. Give some row a weight.")
    return values


def probabilities(name: str, scores: Floats) -> None:
    """Requires scores from 0 to 1."""
    _refuse((scores < 0) | (scores > 1), f"`{name}` is outside 0 to 1", "Pass probabilities, or leave out `brier`")


def numbered(name: str, column: Column) -> Ints:
    """Each row's rank among the distinct values, so that the order of the rows does not bear on the draws."""
    values = np.asarray(column) if hasattr(column, "dtype") else np.array(column, dtype=object)
    _flat(name, values)
    remedy = "Give every row a value, or drop those rows from every column"
    if values.dtype.kind not in "OUS":
        _refuse(values != values, f"`{name}` is missing", remedy)
        return np.unique(values, return_inverse=True)[1]
    items = values.tolist()
    try:
        distinct = set(items)
        if any(map(_missing, distinct)):
            _refuse(np.array([_missing(item) for item in items]), f"`{name}` is missing", remedy)
        number = {item: index for index, item in enumerate(sorted(distinct))}
    except TypeError:
        raise ValueError(f"`{name}` mixes kinds of value. Pass all text, all integers or all dates.") from None
    return np.fromiter(map(number.__getitem__, items), np.intp, len(items))


def whole_number(name: str, value: object, least: int) -> int:
    """The argument as an int. It must be `least` or more."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"`{name}` is {value!r}. Pass a whole number, {least} or more.")
    return int(value)


def _missing(item: object) -> bool:
    try:
        return item is None or bool(item != item) or item == ""
    except TypeError:  # pandas' NA has no truth value
        return True


def _flat(name: str, values: NDArray[Any]) -> None:
    if values.ndim != 1:
        raise ValueError(f"`{name}` has shape {values.shape}. Pass one column, such as `predict_proba(X)[:, 1]`.")


def _refuse(wrong: Bools, fault: str, remedy: str) -> None:
    if wrong.any():
        raise ValueError(
            f"{fault} in {wrong.sum():,} of {len(wrong):,} rows, first at index {wrong.argmax()}. {remedy}."
        )
