"""Detectors that tell a failing label feed from a failing model, once a window's labels are joined to its batch.

A window that they suspect is shown as in doubt, and judges no model.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from statistics import median

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Outcomes, positions
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.ids import loose_forms, numbered
from evalcore.rules.labels import feed_rate
from evalcore.rules.labels.detector import LABELS_LOST, Detector, Values
from evalcore.rules.labels.feed_health import CORRECTIONS, ENOUGH, Window
from evalcore.rules.labels.outcomes import BatchIndex
from evalcore.rules.records.checks import Check
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import EventCounts
from evalcore.stats.arrays import Bools, Ints

_DAY = np.timedelta64(1, "D")
_SILENT_DAYS = 4
_SILENT_EVENTS = 15  # usual in so long. A year has hundreds of gaps, and with fewer one of them would do by chance
_COMPARED_IDS = 20_000  # of the batch, and of the feed's ids that match nobody
_WIN_BACKS = 0.15  # the share of churners who may really come back


@dataclass(frozen=True)
class JoinedWindow:
    """A window's labels on its batch. The two functions read stored files, and are called only when needed."""

    window: Window
    index: BatchIndex
    outcomes: Outcomes
    config: Config
    later_batch: Callable[[], tuple[Check, Batch] | None] = lambda: None  # its first rows in key order are enough
    churned_before: Callable[[], Bools | None] = lambda: None  # by the window's latest revision

    @property
    def batch(self) -> Batch:
        """The batch that the labels are joined to."""
        return self.index.batch

    @property
    def events_are_churn(self) -> bool:
        """False where churn is the absence of an event, such as a purchase."""
        return self.config.labels.churn_is == "event"

    @cached_property
    def rows(self) -> int:
        """The customers who count."""
        return int((~self.outcomes.excluded).sum())

    @cached_property
    def matched(self) -> int:
        """Those of them who have an event."""
        churners = int(self.outcomes.churned.sum())
        return churners if self.events_are_churn else self.rows - churners

    @cached_property
    def usually_matched(self) -> float:
        """How many would have one at the rate of the last trusted windows; 0 if there are none."""
        rates = [measured.positives / max(measured.rows - measured.excluded, 1) for measured in self.window.usual]
        if not rates:
            return 0.0
        return self.rows * (median(rates) if self.events_are_churn else 1 - median(rates))

    @cached_property
    def low_score_events(self) -> float:
        """The share of the lower-scored four fifths who have an event."""
        scores, churned = self.batch.scores[~self.outcomes.excluded], self.outcomes.churned[~self.outcomes.excluded]
        if not len(scores):
            return 0.0
        share = float(churned[scores <= np.quantile(scores, 0.8)].mean())
        return share if self.events_are_churn else 1 - share

    @property
    def thinned(self) -> bool:
        """Clearly fewer have an event than usual. A failing model empties only the top, so that does not count."""
        if not _clearly_fewer(self.matched, self.usually_matched):
            return False
        usual_low = median(measured.low_score_events for measured in self.window.usual)
        return not 0 < 0.9 * usual_low <= self.low_score_events

    @cached_property
    def event_rows(self) -> tuple[Ints, Bools]:
        """The batch's row for each event of one of its customers, and which of the window's events those are."""
        return self.index.rows_of(self.window.events.keys)

    @cached_property
    def has_event(self) -> Bools:
        """Which rows of the batch have an event in the window, even if only a suspension."""
        return self.index.customers_of(self.event_rows[0])

    @cached_property
    def counts(self) -> EventCounts:
        """The events of the batch's customers, by time and by score."""
        events = self.window.events
        rows, matched = self.event_rows
        rows = rows[~events.suspended[matched]]
        days_in = (events.at[matched & ~events.suspended] - self.window.start) / _DAY
        return feed_rate.count_events(self.batch.filled_scores, rows, days_in, self.window.days)


def later_check(window: Window, history: History) -> Check | None:
    """The batch that should have dropped the window's churners: the last clean one up to a week after its end."""
    for check in reversed(list(history.batches.values())):
        if check.clean and 7 < (check.batch_date - window.check.batch_date).days < window.days + 7:
            return check
    return None


def _clearly_fewer(matched: int, expected: float) -> bool:
    return expected >= ENOUGH and matched <= min(0.85 * expected, expected - 2 * sqrt(expected))


def _blanked_dates(joined: JoinedWindow) -> Values | None:
    window = joined.window
    if not joined.events_are_churn or not window.known or window.known.doubt or not len(window.feed.undated):
        return None
    churned_before = joined.churned_before()
    if churned_before is None:
        return None
    blanked = int((churned_before & ~joined.outcomes.churned & joined.index.among(window.feed.undated)).sum())
    # `lost` counts from the most ever seen, so one reactivation a day cannot wear the window down.
    if not blanked or max(blanked, window.lost) <= min(CORRECTIONS, 0.05 * window.known.positives):
        return None
    return {"blanked": blanked, "churners": window.known.positives}


BLANKED_DATES = Detector(
    "labels.blanked_dates",
    "{blanked:,} of its {churners:,} churners are now in the label feed with no date, as when a reactivation blanks "
    "the cancellation date, so export a log that keeps every cancellation",
    _blanked_dates,
    finding=LABELS_LOST,
)


def _near_matches(joined: JoinedWindow, *, case_only: bool) -> Values | None:
    """The share of the customers with an event who would have it only if the ids' form were ignored."""
    import pyarrow.compute as pc

    events, batch = joined.window.events, joined.batch
    if events.ids is None:
        return None
    _, in_batch = joined.event_rows
    if np.count_nonzero(~in_batch) < max(CORRECTIONS, 0.02 * joined.matched):
        return None
    _, first_rows = np.unique(events.keys[~in_batch], return_index=True)
    strangers = events.ids.indices.to_numpy()[~in_batch][first_rows]  # each of them once
    stride = ceil(len(strangers) / _COMPARED_IDS)
    theirs, ours = events.ids.dictionary.take(strangers[::stride]), batch.ids[:_COMPARED_IDS]
    if case_only:
        theirs, ours = pc.utf8_lower(theirs), pc.utf8_lower(ours)
    else:
        by_number = numbered(ours)
        theirs, ours = loose_forms(theirs, by_number=by_number), loose_forms(ours, by_number=by_number)
    has_event = joined.has_event[:_COMPARED_IDS]
    seen = int((np.array(pc.is_in(ours, theirs), bool) & ~has_event).sum())
    nearly = min(seen * stride, int((~has_event).sum()))
    if seen < CORRECTIONS or nearly < 0.02 * has_event.sum():
        return None
    return {"share": nearly / (nearly + int(has_event.sum()))}


def _id_case(joined: JoinedWindow) -> Values | None:
    return None if joined.config.labels.ignore_case else _near_matches(joined, case_only=True)


ID_CASE = Detector(
    "labels.id_case",
    "{share:.0%} of the customers with an event match only if letter case is ignored, so set labels.ignore_case = true",
    _id_case,
    lasting=True,
)


def _id_form(joined: JoinedWindow) -> Values | None:
    return _near_matches(joined, case_only=False)


ID_FORM = Detector(
    "labels.id_form",
    "{share:.0%} of the customers with an event match only if leading zeros, a prefix, a suffix or the like are "
    "ignored, so export ids as text and in the batch's form",
    _id_form,
    lasting=True,
)


_MOST_ROWS = 0.7


def _every_row(joined: JoinedWindow) -> Values | None:
    chances = joined.batch.chances
    if chances is None or not joined.events_are_churn or joined.matched < ENOUGH:
        return None
    share = joined.matched / joined.rows
    scored = float(chances[~joined.outcomes.excluded].mean())
    if share < max(_MOST_ROWS, scored + 0.25):
        return None
    return {"share": share, "scored": scored}


EVERY_ROW = Detector(
    "labels.every_row",
    "{share:.0%} of the batch churned where the scores expect {scored:.0%}, so if the label feed also holds renewals "
    "or other rows, keep only the cancellations with labels.where",
    _every_row,
    lasting=True,
)


def _most_rows(joined: JoinedWindow) -> Values | None:
    """As `_every_row`, for ranks, which expect no rate of churn."""
    if joined.batch.score_is != "rank" or not joined.events_are_churn or joined.matched < ENOUGH:
        return None
    share = joined.matched / joined.rows
    return {"share": share} if share >= _MOST_ROWS else None


MOST_ROWS = Detector(
    "labels.most_rows",
    "{share:.0%} of the batch churned, so if the label feed also holds renewals or other rows, keep only the "
    "cancellations with labels.where",
    _most_rows,
    lasting=True,
)


def _more_than_win_backs(stayed: int, churners: int) -> bool:
    by_chance = _WIN_BACKS * churners + 2.5 * sqrt(_WIN_BACKS * (1 - _WIN_BACKS) * churners)
    return stayed >= max(5, by_chance, 0.2 * churners)


def _seen_later(joined: JoinedWindow) -> tuple[Bools, Bools]:
    """The churners whom a later batch should have dropped by then, and those of them who are still in it."""
    nobody = np.zeros(len(joined.batch), bool)
    later = joined.later_batch()
    if later is None:
        return nobody, nobody
    check, batch = later
    if not len(batch):
        return nobody, nobody
    events = joined.window.events
    cutoff = as_instant(joined.config.schedule.instant(check.batch_date))
    churners = joined.outcomes.churned & (joined.batch.keys <= batch.keys[-1])
    _, present = positions(batch.keys, joined.batch.keys)
    long_gone = churners & joined.index.among(events.keys[events.at < cutoff - 7 * _DAY])
    just_gone = churners & joined.index.among(events.keys[events.at < cutoff]) & ~long_gone
    # Batches that keep nearly all their leavers, for a notice period or for good, show nothing.
    newest = just_gone if just_gone.sum() >= 5 else long_gone
    if (newest & present).sum() >= 0.7 * newest.sum():
        return nobody, nobody
    return long_gone, long_gone & present


def _still_customers(joined: JoinedWindow) -> Values | None:
    if not joined.events_are_churn or joined.config.labels.started_at or joined.matched < ENOUGH:
        return None
    due_to_go, still_there = _seen_later(joined)
    running = joined.outcomes.churned & joined.index.among(joined.window.feed.undated)
    running &= still_there | ~due_to_go  # one who did drop out of the batches was won back afterwards
    for stayed, churners in ((running, joined.outcomes.churned), (still_there, due_to_go)):
        if _more_than_win_backs(int(stayed.sum()), int(churners.sum())):
            return {"share": float(stayed.sum() / churners.sum())}
    return None


STILL_CUSTOMERS = Detector(
    "labels.still_customers",
    "{share:.0%} of the churners have a running row or are in a later batch, so if rows are subscriptions and these "
    "only changed plan, set labels.started_at",
    _still_customers,
    lasting=True,
)


def _utc_times(joined: JoinedWindow) -> Values | None:
    """East of Greenwich, a UTC time read as local puts a window's first cancellations before its batch."""
    window, config = joined.window, joined.config
    offset = config.schedule.instant(window.check.batch_date).astimezone(config.zone).utcoffset()
    if not joined.events_are_churn or config.labels.timezone or not offset or offset.days < 0:
        return None
    edges = [window.start - 7 * _DAY, window.start - np.timedelta64(offset), window.start]
    week_before, hours_before, cutoff = np.searchsorted(window.feed.at, edges)
    stayed = ~joined.outcomes.churned
    early = int((joined.index.among(window.feed.keys[hours_before:cutoff]) & stayed).sum())
    # A batch that was drawn some days before its cutoff holds earlier leavers too.
    if early < max(CORRECTIONS, 0.1 * (early + joined.matched)):
        return None
    if (joined.index.among(window.feed.keys[week_before:hours_before]) & stayed).sum() > early / 4:
        return None
    return {"share": early / (early + joined.matched), "early": early, "hours": offset.total_seconds() / 3600}


UTC_TIMES = Detector(
    "labels.utc_times",
    "{early:,} of its customers cancelled in the {hours:g} hours before the cutoff, so if the label feed's times are "
    'UTC, set labels.timezone = "UTC"',
    _utc_times,
    lasting=True,
)


_ASSUMED_EVENTS = 0.05  # the share of customers with an event, until the scores or trusted windows tell


def _no_match(joined: JoinedWindow) -> Values | None:
    window = joined.window
    if joined.matched or window.days != joined.config.labels.horizon_days:
        return None
    chances = joined.batch.chances
    if chances is None:
        expected = joined.usually_matched or _ASSUMED_EVENTS * joined.rows
    else:
        scored = float(chances[~joined.outcomes.excluded].sum())
        expected = scored if joined.events_are_churn else joined.rows - scored
    if expected >= ENOUGH and (len(window.events.at) or window.usual_silence < window.days):
        return {}
    return None


NO_MATCH = Detector(
    "labels.no_match",
    "no event in the label feed matches a customer of the batch: the feed is empty, or its ids differ",
    _no_match,
)


def _few_matches(joined: JoinedWindow) -> Values | None:
    window, matched, usual = joined.window, joined.matched, joined.usually_matched
    if not joined.thinned or matched >= min(usual / 4, usual - 4 * sqrt(usual)):
        return None
    if window.usual_silence >= max(window.days, 10):
        return None  # the window may lie between two billing days
    return {"matched": matched, "usual": usual}


FEW_MATCHES = Detector(
    "labels.few_matches",
    "only {matched:,} customers have an event where about {usual:,.0f} are usual: part of the feed is missing, or its "
    "ids differ",
    _few_matches,
)


def _silence(joined: JoinedWindow) -> Values | None:
    if not joined.thinned:
        return None
    window, usual = joined.window, joined.usually_matched
    times = np.concatenate([[window.start], window.events.at, [window.start + window.days * _DAY]])
    days = float(np.diff(times).max() / _DAY)
    if days < max(_SILENT_DAYS, window.usual_silence) or usual * days / window.days < _SILENT_EVENTS:
        return None
    return {"days": days, "matched": joined.matched, "usual": usual}


SILENCE = Detector(
    "labels.silence",
    "the label feed is silent for {days:.0f} days of the window, and {matched:,} customers have an event where about "
    "{usual:,.0f} are usual",
    _silence,
)


def _rate_step(joined: JoinedWindow) -> Values | None:
    """Only in full windows. First days are judged by rank, which an even loss leaves alone, and lulls are common."""
    if joined.window.days != joined.config.labels.horizon_days:
        return None
    return feed_rate.step(joined.window, joined.counts, events_are_churn=joined.events_are_churn)


RATE_STEP = Detector(
    feed_rate.CODE,
    "the label feed's rate has stepped across all scores, to {events:,} events in the window's last {days} days where "
    "about {usual:,.0f} are usual, so look for a source that was lost or added",
    _rate_step,
)


def _late_start(joined: JoinedWindow) -> Values | None:
    """With no usual level yet, the window is held against the first stretch of its length that the feed does cover."""
    window, feed = joined.window, joined.window.feed
    if window.usual or not len(feed.at):
        return None
    late = float((window.feed_start - window.start) / _DAY)
    if late < max(_SILENT_DAYS, window.usual_silence):
        return None
    stretch = slice(*np.searchsorted(feed.at, [window.feed_start, window.feed_start + window.days * _DAY]))
    matched = int(joined.has_event.sum())
    expected = int(joined.index.among(feed.keys[stretch]).sum())
    return {"days": late} if _clearly_fewer(matched, expected) else None


LATE_START = Detector(
    "labels.late_start",
    "the label feed starts {days:.0f} days after the cutoff, so it must be exported further back",
    _late_start,
)


def _no_dates(joined: JoinedWindow) -> Values | None:
    """A table of all customers has no date for those who stayed. In a log of events, a row with none is a lost one."""
    feed = joined.window.feed
    if not joined.events_are_churn or joined.config.labels.started_at or len(feed.undated) < ENOUGH:
        return None
    dated = joined.index.among(feed.keys)
    lost, leavers = int((joined.index.among(feed.undated) & ~dated).sum()), int(dated.sum())
    if lost < max(ENOUGH, 0.1 * (lost + leavers)) or lost > (len(joined.batch) - leavers) / 2:
        return None
    return {"share": lost / (lost + leavers), "customers": lost}


NO_DATES = Detector(
    "labels.no_dates",
    "{customers:,} of its customers are in the label feed with no date, so fill those in or leave their rows out",
    _no_dates,
    lasting=True,
)


def _no_ids(joined: JoinedWindow) -> Values | None:
    """Only for cancellations, which always belong to a customer. A purchase may be a guest's."""
    events = joined.window.events
    lost = len(events.unnamed)
    if not joined.events_are_churn or lost < max(ENOUGH, 0.1 * (lost + len(events.keys))):
        return None
    return {"share": lost / (lost + len(events.keys)), "events": lost}


NO_IDS = Detector(
    "labels.no_ids",
    "{events:,} events of the window have no customer id, so fill those in or leave their rows out",
    _no_ids,
    lasting=True,
)

# The first that fires is reported, so those that know a cause stand before those that see only its effect.
LABEL_DETECTORS = (
    BLANKED_DATES,
    ID_CASE,
    ID_FORM,
    EVERY_ROW,
    MOST_ROWS,
    STILL_CUSTOMERS,
    NO_MATCH,
    LATE_START,
    NO_DATES,
    NO_IDS,
    UTC_TIMES,
    FEW_MATCHES,
    SILENCE,
    RATE_STEP,
)
