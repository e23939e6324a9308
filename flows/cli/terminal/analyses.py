"""What `threshold` and `replay` print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalcore.reports.text import thresholds, verdicts
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import counts, estimated, number
from evalcore.rules.triggers.catalogue import BY_CODE

from .screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.rules.records.analyses import Replay, ThresholdAdvice


def threshold(advice: ThresholdAdvice, report: str | None) -> None:
    """Prints the advice, the neighbouring thresholds, and each batch under it. A what-if has no `report`."""
    screen = Screen()
    screen.headline(Headline("plain", advice.summary))
    screen.say(thresholds.to_adopt(advice) if report else "This is a what-if: nothing is stored.")
    screen.heading("Neighbouring thresholds, as means for one batch")
    rows = []
    for name, candidate in thresholds.candidates(advice):
        figures = [number(candidate.contacts, "whole"), number(candidate.precision.value)]
        rows.append([name, *figures, estimated(candidate.gain, "whole"), thresholds.advantage(candidate, advice)])
    screen.table(["Threshold", "Contacts", "Precision", "Expected gain", "Over the current"], rows)
    screen.heading(f"Each batch, at the {'current' if advice.recommended is None else 'advised'} threshold")
    rows = []
    for batch in advice.weeks:
        sizes = [f"{batch.size:,}", number(batch.contacts, "whole")]
        precision = [estimated(batch.precision), counts(batch.precision)]
        rows.append([str(batch.batch_date), *sizes, *precision, estimated(batch.gain, "whole")])
    screen.table(["Batch", "List", "Contacts", "Precision", "Raw counts", "Expected gain"], rows)
    screen.heading()
    screen.say(thresholds.policy(advice), f"Gain assumes that {verdicts.assumptions(advice.economics)}.")
    if report:
        screen.report(report)


def replay(reported: Reported[Replay]) -> None:
    """Prints each warning and pause of a replay."""
    screen = Screen()
    screen.headline(Headline("plain", say(reported.result.summary)))
    for event in reported.result.events:
        screen.item(f"  {event.day}  {event.kind:<9}", f"{BY_CODE[event.rule].title}. {say(event.message)}")
    screen.report(reported.report)
