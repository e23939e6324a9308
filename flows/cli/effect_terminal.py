"""What `effect` prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalcore.reports.text.effect import of_effect
from evalcore.reports.text.sentences import say
from evalcore.reports.text.verdicts import Headline
from evalcore.reports.text.words import counts, estimated, number

from .terminal import list_findings
from .terminal_screen import Screen

if TYPE_CHECKING:
    from evalcore.jobs.analyses.keep import Reported
    from evalcore.rules.records.effect import Effect


def effect(reported: Reported[Effect]) -> None:
    """Prints what the holdout shows, beside what the config assumes."""
    screen, result = Screen(), reported.result
    screen.headline(Headline(of_effect(result).mood, say(result.summary)))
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
    list_findings(screen, result.findings)
    screen.report(reported.report)
