"""Which model version may be released, and at which threshold."""

from itertools import takewhile

from evalcore.rules.records.checks import UNVERSIONED
from evalcore.rules.records.history import CheckHistory, GateHistory, Journal
from evalcore.rules.records.journal import Approval, Incident, Override, PolicyChange


def approved_version(history: CheckHistory) -> str | None:
    """The version that may be released: the last one approved.

    Before any is, it is the one in use: that of the first live batch that is fit for use. If there are backfilled
    batches and none of them is of that version, it is that of the newest clean one.
    """
    approval = history.latest(Approval)
    if approval:
        return approval.version
    backfilled = _backfilled_versions(history)
    overridden = {override.incident for override in history.entries(Override)}
    vouched = {incident.check_id for incident in history.entries(Incident) if incident.id in overridden}
    first_live = next((check.version for check in history.live_checks if check.clean or check.id in vouched), None)
    return backfilled[-1] if backfilled and first_live not in backfilled else first_live


def _backfilled_versions(history: CheckHistory) -> list[str]:
    """The version of each clean batch from before the programme went live, oldest first."""
    return [check.version for day, check in history.batches.items() if check.clean and day < history.live_from]


def earlier_versions(history: CheckHistory) -> set[str]:
    """The versions that a rollback may return to: those once approved, and those that backfills show in use before."""
    approved = approved_version(history)
    predecessors = set(takewhile(lambda version: version != approved, _backfilled_versions(history)))
    return (ever_approved(history) | (predecessors - {UNVERSIONED})) - {approved}


def ever_approved(history: Journal) -> set[str]:
    """Every version that has been the approved one."""
    return {approval.version for approval in history.entries(Approval)}


def withdrawn_versions(history: Journal) -> set[str]:
    """The versions that a rollback has taken back, and that nobody has approved again."""
    return ever_approved(history) - set(_succession(history))


def current_version(history: CheckHistory) -> str:
    """The version under judgement. Before any is adopted, that of the newest clean batch, or else of any."""
    approval = history.latest(Approval)
    if approval:
        return approval.version
    checks = [check for check in history.batches.values() if check.clean] or list(history.batches.values())
    return checks[-1].version if checks else UNVERSIONED


def rollback_target(history: Journal) -> str | None:
    """The version that was approved before this one. One that has been rolled back is not offered again."""
    succession = _succession(history)
    return succession[-2] if len(succession) > 1 else None


def _succession(history: Journal) -> list[str]:
    """The approved versions, oldest first. A rollback takes off the current one and all since its target."""
    succession: list[str] = []
    known: set[str] = set()
    for approval in history.entries(Approval):
        if approval.kind == "rollback" and approval.version not in known:  # backfilled, so older than all of them
            succession.clear()
        elif approval.kind == "rollback":
            returns_to = succession.index(approval.version) if approval.version in succession else -1
            del succession[returns_to:]
        elif approval.version in succession:
            succession.remove(approval.version)
        succession.append(approval.version)
        known.add(approval.version)
    return succession


def threshold_of(history: GateHistory, version: str, configured: float) -> float:
    """A version's recorded threshold, unless the `configured` one has been edited since it became the approved one."""
    approvals = [approval for approval in history.entries(Approval) if approval.version == version]
    if not approvals:
        return configured
    approval = approvals[-1]
    if approval is history.latest(Approval):
        later = [change for change in history.entries(PolicyChange) if change.at > approval.at]
        seen = {configured, *(change.policy["contact"]["threshold"] for change in later)}
        return approval.threshold if seen == {approval.configured_threshold} else configured
    released = [check for check in history.batches.values() if check.batch_date in history.released]
    used = [check.threshold for check in released if check.version == version and check.at >= approval.at]
    return used[-1] if used else approval.threshold
