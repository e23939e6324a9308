"""The commands for the console's tokens."""

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated

import typer

from evalcore.reports.text.words import moment, printable

from .common import now, print_json, programme_at
from .options import ConfigOption, JsonOption

HELP = "Make, revoke and list the tokens that open the console."


class Role(StrEnum):
    viewer = "viewer"
    sender = "sender"
    operator = "operator"


Name = Annotated[str, typer.Argument(help="The person or program that holds it. Decisions are recorded under it.")]


def create(
    name: Name,
    role: Annotated[Role, typer.Option(help="All read the pages. A sender gets the list, and an operator decides.")],
    days: Annotated[float | None, typer.Option(help="It expires after this many days. Default: never.")] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print it this once.

    \b
    Examples:
      churnwatch token create ana --role operator --days 90
      churnwatch token create dialler --role sender > dialler.token
    """
    from evalcore.jobs.admin.tokens import create_token

    with programme_at(config) as programme:
        token, secret = create_token(programme, now(), name, role=role.value, days=days)
    if as_json:
        print_json({**vars(token), "token": secret})
    else:
        print(f"churnwatch: This is the {token.role}'s token of {token.name}. It is not shown again.", file=sys.stderr)
        print(secret)


def revoke(name: Name, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """End a token at once, and every session that it began.

    \b
    Example:
      churnwatch token revoke ana
    """
    from evalcore.jobs.admin.tokens import revoke_token

    with programme_at(config) as programme:
        token = revoke_token(programme, now(), name)
    if as_json:
        print_json(token)
    else:
        print(f"The token of {token.name} is revoked.")


def list_all(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List the tokens' names, roles and states.

    \b
    Example:
      churnwatch token list
    """
    from evalcore.jobs.admin.tokens import list_tokens

    with programme_at(config) as programme:
        tokens, zone = list_tokens(programme), programme.config.zone
    if as_json:
        print_json({"tokens": [{**vars(token), "state": token.state(now())} for token in tokens]})
        return
    if not tokens:
        print("There is no token. `churnwatch token create` makes one.")
    width = max((len(token.name) for token in tokens), default=0)
    for token in tokens:
        ends = token.revoked_at or token.expires_at
        span = f"from {moment(token.created_at, zone)}" + (f" to {moment(ends, zone)}" if ends else "")
        print(f"{printable(token.name):{width}}  {token.role:8}  {token.state(now()):7}  {span}")


COMMANDS: dict[str, Callable[..., None]] = {"create": create, "revoke": revoke, "list": list_all}
