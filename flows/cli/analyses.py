"""The analyst's commands."""

from typing import Annotated

import typer

from . import documents
from .common import ConfigOption, FirstDay, JsonOption, LastDay, now, print_json, programme_at, progress_bar


def threshold(
    batches: Annotated[int, typer.Option(min=1, help="How many of the latest matured batches to use.")] = 8,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recommend a threshold from recent matured batches, or contacting nobody.

    \b
    Example:
      churnwatch threshold --batches 12
    """
    from evalcore.jobs.analyses.threshold import threshold as run

    from . import analyses_terminal

    with programme_at(config) as programme:
        reported = run(programme, now(), batches=batches)
        if as_json:
            print_json(documents.of_reported(reported))
        else:
            analyses_terminal.threshold(reported)


def replay(first: FirstDay, last: LastDay, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show when this policy would have warned and paused on past data.

    It runs in a scratch store: the gate, the incidents and the messages are untouched.

    \b
    Example:
      churnwatch replay 2026-01-04 2026-06-28 --config stricter.toml
    """
    from evalcore.jobs.analyses.replay import replay as run

    from . import analyses_terminal

    with programme_at(config) as programme:
        reported = run(programme, now(), first, last, progress=progress_bar)
        if as_json:
            print_json(documents.of_reported(reported))
        else:
            analyses_terminal.replay(reported)
