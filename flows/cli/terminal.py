"""What the commands print for people: the verdict first, then why, then the next command."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

from evalcore.reports import verdicts
from evalcore.reports.verdicts import Headline, Mood
from evalcore.reports.words import counted, counts, estimated, interval, listed, moment, number
from evalcore.rules.advice import ADVICE

from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.config import Config
    from evalcore.jobs.analysis import Reported
    from evalcore.jobs.backfill import Backfill
    from evalcore.jobs.check import CheckResult
    from evalcore.jobs.evaluate import Evaluation
    from evalcore.jobs.init import Proposal
    from evalcore.jobs.scoring import Scored
    from evalcore.jobs.show import Shown
    from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice
    from evalcore.rules.records.checks import Check, Finding
    from evalcore.rules.records.scorecards import Scorecard
    from evalcore.rules.situation import Situation
    from evalcore.rules.trail import Event

_ACTIONS: dict[str, Mood] = {"pause": "bad", "review": "warn", "note": "plain"}


def status(situation: Situation, config: Config) -> None:
    screen = Screen()
    _gate(screen, situation, config)
    _alerts(screen, situation)
    _next(screen, situation)


def check(result: CheckResult, config: Config) -> None:
    screen, situation = Screen(), result.situation
    if situation:
        _gate(screen, situation, config)
        screen.heading()
    _batch(screen, result.check, result.open)
    screen.say(verdicts.expectation(result.check))
    _findings(screen, result.check.findings)
    if situation:
        _alerts(screen, situation, told={"drift", "batch_review", "late_delivery"})
        _next(screen, situation)
        screen.fact("Report", result.report, whole=True)
    else:
        screen.say("A past Sunday is only measured: this check opens no contact and no incident.")
        screen.report(result.report)


def evaluation(result: Evaluation, config: Config) -> None:
    screen = Screen()
    _gate(screen, result.situation, config)
    screen.heading()
    _scored(screen, result.labels)
    _alerts(screen, result.situation)
    _next(screen, result.situation)
    screen.fact("Report", result.report, whole=True)


def backfill(result: Backfill) -> None:
    screen = Screen()
    others = {"already stored": result.unchanged, "broken": result.broken, "could not be read": result.unread}
    said = "".join(f"; {len(days):,} {name}" for name, days in others.items() if days)
    mood: Mood = "warn" if result.broken or result.unread else "good"
    screen.headline(Headline(mood, f"Backfilled {counted(len(result.checked), 'Sunday')}{said}."))
    for day, reason in result.broken.items():
        screen.item(f"  {day}  ", reason, "bad")
    _scored(screen, result.labels)
    screen.say("A backfill only measures: it issued no permit, opened no incident and sent nothing.")
    screen.report(result.report)


def show(shown: Shown, config: Config) -> None:
    screen, card = Screen(), shown.scorecard
    _batch(screen, shown.check, shown.released)
    if card:
        screen.say(verdicts.of_scorecard(card, config.precision_floor))
    else:
        screen.say(verdicts.of_waiting(shown.check, shown.labels_due, config.labels.horizon_days))
        screen.say(verdicts.expectation(shown.check))
        screen.say(verdicts.early_look(shown.early, config.labels.horizon_days) if shown.early else "")
    _findings(screen, shown.check.findings)
    if card:
        _scorecard(screen, card)
    screen.report(shown.report)


def history(events: Sequence[Event], config: Config) -> None:
    """One line an event, for grep."""
    screen = Screen()
    for event in events:
        text = f"{event.kind:<11} {event.text}" + (f" (by {event.by})" if event.by else "")
        screen.item(f"{moment(event.at, config.zone)}  ", text, whole=True)
    if not events:
        screen.say("Nothing is recorded yet.")


def threshold(found: Reported[ThresholdAdvice]) -> None:
    screen, advice = Screen(), found.result
    screen.headline(Headline("plain", advice.summary))
    screen.say(verdicts.to_adopt(advice))
    screen.heading("Neighbouring thresholds, in weekly means")
    screen.table(
        ["Threshold", "List", "Largest", "Precision", "Expected gain"],
        (
            [
                name,
                number(each.size, "whole"),
                f"{each.largest:,}",
                estimated(each.precision),
                estimated(each.gain, "whole"),
            ]
            for name, each in verdicts.candidates(advice)
        ),
    )
    screen.heading(f"Each week, at the {'current' if advice.recommended is None else 'recommended'} threshold")
    screen.table(
        ["Sunday", "List", "Precision", "Raw counts", "Expected gain"],
        (
            [str(w.sunday), f"{w.size:,}", estimated(w.precision), counts(w.precision), estimated(w.gain, "whole")]
            for w in advice.weeks
        ),
    )
    screen.heading()
    screen.say(f"Gain assumes that {verdicts.assumptions(advice.economics)}.")
    screen.report(found.report)


def effect(found: Reported[Effect]) -> None:
    screen, result = Screen(), found.result
    screen.headline(Headline(verdicts.of_effect(result).mood, result.summary))
    screen.heading()
    assumed = number(result.economics.save_rate, "percent")
    screen.table(
        ["", "By the holdout (95% interval)", "Churners", "Assumed"],
        [
            ["Churn, contact arm", estimated(result.contact_churn, "percent"), counts(result.contact_churn), ""],
            ["Churn, holdout", estimated(result.holdout_churn, "percent"), counts(result.holdout_churn), ""],
            ["Points prevented", estimated(result.difference, "points"), "", ""],
            ["Save rate", estimated(result.save_rate, "percent"), "", assumed],
            [
                "Net gain a contact",
                estimated(result.net_gain, "money"),
                "",
                number(result.assumed_net_gain.value, "money"),
            ],
        ],
    )
    _findings(screen, result.findings)
    screen.report(found.report)


def replay(found: Reported[Replay]) -> None:
    screen = Screen()
    screen.headline(Headline("plain", found.result.summary))
    for event in found.result.events:
        screen.item(f"  {event.day}  {event.kind:<9}", f"{event.rule}: {event.message}")
    screen.report(found.report)


def proposal(proposed: Proposal) -> None:
    screen, columns = Screen(), proposed.columns
    screen.item("", f"Wrote {proposed.path}.", style="bold", whole=True)
    chosen = {
        "Customer id": [columns.customer_id],
        "Score": [columns.score],
        "Model version": [columns.model_version],
        "Submitted list": [columns.listed],
        "Features as of": [columns.features_as_of],
        "Numeric": columns.numeric,
        "Categorical": columns.categorical,
        "Left out": [f"{each.column} ({each.reason})" for each in columns.left_out],
    }
    for label, found in chosen.items():
        if any(found):
            screen.item(f"  {label + ':':<16}", ", ".join(filter(None, found)))
    screen.heading("Before the first check")
    for place, sentence in enumerate(proposed.to_edit, 1):
        screen.item(f"  {place}. ", sentence)
    screen.heading()
    screen.fact("Next", "churnwatch check", whole=True)


def _gate(screen: Screen, situation: Situation, config: Config) -> None:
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
        screen.heading(f"Incident {incident.id} ({incident.rule}): {ADVICE[incident.rule].title}")
        if opened.override:
            screen.item("  Override:   ", verdicts.of_override(opened.override, zone), "warn")
        screen.item("  Why:        ", incident.summary)
        screen.item("  To resume:  ", f"{evidence.needs} {'MET' if evidence.met else 'NOT MET'}: {evidence.found}")
        screen.item("  What to do: ", verdicts.what_to_do(opened))
        if opened.next_command != situation.next_command:
            screen.item("  Command:    ", opened.next_command, whole=True)


def _alerts(screen: Screen, situation: Situation, told: frozenset[str] | set[str] = frozenset()) -> None:
    raised = [alert for alert in verdicts.raised(situation) if alert.rule not in told]
    if raised:
        screen.heading("Needs a look")
    for alert in raised:
        screen.item(f"  {alert.state:<8}", f"{alert.rule}: {alert.message} {verdicts.about(alert)}", "warn")
    if not told and (unknown := [alert.rule for alert in situation.alerts if alert.state == "unknown"]):
        screen.heading()
        screen.say(f"Not yet known, which is not the same as ok: {listed(unknown, len(unknown))}.")


def _next(screen: Screen, situation: Situation) -> None:
    screen.heading()
    screen.item("Next:   ", situation.next_command, style="bold", whole=True)


def _batch(screen: Screen, checked: Check, released: bool) -> None:
    headline = verdicts.of_check(checked, released)
    screen.headline(Headline(headline.mood, f"Batch of {checked.sunday}, model {checked.version}: {headline.text}."))
    screen.say(verdicts.of_list(checked, released))


def _findings(screen: Screen, findings: Sequence[Finding]) -> None:
    if findings:
        screen.heading("Findings")
    for finding in findings:
        screen.item(f"  {finding.action:<8}", finding.message, _ACTIONS[finding.action])


def _scored(screen: Screen, labels: Scored) -> None:
    def span(days: Sequence[date]) -> str:
        return f"{counted(len(days), 'batch')} ({listed(days) if len(days) < 4 else f'{days[0]} to {days[-1]}'})"

    done = {"Scored": labels.scored, "Revised": labels.revised, "Scored the first days of": labels.early}
    said = [f"{verb} {span(days)}." for verb, days in done.items() if days] or ["Nothing new has matured."]
    screen.say(f"The labels are complete through {labels.complete_through}.", *said)
    _findings(screen, labels.findings)


def _scorecard(screen: Screen, card: Scorecard) -> None:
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
