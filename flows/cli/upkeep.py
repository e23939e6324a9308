"""The commands that look after the store."""

from typing import Annotated

import typer

from .common import now, print_json, programme_at
from .options import ByOption, ConfigOption, JsonOption


def prune(
    by: ByOption,
    days: Annotated[int | None, typer.Option(help="Keep this many days. Default: retention_days.")] = None,
    unscored: Annotated[
        bool, typer.Option("--include-unscored", help="Prune batches that have no scorecard, too.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drop the customer rows of batches past the retention period.

    Scorecards and the audit trail stay. It cannot be undone, and is safe to interrupt and repeat.

    \b
    Examples:
      churnwatch prune --by ana
      churnwatch prune --by ana --days 365 --json
    """
    from evalcore.jobs.admin.prune import prune as run

    with programme_at(config) as programme:
        result = run(programme, now(), by=by, days=days, unscored=unscored)
        if as_json:
            print_json(result)
            return
        if result.batch_dates:
            first, last = result.batch_dates[0], result.batch_dates[-1]
            print(f"Dropped the customer rows of every batch from {first} to {last}.")
        else:
            print(f"No batch older than {result.retention_days:,} days has customer rows.")
        print(f"Files deleted: {result.files:,}. The scorecards and the audit trail are kept.")
