"""The analyst's commands."""

from typing import Annotated

import typer

from . import documents
from .common import now, print_json, programme_at, progress_bar
from .options import ConfigOption, FirstDay, JsonOption, LastDay


def threshold(
    batches: Annotated[
        int | None, typer.Option(min=1, help="How many of the latest matured batches to use. Default: eight weeks'.")
    ] = None,
    cost: Annotated[float | None, typer.Option(help="What if one contact cost this much?")] = None,
    save_rate: Annotated[float | None, typer.Option(help="What if this share of contacted churners stayed?")] = None,
    value: Annotated[float | None, typer.Option(help="What if a saved customer were worth this much?")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether another threshold, or contacting nobody, is clearly better.

    With --cost, --save-rate or --value it is a what-if, and nothing is stored.

    \b
    Example:
      churnwatch threshold --cost 15 --save-rate 0.2
    """
    from evalcore.jobs.analyses import threshold as job

    from .terminal import analyses as terminal

    given = {"cost": cost, "save_rate": save_rate, "value": value}
    terms = {term: number for term, number in given.items() if number is not None}
    with programme_at(config) as programme:
        if terms:
            advice, report = job.what_if(programme, now(), terms, batches=batches), None
        else:
            reported = job.threshold(programme, now(), batches=batches)
            advice, report = reported.result, reported.report
        if as_json:
            print_json({**vars(advice), "report": report})
        else:
            terminal.threshold(advice, report)


def effect(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show what the holdout says that contact achieves.

    \b
    Example:
      churnwatch effect
    """
    from evalcore.jobs.analyses.effect import effect as run

    from .terminal import effect as terminal

    with programme_at(config) as programme:
        reported = run(programme, now())
        if as_json:
            print_json(documents.of_reported(reported))
        else:
            terminal.effect(reported)


def replay(first: FirstDay, last: LastDay, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show when this policy would have warned and paused on past data.

    It runs in a scratch store: the gate, the incidents and the messages are untouched.

    \b
    Example:
      churnwatch replay 2026-01-04 2026-06-28 --config stricter.toml
    """
    from evalcore.jobs.analyses.replay import replay as run

    from .terminal import analyses as terminal

    with programme_at(config) as programme:
        reported = run(programme, now(), first, last, progress=progress_bar)
        if as_json:
            print_json(documents.of_reported(reported))
        else:
            terminal.replay(reported)
