"""What the rules have to say, as a code and typed values. `reports.text.sentences` words it for people."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, PlainSerializer

from evalcore.stats.reasons import Reason, code_of, reason_of

Value: TypeAlias = "bool | int | float | str | date | Fact | tuple[Value, ...] | None"


def _to_json(value: Any) -> Any:
    """JSON has no dates, so a date, a reason and a fact are each marked by an object."""
    if isinstance(value, Fact):
        return {"code": value.code, "values": _values_to_json(value.values)}
    if isinstance(value, Reason):
        return {"reason": code_of(value)}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, tuple):
        return [_to_json(item) for item in value]
    return value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict) and "date" in value:
        return date.fromisoformat(value["date"])
    if isinstance(value, dict) and "reason" in value:
        return reason_of(value["reason"])
    if isinstance(value, dict):
        return Fact(value["code"], _values_from_json(value["values"]))
    if isinstance(value, list):
        return tuple(_from_json(item) for item in value)
    return value


def _values_to_json(values: dict[str, Any]) -> dict[str, Any]:
    return {name: _to_json(value) for name, value in values.items()}


def _values_from_json(values: Any) -> dict[str, Any]:
    try:
        return {name: _from_json(value) for name, value in values.items()}
    except (AttributeError, KeyError, TypeError):
        raise ValueError("these are not the values of a fact") from None


@dataclass(frozen=True)
class Fact:
    """The ledger keeps the code, so a sentence may be reworded freely. Its values may be added to, but not renamed."""

    code: str
    values: Annotated[dict[str, Any], BeforeValidator(_values_from_json), PlainSerializer(_values_to_json)] = field(
        default_factory=dict
    )

    def __str__(self) -> str:
        raise TypeError(f"The fact {self.code!r} is not text. Word it with `say`.")


def fact(code: str, /, **values: Value) -> Fact:
    """The fact with this code. The values fill its sentence, and never hold a customer id."""
    return Fact(code, values)


def verbatim(text: str) -> Fact:
    """Words that are not the rules' own, such as a person's reason for a pause."""
    return fact("verbatim", text=text)


def together(facts: Iterable[Fact | None]) -> Fact:
    """Several facts as one, told one after the other."""
    parts = tuple(part for part in facts if part)
    return parts[0] if len(parts) == 1 else fact("together", parts=parts)


def first_few(facts: Sequence[Fact], most: int) -> Fact:
    """The first `most` facts, and how many are left out."""
    return together([*facts[:most], left_out(facts, most)])


def left_out(items: Sequence[object], most: int) -> Fact | None:
    """How many of `items` come after the first `most`, if any do."""
    return fact("and_more", count=len(items) - most) if len(items) > most else None


@dataclass(frozen=True)
class Command:
    """A next action. The terminal, messages and pages all offer it from this one value."""

    name: str
    arguments: tuple[str, ...] = ()
    asks: tuple[Literal["by", "cause", "fix", "list"], ...] = ()  # the options that a person must fill in
