"""What `effect` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalcore.reports.text.effect import of_effect
from evalcore.reports.text.words import clipped, counts, estimated, number

from .monitoring import list_findings
from .screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.rules.records.effect import Effect


def effect(reported: Reported[Effect]) -> None:
    """Prints what the holdout shows, beside what the config assumes."""
    screen, result = Screen(), reported.result
    if result.difference.value is not None:
        screen.headline(of_effect(result))
    screen.say(result.summary)
    if result.holdout_churn.denominator:
        screen.heading(f"Within {result.days} days")
        assumed = number(result.economics.save_rate, "percent")
        screen.table(
            ["", "By the holdout (95% interval)", "Churners", "Assumed"],
            [
                ["Churn, contact arm", estimated(result.contact_churn, "percent"), counts(result.contact_churn), ""],
                ["Churn, holdout", estimated(result.holdout_churn, "percent"), counts(result.holdout_churn), ""],
                ["Points prevented", estimated(result.difference, "points"), "", ""],
                ["Save rate", estimated(result.save_rate, "percent"), "", assumed],
                [
                    "Net gain a customer",
                    estimated(result.net_gain, "money"),
                    "",
                    number(result.assumed_net_gain.value, "money"),
                ],
            ],
        )
        _horizons(screen, result)
        _groups(screen, result)
    list_findings(screen, result.findings)
    screen.report(reported.report)


def _horizons(screen: Screen, result: Effect) -> None:
    screen.heading("Does it last?")
    rows = [
        [
            f"{horizon.days} days",
            number(horizon.contact_churn.value, "percent"),
            number(horizon.holdout_churn.value, "percent"),
            estimated(horizon.difference, "points"),
            number(horizon.contacts),
            estimated(horizon.net_gain, "money"),
        ]
        for horizon in result.horizons
    ]
    if rows:
        screen.table(["Churn by", "Contact", "Holdout", "Points prevented", "Contacts", "Net gain"], rows)
        screen.say("Contacts and net gain are for each customer of the contact arm.")
    for horizon in result.horizons:
        if horizon.left_out:
            screen.item(f"{horizon.days} days, in part: ", horizon.left_out)
    for unknown in result.unknown_horizons:
        screen.item(f"{unknown.days} days, unknown: ", unknown.reason)


def _groups(screen: Screen, result: Effect) -> None:
    if result.for_whom is None:
        return
    screen.heading("For whom?")
    screen.say(result.for_whom)
    rows = [
        [
            f"{clipped(group.column, 20)}: {clipped(group.label, 24)}",
            number((group.contact_churn.denominator or 0) + (group.holdout_churn.denominator or 0), "whole"),
            "too few to tell" if group.difference.value is None else estimated(group.difference, "points"),
            "" if group.responds == "cannot_tell" else group.responds,
        ]
        for group in result.groups
    ]
    if any(group.difference.value is not None for group in result.groups):
        screen.table(["", "Customers", "Points prevented", "Responds"], rows)
