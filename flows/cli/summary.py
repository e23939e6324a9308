"""The command that gives a manager the index's three answers."""

from typing import Annotated

import typer

from .common import now, print_json, programme_at
from .options import ConfigOption, JsonOption


def summary(
    send: Annotated[
        bool, typer.Option("--send", help="Also send it, by mail, chat or webhook. It pages nobody.")
    ] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say in ten lines whether contact is on, the model is getting worse, and the programme pays.

    \b
    Examples:
      churnwatch summary
      churnwatch summary --send
    """
    from evalcore.jobs.publish.summary import summary as run

    with programme_at(config) as programme:
        result = run(programme, now(), send=send)
    if as_json:
        answers = result.answers
        questions = {"contact": answers.contact, "model": answers.model, "money": answers.money}
        print_json(
            {
                **questions,
                "others": answers.others,
                "lines": result.lines,
                "sent_to": result.sent_to,
                "report": result.report,
            }
        )
    else:
        print("\n".join(result.lines))
