"""What the outbox keeps."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Level = Literal["failure", "warning", "success"]  # the gravest first


@dataclass(frozen=True)
class Notice:
    """What a message says of one incident, review or failed run. A pager keeps one alert for each `key`."""

    key: str
    level: Level
    text: str = ""

    @property
    def closes(self) -> bool:
        """Whether the matter is over."""
        return self.level == "success"


@dataclass(frozen=True)
class Message:
    at: datetime
    title: str
    body: str
    level: Level
    id: int = 0  # given by the ledger
    notices: tuple[Notice, ...] = ()
