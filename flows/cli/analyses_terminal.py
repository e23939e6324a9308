"""What `threshold` and `replay` print."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalcore.reports.text import thresholds, verdicts
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import counts, estimated, number

from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.rules.records.analyses import Replay, ThresholdAdvice


def threshold(reported: Reported[ThresholdAdvice]) -> None:
    """Prints the recommended threshold, its neighbours, and each week under it."""
    screen, advice = Screen(), reported.result
    screen.headline(Headline("plain", advice.summary))
    screen.say(thresholds.to_adopt(advice))
    screen.heading("Neighbouring thresholds, in weekly means")
    rows = []
    for name, candidate in thresholds.candidates(advice):
        sizes = [number(candidate.size, "whole"), f"{candidate.largest:,}"]
        rows.append([name, *sizes, number(candidate.precision.value), estimated(candidate.gain, "whole")])
    screen.table(["Threshold", "List", "Most", "Precision", "Expected gain"], rows)
    screen.heading(f"Each week, at the {'current' if advice.recommended is None else 'recommended'} threshold")
    rows = []
    for week in advice.weeks:
        precision = [estimated(week.precision), counts(week.precision)]
        rows.append([str(week.batch_date), f"{week.size:,}", *precision, estimated(week.gain, "whole")])
    screen.table(["Sunday", "List", "Precision", "Raw counts", "Expected gain"], rows)
    screen.heading()
    screen.say(f"Gain assumes that {verdicts.assumptions(advice.economics)}.")
    screen.report(reported.report)


def replay(reported: Reported[Replay]) -> None:
    """Prints each warning and pause of a replay."""
    screen = Screen()
    screen.headline(Headline("plain", say(reported.result.summary)))
    for event in reported.result.events:
        screen.item(f"  {event.day}  {event.kind:<9}", f"{event.rule}: {say(event.message)}")
    screen.report(reported.report)
