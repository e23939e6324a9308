"""The gate, checks and batches as a terminal shows them: the verdict first, then why, then the next command."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import date
from itertools import groupby
from typing import TYPE_CHECKING

from evalcore.reports.text import verdicts
from evalcore.reports.text.sentences import counted, say
from evalcore.reports.text.verdicts import Headline, Mood
from evalcore.reports.text.words import clipped, estimated, interval, listed, moment, number
from evalcore.rules.contact.prices import floor_of
from evalcore.rules.incidents.advice import STATUS
from evalcore.rules.incidents.states import FINDING_STATES
from evalcore.rules.triggers.catalogue import BY_CODE

from .screen import Screen

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

    from evalcore.config.schema import Config
    from evalcore.jobs.monitor.backfill import Backfill
    from evalcore.jobs.monitor.check import CheckResult
    from evalcore.jobs.monitor.evaluate import Evaluation
    from evalcore.jobs.monitor.scoring import Scored
    from evalcore.jobs.publish.show import Shown
    from evalcore.reports.text.audit_log import Event
    from evalcore.rules.incidents.status import Situation
    from evalcore.rules.records.checks import Check, Finding
    from evalcore.rules.records.facts import Fact
    from evalcore.rules.records.scorecards import Scorecard

_MOOD_OF_ACTION: dict[str, Mood] = {"pause": "bad", "review": "warn", "note": "plain"}
_SHOWN_AS_FINDINGS = {"drift", "batch_review", "late_delivery"}  # `check` does not repeat these alerts
_MOST_ALIKE = 3  # broken batches that are named for one cause


def status(situation: Situation, zone: ZoneInfo) -> None:
    """Prints the gate, its incidents, the alerts and the next command. Times are in `zone`."""
    screen = Screen()
    _gate(screen, situation, zone)
    _alerts(screen, situation)
    _next_command(screen, situation)


def check(result: CheckResult, zone: ZoneInfo) -> None:
    """Prints a check and its findings and, if it was a live one, the gate."""
    screen, situation = Screen(), result.situation
    if situation:
        _gate(screen, situation, zone)
        screen.heading()
    released = None  # not known: behind a closed gate, the list may still have gone out earlier in the week
    if result.open and all(finding.code != "already_released" for finding in result.check.findings):
        released = True
    _batch(screen, result.check, verdicts.of_check(result.check, released), released=released)
    screen.say(verdicts.expectation(result.check))
    list_findings(screen, result.check.findings)
    if situation:
        _alerts(screen, situation, told=_SHOWN_AS_FINDINGS)
        _next_command(screen, situation)
        screen.labelled("Report", result.report, whole=True)
    else:
        screen.say("A past batch is only measured: this check opens no contact and no incident.")
        screen.report(result.report)


def evaluation(result: Evaluation, zone: ZoneInfo) -> None:
    """Prints the gate, and what an evaluation scored."""
    screen = Screen()
    _gate(screen, result.situation, zone)
    screen.heading()
    _scored(screen, result.labels)
    _alerts(screen, result.situation)
    _next_command(screen, result.situation)
    screen.labelled("Report", result.report, whole=True)


def backfill(result: Backfill) -> None:
    """Prints how many batches a backfill recorded, and names those that need a look."""
    screen = Screen()
    others = {"already stored": result.unchanged, "broken": result.broken, "could not be read": result.unread}
    asides = "".join(f"; {len(days):,} {name}" for name, days in others.items() if days)
    mood: Mood = "warn" if result.broken or result.unread or result.exclusion_faults else "good"
    screen.headline(Headline(mood, f"Backfilled {counted(len(result.checked), 'batch')}{asides}."))
    _broken(screen, result.broken)
    for day, reason in result.differing.items():
        screen.item(f"  {day}  ", reason, "warn")
    for fault in result.exclusion_faults:
        screen.item("  A live check would pause: ", fault, "warn")
    _scored(screen, result.labels)
    screen.say("A backfill only measures: it issued no permit, opened no incident and sent nothing.")
    screen.report(result.report)


def _broken(screen: Screen, broken: dict[date, Fact]) -> None:
    """A fault of the config breaks every batch alike, so a long run with one cause is cut short."""
    for _, alike in groupby(broken, key=lambda day: (broken[day].code, broken[day].values.get("column"))):
        days = list(alike)
        for day in days[:_MOST_ALIKE]:
            screen.item(f"  {day}  ", broken[day], "bad")
        if days[_MOST_ALIKE:]:
            screen.item("  ", f"The same goes for {len(days) - _MOST_ALIKE:,} more, up to {days[-1]}.", "bad")


def show(shown: Shown, config: Config) -> None:
    """Prints one batch, with its scorecard or else what is known so far."""
    screen, card = Screen(), shown.scorecard
    floor = floor_of(shown.check, config)
    headline = verdicts.of_batch(shown.check, shown.released, card, floor, later=shown.later)
    _batch(screen, shown.check, headline, released=shown.released)
    if shown.later:
        screen.say(verdicts.of_checking_again(shown.check, shown.later, config.zone))
    if card:
        screen.say(verdicts.of_scorecard(card, floor))
    else:
        screen.say(verdicts.of_waiting(shown.check, shown.labels_due, config.labels.horizon_days))
        screen.say(verdicts.expectation(shown.check))
        if shown.early:
            screen.say(verdicts.early_look(shown.early, config.labels.horizon_days))
    if shown.later:
        list_findings(screen, shown.later.findings, "Findings of the later check")
        list_findings(screen, shown.check.findings, "Findings of the earlier check")
    else:
        list_findings(screen, shown.check.findings)
    if card:
        _scorecard(screen, card)
    screen.report(shown.report)


def history(events: Sequence[Event], zone: ZoneInfo) -> None:
    """Prints one line for each event, so that grep can pick them."""
    screen = Screen()
    for event in events:
        text = f"{event.kind:<11} {event.text}"
        if event.by:
            text += f" (by {event.by})"
        screen.item(f"{moment(event.at, zone)}  ", text, whole=True)
    if not events:
        screen.say("Nothing is recorded yet.")


def _gate(screen: Screen, situation: Situation, zone: ZoneInfo) -> None:
    headline = verdicts.of_gate(situation)
    screen.headline(Headline(headline.mood, f"{headline.text}."))
    screen.labelled("Why", situation.why)
    until = f", until {moment(situation.until, zone)}" if situation.until else ""
    screen.labelled("Since", f"{moment(situation.since, zone)}{until} ({zone.key})")
    screen.labelled("Owner", situation.owner)
    screen.labelled("Model", f"{situation.version}, threshold {situation.threshold:g}")
    screen.labelled("Record", situation.record)
    for opened in situation.incidents:
        incident, evidence = opened.incident, opened.evidence
        screen.heading(f"Incident {incident.id}: {BY_CODE[incident.rule].title}")
        if opened.override:
            screen.item("  Override:   ", verdicts.of_override(opened.override, zone), "warn")
        screen.item("  Why:        ", incident.account)
        screen.item("  To resume:  ", f"{opened.needs} {'MET' if evidence.met else 'NOT MET'}: {say(evidence.found)}")
        screen.item("  What to do: ", opened.advice)
        if opened.next_command != situation.next_command:
            screen.item("  Command:    ", opened.next_command, whole=True)


def _alerts(screen: Screen, situation: Situation, told: Collection[str] = ()) -> None:
    raised = [alert for alert in verdicts.raised(situation) if alert.rule not in told]
    if raised:
        screen.heading("Needs a look")
    for alert in raised:
        step = situation.review_steps[alert.rule]
        screen.item("  ", f"{BY_CODE[alert.rule].title}. {say(alert.message)}")
        screen.item("    What to do: ", step.advice if alert.state == "firing" else verdicts.about(alert))
        if step.command not in (STATUS, situation.next_command):
            screen.item("    Command:    ", step.command, whole=True)
    unknown = sum(alert.state == "unknown" for alert in situation.alerts)
    if unknown and not told:
        screen.heading()
        screen.say(
            f"Unknown so far, which is not the same as fine: {counted(unknown, 'rule')}. The index has them all."
        )


def _next_command(screen: Screen, situation: Situation) -> None:
    screen.heading()
    if situation.state == "closed":  # an incident has given its own advice
        screen.labelled("To do", situation.advice)
    screen.item("Next:   ", situation.next_command, style="bold", whole=True)


def _batch(screen: Screen, checked: Check, headline: Headline, *, released: bool | None) -> None:
    screen.headline(
        Headline(headline.mood, f"Batch of {checked.batch_date}, model {checked.version}: {headline.text}.")
    )
    screen.say(verdicts.of_list(checked, released))
    screen.say(verdicts.list_rules(checked))


def list_findings(screen: Screen, findings: Sequence[Finding], heading: str = "Findings") -> None:
    """Prints each finding with its action."""
    if findings:
        screen.heading(heading)
    for finding in findings:
        screen.item(f"  {FINDING_STATES[finding.action]:<14}", finding.message, _MOOD_OF_ACTION[finding.action])


def _scored(screen: Screen, labels: Scored) -> None:
    screen.say(f"The labels are complete through {labels.complete_through}.")
    done = {"Scored": labels.scored, "Revised": labels.revised, "Scored the first days of": labels.early}
    for verb, batch_dates in done.items():
        if batch_dates:
            screen.say(f"{verb} {counted(len(batch_dates), 'batch')} ({_span(batch_dates)}).")
    if not any(done.values()):
        screen.say("Nothing new has matured.")
    list_findings(screen, labels.findings)


def _span(days: Sequence[date]) -> str:
    return listed(days) if len(days) < 4 else f"{days[0]} to {days[-1]}"


def _scorecard(screen: Screen, card: Scorecard) -> None:
    screen.heading(f"Observed in {card.days} days (revision {card.revision})")
    screen.say(*verdicts.caveats(card))
    screen.heading()
    raw = card.confusion
    cells = [["Listed", f"{raw.tp:,}", f"{raw.fp:,}"], ["Not listed", f"{raw.fn:,}", f"{raw.tn:,}"]]
    screen.table(["Raw counts", "Churned", "Stayed"], cells)
    screen.heading()
    rows = []
    for figure in verdicts.figures(card):
        estimate, style = figure.estimate, figure.style
        rows.append([figure.name, number(estimate.value, style), interval(estimate, style), figure.rows])
    screen.table(["", "Value", "95% interval", "Raw counts"], rows)
    screen.heading("Expected, not observed")
    screen.say(f"Gains assume that {verdicts.assumptions(card.economics)}. {verdicts.counted_contacts(card)}")
    screen.table(
        ["", "Precision", "Expected gain"],
        ([name, estimated(precision), estimated(gain, "whole")] for name, precision, gain in verdicts.rivals(card)),
    )
    rows = []
    for group in card.slices:
        if group.confusion and group.gain:
            errors = [f"{group.confusion.fp:,}", f"{group.confusion.fn:,}"]
            rows.append([clipped(f"{group.column}: {group.label}"), *errors, estimated(group.gain, "whole")])
    if rows:
        screen.heading()
        screen.table(["Slice", "False alarms", "Missed", "Expected gain"], rows)
