"""The name under which each kind of record is stored, in the tables that hold several kinds.

The number is the version of the record's body. A class may be renamed, and may gain a field that has a default. Any
other change takes a new number here, and a migration.
"""

from evalcore.rules.records import journal, scorecards

JOURNAL: dict[str, type[journal.Entry]] = {
    "alert_change/1": journal.AlertChange,
    "approval/1": journal.Approval,
    "band/1": journal.Band,
    "contact_audit/1": journal.ContactAudit,
    "deployment_hold/1": journal.DeploymentHold,
    "incident/1": journal.Incident,
    "override/1": journal.Override,
    "payoff/1": journal.Payoff,
    "policy_change/1": journal.PolicyChange,
    "pruning/1": journal.Pruning,
    "recovery/1": journal.Recovery,
    "reference/1": journal.Reference,
    "resume/1": journal.Resume,
    "run_failure/1": journal.RunFailure,
    "screening/1": journal.Screening,
    "withdrawal/1": journal.Withdrawal,
}
MEASUREMENTS: dict[str, type] = {"early_score/1": scorecards.EarlyScore, "scorecard/1": scorecards.Scorecard}

NAME_OF: dict[type, str] = {kind: name for table in (JOURNAL, MEASUREMENTS) for name, kind in table.items()}


def analysis_names() -> dict[type, str]:
    """The name of each kind of analysis. Their classes are imported only here, as the gate needs none of them."""
    from evalcore.rules.records import analyses, comparisons, effect

    return {
        comparisons.Comparison: "comparison/1",
        effect.Effect: "effect/1",
        analyses.Replay: "replay/1",
        analyses.ThresholdAdvice: "threshold/1",
    }
