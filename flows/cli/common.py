"""What the commands share: options, the clock, JSON output and the progress bar."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from evalcore.errors import ContactClosed
from evalcore.store.codec import plain


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as YYYY-MM-DD.") from None


ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="PATH", help="Default: $CHURNWATCH_CONFIG, then ./churnwatch.toml.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
ByOption = Annotated[str, typer.Option("--by", metavar="NAME", help="Who decides.")]
FirstDay = Annotated[date, typer.Argument(parser=parse_day, metavar="FROM", help="The first day, included.")]
LastDay = Annotated[date, typer.Argument(parser=parse_day, metavar="TO", help="The last day, included.")]


def now() -> datetime:
    return datetime.now(UTC)


def print_json(result: Any) -> None:
    """`result` is a record, or a dict that may hold records."""
    print(json.dumps(plain(result), indent=2, allow_nan=False))


def exit_by_gate(is_open: bool) -> None:
    if not is_open:
        raise typer.Exit(ContactClosed.exit_code)


def progress_bar(days: Sequence[date], doing: str) -> Iterable[date]:
    from rich.console import Console
    from rich.progress import track

    return track(days, doing, console=Console(file=sys.stderr)) if days else days
