"""The list of commands. Each is imported and built only when it is asked for."""

import functools
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup
from typer.main import get_command

from evalcore.errors import ChurnwatchError

# By command, in the order of `--help`: the module that has a function of that name.
_MODULE_OF = {
    "demo": "starting",
    "init": "starting",
    "create": "starting",
    "claim": "starting",
    "check": "weekly",
    "gate": "sending",
    "evaluate": "weekly",
    "backfill": "weekly",
    "status": "reading",
    "summary": "summary",
    "show": "reading",
    "why": "why",
    "history": "reading",
    "report": "reading",
    "pause": "decisions",
    "resume": "decisions",
    "override": "decisions",
    "approve": "decisions",
    "rollback": "decisions",
    "restored": "decisions",
    "threshold": "analyses",
    "effect": "analyses",
    "replay": "analyses",
    "compare": "compare",
    "serve": "serving",
    "console": "serving",
    "prune": "upkeep",
    "token": "tokens",  # a group, whose module has its `HELP` and `COMMANDS`
}


class LazyGroup(TyperGroup):
    """The group of all commands."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _Commands()  # type: ignore[assignment]  # nothing is added to it later


class _Commands(Mapping[str, Any]):
    def __iter__(self) -> Iterator[str]:
        return iter(_MODULE_OF)

    def __len__(self) -> int:
        return len(_MODULE_OF)

    def __getitem__(self, name: str) -> Any:
        module = import_module(f".{_MODULE_OF[name]}", __package__)
        if name == "token":
            app = typer.Typer(
                name=name, help=module.HELP, no_args_is_help=True, add_completion=False, rich_markup_mode=None
            )
            functions = module.COMMANDS
        else:
            app = typer.Typer(add_completion=False, rich_markup_mode=None)
            functions = {name: getattr(module, name)}
        for command, function in functions.items():
            app.command(command)(_explaining_errors(function))
        return get_command(app)


def _explaining_errors(command: Callable[..., None]) -> Callable[..., None]:
    """The command, with each of our own errors turned into its words and exit code."""
    from .common import fail

    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except ChurnwatchError as error:
            fail(error, as_json=options.get("as_json", False))

    return run
