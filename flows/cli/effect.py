"""The command that shows what contact achieves."""

from . import documents
from .common import ConfigOption, JsonOption, now, print_json, programme_at


def effect(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show what the holdout says that contact achieves.

    \b
    Example:
      churnwatch effect
    """
    from evalcore.jobs.analyses.effect import effect as run

    from . import effect_terminal

    with programme_at(config) as programme:
        reported = run(programme, now())
        if as_json:
            print_json(documents.of_reported(reported))
        else:
            effect_terminal.effect(reported)
