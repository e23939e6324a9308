"""The checks of who may be contacted: exclusion columns, the opt-out list, other programmes and the sender's columns.

They are about releasing a list, so none marks the batch as broken, and a backfill leaves them out.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, datetime
from functools import cache
from math import sqrt

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, among
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.contact.exclusions import Exclusions, Screened, doubtful_blanks, match, watches_leavers
from evalcore.rules.findings import FindingKind, passed_over
from evalcore.rules.records.checks import Action, Finding
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.facts import fact
from evalcore.rules.records.history import GateHistory, History
from evalcore.rules.records.journal import Screening
from evalcore.rules.schedule import DAY

RULE = "exclusions"

_FEWEST = 3  # a smaller fall, or fewer look-alikes, can be chance
_LIST_KEEPS = 0.8  # of its ids: an opt-out list hardly ever gets shorter
_BATCH_KEEPS = 0.5  # of its share of excluded customers
_CHANCE = 3  # standard deviations, by which the count among new customers may vary
_STEADY = 0.5  # the overlap of two batches, from which they are of one base
_MANY_LEFT = 0.25  # of a batch, which should hold active customers
_ENOUGH_TO_MEET = 20  # of so many ids, some should be in the batch
_OUTAGE_DAYS = 2  # for which a released list stays out while the label feed cannot be read
_ACCEPT = "If that is right, set contact.exclude.accept_on to today's date and check again."

EXCLUSIONS_UNREADABLE = FindingKind(
    code="exclusions_unreadable",
    action="pause",
    rule=RULE,
    meaning="An exclusion column is absent or unreadable, or so is the opt-out list, the label feed that tells who has "
    "left, or a store in `shares_with`",
    says="{reason}",
    variants={
        "absent": "{origin} has no column {column!r}, which says who may be contacted. Add the column, or correct "
        "its name in [contact.exclude].",
        "cells": "{column}, which says who may be contacted, is unreadable in {count:,} of the rows of {origin}. "
        "{explanation}",
        "blank": "{column}, which says who may be contacted, is blank in every row of {origin}. Write yes or no.",
    },
    overridable=False,
)
EXCLUSIONS_FELL = FindingKind(
    code="exclusions_fell",
    action="pause",
    rule=RULE,
    meaning="The opt-out list has lost a fifth of its ids, or it or a column excludes under half the share that it did",
    says="{origin} names {count:,} customers, after {before:,}. Look for an export that failed or was cut short. "
    + _ACCEPT,
    variants={
        "matches": "{origin} excludes {count:,} customers of the batch, after {before:,}. Look for ids that have "
        "changed their form. " + _ACCEPT,
        "column": "The batch's own columns exclude {count:,} customers, after {before:,}. Look for a join that "
        "failed, or a default that filled the column. " + _ACCEPT,
    },
    overridable=False,
)
OPT_OUTS_UNRECOGNISED = FindingKind(
    code="opt_outs_unrecognised",
    action="pause",
    rule=RULE,
    meaning="The opt-out list has the batch's customer numbers, but mostly under another prefix",
    says="{origin} has the numbers of {count:,} customers of the batch under another prefix, so they would be "
    "contacted. Export the ids as the batch has them. If they are other customers, leave them out with "
    "contact.exclude.where.",
    overridable=False,
)
OPT_OUT_IDS = FindingKind(
    code="opt_out_ids",
    action="note",
    meaning="Opt-outs matched only in another letter case, padding or prefix, or none matched at all. A "
    "review, if the list is empty",
    says="{origin} names {count:,} customers with another letter case, prefix or number of leading zeros, or "
    "beside other words. They are excluded.",
    variants={
        "none": "None of the {count:,} ids in {origin} is in the batch. Unless the batch leaves them out already, "
        "they are in another form, and exclude nobody.",
        "empty": "{origin} holds no id, so it excludes nobody. Make sure that nobody has opted out.",
    },
)
BLANK_EXCLUSIONS = FindingKind(
    code="blank_exclusions",
    action="review",
    meaning="A do-not-contact column has blanks beside yes and no. Those customers are excluded",
    says="{column} is blank in {count:,} rows where others say no, so those customers are excluded. Fill it in, or "
    'set contact.exclude.blank to "contact" or "exclude".',
)
LEAVERS_UNKNOWN = FindingKind(
    code="leavers_unknown",
    action="review",
    meaning="The label feed is yet to be delivered for the first time, or could not be read for a list already out. "
    "Only a note at a programme's first batch",
    says="The label feed could not be read, so the list may hold customers who have lately left. Contact pauses on "
    "{limit} unless it can be read by then. {error}",
)
MANY_LEAVERS = FindingKind(
    code="many_leavers",
    action="review",
    meaning="By the label feed, over a quarter of the batch has already left",
    says="By the label feed, {count:,} of the batch's {rows:,} customers have already left, so they are not listed. "
    "If its rows are not all cancellations, set labels.where or labels.started_at. To contact those who have left, "
    "set contact.exclude_leavers to false.",
)
SHARING = FindingKind(
    code="sharing",
    action="review",
    meaning="A programme in `shares_with` does not share in turn, has other ids, or has the same salt and another "
    "holdout share",
    says="Programme {name!r} does not name this one in contact.shares_with, so it may contact this one's customers "
    "and holdouts. Add it there.",
    variants={
        "strangers": "None of the {count:,} customers whom programme {name!r} has lately listed is in this batch. "
        "Both need the same ids.",
        "arms": "Programme {name!r} has the same contact.salt and another holdout share, which unbalances the arms. "
        "Give both the same share, or each its own salt.",
    },
)
LISTED_EXCLUDED = FindingKind(
    code="listed_excluded",
    action="pause",
    rule="bad_list",
    meaning="A submitted list has excluded customers. Under an override, the gate withholds them. Customers who have "
    "left are withheld with a note",
    says="{count:,} of the listed customers are excluded from contact, or belong to a programme in "
    "contact.shares_with. Take them off.",
    variants={"left": "{count:,} of the listed customers have left, so the gate withholds them."},
)
CONTACT_COLUMN = FindingKind(
    code="contact_column",
    action="pause",
    rule="bad_list",
    meaning="A column of `contact.columns` is not in the batch. A review, if it is blank for the whole list",
    says="{origin} has no column {column!r}, which the sender needs. Add it, or correct its name in contact.columns.",
    variants={"blank": "{column}, which the sender needs, is blank for every customer on the list."},
    overridable=False,
)


def screening_of(
    screened: Screened,
    history: GateHistory,
    now: datetime,
    config: Config,
    *,
    whole: bool,
    columns: bool,
    earlier_batch: Callable[[], Batch | None] = lambda: None,
) -> tuple[Screening, list[Finding]]:
    """What is recorded of one reading of the exclusions, and the findings about it that pause contact.

    The counts of a `whole` batch are held against those of the last sound reading. With `columns`, its exclusion
    columns have just been read. `earlier_batch` reads the last sound batch, which shows whether a count fell only
    because the batch has other customers.
    """
    exclusions, batch, matches = screened.exclusions, screened.batch, screened.matches
    rule, opt_outs = config.contact.exclude, exclusions.opt_outs
    last = history.latest(Screening)
    named = None if opt_outs is None else len(opt_outs.ids.unique())
    matched = int(matches.rows.sum()) if matches and whole else None
    flagged = int(batch.barred_by(Bar.COLUMN).sum()) if rule and rule.columns and whole and columns else None
    findings = [EXCLUSIONS_UNREADABLE.found(reason=failure) for failure in exclusions.failures]
    unread_since = _labels_unread_since(exclusions, history, now, config)
    if exclusions.outage and config.schedule.day_of(now) >= _end_of_patience(exclusions, history, now, config):
        findings.append(EXCLUSIONS_UNREADABLE.found(reason=fact("exclusions.no_labels", error=exclusions.outage.error)))

    sound = [earlier for earlier in history.entries(Screening) if not earlier.faults]
    if rule and rule.accept_on != config.schedule.day_of(now):
        origin = opt_outs.origin if opt_outs else None
        before = next((earlier.named for earlier in reversed(sound) if earlier.named is not None), 0)
        if named is not None and before and (not named or _fell(named, before, _LIST_KEEPS)):
            findings.append(EXCLUSIONS_FELL.found(origin=origin, count=named, before=before))
        elif matched is not None:
            counts = [(earlier.matched, earlier.rows) for earlier in sound]
            before = _scaled(counts, len(batch))
            if _fell(matched, before, _BATCH_KEEPS) and not _list_holds(screened, earlier_batch(), counts):
                findings.append(EXCLUSIONS_FELL.found("matches", origin=origin, count=matched, before=before))
        if flagged is not None:
            before = _scaled([(earlier.flagged, earlier.rows) for earlier in sound], len(batch))
            if _fell(flagged, before, _BATCH_KEEPS) and not _turnover_explains(batch, earlier_batch(), Bar.COLUMN):
                findings.append(EXCLUSIONS_FELL.found("column", count=flagged, before=before))
    if opt_outs and matches and matches.other_prefix >= max(_FEWEST, matches.rows.sum()):
        findings.append(OPT_OUTS_UNRECOGNISED.found(origin=opt_outs.origin, count=matches.other_prefix))

    screening = Screening(
        at=now,
        terms=last.terms if last else "",
        faults=tuple(finding.message for finding in findings),
        rows=len(batch),
        named=named,
        matched=matched,
        flagged=flagged,
        labels_unread_since=unread_since,
    )
    return screening, findings


def screening_at_check(subject: Subject) -> tuple[Screening, list[Finding]]:
    """`screening_of` for a delivery, whose exclusion columns may be at fault too."""
    faults = list(_column_faults(subject))
    screening, findings = screening_of(
        subject.screening,
        subject.history,
        subject.now,
        subject.config,
        whole=subject.identified,
        columns=not faults,
        earlier_batch=cache(lambda: _last_sound_batch(subject)),
    )
    findings = [*faults, *findings]
    messages = tuple(finding.message for finding in findings)
    terms = subject.config.contact.screening_terms if subject.identified else screening.terms
    return replace(screening, terms=terms, faults=messages), findings


def labels_never_read(history: History) -> bool:
    """Whether every run of the programme so far has gone without the label feed."""
    if history.feed or not all(screening.labels_unread_since for screening in history.entries(Screening)):
        return False
    return all(LEAVERS_UNKNOWN.code in {finding.code for finding in check.findings} for check in history.live_checks)


def _labels_unread_since(exclusions: Exclusions, history: GateHistory, now: datetime, config: Config) -> date | None:
    """The first day of the label feed's outage. A run that did not try the feed leaves it as it was."""
    if exclusions.leavers is not None or not watches_leavers(config):
        return None
    last = history.latest(Screening)
    if last and last.labels_unread_since:
        return last.labels_unread_since
    return config.schedule.day_of(now) if exclusions.outage else None


def _end_of_patience(exclusions: Exclusions, history: GateHistory, now: datetime, config: Config) -> date:
    """The day from which the label feed's outage pauses contact.

    No list goes out unless its leavers were looked for, but one that is out outlasts a short outage. A new programme
    knows of no leaver, and may wait for its feed until its first labels are due.
    """
    since = _labels_unread_since(exclusions, history, now, config)
    assert exclusions.outage is not None and since is not None
    if exclusions.outage.awaited:
        return since + DAY * config.labels.horizon_days
    if config.schedule.current(now) in history.released:
        return since + DAY * _OUTAGE_DAYS
    return since


def _fell(count: int, before: int, keeps: float) -> bool:
    return count < keeps * before and before - count >= _FEWEST


def _last_sound_batch(subject: Subject) -> Batch | None:
    """None also where a steady base has suddenly other ids: those are the same customers, renamed."""
    checks = [check for check in subject.history.live_checks if check.scoreable]
    sound = [check for check in checks if all(finding.rule != RULE for finding in check.pauses)]
    if not sound:
        return None
    overlap = subject.roster.overlap_a_period if subject.roster else None
    if overlap is not None and overlap < _STEADY <= (sound[-1].overlap or 0):
        return None
    return subject.archive.whole(sound[-1])


def _turnover_explains(batch: Batch, earlier: Batch | None, reason: Bar) -> bool:
    """Whether the batch excludes about as many as it should, given which of the `earlier` customers are still in it.

    Those who were excluded should still be. New customers should be as often as the earlier ones, within chance.
    """
    if earlier is None:
        return False
    was_barred = earlier.barred_by(reason)
    stayers = int(among(batch.keys, earlier.keys[was_barred]).sum())
    is_barred, is_new = batch.barred_by(reason), ~among(batch.keys, earlier.keys)
    if _fell(int(is_barred[~is_new].sum()), stayers, _BATCH_KEEPS):
        return False
    count, expected = int(is_barred[is_new].sum()), float(was_barred.mean() * is_new.sum())
    return count >= _BATCH_KEEPS * expected or expected - count < _CHANCE * sqrt(expected + count)


def _list_holds(screened: Screened, earlier: Batch | None, counts: list[tuple[int | None, int]]) -> bool:
    """Whether the opt-out list names as many of the `earlier` batch as it did, and turnover explains the rest."""
    opt_outs = screened.exclusions.opt_outs
    if earlier is None or opt_outs is None:
        return False
    still_named = int(match(earlier, opt_outs.ids).rows.sum())
    if _fell(still_named, _scaled(counts, len(earlier)), _BATCH_KEEPS):
        return False
    return _turnover_explains(screened.batch, earlier, Bar.OPTED_OUT)


def _scaled(counts: list[tuple[int | None, int]], rows: int) -> int:
    """The newest of these counts, each given with its batch's rows, for a batch that has shrunk to `rows`."""
    for count, rows_then in reversed(counts):
        if count is not None:
            return round(count * min(1, rows / rows_then))
    return 0


def _column_faults(subject: Subject, action: Action = "pause") -> Iterator[Finding]:
    delivery, rule = subject.delivery, subject.config.contact.exclude
    if rule is None or not len(subject.batch):
        return
    for column in rule.columns:
        answers = delivery.answers.get(column)
        if answers is None:
            yield EXCLUSIONS_UNREADABLE.found("absent", action=action, column=column, origin=delivery.origin)
        elif answers.blank.all() and not (column == rule.column and rule.blank == "contact"):
            yield EXCLUSIONS_UNREADABLE.found("blank", action=action, column=column, origin=delivery.origin)
        elif answers.unreadable:
            count, explanation = answers.unreadable.count, answers.unreadable.explanation
            yield EXCLUSIONS_UNREADABLE.found(
                "cells", action=action, column=column, count=count, origin=delivery.origin, explanation=explanation
            )


def _exclusions(subject: Subject) -> Iterator[Finding]:
    if not subject.live:  # a past batch releases nothing, but its list was made without a column that is at fault
        yield from _column_faults(subject, "note")
        return
    yield from screening_at_check(subject)[1]
    rule, screened = subject.config.contact.exclude, subject.screening
    if rule and rule.column and rule.column in subject.delivery.answers and rule.blank is None:
        blanks = int(doubtful_blanks(subject.delivery.answers[rule.column], rule).sum())
        if blanks:
            yield BLANK_EXCLUSIONS.found(column=rule.column, count=blanks)
    opt_outs, matches = screened.exclusions.opt_outs, screened.matches
    if opt_outs and matches:
        yield from passed_over(opt_outs.notes)
        if matches.by_likeness:
            yield OPT_OUT_IDS.found(origin=opt_outs.origin, count=matches.by_likeness)
        elif not len(opt_outs.ids):
            yield OPT_OUT_IDS.found("empty", action="review", origin=opt_outs.origin)
        elif len(opt_outs.ids) >= _ENOUGH_TO_MEET and not matches.rows.any():
            yield OPT_OUT_IDS.found("none", origin=opt_outs.origin, count=len(opt_outs.ids))
    outage = screened.exclusions.outage
    if outage:
        limit = _end_of_patience(screened.exclusions, subject.history, subject.now, subject.config)
        if subject.config.schedule.day_of(subject.now) < limit:
            is_new = outage.awaited and subject.history.live_from >= subject.batch_date
            yield LEAVERS_UNKNOWN.found(action="note" if is_new else "review", limit=limit, error=outage.error)
    left = int(subject.batch.barred_by(Bar.LEFT).sum())
    if left >= max(_FEWEST, _MANY_LEFT * len(subject.batch)):
        yield MANY_LEAVERS.found(count=left, rows=len(subject.batch))


def _sharing(subject: Subject) -> Iterator[Finding]:
    contact = subject.config.contact
    for partner in subject.screening.exclusions.partners:
        if not partner.mutual:
            yield SHARING.found(name=partner.name)
        if len(partner.taken) >= _ENOUGH_TO_MEET and not among(subject.batch.keys, partner.taken).any():
            yield SHARING.found("strangers", name=partner.name, count=len(partner.taken))
        shares = partner.contact.holdout_share, contact.holdout_share
        if partner.contact.salt == contact.salt and shares[0] != shares[1] and all(shares):
            yield SHARING.found("arms", name=partner.name)


def _submitted_list(subject: Subject) -> Iterator[Finding]:
    batch = subject.batch
    if batch.listed is None or batch.barred is None:
        return
    gone = batch.listed & batch.barred_by(Bar.LEFT)
    excluded = batch.listed & batch.barred & ~gone
    column = subject.config.batches.listed
    if excluded.any():
        yield LISTED_EXCLUDED.found(column=column, count=int(excluded.sum()))
    if gone.any():
        yield LISTED_EXCLUDED.found("left", column=column, action="note", count=int(gone.sum()))


def _contact_columns(subject: Subject) -> Iterator[Finding]:
    delivery, rows = subject.delivery, subject.selection.rows
    for column in subject.config.contact.columns:
        if column not in delivery.details:
            yield CONTACT_COLUMN.found(column=column, origin=delivery.origin)
        elif len(rows) and not any(delivery.details[column].take(rows).to_pylist()):
            yield CONTACT_COLUMN.found("blank", column=column, action="review")


EXCLUSIONS = BatchCheck(
    _exclusions,
    (
        EXCLUSIONS_UNREADABLE,
        EXCLUSIONS_FELL,
        OPT_OUTS_UNRECOGNISED,
        OPT_OUT_IDS,
        BLANK_EXCLUSIONS,
        LEAVERS_UNKNOWN,
        MANY_LEAVERS,
    ),
)
PARTNERS = BatchCheck(_sharing, (SHARING,), live_only=True)
SUBMITTED_LIST = BatchCheck(_submitted_list, (LISTED_EXCLUDED,), live_only=True)
CONTACT_COLUMNS = BatchCheck(_contact_columns, (CONTACT_COLUMN,), live_only=True)
