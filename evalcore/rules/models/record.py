"""A model's record: the batches and scorecards that it answers for."""

from collections.abc import Collection
from datetime import date

from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory, History, Journal
from evalcore.rules.records.journal import Incident, Resume
from evalcore.rules.records.scorecards import Scorecard


def judged_batches(history: CheckHistory, version: str) -> list[Check]:
    """The version's clean batches, and those released under an override, since they reached customers."""
    own = [check for check in history.batches.values() if check.version == version]
    return [check for check in own if check.clean or check.batch_date in history.released]


def matured(history: History, version: str) -> list[Scorecard]:
    """The scorecards of a version's judged batches, oldest first, doubted ones included.

    After a change of the horizon, those that have not been scored again count no longer.
    """
    cards = [history.scorecards.get(check.id) for check in judged_batches(history, version)]
    return [card for card in cards if card and card.days == history.horizon_days]


def trusted_scorecards(history: History, version: str) -> list[Scorecard]:
    """The matured ones whose labels are not in doubt."""
    return [card for card in matured(history, version) if not card.doubt]


def judged_from(history: Journal, rules: Collection[str], version: str | None = None) -> date:
    """Once an incident of these rules is resumed on a fix, the batches from before the fix no longer count."""
    incidents = [incident for incident in history.entries(Incident) if incident.rule in rules]
    numbers = {incident.id for incident in incidents if version in (None, incident.version)}
    starts = [resume.judge_from for resume in history.entries(Resume) if resume.incident in numbers]
    return max(filter(None, starts), default=date.min)
