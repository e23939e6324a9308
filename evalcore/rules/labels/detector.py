"""How a test of the label feed is declared, and the findings by which its suspicions are reported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from evalcore.rules.findings import FindingKind
from evalcore.rules.records.facts import Fact, Value

Values = Mapping[str, Value]
Subject = TypeVar("Subject")


def _of_the_feed(code: str, meaning: str) -> FindingKind:
    return FindingKind(
        code=code, action="review", rule="label_feed", meaning=f"From `evaluate`: {meaning}", says="{suspicion}"
    )


LABELS_RECEDED = _of_the_feed("labels_receded", "the feed declares an earlier day than before")
LABELS_AHEAD = _of_the_feed("labels_ahead", "the feed declares a day that is still to come")
LABELS_LOST = _of_the_feed("labels_lost", "the feed has lost events of a window, or does not reach back to it")
LABELS_EMPTY = _of_the_feed("labels_empty", "the feed has no event in a window that usually has some")
LABELS_DOUBTED = _of_the_feed("labels_doubted", "a window's labels are in doubt, and judge no model")
LABELS_OUTLIVED = FindingKind(
    code="labels_outlived",
    action="note",
    meaning="From `evaluate`: the feed no longer reaches back to some scored batches",
    says="{suspicion}",
)
FINDINGS = (LABELS_RECEDED, LABELS_AHEAD, LABELS_LOST, LABELS_EMPTY, LABELS_DOUBTED, LABELS_OUTLIVED)


@dataclass(frozen=True)
class Detector(Generic[Subject]):
    """One test of the label feed, with its sentence."""

    code: str
    template: str  # for `str.format`
    test: Callable[[Subject], Values | None]  # the template's values, or None if nothing is amiss
    finding: FindingKind = LABELS_DOUBTED  # how it is reported when a window is left as it was
    overrulable: bool = True  # `evaluate --accept-labels` sets it aside
    lasting: bool = False  # it describes the feed's shape by a value `share`, so accepting it covers later windows

    def detect(self, subject: Subject) -> Fact | None:
        """The suspicion, if the test finds one."""
        values = self.test(subject)
        return None if values is None else Fact(self.code, dict(values))
