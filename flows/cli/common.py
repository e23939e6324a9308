"""What the commands share: the programme, the clock, JSON output and the progress bar."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError, ContactClosed
from evalcore.reports.text.sentences import worded
from evalcore.store.codec import plain

if TYPE_CHECKING:
    from evalcore.jobs.programme import Programme


@contextmanager
def programme_at(config: Path | None) -> Iterator["Programme"]:
    """The programme of the config that --config names, or of the default one."""
    settings = load_config(config)
    from evalcore.jobs.programme import Programme

    from ..deployments import prefect_scheduler

    with Programme(settings, scheduler=prefect_scheduler) as programme:
        yield programme


def now() -> datetime:
    """The real time. Commands have no other clock."""
    return datetime.now(UTC)


def print_json(result: Any) -> None:
    """`result` is a record, or a dict that may hold records."""
    print(json.dumps(plain(worded(result)), indent=2, allow_nan=False))


def fail(error: ChurnwatchError, *, as_json: bool, beside: Mapping[str, object] | None = None) -> NoReturn:
    """Ends the command with the error's words and exit code. As JSON it prints `error`, and the fields in `beside`."""
    print(f"churnwatch: {error}", file=sys.stderr)
    if as_json:
        print_json({**(beside or {}), "error": str(error)})
    raise typer.Exit(error.exit_code)


def exit_by_gate(is_open: bool) -> None:
    """Ends the command with exit code 3 if contact is closed."""
    if not is_open:
        raise typer.Exit(ContactClosed.exit_code)


def progress_bar(days: Sequence[date], doing: str) -> Iterable[date]:
    """Yields the days, and shows on standard error how many are done."""
    from rich.console import Console
    from rich.progress import track

    return track(days, doing, console=Console(file=sys.stderr)) if days else days
