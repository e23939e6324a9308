"""The three answers that open the index and make up the summary."""

from dataclasses import dataclass
from typing import Literal

from evalcore.rules.records.facts import Fact

ContactState = Literal["open", "paused", "closed"]
MeasureState = Literal["fine", "needs a look", "failing", "unknown"]


@dataclass(frozen=True)
class Answer:
    """One question's state, the answer in a few words, and what it rests on."""

    state: ContactState | MeasureState
    headline: Fact
    details: tuple[Fact, ...]


@dataclass(frozen=True)
class Answers:
    """Is contact on, is the model getting worse, and is the programme paying?"""

    contact: Answer
    model: Answer
    money: Answer
    others: tuple[str, ...]  # the codes of the raised triggers that none of the three speaks of
