"""The commands that a new user runs first."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evalcore.config.file import config_path, load_config

from .common import now, print_json
from .options import ConfigOption, JsonOption

if TYPE_CHECKING:
    from evalcore.jobs.admin.create import StorePlace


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
    if as_json:
        print_json({"report": index})
    else:
        print(index)


def init(
    sample: Annotated[
        str | None, typer.Argument(help="Your scores: one batch or all, as a file, a folder, a glob or a URL.")
    ] = None,
    labels: Annotated[str | None, typer.Option(metavar="PATH", help="Your log of cancellations or purchases.")] = None,
    query: Annotated[
        str | None, typer.Option(metavar="SQL", help="Every batch, from the database in $CHURNWATCH_SOURCE_URL.")
    ] = None,
    labels_query: Annotated[str | None, typer.Option(metavar="SQL", help="The log, from that database.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The files' encoding. Default: UTF-8.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a commented config, and make its store. An existing config is never overwritten.

    \b
    Examples:
      churnwatch init scores.parquet --labels cancellations.csv
      churnwatch init --query "SELECT * FROM scores" --labels-query "SELECT * FROM orders"
      churnwatch init data/scores_2026-11-01.csv --encoding gb18030
    """
    from evalcore.jobs.admin.init import init as start_programme

    from .terminal import init as terminal

    proposal = start_programme(
        config_path(config), sample, encoding, labels=labels, query=query, labels_query=labels_query
    )
    if as_json:
        print_json(proposal)
    else:
        terminal.proposal(proposal)


def create(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Make this config's empty store. It refuses if there is one.

    Run it once, by hand. In a scheduled script it would hide a lost volume, and with it a pause.

    \b
    Example:
      churnwatch create --config retail-de.toml
    """
    from evalcore.jobs.admin import create as job

    _print_place("Made the store of", job.create(load_config(config)), as_json=as_json)


def claim(
    former_name: Annotated[
        str | None, typer.Option("--from", metavar="NAME", help="The store's name, if the config now has another.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say that an existing store is this config's, after a move or a change of name that it cannot follow.

    \b
    Example:
      churnwatch claim --from retail
    """
    from evalcore.jobs.admin import create as job

    _print_place("This config now owns the store of", job.claim(load_config(config), former_name), as_json=as_json)


def _print_place(done: str, place: "StorePlace", *, as_json: bool) -> None:
    if as_json:
        print_json(place)
    else:
        print(f"{done} {place.name}.\nLedger: {place.ledger}\nFiles:  {place.files}")
