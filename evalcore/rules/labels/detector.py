"""A reason to distrust the label feed, as data, and the declaration of the test that raises it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Generic, TypeVar

Values = Mapping[str, float | date | str]
Subject = TypeVar("Subject")


@dataclass(frozen=True)
class Suspicion:
    """`values` fill the template of the detector with this `code`. They never hold a customer id."""

    code: str
    values: Values = field(default_factory=dict)


@dataclass(frozen=True)
class Detector(Generic[Subject]):
    """One test of the label feed, with its sentence."""

    code: str
    template: str  # for `str.format`
    test: Callable[[Subject], Values | None]  # the template's values, or None if nothing is amiss
    finding: str = "labels_doubted"  # the code of the finding when a window is left as it was
    overrulable: bool = True  # `evaluate --accept-labels` sets it aside
    lasting: bool = False  # it describes the feed's shape by a value `share`, so accepting it covers later windows

    def detect(self, subject: Subject) -> Suspicion | None:
        """The suspicion, if the test finds one."""
        values = self.test(subject)
        return None if values is None else Suspicion(self.code, values)
