"""The Sunday check: every instant rule applied to one delivery."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.checks import drift, quality, roster, steadiness
from evalcore.rules.checks import week_on_week as continuity
from evalcore.rules.checks.profiles import profile as profile_of
from evalcore.rules.contact.cooldown import customers_in_cooldown, rehearsed_lists
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.listing import expected_precision, select
from evalcore.rules.models import approvals as versions
from evalcore.rules.records.checks import UNVERSIONED, Check, ColumnDrift, Finding, Listing, Profile
from evalcore.rules.records.history import History
from evalcore.rules.scorecards.scorecard import gain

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
    batch_date: date,
    *,
    live: bool,
    now: datetime,
    history: History,
    archive: Archive,
    config: Config,
) -> Inspection:
    batch, score = delivery.batch, config.batches.score
    version = next(filter(None, delivery.versions), UNVERSIONED)
    precedents = versions.precedents(history, version, batch_date)
    usual, head_of = archive.profiles(precedents.usual), _remembering(archive.head)
    profile = profile_of(delivery, score, config.features)
    previous, head = _first_readable(precedents.rankings, head_of)
    if previous and (previous.batch_date, previous.data_digest) == (batch_date, digest):
        previous = None  # this very file, which a person has pinned
    pairing = continuity.pair(batch, head, (batch_date - previous.batch_date).days) if previous and head else None
    correlation = continuity.correlation(pairing)
    threshold = versions.threshold_of(history, config, version)
    cooling = customers_in_cooldown(history, archive.listings, batch_date, config)
    if live and batch.listed is None:
        for rehearsed in rehearsed_lists(history, batch_date, config):
            cooling.update(archive.listings[rehearsed.id].keys)
    selection = select(batch, batch_date, threshold, np.fromiter(cooling, np.uint64), config)

    identity = list(quality.identity_faults(delivery, config))
    earlier = [check for check in history.batches.values() if check.batch_date < batch_date]
    steady = previous and steadiness.steadiness_of(history, version, batch_date, previous)
    unsound = {config.batches.customer_id, config.batches.listed}
    unsound &= {*delivery.absent, *(each.column for each in delivery.unreadable)}
    overlap: float | None = None
    id_findings: list[Finding] = []
    if not identity and config.batches.customer_id not in unsound:
        overlap, id_findings = _id_check(batch, batch_date, precedents.rosters, head_of, history, config, live=live)
    findings = [
        *identity,
        *quality.column_faults(delivery, batch_date, config),
        *quality.value_faults(delivery, profile, usual, config),
        *quality.confidence_faults(profile.score, archive.profiles(versions.pinned_checks(history))),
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
    held = assignments(history, archive.listings).held_out(keys, config.contact) & live
    listing = Listing(tuple(keys.tolist()), tuple(held.tolist()))
    if live:
        findings += _delivery_findings(delivery, batch_date, now, history, config)
        findings += roster.cooldown_faults(batch, history, batch_date, config)
        findings += _standing_findings(version, batch_date, listing, history, archive, config)
    expected = expected_precision(batch.scores[selection.rows][batch.valid_scores[selection.rows]])
    check = Check(
        batch_date=batch_date,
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
        reference=tuple(each.batch_date for each in precedents.reference),
        compared_with=previous.batch_date if previous else None,
        rank_correlation=correlation,
        overlap=overlap,
    )
    return Inspection(check, profile, listing, tuple(batch.ids.take(selection.rows).to_pylist()))


def repeats(check: Check, history: History) -> Check | None:
    """The Sunday's latest check, if this one says nothing new. A policy edit alone is no reason to redo history."""
    last = next((each for each in reversed(history.checks) if each.batch_date == check.batch_date), None)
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
    batch_date: date,
    rosters: Sequence[Check],
    head_of: Head,
    history: History,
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
            f"The batch of {rosters[0].batch_date} and those before it are lost or pruned, so changed ids and reversed "
            "or mis-joined scores would go unnoticed. Restore it, or look this batch over and pin it with "
            "`churnwatch approve --reference`."
        )
        return None, [Finding("previous_batch_lost", "pause", message)]
    compared, weeks = roster.roster_of(batch, earlier, head), (batch_date - earlier.batch_date).days / 7
    findings = list(roster.id_faults(compared, batch, weeks, history, config))
    if earlier is not rosters[0] and rosters[0].batch_date >= history.pruned_before:
        message = (
            f"The batch of {rosters[0].batch_date} is lost, so this one was compared with that of {earlier.batch_date}."
        )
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
    delivery: Delivery, batch_date: date, now: datetime, history: History, config: Config
) -> Iterator[Finding]:
    """Only a week's first delivery can be late."""
    first = next((check for check in history.live_checks if check.batch_date == batch_date), None)
    if first:
        return (finding for finding in first.findings if finding.code == "late_delivery")
    return quality.lateness(min(delivery.delivered_at or now, now), batch_date, config)


def _standing_findings(
    version: str, batch_date: date, listing: Listing, history: History, archive: Archive, config: Config
) -> Iterator[Finding]:
    approved, column = versions.approved_version(history), config.batches.model_version
    if approved not in (None, version) and not (column and version == UNVERSIONED):
        message = f"The batch was scored by model {version!r}, and the approved one is {approved!r}."
        yield Finding("unapproved_model", "pause", message, column)
    release = history.released.get(batch_date)
    if release and archive.listings[release.check_id].keys != listing.keys:
        message = "This week's list was already released, and stands. The list from this run is not used."
        yield Finding("already_released", "review", message)
