"""Which model version may be released, at which threshold, and which batches it is compared with."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from evalcore.config.schema import Config
from evalcore.rules.records.checks import UNVERSIONED, Check
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, Incident, Override, PolicyChange, Resume
from evalcore.rules.records.scorecards import Scorecard

REFERENCE_BATCHES = 4
_FEWEST_CLEAN = 2


@dataclass(frozen=True)
class Precedents:
    """The stored batches that a new one is held against."""

    reference: tuple[Check, ...]  # for drift; empty until the version has one
    usual: tuple[Check, ...]  # for blanks and spread: the reference, or the best stand-in so far
    recent: tuple[Check, ...]  # the last few clean batches of any version, oldest first
    rankings: tuple[Check, ...]  # to compare the same customers' scores with: the first whose rows can be read
    rosters: tuple[Check, ...]  # the same for the ids


def approved_version(history: History) -> str | None:
    """The version that may be released: the last one approved, or else the first seen in a batch fit for use."""
    if approval := history.latest(Approval):
        return approval.version
    overridden = {override.incident for override in history.entries(Override)}
    vouched = {incident.check_id for incident in history.entries(Incident) if incident.id in overridden}
    return next((check.version for check in history.checks if check.clean or check.id in vouched), None)


def current_version(history: History) -> str:
    """The version under judgement. Before any is adopted, that of the newest clean batch."""
    if approval := history.latest(Approval):
        return approval.version
    return next((check.version for check in reversed(clean_batches(history))), UNVERSIONED)


def rollback_target(history: History) -> str | None:
    """The version that was approved before this one. One that has been rolled back is not offered again."""
    standing: list[str] = []
    for approval in history.entries(Approval):
        if approval.kind == "rollback" and approval.version in standing:
            del standing[standing.index(approval.version) :]
        standing = [*(version for version in standing if version != approval.version), approval.version]
    return standing[-2] if len(standing) > 1 else None


def threshold_of(history: History, config: Config, version: str) -> float:
    """A version's recorded threshold, unless the config's has been edited since it became the approved one."""
    approvals = [approval for approval in history.entries(Approval) if approval.version == version]
    if not approvals:
        return config.contact.threshold
    approval = approvals[-1]
    if approval is history.latest(Approval):
        later = [each.policy for each in history.entries(PolicyChange) if each.at > approval.at]
        edited = any(each["contact"]["threshold"] != approval.configured_threshold for each in (*later, config.policy))
        return config.contact.threshold if edited else approval.threshold
    released = [check for check in history.batches.values() if check.batch_date in history.released]
    used = [check.threshold for check in released if check.version == version and check.at >= approval.at]
    return used[-1] if used else approval.threshold


def pinned_reference(history: History, version: str) -> dict[date, int]:
    pins = [each.reference for each in history.entries(Approval) if each.version == version and each.reference]
    return pins[-1] if pins else {}


def clean_batches(history: History, version: str | None = None) -> list[Check]:
    return [check for check in history.batches.values() if check.clean and version in (None, check.version)]


def pinned_checks(history: History) -> list[Check]:
    """Every check that a person has pinned, and so vouched for, whatever its findings."""
    pinned = {check_id for approval in history.entries(Approval) for check_id in approval.reference.values()}
    return [check for check in history.checks if check.id in pinned]


def reference_of(history: History, version: str, before: date = date.max) -> tuple[Check, ...]:
    """The pinned batches, or else the clean ones among the version's first four, once those all lie `before`.

    A broken week does not keep the reference open, or the next week would join it unchecked. It takes two clean ones.
    """
    if pinned := pinned_reference(history, version):
        return tuple(_pinned(history, batch_date, seen, before) for batch_date, seen in pinned.items())
    own = [check for check in history.batches.values() if check.version == version and check.batch_date < before]
    clean: list[Check] = []
    for count, check in enumerate(own, 1):
        if check.clean:
            clean.append(check)
        if count >= REFERENCE_BATCHES and len(clean) >= _FEWEST_CLEAN:
            return tuple(clean)
    return ()


def _pinned(history: History, batch_date: date, seen: int, before: date) -> Check:
    """A file delivered after the pin takes its place only by passing, and is never its own reference."""
    standing = history.batches[batch_date]
    if standing.clean and batch_date != before:
        return standing
    return next((check for check in history.checks if check.id == seen), standing)


def precedents(history: History, version: str, batch_date: date) -> Precedents:
    """What the batch of `sunday` is held against."""
    pins = pinned_reference(history, version)
    since = min(pins, default=date.min)  # a pin says that earlier weeks are past
    earlier = [check for check in clean_batches(history) if since <= check.batch_date < batch_date]
    reference = reference_of(history, version, before=batch_date)
    own = tuple(check for check in earlier if check.version == version)
    recent = tuple(earlier[-REFERENCE_BATCHES:])
    vouched = [check for check in reference if pins and check.batch_date <= batch_date and check not in recent]
    rankings = sorted([*vouched, *recent], key=lambda check: (check.version == version, check.batch_date), reverse=True)
    return Precedents(reference, reference or own or recent, recent, tuple(rankings), _rosters(history, batch_date))


def _rosters(history: History, batch_date: date) -> tuple[Check, ...]:
    """The last few batches whose ids are trusted, newest first: the clean, the released and the pinned."""
    trusted = [check for check in pinned_checks(history) if check.batch_date <= batch_date]
    for day, check in history.batches.items():
        if day < batch_date and (check.clean or day in history.released):
            trusted.append(check)
    trusted.sort(key=lambda check: (check.batch_date, check.id), reverse=True)
    return tuple(trusted[:REFERENCE_BATCHES])


def judged_batches(history: History, version: str) -> list[Check]:
    """The clean ones, and those released under an override: whatever reached customers answers for itself."""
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


def judged_from(history: History, rules: Collection[str], version: str | None = None) -> date:
    """Once an incident of these rules is resumed on a fix, the batches from before the fix no longer count."""
    ids = {each.id for each in history.entries(Incident) if each.rule in rules and version in (None, each.version)}
    starts = (each.judge_from for each in history.entries(Resume) if each.incident in ids)
    return max(filter(None, starts), default=date.min)
