"""The commands that a new user runs first."""

from pathlib import Path
from typing import Annotated

import typer

from evalcore.config_file import config_path

from .common import ConfigOption, JsonOption, now, print_json


def demo(
    folder: Annotated[Path, typer.Option("--dir", metavar="DIR", help="Where it goes.")] = Path("churnwatch-demo"),
    as_json: JsonOption = False,
) -> None:
    """Replay half a year of a simulated programme through the real flows.

    It prints the path of index.html. Every other command can then be tried in its folder.

    \b
    Example:
      churnwatch demo --dir /tmp/demo
    """
    from ..demo import run_demo

    index = run_demo(folder, now())
    print_json({"report": index}) if as_json else print(index)


def init(
    sample: Annotated[Path | None, typer.Argument(help="A batch to propose the columns from.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The batches' encoding. Default: UTF-8.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a commented config. An existing one is never overwritten.

    \b
    Examples:
      churnwatch init data/scores_2026-11-01.csv
      churnwatch init data/scores_2026-11-01.csv --encoding gb18030
    """
    from evalcore.jobs.init import write_config

    from . import terminal

    proposal = write_config(config_path(config), sample, encoding)
    print_json(proposal) if as_json else terminal.proposal(proposal)
