"""The lists that the model in use answers for. They are one stream, whichever versions made them."""

from collections.abc import Collection, Iterable
from datetime import date

from evalcore.rules.models.approvals import current_version, ever_approved, withdrawn_versions
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory, History, Journal
from evalcore.rules.records.journal import Incident, Resume
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import DAY

_QUARTER = DAY * 92
_ROUTINE_VERSIONS = 4  # so many in a quarter mean that the model is retrained as a routine


def stream_of(history: CheckHistory) -> list[Check]:
    """The judged batches, oldest first, less those of versions that were rolled back or never let into use.

    Backfilled history has no recorded rollbacks. There, a return to an earlier version counts as one.
    """
    approved, withdrawn = ever_approved(history), withdrawn_versions(history)
    stream: list[Check] = []
    for check in judged_batches(history):
        refused = check.live and bool(approved) and check.version not in approved
        if refused or check.version in withdrawn:
            continue
        if any(earlier.version == check.version for earlier in reversed(stream)):
            while stream[-1].version != check.version and stream[-1].batch_date < history.live_from:
                stream.pop()
        stream.append(check)
    return stream


def champion_batches(history: CheckHistory) -> list[Check]:
    """The batches that show how the model in use does: those of its version.

    A version that is replaced every month or sooner never has a matured batch. There, they are the whole stream.
    """
    stream = stream_of(history)
    lately = [check for check in stream if stream[-1].batch_date - check.batch_date <= _QUARTER]
    if len({check.version for check in lately}) >= _ROUTINE_VERSIONS:
        return stream
    return judged_batches(history, current_version(history))


def judged_batches(history: CheckHistory, version: str | None = None) -> list[Check]:
    """The clean batches, and those released under an override, since they reached customers. Of one version, or all."""
    checks = [check for check in history.batches.values() if version in (None, check.version)]
    return [check for check in checks if check.clean or check.batch_date in history.released]


def matured(history: History, checks: Iterable[Check]) -> list[Scorecard]:
    """The scorecards of these batches, doubted ones included.

    After a change of the horizon, those that have not been scored again count no longer.
    """
    cards = [history.scorecards.get(check.id) for check in checks]
    return [card for card in cards if card and card.days == history.horizon_days]


def trusted_scorecards(history: History, version: str) -> list[Scorecard]:
    """One version's matured batches whose labels are not in doubt."""
    return [card for card in matured(history, judged_batches(history, version)) if not card.doubt]


def judged_from(history: Journal, rules: Collection[str]) -> date:
    """Once an incident of these rules is resumed on a fix, the batches from before the fix no longer count."""
    numbers = {incident.id for incident in history.entries(Incident) if incident.rule in rules}
    starts = [resume.judge_from for resume in history.entries(Resume) if resume.incident in numbers]
    return max(filter(None, starts), default=date.min)
