"""The earlier batches that a new one is held against."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

from evalcore.rules.models.approvals import withdrawn_versions
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import CheckHistory, Journal
from evalcore.rules.records.journal import Reference
from evalcore.rules.schedule import WEEK

REFERENCE_BATCHES = 4  # weekly ones; or daily ones over the same span
_LONGEST_FORMING = WEEK * 8  # so three monthly batches are enough
_FEWEST_CLEAN = 2


@dataclass(frozen=True)
class Precedents:
    """The stored batches that a check needs. Of `rankings` and `rosters`, it uses the first that can be read."""

    reference: tuple[Check, ...]  # for the features' drift; empty until the programme has one
    score_reference: tuple[Check, ...]  # for the score's; empty until the version has one
    recent: tuple[Check, ...]  # the last few clean batches of any version, oldest first
    usual: tuple[Check, ...]  # for blanks and spread: the reference, or the best stand-in so far
    rankings: tuple[Check, ...]  # for the same customers' scores: the likeliest to be like it first
    rosters: tuple[Check, ...]  # for the ids, newest first


def recorded_reference(history: Journal, version: str | None) -> Reference | None:
    """The reference that stands for this version's scores or, with None, for the programme."""
    pins = _pins(history)
    if version is None and pins:
        return pins[-1]
    own = [reference for reference in history.entries(Reference) if reference.version == version]
    return own[-1] if own else None


def reference_of(history: CheckHistory, version: str | None) -> tuple[Check, ...]:
    """The checks of that reference, oldest first. Empty until there is one."""
    return _checks_of(recorded_reference(history, version), history)


def newly_formed(history: CheckHistory, now: datetime) -> list[Reference]:
    """The references to record once the newest check is in. A backfill that changes a reference forms it again."""
    newest = history.checks[-1]
    versions = {check.version for check in history.checks if check.batch_date == newest.batch_date}
    references = []
    for version in (None, *sorted(versions)):
        standing = recorded_reference(history, version)
        if standing and (standing.by or newest.batch_date > standing.formed_through):
            continue
        formed = _first_batches(history, version, now)
        if formed and (standing is None or replace(standing, at=now) != formed):
            references.append(formed)
    return references


def _first_batches(history: CheckHistory, version: str | None, now: datetime) -> Reference | None:
    """The clean ones among the first four weeks' batches, or among as many as it takes to have two clean ones.

    A broken week does not keep the reference open, since the next week would then join it unchecked.
    """
    clean: dict[date, int] = {}
    own = [check for check in history.batches.values() if version in (None, check.version)]
    for count, check in enumerate(own, 1):
        if check.clean:
            clean[check.batch_date] = check.id
        span = check.batch_date - own[0].batch_date
        four_weeks = count >= REFERENCE_BATCHES and span >= WEEK * (REFERENCE_BATCHES - 1)
        if (four_weeks or span >= _LONGEST_FORMING) and len(clean) >= _FEWEST_CLEAN:
            return Reference(now, version, clean, formed_through=check.batch_date)
    return None


def pinned_checks(history: CheckHistory) -> list[Check]:
    """Every check that a person has pinned, and so vouched for, whatever its findings."""
    return [history.checks_by_id[check_id] for pin in _pins(history) for check_id in pin.checks.values()]


def clean_batches(history: CheckHistory) -> list[Check]:
    """The checks of record whose data is sound, oldest first."""
    return [check for check in history.batches.values() if check.clean]


def precedents(history: CheckHistory, version: str, batch_date: date) -> Precedents:
    """What the batch of `batch_date` is held against."""
    of_scores = recorded_reference(history, version)
    of_features = recorded_reference(history, None) or of_scores
    reference = _checks_of(of_features, history, judging=batch_date)
    recent = tuple(_clean_since(_pins(history), history, batch_date)[-REFERENCE_BATCHES:])
    return Precedents(
        reference=reference,
        score_reference=_checks_of(of_scores, history, judging=batch_date),
        recent=recent,
        usual=reference or recent,
        rankings=_rankings(history, version, batch_date),
        rosters=_rosters(history, batch_date),
    )


def _checks_of(reference: Reference | None, history: CheckHistory, judging: date = date.max) -> tuple[Check, ...]:
    """No batch is held against a reference that it helped to form."""
    if reference is None or judging <= reference.formed_through:
        return ()
    return tuple(history.checks_by_id[check_id] for check_id in reference.checks.values())


def _pins(history: Journal) -> list[Reference]:
    return [reference for reference in history.entries(Reference) if reference.by]


def _clean_since(pins: Sequence[Reference], history: CheckHistory, batch_date: date) -> list[Check]:
    """The clean batches before this date, from the last of these pins on. A pin says that earlier weeks are past."""
    start = min(pins[-1].checks) if pins else date.min
    return [check for check in clean_batches(history) if start <= check.batch_date < batch_date]


def _rankings(history: CheckHistory, version: str, batch_date: date) -> tuple[Check, ...]:
    """This version's last trusted batch, then the newest of any version that has not been rolled back.

    A rollback also takes back the pins by which a person vouched for the withdrawn version's ranking.
    """
    withdrawn = withdrawn_versions(history) - {version}
    pins = [pin for pin in _pins(history) if pin.version not in withdrawn]
    pinned = _checks_of(pins[-1], history, judging=batch_date) if pins else ()
    trusted = [check for check in pinned if check.batch_date <= batch_date] + _clean_since(pins, history, batch_date)
    newest_first = sorted(trusted, key=lambda check: (check.batch_date, check.id), reverse=True)
    own = [check for check in newest_first if check.version == version][:1]
    standing = [check for check in newest_first if check.version not in withdrawn] or newest_first
    return (*own, *standing[:REFERENCE_BATCHES])


def _rosters(history: CheckHistory, batch_date: date) -> tuple[Check, ...]:
    """The last few batches whose ids are trusted: the clean, the released and the pinned."""
    trusted = [check for check in pinned_checks(history) if check.batch_date <= batch_date]
    for day, check in history.batches.items():
        if day < batch_date and (check.clean or day in history.released):
            trusted.append(check)
    trusted.sort(key=lambda check: (check.batch_date, check.id), reverse=True)
    return tuple(trusted[:REFERENCE_BATCHES])
