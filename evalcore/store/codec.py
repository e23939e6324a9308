"""Records to and from the JSON in the ledger."""

import json
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def encode(record: object, kind: Any = None) -> str:
    return _adapter(kind or type(record)).dump_json(record).decode()


def decode(kind: type[T], text: str) -> T:
    record: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return record


def plain(record: object) -> Any:
    """A record as dicts, lists, numbers and text. NaN and infinities become None, so its JSON is strict."""
    return json.loads(encode(record))
