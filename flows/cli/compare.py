"""The `compare` command."""

import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalcore.errors import ChurnwatchError, UsageError
from evalcore.reports.text.sentences import say

from .common import now, print_json, programme_at
from .options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from evalcore.rules.records.comparisons import Step


def compare(
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Refit the winner on all known labels, and write it as .skops.")
    ] = None,
    challenger: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --export: write this challenger, winner or not.")
    ] = None,
    stored: Annotated[
        int | None, typer.Option("--id", metavar="N", help="Take this stored comparison, and run no new one.")
    ] = None,
    pin_band: Annotated[
        bool, typer.Option("--pin-band", help="Make the champion's ROC-AUC over the folds its reference band.")
    ] = False,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="With --pin-band: who decides.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare challengers with the champion, walking forward over the latest matured batches.

    Each test batch's challengers train only on labels known by then, and the champion is its logged scores. Every
    difference is challenger minus champion. One that is too good to be true gets no verdict and no export.
    Nothing is deployed or approved.

    Exits 0 whatever the verdict, and 1 if nothing could be compared, exported or pinned.

    \b
    Examples:
      churnwatch compare
      churnwatch compare --export challenger.skops
      churnwatch compare --id 3 --export challenger.skops
      churnwatch compare --pin-band --by ana
    """
    if challenger is not None and export is None:
        raise UsageError("--challenger chooses what --export writes. Add --export FILE, or edit compare.challengers.")
    if pin_band != bool(by and by.strip()):
        raise UsageError("--pin-band and --by NAME go together, as a band goes into the audit trail.")
    from evalcore.jobs.analyses import compare as job
    from evalcore.jobs.analyses.export_model import export_model, require_exportable
    from evalcore.rules.comparison.promotion import outlook

    from .terminal.compare import print_comparison

    with programme_at(config) as programme:
        if export:
            require_exportable(programme.config, export, challenger)
        with redirect_stdout(sys.stderr):  # whatever a user's estimator prints is no part of the result
            compared = job.compare(programme, now()) if stored is None else job.stored_comparison(programme, stored)
        band = exported = None
        errors = []
        if not compared.result.answered:
            errors.append(say(compared.result.summary))
        # The comparison is stored by now, so it is shown even if what follows is refused.
        if by and compared.result.champion:
            try:
                band = job.pin_band(programme, now(), compared, by=by)
            except ChurnwatchError as refusal:
                errors.append(str(refusal))
        if export and compared.result.answered:
            try:
                with redirect_stdout(sys.stderr):
                    exported = export_model(programme, now(), compared, export, challenger)
            except ChurnwatchError as refusal:
                errors.append(str(refusal))
        since, steps = outlook(compared.id, compared.result, programme.history())
        steps = _for_config(exported.next_steps if exported else steps, config)
        if as_json:
            extras = {"id": compared.id, "report": compared.report, "band": band, "exported": exported}
            extras |= {"champion_since": since, "next_steps": steps}
            if exported:
                extras["exported"] = replace(exported, next_steps=steps)
            document = vars(compared.result) | extras
            if errors:
                document["error"] = " ".join(errors)
            print_json(document)
        elif not compared.result.failure:
            print_comparison(compared, band=band, exported=exported, champion_since=since, steps=steps)
        for error in errors:
            print(f"churnwatch: {error}", file=sys.stderr)
        if errors:
            raise typer.Exit(1)


def _for_config(steps: "tuple[Step, ...]", config: Path | None) -> "tuple[Step, ...]":
    """The steps with the `--config` that this command was given, so that they act on the same programme."""
    if config is None:
        return steps
    named = []
    for step in steps:
        command = step.command and replace(step.command, arguments=(*step.command.arguments, "--config", str(config)))
        named.append(replace(step, command=command))
    return tuple(named)
