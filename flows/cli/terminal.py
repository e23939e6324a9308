"""What the commands print for people: the verdict first, then why, then the next command."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from evalcore.reports.text import verdicts
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline, Mood
from evalcore.reports.text.words import counted, counts, estimated, moment, number

from . import terminal_parts as parts
from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.config.schema import Config
    from evalcore.jobs.admin.init import Proposal
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.jobs.monitor.backfill import Backfill
    from evalcore.jobs.monitor.check import CheckResult
    from evalcore.jobs.monitor.evaluate import Evaluation
    from evalcore.jobs.publish.show import Shown
    from evalcore.reports.text.audit_log import Event
    from evalcore.rules.incidents.status import Situation
    from evalcore.rules.records.analyses import Effect, Replay, ThresholdAdvice


def status(situation: Situation, config: Config) -> None:
    screen = Screen()
    parts.gate(screen, situation, config)
    parts.alerts(screen, situation)
    parts.next_command(screen, situation)


def check(result: CheckResult, config: Config) -> None:
    screen, situation = Screen(), result.situation
    if situation:
        parts.gate(screen, situation, config)
        screen.heading()
    # A closed gate does not tell whether the list went out earlier in the week.
    released = (result.open and all(each.code != "already_released" for each in result.check.findings)) or None
    parts.batch(screen, result.check, verdicts.of_check(result.check, released), released)
    screen.say(verdicts.expectation(result.check))
    parts.findings(screen, result.check.findings)
    if situation:
        parts.alerts(screen, situation, told={"drift", "batch_review", "late_delivery"})
        parts.next_command(screen, situation)
        screen.fact("Report", result.report, whole=True)
    else:
        screen.say("A past Sunday is only measured: this check opens no contact and no incident.")
        screen.report(result.report)


def evaluation(result: Evaluation, config: Config) -> None:
    screen = Screen()
    parts.gate(screen, result.situation, config)
    screen.heading()
    parts.scored(screen, result.labels)
    parts.alerts(screen, result.situation)
    parts.next_command(screen, result.situation)
    screen.fact("Report", result.report, whole=True)


def backfill(result: Backfill) -> None:
    screen = Screen()
    others = {"already stored": result.unchanged, "broken": result.broken, "could not be read": result.unread}
    said = "".join(f"; {len(days):,} {name}" for name, days in others.items() if days)
    mood: Mood = "warn" if result.broken or result.unread else "good"
    screen.headline(Headline(mood, f"Backfilled {counted(len(result.checked), 'Sunday')}{said}."))
    for day, reason in result.broken.items():
        screen.item(f"  {day}  ", reason, "bad")
    for day, reason in result.differing.items():
        screen.item(f"  {day}  ", reason, "warn")
    parts.scored(screen, result.labels)
    screen.say("A backfill only measures: it issued no permit, opened no incident and sent nothing.")
    screen.report(result.report)


def show(shown: Shown, config: Config) -> None:
    screen, card = Screen(), shown.scorecard
    headline = verdicts.of_batch(shown.check, shown.released, card, config.precision_floor)
    parts.batch(screen, shown.check, headline, shown.released)
    if card:
        screen.say(verdicts.of_scorecard(card, config.precision_floor))
    else:
        screen.say(verdicts.of_waiting(shown.check, shown.labels_due, config.labels.horizon_days))
        screen.say(verdicts.expectation(shown.check))
        screen.say(verdicts.early_look(shown.early, config.labels.horizon_days) if shown.early else "")
    parts.findings(screen, shown.check.findings)
    if card:
        parts.scorecard(screen, card)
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
        ["Threshold", "List", "Most", "Precision", "Expected gain"],
        (
            [
                name,
                number(each.size, "whole"),
                f"{each.largest:,}",
                number(each.precision.value),
                estimated(each.gain, "whole"),
            ]
            for name, each in verdicts.candidates(advice)
        ),
    )
    screen.heading(f"Each week, at the {'current' if advice.recommended is None else 'recommended'} threshold")
    screen.table(
        ["Sunday", "List", "Precision", "Raw counts", "Expected gain"],
        (
            [str(w.batch_date), f"{w.size:,}", estimated(w.precision), counts(w.precision), estimated(w.gain, "whole")]
            for w in advice.weeks
        ),
    )
    screen.heading()
    screen.say(f"Gain assumes that {verdicts.assumptions(advice.economics)}.")
    screen.report(found.report)


def effect(found: Reported[Effect]) -> None:
    screen, result = Screen(), found.result
    screen.headline(Headline(verdicts.of_effect(result).mood, say(result.summary)))
    if result.holdout_churn.denominator:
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
    parts.findings(screen, result.findings)
    screen.report(found.report)


def replay(found: Reported[Replay]) -> None:
    screen = Screen()
    screen.headline(Headline("plain", say(found.result.summary)))
    for event in found.result.events:
        screen.item(f"  {event.day}  {event.kind:<9}", f"{event.rule}: {say(event.message)}")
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
