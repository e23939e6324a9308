"""The `churnwatch` command. Only the command that runs is loaded, and it then imports its job, so each starts fast."""

import codecs
import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from .catalogue import LazyGroup
from .options import ConfigOption

app = typer.Typer(
    cls=LazyGroup,
    help="Checks churn scores, measures them when labels mature, and pauses contact when something is wrong.",
    epilog="Exit codes: 0 done or contact open, 1 could not finish, 2 wrong usage or config, 3 contact closed.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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


def _put_off_collection() -> None:
    """Imports make many objects and little garbage, so the first search for it waits until they are done."""
    gc.set_threshold(500_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))


def main() -> None:
    """Runs the command line, and exits."""
    _put_off_collection()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # it would open every installed package's metadata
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
