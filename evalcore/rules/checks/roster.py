"""The id check. Ids that change form make strangers of holdouts and of customers in the cooldown."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from math import sqrt
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.rules import ids
from evalcore.rules.batch import Batch, positions
from evalcore.rules.contact.cooldown import handed_out_on, lost_contacts_in_cooldown, releases_in_cooldown
from evalcore.rules.models.approvals import pinned_checks
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import LostContacts, Recovery
from evalcore.rules.schedule import DAY, local_day

_USUAL_BATCHES = 4
_COLLAPSE = 0.7  # of the expected overlap
_FEWEST_TWINS = 3
_TWIN_SHARE = 0.05  # of the customers who seem to have left
_QUICK_ROWS = 20_000  # so many strangers are searched for twins every week; more, only when the overlap has slipped
_SLIP = 0.01
_REMEDY = (
    "The cooldown and the holdout cannot recognise them. Export the ids as before. If the change is meant, "
    "pin this Sunday with `churnwatch approve --reference`: contact then waits until the cooldown has passed."
)


@dataclass(frozen=True)
class Roster:
    """This batch's customers beside those of an earlier batch."""

    earlier: Check
    overlap: float  # the customers in both, as a share of the smaller batch
    missing: pa.Array  # the ids of the earlier sample that this batch lacks
    strangers: pa.Array  # this batch's ids that the earlier sample lacks


def roster_of(batch: Batch, earlier: Check, sample: Batch) -> Roster:
    """`sample` is the first rows of the earlier batch, which are a random sample of it."""
    rows, found = positions(batch.keys, sample.keys)
    strange = np.ones(len(batch), bool)
    strange[rows] = False
    shared = found.mean() * earlier.rows
    overlap = min(1.0, float(shared / min(earlier.rows, len(batch))))
    return Roster(earlier, overlap, sample.ids.filter(pa.array(~found)), batch.ids.filter(pa.array(strange)))


def id_faults(roster: Roster, batch: Batch, weeks: float, history: History, config: Config) -> Iterator[Finding]:
    """Pauses if the overlap has collapsed against its usual level, or if leavers are back under another form of id."""
    column, earlier = config.batches.customer_id, roster.earlier
    usual = _usual_overlap(history, earlier.batch_date)
    expected = None if usual is None else usual ** max(weeks, 1)
    slipped = roster.overlap < (1 if expected is None else expected) - _SLIP
    twins = _twins(roster, batch) if slipped or len(roster.strangers) <= _QUICK_ROWS else 0
    if twins:
        message = (
            f"{twins / len(roster.missing):.0%} of the customers who seem to have left since {earlier.batch_date} are "
            "still there, with another letter case, prefix or number of leading zeros."
        )
        yield Finding("ids_changed", "pause", f"{message} {_REMEDY}", column)
    elif expected is not None and _collapsed(roster.overlap, expected, min(earlier.rows, len(batch))):
        message = (
            f"Only {roster.overlap:.0%} of the ids were there on {earlier.batch_date}, where {expected:.0%} is usual."
        )
        yield Finding("ids_changed", "pause", f"{message} {_REMEDY}", column)


def cooldown_faults(batch: Batch, history: History, batch_date: date, config: Config) -> Iterator[Finding]:
    """Pauses while customers who are in the cooldown could be in this batch under other ids.

    That is so once a person has accepted new ids, and when the contacts recovered after a restore are all strangers.
    """
    accepted = [check.batch_date for check in pinned_checks(history) if check.has("ids_changed")]
    renamed = max((day for day in accepted if day <= batch_date), default=date.min)
    releases = releases_in_cooldown(history, batch_date, config)
    days = [handed_out_on(release, history, config) for release in releases if release.batch_date < renamed]
    for lost in lost_contacts_in_cooldown(history, batch_date, config):
        if lost.batch_date < renamed or _all_strangers(lost, batch, history):
            days.append(local_day(lost.at, config.zone))
    if days:
        message = (
            f"The customers who were handed out on {max(days)} cannot be recognised by this batch's ids. "
            f"Their cooldown ends for the first batch from {max(days) + DAY * config.contact.cooldown_days}."
        )
        yield Finding("cooldown_unknown", "pause", message, config.batches.customer_id)


def _all_strangers(lost: LostContacts, batch: Batch, history: History) -> bool:
    """Whether none of them is in the batch, unless customers seldom carry over or a person has waived them since."""
    usual = _usual_overlap(history, date.max)
    if history.entries(Recovery)[-1].waiver or (usual is not None and usual < _COLLAPSE):
        return False
    return not positions(batch.keys, np.array(lost.keys, np.uint64))[1].any()


def _usual_overlap(history: History, through: date) -> float | None:
    """Over one week, from the last few batches whose ids were sound."""
    levels = []
    for check in history.batches.values():
        sound = check.clean or check.batch_date in history.released
        if check.batch_date <= through and sound and check.overlap is not None:
            levels.append(check.overlap)
    return median(levels[-_USUAL_BATCHES:]) if levels else None


def _collapsed(overlap: float, expected: float, rows: int) -> bool:
    return overlap < _COLLAPSE * expected and expected - overlap > max(0.1, 4 * sqrt(0.25 / rows))


def _twins(roster: Roster, batch: Batch) -> int:
    """How many missing customers have a stranger's id in another form, or 0 if that is few enough to be chance."""

    def matches(*, by_number: bool) -> int:
        missing, strangers = (ids.loose_forms(side, by_number=by_number) for side in (roster.missing, roster.strangers))
        count = int(pc.sum(pc.is_in(missing, strangers), min_count=0).as_py())
        return count if count >= max(_FEWEST_TWINS, _TWIN_SHARE * len(missing)) else 0

    count = matches(by_number=True)
    if count and not ids.numbered(batch.ids):
        return matches(by_number=False)
    return count
