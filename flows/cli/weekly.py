"""The commands that check and score batches."""

import sys
from datetime import date
from typing import Annotated

import typer

from evalcore.errors import ChurnwatchError

from . import documents
from .common import exit_by_gate, now, print_json, programme_at, progress_bar
from .options import ConfigOption, JsonOption, parse_day


def check(
    batch_date: Annotated[
        date | None, typer.Argument(parser=parse_day, metavar="DATE", help="Default: the latest batch date.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a batch, and permit or pause contact.

    Exits 0 if contact is open and 3 if it is closed. A past batch is only measured, and exits 3.

    \b
    Examples:
      churnwatch check
      churnwatch check 2026-11-01 --json
    """
    from evalcore.jobs.monitor.check import check as run
    from evalcore.jobs.publish.after_commit import follow_gate
    from evalcore.jobs.publish.failures import page_if_lost

    from .terminal import monitoring

    with programme_at(config) as programme:
        page_if_lost(programme, now(), "check")
        result = run(programme, now(), batch_date)
        if result.situation is None:  # a live check has done this itself
            follow_gate(programme, now())
        if as_json:
            print_json(documents.of_check_result(result))
        else:
            monitoring.check(result, programme.config.zone)
        exit_by_gate(result.open)


def evaluate(
    accept_labels: Annotated[
        bool, typer.Option("--accept-labels", help="Trust a label feed that is in doubt.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score what has matured, apply the triggers and send messages.

    \b
    Example:
      churnwatch evaluate
    """
    from evalcore.jobs.monitor.evaluate import evaluate as run
    from evalcore.jobs.publish.after_commit import follow_gate
    from evalcore.jobs.publish.failures import page_if_lost

    from .terminal import monitoring

    with programme_at(config) as programme:
        page_if_lost(programme, now(), "evaluate")
        try:
            result = run(programme, now(), accept_labels=accept_labels)
        except ChurnwatchError:
            follow_gate(programme, now())  # an override may have run out, however early this run ended
            raise
        if as_json:
            print_json({**vars(result.labels), **documents.of_situation(result.situation), "report": result.report})
        else:
            monitoring.evaluation(result, programme.config.zone)


def backfill(
    first: Annotated[
        date | None, typer.Argument(parser=parse_day, metavar="FROM", help="The first day. Default: the oldest batch.")
    ] = None,
    last: Annotated[
        date | None, typer.Argument(parser=parse_day, metavar="TO", help="The last day. Default: the newest batch.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Freeze, check and score past batches: all that are there, or those from FROM to TO.

    It issues no permit, opens no incident and sends nothing. It is safe to interrupt and repeat. If a batch cannot
    be read, the others are still recorded and it exits 1.

    \b
    Examples:
      churnwatch backfill
      churnwatch backfill 2026-01-04 2026-06-28
    """
    from evalcore.jobs.monitor.backfill import backfill as run

    from .terminal import monitoring

    with programme_at(config) as programme:
        result = run(programme, now(), first, last, progress=progress_bar)
        if as_json:
            print_json(result)
        else:
            monitoring.backfill(result)
        for day, reason in result.unread.items():
            print(f"churnwatch: {day} was skipped. {reason}", file=sys.stderr)
        if result.unread:
            raise typer.Exit(1)
