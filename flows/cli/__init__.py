"""The `churnwatch` command. Each command imports its job when it runs, so the light ones start fast."""

import codecs
import functools
import gc
import io
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer

from evalcore.errors import ChurnwatchError

from . import (
    analyses,
    compare,
    decisions,
    effect,
    reading,
    sending,
    serving,
    starting,
    summary,
    tokens,
    upkeep,
    weekly,
    why,
)
from .common import ConfigOption, fail

app = typer.Typer(
    help="Checks churn scores, measures them when labels mature, and pauses contact when something is wrong.",
    epilog="Exit codes: 0 done or contact open, 1 could not finish, 2 wrong usage or config, 3 contact closed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _explaining_errors(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each of our own errors turned into its words and exit code."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except ChurnwatchError as error:
            fail(error, as_json=options.get("as_json", False))

    return run


for command in (
    starting.demo,
    starting.init,
    starting.create,
    starting.claim,
    weekly.check,
    sending.gate,
    weekly.evaluate,
    weekly.backfill,
    reading.status,
    summary.summary,
    reading.show,
    why.why,
    reading.history,
    reading.report,
    decisions.pause,
    decisions.resume,
    decisions.override,
    decisions.approve,
    decisions.rollback,
    decisions.restored,
    analyses.threshold,
    effect.effect,
    analyses.replay,
    compare.compare,
    serving.serve,
    serving.console,
    upkeep.prune,
):
    app.command()(_explaining_errors(command))

token_commands = typer.Typer(help=tokens.HELP, no_args_is_help=True, rich_markup_mode=None)
for name, token_command in tokens.COMMANDS.items():
    token_commands.command(name)(_explaining_errors(token_command))
app.add_typer(token_commands, name="token")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"churnwatch {version('churnwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    config: ConfigOption = None,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    if config:
        os.environ["CHURNWATCH_CONFIG"] = str(config)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Stands in for characters that the output's encoding lacks. A minus sign must still read as one."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    lacking = error.object[error.start : error.end].replace("\N{MINUS SIGN}", "-")
    return lacking.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    """Runs the command line, and exits."""
    gc.set_threshold(50_000)  # imports make many objects and little garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        codecs.register_error("churnwatch", _spell_out)
        sys.stdout.reconfigure(errors="churnwatch")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("churnwatch: %(message)s"))
    logger = logging.getLogger("evalcore")
    logger.handlers, logger.propagate = [handler], False
    try:
        app(prog_name="churnwatch")
    finally:
        gc.freeze()  # the process is ending, and need not search them again
