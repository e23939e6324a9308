"""What the outbox keeps."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Level = Literal["failure", "warning", "success"]  # the gravest first


@dataclass(frozen=True)
class Message:
    at: datetime
    title: str
    body: str
    level: Level
    id: int = 0  # given by the ledger
