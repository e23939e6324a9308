"""The commands by which a named person decides."""

from __future__ import annotations

import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import documents
from .common import now, print_json, programme_at
from .options import ByOption, ConfigOption, JsonOption, parse_day

if TYPE_CHECKING:
    from evalcore.jobs.programme import Programme
    from evalcore.rules.incidents.outlook import Outlook
    from evalcore.rules.incidents.status import Situation

IncidentId = Annotated[int, typer.Argument(metavar="ID", help="The incident, as `status` lists it.")]
NoteOption = Annotated[str, typer.Option("--reason", metavar="TEXT", help="Why, for the audit trail.")]


def pause(
    by: ByOption, reason: NoteOption = "No reason was given.", config: ConfigOption = None, as_json: JsonOption = False
) -> None:
    """Close contact until somebody resumes it.

    \b
    Example:
      churnwatch pause --by ana --reason "The offer's wording is wrong"
    """
    from evalcore.jobs.contact import decisions

    with programme_at(config) as programme:
        _report(decisions.pause(programme, now(), by=by, reason=reason), programme, as_json)


def resume(
    incident: IncidentId,
    by: ByOption,
    cause: Annotated[str, typer.Option(metavar="TEXT", help="What went wrong.")],
    fix: Annotated[str, typer.Option(metavar="TEXT", help="What was done about it.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even if this closes contact.")] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Close an incident, if the evidence that it needs is there.

    It warns first if contact will then be closed until the next batch. At a terminal it asks, if contact is open now.

    \b
    Example:
      churnwatch resume 3 --by ana --cause "The login export was empty" --fix "Ran it again"
    """
    from evalcore.jobs.contact import decisions

    with programme_at(config) as programme:
        plan = decisions.plan_resume(programme.config, now(), incident, by=by, cause=cause, fix=fix)
        outlook = decisions.foresee(programme, now(), plan)
        if outlook.decided and outlook.closed_until:
            _warn(outlook, programme, ask=outlook.was_open and _is_at_terminal() and not yes and not as_json)
        _report(decisions.resume(programme, now(), incident, by=by, cause=cause, fix=fix), programme, as_json)


def override(
    incident: IncidentId,
    by: ByOption,
    reason: NoteOption,
    days: Annotated[float, typer.Option(help="How long it lasts; 0 ends one.")] = 7,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Let contact go ahead for a while in spite of an open incident.

    \b
    Example:
      churnwatch override 3 --by ana --reason "The model does not use that column" --days 3
    """
    from evalcore.jobs.contact import decisions

    with programme_at(config) as programme:
        situation = decisions.override(programme, now(), incident, by=by, reason=reason, days=days)
        _report(situation, programme, as_json)


def approve(
    version: Annotated[str, typer.Argument(help="As the batches' model version column names it.")],
    by: ByOption,
    threshold: Annotated[float | None, typer.Option(help="Default: its last one, or the config's.")] = None,
    reference: Annotated[
        list[date] | None, typer.Option(parser=parse_day, metavar="DATE", help="Pin a reference batch. Repeatable.")
    ] = None,
    reason: NoteOption = "",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a model version the one that may be released.

    A list from any other version closes at once. Run `check` afterwards.

    \b
    Examples:
      churnwatch approve v2 --by ana --threshold 0.3
      churnwatch approve v2 --by ana --reference 2026-11-01 --reference 2026-11-08
    """
    from evalcore.jobs.contact import decisions

    with programme_at(config) as programme:
        situation = decisions.approve(
            programme, now(), version, by=by, threshold=threshold, reference=reference or (), note=reason
        )
        _report(situation, programme, as_json)


def rollback(
    by: ByOption,
    to: Annotated[str | None, typer.Option(metavar="VERSION", help="Default: the one approved before this.")] = None,
    reason: NoteOption = "",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Return to an earlier model version, with its threshold and reference.

    This records the decision. Your own pipeline must score with that version again.

    \b
    Example:
      churnwatch rollback --by ana --reason "v2 is under the precision floor"
    """
    from evalcore.jobs.contact import decisions

    with programme_at(config) as programme:
        _report(decisions.rollback(programme, now(), by=by, to=to, note=reason), programme, as_json)


def restored(
    by: ByOption,
    lists: Annotated[
        list[Path] | None, typer.Option("--list", metavar="FILE", help="A list exported since the backup. Repeatable.")
    ] = None,
    contact_log: Annotated[bool, typer.Option("--contact-log", help="Take them from [contact_log].")] = False,
    waive: Annotated[str | None, typer.Option(metavar="TEXT", help="Why contact may go on without them.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pause after a restore, and take in the contacts made since the backup.

    A list counts from the date in its file's name, or else from when the file was last written.

    \b
    Examples:
      churnwatch restored --by ana --contact-log
      churnwatch restored --by ana --list sent/list_2026-11-01.csv
      churnwatch restored --by ana --waive "The sender ran no list since the backup"
    """
    from evalcore.jobs.contact.restored import restored as run

    with programme_at(config) as programme:
        situation = run(programme, now(), by=by, lists=lists or (), contact_log=contact_log, waiver=waive)
        _report(situation, programme, as_json)


def _is_at_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _warn(outlook: Outlook, programme: Programme, *, ask: bool) -> None:
    """Says on standard error what the decision will do. With `ask`, anything but a yes ends the command."""
    from evalcore.reports.text import outlook as wording
    from evalcore.reports.text.words import printable

    sentences = [f"{wording.headline(outlook).text}.", *wording.details(outlook, programme.config.zone)]
    print("churnwatch:", *map(printable, sentences), file=sys.stderr)
    if ask:
        typer.confirm("Resume all the same? Otherwise resume later, once the sender is done.", abort=True, err=True)


def _report(situation: Situation, programme: Programme, as_json: bool) -> None:
    from .terminal import monitoring

    if as_json:
        print_json(documents.of_situation(situation))
    else:
        monitoring.status(situation, programme.config.zone)
