"""Records to and from the JSON in the ledger."""

import json
from functools import cache, lru_cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")

_LONGEST_REMEMBERED = 100_000  # characters. Remembering long lists would keep all that were ever read in memory


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(record: object, kind: Any = None) -> str:
    """A record as JSON. `kind` is needed where its type does not say all, as for a tuple."""
    kind = kind or type(record)
    return _adapter(kind).dump_json(record).decode()


# Records are frozen, and a backfill or a console meets the same ones again. A history has about five for each batch.
@lru_cache(maxsize=16_384)
def _remembered(kind: Any, text: str) -> Any:
    return _adapter(kind).validate_json(text)


def decode(kind: type[T], text: str) -> T:
    """The record that `encode` wrote. Raises `ValueError` for any other text."""
    read = _remembered if len(text) <= _LONGEST_REMEMBERED else _remembered.__wrapped__
    record: T = read(kind, text)  # type: ignore[arg-type]
    return record


def plain(record: object) -> Any:
    """A record as dicts, lists, numbers and text. NaN and infinities become None, so its JSON is strict."""
    return json.loads(encode(record))
