"""The commands that read the store."""

from datetime import date
from typing import Annotated

import typer

from . import documents
from .common import exit_by_gate, now, print_json, programme_at
from .options import ConfigOption, JsonOption, parse_day


def status(
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Print metrics in Prometheus's text format.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether contact is open, why, and what to do next.

    Exits 0 if contact is open and 3 if it is closed. With --prometheus it exits 0 either way.

    \b
    Examples:
      churnwatch status
      churnwatch status --prometheus > tmp && mv tmp churnwatch.prom
    """
    from evalcore.jobs.publish.status import unheard_messages
    from evalcore.rules.incidents.status import situation_of

    with programme_at(config) as programme:
        history = programme.history()
        situation = situation_of(history, now(), programme.config)
        if prometheus:
            from evalcore.jobs.publish.prometheus import prometheus_text

            print(prometheus_text(history, situation, unheard_messages(programme), name=programme.name), end="")
            return
        if as_json:
            print_json(documents.of_situation(situation))
        else:
            from .terminal import monitoring

            monitoring.status(situation, programme.config.zone)
        exit_by_gate(situation.open)


def show(
    batch_date: Annotated[date, typer.Argument(parser=parse_day, metavar="DATE", help="The batch.")],
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one batch, with its scorecard once the labels are mature.

    \b
    Example:
      churnwatch show 2026-11-01 --json
    """
    from evalcore.jobs.publish.show import show as run

    from .terminal import monitoring

    with programme_at(config) as programme:
        shown = run(programme, now(), batch_date)
        if as_json:
            print_json(documents.of_shown(shown))
        else:
            monitoring.show(shown, programme.config)


def history(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Print the audit trail, oldest first.

    \b
    Example:
      churnwatch history | grep incident
    """
    from evalcore.jobs.publish.history import history as run

    from .terminal import monitoring

    with programme_at(config) as programme:
        events = run(programme)
        if as_json:
            print_json({"events": events})
        else:
            monitoring.history(events, programme.config.zone)


def report(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Render the pages again from the store, and print where the index is.

    \b
    Example:
      churnwatch report
    """
    from evalcore.jobs.publish.report import report as run

    with programme_at(config) as programme:
        index = run(programme, now())
        if as_json:
            print_json({"report": index})
        else:
            print(index)
