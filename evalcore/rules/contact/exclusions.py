"""Who must not be contacted: by a batch's columns, an opt-out list, the label feed or another programme's lists."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal

import numpy as np

from evalcore.config.contact import Exclude
from evalcore.config.schema import Config
from evalcore.rules import ids
from evalcore.rules.batch import NOBODY, Answers, Batch, Events, OptOuts, among, customer_keys
from evalcore.rules.contact.holdout import Assignments, as_instant
from evalcore.rules.contact.sharing import Partner, holdouts_to_bar
from evalcore.rules.labels.outcomes import BatchIndex
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import GateHistory
from evalcore.rules.records.journal import Withdrawal
from evalcore.rules.schedule import DAY
from evalcore.stats.arrays import Bools, Keys

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE = 20_000  # ids that show whether a batch's ids are told apart by their numbers
_UNICODE_FORMS: tuple[Literal["NFKC", "NFKD"], ...] = ("NFKC", "NFKD")
_SEPARATORS = r"[\s,;|<>()#]+"  # between an id and a remark or another id, in a cell that a person typed


@dataclass(frozen=True)
class Outage:
    """The label feed could not be read, so it is not known who has left."""

    error: str
    awaited: bool  # it has not been delivered, and no run of this programme has ever read it


@dataclass(frozen=True, kw_only=True)
class Exclusions:
    """What a run found outside the batch. The default is nobody."""

    opt_outs: OptOuts | None = None
    leavers: Keys | None = None  # keyed as in the label feed
    partners: tuple[Partner, ...] = ()
    failures: tuple[Fact, ...] = ()  # the opt-out list or a partner's store could not be read
    outage: Outage | None = None


@dataclass(frozen=True)
class Matches:
    """A batch's rows that an opt-out list names."""

    rows: Bools
    by_likeness: int = 0  # of those, how many it names only in another form
    other_prefix: int = 0  # rows that it does not name, though it has their number under another prefix


@dataclass(frozen=True)
class Screened:
    """A batch with everybody barred who must be, and how that came about."""

    batch: Batch
    exclusions: Exclusions
    matches: Matches | None = None


def screen(batch: Batch, exclusions: Exclusions, own_arms: Assignments, config: Config) -> Screened:
    """Bars the rows that `exclusions` name. `own_arms` are this programme's assignments so far."""
    matches = None
    if exclusions.opt_outs is not None:
        matches = match(batch, exclusions.opt_outs.ids)
        batch = batch.barring(matches.rows, Bar.OPTED_OUT)
    if exclusions.leavers is not None and len(exclusions.leavers):
        batch = batch.barring(BatchIndex(batch, config).among(exclusions.leavers), Bar.LEFT)
    for partner in exclusions.partners:
        batch = batch.barring(among(batch.keys, partner.taken), Bar.SHARED_COOLDOWN)
        holdouts = holdouts_to_bar(partner, own_arms, config.contact)
        batch = batch.barring(among(batch.keys, holdouts), Bar.SHARED_HOLDOUT)
    return Screened(batch, exclusions, matches)


def barred_by_columns(batch: Batch, answers: dict[str, Answers], rule: Exclude | None) -> Batch:
    """The batch with the rows barred that its yes/no columns exclude. `answers` holds those columns, by name."""
    if rule is None:
        return batch
    if rule.column in answers:
        flags = answers[rule.column]
        batch = batch.barring(flags.yes | doubtful_blanks(flags, rule), Bar.COLUMN)
    if rule.consent in answers:
        batch = batch.barring(~answers[rule.consent].yes, Bar.COLUMN)
    return batch


def doubtful_blanks(flags: Answers, rule: Exclude) -> Bools:
    """The blanks of a do-not-contact column that exclude.

    In a column of marks and blanks, a blank is the way to say no. Where other rows say no outright, a blank is an
    answer that is missing, as after a join that failed.
    """
    says_no = bool((~flags.yes & ~flags.blank).any())
    if rule.blank == "exclude" or (rule.blank is None and says_no):
        return flags.blank
    return np.zeros(len(flags.blank), bool)


def match(batch: Batch, named: "pa.Array") -> Matches:
    """The rows that `named` holds. An id that is not in the batch also names the customers whom it resembles.

    Labels are never joined by likeness. Here it is the safe side: the cost of a wrong match is one contact less.
    Ids resemble each other if they differ only in letter case, in leading zeros, or in a prefix that one of them lacks.
    A cell with several words also names each customer whose id is one of them. Full-width digits and letters count
    as plain ones, and an accent may be a character of its own.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    def is_among(values: "pa.Array", others: "pa.Array") -> Bools:
        return np.array(pc.is_in(values, others), bool)

    named = pc.unique(named).cast(pa.large_string())
    exact = among(batch.keys, customer_keys(named))
    strangers = named.filter(~is_among(named, batch.ids.filter(exact)))
    if not len(strangers) or not len(batch):
        return Matches(exact)
    unusual = strangers.filter(pc.invert(pc.string_is_ascii(strangers))).to_pylist()
    respelt = [unicodedata.normalize(form, text) for text in unusual for form in _UNICODE_FORMS]
    strangers = pa.concat_arrays([strangers, pa.array(respelt, strangers.type)])
    matched, other_prefix = exact.copy(), 0
    typed = strangers.filter(pc.match_substring_regex(strangers, _SEPARATORS))
    if len(typed):
        words = pc.list_flatten(pc.split_pattern_regex(pc.utf8_lower(typed), _SEPARATORS))
        matched |= is_among(pc.utf8_lower(batch.ids), words)
    if ids.numbered(pc.unique(batch.ids[:_SAMPLE])):
        numbers, their_numbers = (ids.loose_forms(side, by_number=True) for side in (batch.ids, strangers))
        rows = np.flatnonzero(is_among(numbers, their_numbers) & ~matched)
        candidates = batch.ids.take(rows)
        is_bare = np.array(pc.utf8_is_digit(candidates), bool)
        named_bare = is_among(numbers.take(rows), their_numbers.filter(pc.utf8_is_digit(strangers)))
        alike = is_bare | named_bare | is_among(_unpadded(candidates), _unpadded(strangers))
        matched[rows[alike]] = True
        other_prefix = int((~alike).sum())
    else:
        matched |= is_among(ids.loose_forms(batch.ids, by_number=False), ids.loose_forms(strangers, by_number=False))
    return Matches(matched, by_likeness=int((matched & ~exact).sum()), other_prefix=other_prefix)


def as_at(opt_outs: OptOuts, cutoff: datetime) -> OptOuts:
    """Those who had opted out by then. A row with no time has always counted."""
    earlier = ~(opt_outs.since > as_instant(cutoff))
    return replace(opt_outs, ids=opt_outs.ids.filter(earlier), since=opt_outs.since[earlier])


def leavers(labels: Events, batch_date: date, now: datetime, config: Config) -> Keys:
    """Who has left by now, whether or not the feed has declared those days complete.

    It looks back one label window from the batch date, as a batch can lag behind the feed. Somebody who left before
    that and is in the batch has come back.
    """
    if not watches_leavers(config):
        return NOBODY
    since = config.schedule.instant(batch_date - DAY * config.labels.horizon_days)
    recent = (labels.at >= as_instant(since)) & (labels.at <= as_instant(now))
    suspended = config.labels.suspended
    if suspended is None or suspended.rule != "churn":
        recent &= ~labels.suspended
    return np.unique(labels.keys[recent])


def watches_leavers(config: Config) -> bool:
    """Where churn is the absence of purchases, no event says that somebody has left."""
    return config.contact.exclude_leavers and config.labels.churn_is == "event"


def withdrawals(
    batch: Batch, check: Check, listing: Listing, history: GateHistory, *, now: datetime
) -> Iterator[Withdrawal]:
    """The entries that take off `check`'s list whoever is barred in `batch`, and is not off it already.

    Holdouts are withdrawn like anybody else, and everybody keeps their arm. A withdrawal is never undone.
    Under a clock that was set back, the list is not the newest and its gate is closed, so there is none.
    """
    if any(other.batch_date > check.batch_date for other in history.live_checks):
        return
    withdrawn = set(history.withdrawn(check.id))
    keys = np.array(listing.keys, np.uint64)
    for reason in Bar:
        barred = np.flatnonzero(np.isin(keys, batch.keys[batch.barred_by(reason)])).tolist()
        places = tuple(place for place in barred if place not in withdrawn)
        if places:
            withdrawn.update(places)
            yield Withdrawal(now, check.batch_date, check.id, reason, places)


def _unpadded(texts: "pa.Array") -> "pa.Array":
    """Ids in lower case, without the zeros before their number."""
    import pyarrow.compute as pc

    return pc.replace_substring_regex(ids.loose_forms(texts, by_number=False), r"^(\D*)0+(\d)", r"\1\2")
