"""The id checks. Ids that change form make strangers of holdouts and of customers in the cooldown."""

from collections.abc import Iterator
from datetime import date
from math import sqrt
from statistics import median

from evalcore.rules import ids
from evalcore.rules.batch import Batch, positions
from evalcore.rules.checks.pairing import Roster
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.contact.cooldown import cooldown_of
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.findings import FindingKind
from evalcore.rules.models.reference import pinned_checks
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import LostContacts, Recovery
from evalcore.rules.schedule import DAY

_USUAL_BATCHES = 4
_COLLAPSE = 0.7  # of the expected overlap
_FEWEST_TWINS = 3
_TWIN_SHARE = 0.05  # of the customers who seem to have left
_QUICK_ROWS = 20_000  # so many strangers are always searched for twins; more, only when the overlap has slipped
_SLIP = 0.01
_REMEDY = (
    "The cooldown and the holdout cannot recognise them. Export the ids as before. If the change is meant, "
    "pin this batch as the reference: contact then waits until the cooldown has passed."
)

IDS_CHANGED = FindingKind(
    code="ids_changed",
    action="pause",
    meaning="Far fewer ids carry over from the last trusted batch than usual, or they come back in another form",
    says="{overlap:.0%} of the ids were there on {earlier}, where {usual:.0%} is usual. " + _REMEDY,
    variants={
        "form": "{share:.0%} of the customers who seem to have left since {earlier} are still there, with another "
        "letter case, prefix or number of leading zeros. " + _REMEDY
    },
    overridable=False,
    chart="rows",
)
PREVIOUS_BATCH_LOST = FindingKind(
    code="previous_batch_lost",
    action="pause",
    meaning="No recent trusted batch can be read. A review, if an older one stands in",
    says="The batch of {lost} and those before it are lost or pruned, so changed ids and reversed or mis-joined "
    "scores would go unnoticed. Restore it, or look this batch over and pin it as the reference.",
    variants={"stand_in": "The batch of {lost} is lost, so this one was compared with that of {earlier}."},
    overridable=False,
)
COOLDOWN_UNKNOWN = FindingKind(
    code="cooldown_unknown",
    action="pause",
    rule="bad_list",
    meaning="Customers in the cooldown were handed out under other ids",
    says="The customers who were handed out on {handed_out} cannot be recognised by this batch's ids. "
    "No list can go out before {ends}, when their cooldown is over.",
    overridable=False,
)


def _ids(subject: Subject) -> Iterator[Finding]:
    trusted, roster = subject.precedents.rosters, subject.roster
    if not trusted or not subject.identified:
        return
    newest = trusted[0].batch_date
    if roster is None:
        if subject.live:
            yield PREVIOUS_BATCH_LOST.found(lost=newest)
        return
    column, earlier = subject.config.batches.customer_id, roster.earlier.batch_date
    usual = _usual_overlap(subject.history, through=earlier)
    expected = 1 if usual is None else usual ** max(roster.periods, 1)
    slipped = roster.overlap < expected - _SLIP
    twins = _twins(roster, subject.batch) if slipped or roster.strangers.sum() <= _QUICK_ROWS else 0
    if twins:
        yield IDS_CHANGED.found("form", column=column, share=twins / len(roster.missing), earlier=earlier)
    elif usual is not None and _collapsed(roster.overlap, expected, min(roster.earlier.rows, len(subject.batch))):
        yield IDS_CHANGED.found(column=column, overlap=roster.overlap, usual=expected, earlier=earlier)
    if earlier != newest and newest >= subject.history.pruned_before:
        yield PREVIOUS_BATCH_LOST.found("stand_in", action="review", lost=newest, earlier=earlier)


def _cooldown(subject: Subject) -> Iterator[Finding]:
    """Pauses while customers who are in the cooldown could be in this batch under other ids.

    That is so once a person has accepted new ids, and when the contacts recovered after a restore are all strangers.
    """
    history, config = subject.history, subject.config
    accepted = [check.batch_date for check in pinned_checks(history) if check.has(IDS_CHANGED.code)]
    renamed = max((day for day in accepted if day <= subject.batch_date), default=date.min)
    cooldown = cooldown_of(history, subject.batch_date, config.contact.cooldown_days, config.schedule)
    days = [day for release, day in cooldown.releases.items() if release.batch_date < renamed]
    for lost, day in cooldown.recovered.items():
        if lost.batch_date < renamed or _all_strangers(lost, subject.batch, history):
            days.append(day)
    if days:
        ends = max(days) + DAY * config.contact.cooldown_days
        yield COOLDOWN_UNKNOWN.found(column=config.batches.customer_id, handed_out=max(days), ends=ends)


def _all_strangers(lost: LostContacts, batch: Batch, history: CheckHistory) -> bool:
    """Whether none of them is in the batch, unless customers seldom carry over or a person has waived them since."""
    usual = _usual_overlap(history, through=date.max)
    if history.entries(Recovery)[-1].waiver or (usual is not None and usual < _COLLAPSE):
        return False
    _, present = positions(batch.keys, as_keys(lost.keys))
    return not present.any()


def _usual_overlap(history: CheckHistory, *, through: date) -> float | None:
    """Between neighbouring batches, from the last few whose ids were sound."""
    levels = []
    for day, check in history.batches.items():
        if day <= through and (check.clean or day in history.released) and check.overlap is not None:
            levels.append(check.overlap)
    return median(levels[-_USUAL_BATCHES:]) if levels else None


def _collapsed(overlap: float, expected: float, rows: int) -> bool:
    return overlap < _COLLAPSE * expected and expected - overlap > max(0.1, 4 * sqrt(0.25 / rows))


def _twins(roster: Roster, batch: Batch) -> int:
    """How many missing customers have a stranger's id in another form, or 0 if that is few enough to be chance."""
    import pyarrow.compute as pc

    def matches(*, by_number: bool) -> int:
        missing, present = (ids.loose_forms(side, by_number=by_number) for side in (roster.missing, batch.ids))
        twins = present.filter(pc.and_(pc.is_in(present, missing), roster.strangers))
        count = int(pc.sum(pc.is_in(missing, twins), min_count=0).as_py())
        return count if count >= max(_FEWEST_TWINS, _TWIN_SHARE * len(missing)) else 0

    count = matches(by_number=True)
    if count and not ids.numbered(batch.ids[:_QUICK_ROWS]):
        return matches(by_number=False)
    return count


IDS = BatchCheck(_ids, (IDS_CHANGED, PREVIOUS_BATCH_LOST))
COOLDOWN = BatchCheck(_cooldown, (COOLDOWN_UNKNOWN,), live_only=True)
