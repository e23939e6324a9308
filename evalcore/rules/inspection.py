"""The Sunday check: every instant rule applied to one delivery."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np

from evalcore.config import Config
from evalcore.rules import continuity, drift, quality, roster, steadiness, versions
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.cooldown import customers_in_cooldown, rehearsed_lists
from evalcore.rules.holdout import assignments
from evalcore.rules.listing import expected_precision, select
from evalcore.rules.profiles import profile as profile_of
from evalcore.rules.records.checks import UNVERSIONED, Check, ColumnDrift, Finding, Listing, Profile
from evalcore.rules.records.programme import Programme
from evalcore.rules.scorecard import gain

_ORDER = ("pause", "review", "note")

Head = Callable[[Check], Batch | None]


@dataclass(frozen=True)
class Archive:
    """What a check needs of earlier weeks, beside the programme."""

    listings: Mapping[int, Listing]  # of every release and every rehearsed list, by check id
    profiles: Callable[[Sequence[Check]], Sequence[Profile]]
    head: Head  # a batch's first rows, unless pruned or lost


@dataclass(frozen=True)
class Inspection:
    check: Check
    profile: Profile
    listing: Listing
    ids: tuple[str, ...]


def inspect(
    delivery: Delivery,
    digest: str,
    sunday: date,
    *,
    live: bool,
    now: datetime,
    programme: Programme,
    archive: Archive,
    config: Config,
) -> Inspection:
    batch, score = delivery.batch, config.batches.score
    version = next(filter(None, delivery.versions), UNVERSIONED)
    precedents = versions.precedents(programme, version, sunday)
    usual, head_of = archive.profiles(precedents.usual), _remembering(archive.head)
    profile = profile_of(delivery, score, config.features)
    previous, head = _first_readable(precedents.rankings, head_of)
    if previous and (previous.sunday, previous.data_digest) == (sunday, digest):
        previous = None  # this very file, which a person has pinned
    pairing = continuity.pair(batch, head, (sunday - previous.sunday).days) if previous and head else None
    correlation = continuity.correlation(pairing)
    threshold = versions.threshold_of(programme, config, version)
    cooling = customers_in_cooldown(programme, archive.listings, sunday, config)
    if live and batch.listed is None:
        for rehearsed in rehearsed_lists(programme, sunday, config):
            cooling.update(archive.listings[rehearsed.id].keys)
    selection = select(batch, sunday, threshold, np.fromiter(cooling, np.uint64), config)

    identity = list(quality.identity_faults(delivery, config))
    earlier = [check for check in programme.batches.values() if check.sunday < sunday]
    steady = previous and steadiness.steadiness_of(programme, version, sunday, previous)
    unsound = {config.batches.customer_id, config.batches.listed}
    unsound &= {*delivery.absent, *(each.column for each in delivery.unreadable)}
    overlap: float | None = None
    id_findings: list[Finding] = []
    if not identity and config.batches.customer_id not in unsound:
        overlap, id_findings = _id_check(batch, sunday, precedents.rosters, head_of, programme, config, live=live)
    findings = [
        *identity,
        *quality.column_faults(delivery, sunday, config),
        *quality.value_faults(delivery, profile, usual, config),
        *quality.confidence_faults(profile.score, archive.profiles(versions.pinned_checks(programme))),
        *quality.row_count_faults(len(batch), [each.rows for each in precedents.recent or precedents.usual], config),
        *id_findings,
        *continuity.copy_faults(digest, earlier, pairing if pairing and pairing.days else None, score),
        *(steadiness.ranking_faults(correlation, steady, score) if steady else ()),
        *selection.findings,
    ]
    score_drift, *feature_drift = _drift(profile, precedents, previous, pairing, archive, config)
    explained = {finding.column for finding in findings if finding.action == "pause"}
    moved = list(drift.drift_findings(score_drift, feature_drift))
    for column in profile.features:
        moved += drift.new_categories(column, quality.history_of(column.name, usual), config.drift)
    findings += [finding for finding in moved if finding.column is None or finding.column not in explained]

    keys = batch.keys[selection.rows]
    held = assignments(programme, archive.listings).held_out(keys, config.contact) & live
    listing = Listing(tuple(keys.tolist()), tuple(held.tolist()))
    if live:
        findings += _delivery_findings(delivery, sunday, now, programme, config)
        findings += roster.cooldown_faults(batch, programme, sunday, config)
        findings += _standing_findings(version, sunday, listing, programme, archive, config)
    expected = expected_precision(batch.scores[selection.rows][batch.valid_scores[selection.rows]])
    check = Check(
        sunday=sunday,
        at=now,
        live=live,
        version=version,
        data_digest=digest,
        policy_digest=config.digest,
        rows=len(batch),
        scoreable=not identity and not unsound and profile.score.valid > 0,
        submitted=config.batches.listed is not None,
        threshold=threshold,
        cap=config.contact.cap,
        cooldown_days=config.contact.cooldown_days,
        holdout_share=config.contact.holdout_share if live else 0,
        break_even=config.economics.break_even,
        eligible=selection.eligible,
        cooling=selection.cooling,
        list_size=len(keys),
        holdouts=int(held.sum()),
        expected_precision=expected,
        expected_gain=gain(expected, len(keys), config.economics),
        findings=tuple(sorted(findings, key=lambda finding: _ORDER.index(finding.action))),
        score_drift=score_drift,
        feature_drift=tuple(feature_drift),
        reference=tuple(each.sunday for each in precedents.reference),
        compared_with=previous.sunday if previous else None,
        rank_correlation=correlation,
        overlap=overlap,
    )
    return Inspection(check, profile, listing, tuple(batch.ids.take(selection.rows).to_pylist()))


def repeats(check: Check, programme: Programme) -> Check | None:
    """The Sunday's latest check, if this one says nothing new. A policy edit alone is no reason to redo history."""
    last = next((each for each in reversed(programme.checks) if each.sunday == check.sunday), None)
    if last is None:
        return None
    policy = check.policy_digest if check.live else last.policy_digest
    return last if replace(check, id=last.id, at=last.at, policy_digest=policy) == last else None


def _remembering(head: Head) -> Head:
    heads: dict[int, Batch | None] = {}

    def head_of(check: Check) -> Batch | None:
        if check.id not in heads:
            heads[check.id] = head(check)
        return heads[check.id]

    return head_of


def _first_readable(checks: Sequence[Check], head_of: Head) -> tuple[Check | None, Batch | None]:
    for check in checks:
        head = head_of(check)
        if head is not None:
            return check, head
    return None, None


def _id_check(
    batch: Batch,
    sunday: date,
    rosters: Sequence[Check],
    head_of: Head,
    programme: Programme,
    config: Config,
    *,
    live: bool,
) -> tuple[float | None, list[Finding]]:
    """The overlap with the newest trusted batch that can be read, and what is amiss with the ids."""
    earlier, head = _first_readable(rosters, head_of)
    if earlier is None or head is None:
        if not rosters or not live:
            return None, []
        message = (
            f"The batch of {rosters[0].sunday} and those before it are lost or pruned, so changed ids and reversed "
            "or mis-joined scores would go unnoticed. Restore it, or look this batch over and pin it with "
            "`churnwatch approve --reference`."
        )
        return None, [Finding("previous_batch_lost", "pause", message)]
    compared, weeks = roster.roster_of(batch, earlier, head), (sunday - earlier.sunday).days / 7
    findings = list(roster.id_faults(compared, batch, weeks, programme, config))
    if earlier is not rosters[0] and rosters[0].sunday >= programme.pruned_before:
        message = f"The batch of {rosters[0].sunday} is lost, so this one was compared with that of {earlier.sunday}."
        findings.append(Finding("previous_batch_lost", "review", message))
    return compared.overlap ** (1 / weeks) if weeks else None, findings


def _drift(
    profile: Profile,
    precedents: versions.Precedents,
    previous: Check | None,
    pairing: continuity.Pairing | None,
    archive: Archive,
    config: Config,
) -> Iterator[ColumnDrift]:
    reference = archive.profiles(precedents.reference)
    last_week = archive.profiles([previous] if previous else [])
    rising = {each.column for each in previous.feature_drift if each.calendar} if previous else set()
    yield drift.column_drift(profile.score, [each.score for each in reference], config.drift)
    for column in profile.features:
        declared = column.name in config.features.calendar
        step = continuity.calendar_step(pairing, column.name, declared or column.name in rising)
        found = None
        if (declared or step is not None) and (before := quality.history_of(column.name, last_week)):
            found = drift.calendar_drift(column, before[0], step or 0, config.drift)
        # A sudden rise for everybody is a shift, not the calendar, and is held against the reference like any other.
        if found is None or (found.verdict == "breach" and not declared):
            found = drift.column_drift(column, quality.history_of(column.name, reference), config.drift)
        yield found


def _delivery_findings(
    delivery: Delivery, sunday: date, now: datetime, programme: Programme, config: Config
) -> Iterator[Finding]:
    """Only a week's first delivery can be late."""
    first = next((check for check in programme.live_checks if check.sunday == sunday), None)
    if first:
        return (finding for finding in first.findings if finding.code == "late_delivery")
    return quality.lateness(min(delivery.delivered_at or now, now), sunday, config)


def _standing_findings(
    version: str, sunday: date, listing: Listing, programme: Programme, archive: Archive, config: Config
) -> Iterator[Finding]:
    approved, column = versions.approved_version(programme), config.batches.model_version
    if approved not in (None, version) and not (column and version == UNVERSIONED):
        message = f"The batch was scored by model {version!r}, and the approved one is {approved!r}."
        yield Finding("unapproved_model", "pause", message, column)
    release = programme.released.get(sunday)
    if release and archive.listings[release.check_id].keys != listing.keys:
        message = "This week's list was already released, and stands. The list from this run is not used."
        yield Finding("already_released", "review", message)
