"""The earlier batches that a new one is held against."""

from dataclasses import dataclass, replace
from datetime import date, datetime

from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory, Journal
from evalcore.rules.records.journal import Reference

REFERENCE_BATCHES = 4
_FEWEST_CLEAN = 2


@dataclass(frozen=True)
class Precedents:
    """The stored batches that a check needs. Of `rankings` and `rosters`, it uses the first that can be read."""

    reference: tuple[Check, ...]  # for drift; empty until the version has one
    recent: tuple[Check, ...]  # the last few clean batches of any version, oldest first
    usual: tuple[Check, ...]  # for blanks and spread: the reference, or the best stand-in so far
    rankings: tuple[Check, ...]  # for the same customers' scores: this version's first, then the newest first
    rosters: tuple[Check, ...]  # for the ids, newest first


def recorded_reference(history: Journal, version: str) -> Reference | None:
    """The reference that stands for this version."""
    own = [reference for reference in history.entries(Reference) if reference.version == version]
    return own[-1] if own else None


def reference_of(history: CheckHistory, version: str) -> tuple[Check, ...]:
    """The checks of the version's reference, oldest first. Empty until it has one."""
    reference = recorded_reference(history, version)
    return tuple(history.checks_by_id[check_id] for check_id in reference.checks.values()) if reference else ()


def newly_formed(history: CheckHistory, now: datetime) -> list[Reference]:
    """The references to record once the newest check is in. A backfill that changes a reference forms it again."""
    newest = history.checks[-1]
    versions = {check.version for check in history.checks if check.batch_date == newest.batch_date}
    references = []
    for version in sorted(versions):
        standing, formed = recorded_reference(history, version), _first_batches(history, version, now)
        if formed and (standing is None or (not standing.by and replace(standing, at=now) != formed)):
            references.append(formed)
    return references


def _first_batches(history: CheckHistory, version: str, now: datetime) -> Reference | None:
    """The clean ones among the version's first four batches, or among as many as it takes to have two clean ones.

    A broken week does not keep the reference open, since the next week would then join it unchecked.
    """
    clean: dict[date, int] = {}
    own = [check for check in history.batches.values() if check.version == version]
    for count, check in enumerate(own, 1):
        if check.clean:
            clean[check.batch_date] = check.id
        if count >= REFERENCE_BATCHES and len(clean) >= _FEWEST_CLEAN:
            return Reference(now, version, clean, formed_through=check.batch_date)
    return None


def pinned_checks(history: CheckHistory) -> list[Check]:
    """Every check that a person has pinned, and so vouched for, whatever its findings."""
    pins = [reference for reference in history.entries(Reference) if reference.by]
    return [history.checks_by_id[check_id] for pin in pins for check_id in pin.checks.values()]


def clean_batches(history: CheckHistory) -> list[Check]:
    """The checks of record whose data is sound, oldest first."""
    return [check for check in history.batches.values() if check.clean]


def precedents(history: CheckHistory, version: str, batch_date: date) -> Precedents:
    """What the batch of `batch_date` is held against."""
    recorded, reference = recorded_reference(history, version), reference_of(history, version)
    earlier = [check for check in clean_batches(history) if check.batch_date < batch_date]
    vouched: list[Check] = []
    if recorded and recorded.by:
        # A pin says that the weeks before it are past.
        earlier = [check for check in earlier if check.batch_date >= min(recorded.checks)]
        vouched = [check for check in reference if check.batch_date <= batch_date]
    elif recorded and batch_date <= recorded.formed_through:
        reference = ()
    recent = tuple(earlier[-REFERENCE_BATCHES:])
    own = tuple(check for check in earlier if check.version == version)
    rankings = [*recent, *(check for check in vouched if check not in recent)]
    rankings.sort(key=lambda check: (check.version == version, check.batch_date), reverse=True)
    return Precedents(
        reference=reference,
        recent=recent,
        usual=reference or own or recent,
        rankings=tuple(rankings),
        rosters=_rosters(history, batch_date),
    )


def _rosters(history: CheckHistory, batch_date: date) -> tuple[Check, ...]:
    """The last few batches whose ids are trusted: the clean, the released and the pinned."""
    trusted = [check for check in pinned_checks(history) if check.batch_date <= batch_date]
    for day, check in history.batches.items():
        if day < batch_date and (check.clean or day in history.released):
            trusted.append(check)
    trusted.sort(key=lambda check: (check.batch_date, check.id), reverse=True)
    return tuple(trusted[:REFERENCE_BATCHES])
