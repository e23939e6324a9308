"""The paragraphs that several commands print."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import date
from typing import TYPE_CHECKING

from evalcore.reports.text import verdicts
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline, Mood
from evalcore.reports.text.words import counted, estimated, interval, listed, moment, number
from evalcore.rules.triggers.catalogue import BY_CODE

from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.config.schema import Config
    from evalcore.jobs.monitor.scoring import Scored
    from evalcore.rules.incidents.status import Situation
    from evalcore.rules.records.checks import Check, Finding
    from evalcore.rules.records.scorecards import Scorecard

_ACTIONS: dict[str, Mood] = {"pause": "bad", "review": "warn", "note": "plain"}


def gate(screen: Screen, situation: Situation, config: Config) -> None:
    headline, zone = verdicts.of_gate(situation), config.zone
    screen.headline(Headline(headline.mood, f"{headline.text}."))
    blocking = [each for each in situation.incidents if not each.override]
    for reason in situation.reasons if not blocking else ():
        screen.fact("Why", reason)
    if situation.open:
        screen.fact("Why", f"The batch of {situation.batch} has its permit.")
    until = f", until {moment(situation.until, zone)}" if situation.until else ""
    screen.fact("Since", f"{moment(situation.since, zone)}{until} ({zone.key})")
    screen.fact("Owner", situation.owner)
    screen.fact("Model", f"{situation.version}, threshold {situation.threshold:g}")
    for opened in situation.incidents:
        incident, evidence = opened.incident, opened.evidence
        screen.heading(f"Incident {incident.id} ({incident.rule}): {BY_CODE[incident.rule].title}")
        if opened.override:
            screen.item("  Override:   ", verdicts.of_override(opened.override, zone), "warn")
        screen.item("  Why:        ", incident.summary)
        screen.item("  To resume:  ", f"{opened.needs} {'MET' if evidence.met else 'NOT MET'}: {say(evidence.found)}")
        screen.item("  What to do: ", verdicts.what_to_do(opened))
        if opened.next_command != situation.next_command:
            screen.item("  Command:    ", opened.next_command, whole=True)


def alerts(screen: Screen, situation: Situation, told: Collection[str] = ()) -> None:
    raised = [alert for alert in verdicts.raised(situation) if alert.rule not in told]
    if raised:
        screen.heading("Needs a look")
    for alert in raised:
        screen.item(f"  {alert.state:<8}", f"{alert.rule}: {say(alert.message)} {verdicts.about(alert)}", "warn")
    if not told and (unknown := [alert.rule for alert in situation.alerts if alert.state == "unknown"]):
        screen.heading()
        screen.say(f"Not yet known, which is not the same as ok: {listed(unknown, len(unknown))}.")


def next_command(screen: Screen, situation: Situation) -> None:
    screen.heading()
    screen.item("Next:   ", situation.next_command, style="bold", whole=True)


def batch(screen: Screen, checked: Check, headline: Headline, released: bool | None) -> None:
    screen.headline(
        Headline(headline.mood, f"Batch of {checked.batch_date}, model {checked.version}: {headline.text}.")
    )
    screen.say(verdicts.of_list(checked, released))


def findings(screen: Screen, found: Sequence[Finding]) -> None:
    if found:
        screen.heading("Findings")
    for finding in found:
        screen.item(f"  {finding.action:<8}", finding.message, _ACTIONS[finding.action])


def scored(screen: Screen, labels: Scored) -> None:
    def span(days: Sequence[date]) -> str:
        return f"{counted(len(days), 'batch')} ({listed(days) if len(days) < 4 else f'{days[0]} to {days[-1]}'})"

    done = {"Scored": labels.scored, "Revised": labels.revised, "Scored the first days of": labels.early}
    said = [f"{verb} {span(days)}." for verb, days in done.items() if days] or ["Nothing new has matured."]
    screen.say(f"The labels are complete through {labels.complete_through}.", *said)
    findings(screen, labels.findings)


def scorecard(screen: Screen, card: Scorecard) -> None:
    screen.heading(f"Observed in {card.days} days (revision {card.revision})")
    screen.say(*verdicts.caveats(card))
    screen.heading()
    raw = card.confusion
    cells = [["Listed", f"{raw.tp:,}", f"{raw.fp:,}"], ["Not listed", f"{raw.fn:,}", f"{raw.tn:,}"]]
    screen.table(["Raw counts", "Churned", "Stayed"], cells)
    screen.heading()
    screen.table(
        ["", "Value", "95% interval", "Raw counts"],
        (
            [each.name, number(each.estimate.value, each.style), interval(each.estimate, each.style), each.rows]
            for each in verdicts.figures(card)
        ),
    )
    screen.heading("Expected, not observed")
    screen.say(f"Gain assumes that {verdicts.assumptions(card.economics)}.")
    screen.table(
        ["", "Precision", "Expected gain"],
        ([name, estimated(precision), estimated(gain, "whole")] for name, precision, gain in verdicts.rivals(card)),
    )
