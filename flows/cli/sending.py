"""The sender's command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evalcore.config.file import load_config
from evalcore.errors import NoStore, UsageError
from evalcore.reports.text.sentences import counted
from evalcore.reports.text.words import printable

from .common import exit_by_gate, fail, now, print_json
from .options import ConfigOption, JsonOption


def gate(
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the list as .csv or .json.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether contact may go ahead, and to whom.

    A sender proceeds on exit code 0 alone. Unless contact is open, an earlier export at FILE is removed.

    \b
    Examples:
      churnwatch gate --export list.csv && ./send list.csv
      churnwatch gate --json
    """
    from evalcore.jobs.contact import export_list
    from evalcore.jobs.contact.gate import Gate, gate_document
    from evalcore.jobs.contact.gate import gate as run
    from evalcore.jobs.programme import Programme

    try:
        settings = load_config(config, for_gate=True)
    except UsageError:
        if export:
            export_list.withdraw_if_exported(export)
            if export.is_file():
                print(f"churnwatch: {export} may be no export, and so is kept. Do not send it.", file=sys.stderr)
        raise
    if export:
        export_list.withdraw(export, settings)
    with Programme(settings) as programme:
        try:
            answer = run(programme, now())
        except NoStore as error:
            closed = Gate(open=False, batch=programme.schedule.current(now()), reasons=(str(error),))
            fail(error, as_json=as_json, beside=gate_document(closed))
    altered = export_list.export(answer.customers, export, answer.details) if export and answer.open else {}
    if as_json:
        print_json(gate_document(answer) | ({"altered": altered} if export else {}))
    elif answer.open:
        where = f"They are in {export}." if export else "Get them with --export FILE or --json."
        print(f"Contact is open: {len(answer.customers):,} customers from the batch of {answer.batch}. {where}")
        if answer.withheld:
            print(f"{answer.withheld:,} more are on the list, but past the cap or inside the cooldown as they are now.")
        if answer.withdrawn:
            print(f"{answer.withdrawn:,} more were on the list, but have left or been excluded since.")
        for column, count in altered.items():
            print(
                f"Altered {counted(count, 'cell')} of {printable(column)}: a leading apostrophe keeps a spreadsheet "
                f"from running a formula. The column {printable(column)}_json has them exactly, as does a .json export."
            )
    else:
        print(f"Contact is {'paused' if answer.paused else 'closed'}.", *map(printable, answer.reasons), sep="\n  ")
        print("Next:   churnwatch status")
    exit_by_gate(answer.open)
