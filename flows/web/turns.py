"""Lets slow reads run one at a time, so that any number of them leaves threads and processor time for senders."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, Request


async def _take_turn(request: Request) -> AsyncIterator[None]:
    async with request.app.state.turns:
        yield


# A route names it after its caller, so that a stranger takes no turn.
Turn = Annotated[None, Depends(_take_turn, scope="function")]
