"""The `compare` command."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from evalcore.errors import ChurnwatchError, UsageError
from evalcore.reports.text.sentences import say

from .common import ConfigOption, JsonOption, now, print_json, programme_at


def compare(
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Refit the winner on today's labels, and write it as .skops.")
    ] = None,
    challenger: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --export: write this challenger, winner or not.")
    ] = None,
    pin_band: Annotated[
        bool, typer.Option("--pin-band", help="Make the champion's ROC-AUC over the folds its reference band.")
    ] = False,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="With --pin-band: who decides.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare challengers with the champion, walking forward over the latest matured weeks.

    Each test Sunday's challengers train only on labels known by then, and the champion is its logged scores. Every
    difference is challenger minus champion. Nothing is deployed or approved.

    Exits 0 whatever the verdict, and 1 if nothing could be compared, exported or pinned.

    \b
    Examples:
      churnwatch compare
      churnwatch compare --export challenger.skops
      churnwatch compare --pin-band --by ana
    """
    if challenger is not None and export is None:
        raise UsageError("--challenger chooses what --export writes. Add --export FILE, or edit compare.challengers.")
    if pin_band != bool(by and by.strip()):
        raise UsageError("--pin-band and --by NAME go together, as a band goes into the audit trail.")
    from evalcore.jobs.analyses import compare as job
    from evalcore.jobs.analyses.export_model import export_model, require_exportable

    from .compare_terminal import print_comparison

    with programme_at(config) as programme:
        if export:
            require_exportable(programme.config, export, challenger)
        with redirect_stdout(sys.stderr):  # whatever a user's estimator prints is no part of the result
            compared = job.compare(programme, now())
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
        if as_json:
            extras = {"id": compared.id, "report": compared.report, "band": band, "exported": exported}
            document = vars(compared.result) | extras
            if errors:
                document["error"] = " ".join(errors)
            print_json(document)
        elif not compared.result.failure:
            print_comparison(compared, band, exported)
        for error in errors:
            print(f"churnwatch: {error}", file=sys.stderr)
        if errors:
            raise typer.Exit(1)
