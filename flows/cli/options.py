"""The options and arguments that several commands take."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer


def parse_day(text: str) -> date:
    """A date from the command line."""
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
