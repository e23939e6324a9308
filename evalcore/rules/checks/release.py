"""The checks of a batch's fitness for release: its submitted list, its model and its timing."""

import shlex
from collections.abc import Iterator

from evalcore.rules.checks.scale import moved_scale
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.findings import FindingKind
from evalcore.rules.models.approvals import approved_version, ever_approved
from evalcore.rules.records.checks import UNVERSIONED, Finding
from evalcore.rules.records.journal import Approval

LIST_OVER_CAP = FindingKind(
    code="list_over_cap",
    action="pause",
    rule="bad_list",
    meaning="A submitted list is longer than the cap",
    says="{size:,} customers are listed and the cap is {cap:,}. Submit a shorter list.",
    overridable=False,
)
LISTED_UNDER_THRESHOLD = FindingKind(
    code="listed_under_threshold",
    action="pause",
    rule="bad_list",
    meaning="A submitted list has scores under the threshold",
    says="{count:,} of the listed customers score under the threshold of {threshold:g}. Take them off.",
)
LISTED_IN_COOLDOWN = FindingKind(
    code="listed_in_cooldown",
    action="pause",
    rule="bad_list",
    meaning="A submitted list has customers in the cooldown. Under an override, the gate withholds them",
    says="{count:,} of the listed customers were on a list within the last {days} days. Take them off.",
)


def _submitted_list(subject: Subject) -> Iterator[Finding]:
    selection, column, contact = subject.selection, subject.config.batches.listed, subject.config.contact
    if len(selection.rows) > contact.cap:
        yield LIST_OVER_CAP.found(column=column, size=len(selection.rows), cap=contact.cap)
    if selection.listed_under_threshold:
        count = selection.listed_under_threshold
        yield LISTED_UNDER_THRESHOLD.found(column=column, count=count, threshold=subject.threshold)
    if selection.listed_in_cooldown:
        yield LISTED_IN_COOLDOWN.found(column=column, count=selection.listed_in_cooldown, days=contact.cooldown_days)


LATE_DELIVERY = FindingKind(
    code="late_delivery",
    action="review",
    rule="late_delivery",
    meaning="After `batches.due_hour`",
    says="The batch was due at {due_hour}:00 on its date, and arrived {hours:.1f} hours later.",
)


def _lateness(subject: Subject) -> Iterator[Finding]:
    """Only a batch's first delivery can be late, so a later check repeats what the first one found."""
    for check in subject.history.live_checks:
        if check.batch_date == subject.batch_date:
            yield from (finding for finding in check.findings if finding.code == LATE_DELIVERY.code)
            return
    due_hour = subject.config.batches.due_hour
    delivered_at = min(subject.delivery.delivered_at or subject.now, subject.now)
    hours = (delivered_at - subject.config.schedule.instant(subject.batch_date, due_hour)).total_seconds() / 3600
    if hours > 0:
        yield LATE_DELIVERY.found(hours=hours, due_hour=due_hour)


UNAPPROVED_MODEL = FindingKind(
    code="unapproved_model",
    action="pause",
    rule="unapproved_model",
    meaning="Another version than the approved one scored it",
    says="The batch was scored by model {version!r}, and the approved one is {approved!r}.",
    variants={
        "first": "The batch was scored by model {version!r}, and those before it by {approved!r}.",
        "scale": "The batch was scored by model {version!r}, whose scale is not that of {approved!r}: {share:.1%} of "
        "customers reach the threshold of {threshold:g}, against {usual:.1%} before. To keep that share, run "
        "`churnwatch approve {argument} --by NAME --threshold {matching!r}`. Percentiles keep their scale from "
        "version to version, so consider exporting those.",
    },
    overridable=False,
)


def _approval(subject: Subject) -> Iterator[Finding]:
    approved, column = approved_version(subject.history), subject.config.batches.model_version
    unnamed = column is not None and subject.version == UNVERSIONED  # another check finds the column absent or blank
    if approved in (None, subject.version) or unnamed:
        return
    known = ever_approved(subject.history)
    last = subject.history.latest(Approval)
    rolled_back = last is not None and last.kind == "rollback"
    moved = moved_scale(subject, approved) if approved and subject.version not in known else None
    if moved:  # automatic approval would put the config's threshold on a scale that it was not chosen for
        yield UNAPPROVED_MODEL.found(
            "scale",
            column=column,
            version=subject.version,
            approved=approved,
            share=moved.share,
            threshold=subject.threshold,
            usual=moved.usual,
            argument=shlex.quote(subject.version),
            matching=moved.matching,
        )
    elif subject.config.models.approval == "person" or subject.version in known or rolled_back:
        yield UNAPPROVED_MODEL.found(
            None if known else "first", column=column, version=subject.version, approved=approved
        )


ALREADY_RELEASED = FindingKind(
    code="already_released",
    action="review",
    meaning="This run's list differs from the released one, which stands",
    says="This batch date's list was already released, and stands. The list from this run is not used.",
)


def _second_list(subject: Subject) -> Iterator[Finding]:
    release = subject.history.released.get(subject.batch_date)
    if release and subject.archive.listings[release.check_id].keys != subject.listing.keys:
        yield ALREADY_RELEASED.found()


SUBMITTED_LIST = BatchCheck(_submitted_list, (LIST_OVER_CAP, LISTED_UNDER_THRESHOLD, LISTED_IN_COOLDOWN))
LATENESS = BatchCheck(_lateness, (LATE_DELIVERY,), live_only=True)
APPROVAL = BatchCheck(_approval, (UNAPPROVED_MODEL,), live_only=True)
SECOND_LIST = BatchCheck(_second_list, (ALREADY_RELEASED,), live_only=True)
