"""One scoring run: which mature windows have changed, and their new revisions. What is stored comes by a `Shelf`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property, partial
from typing import Protocol, TypeVar

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.contact.cooldown import customers_passed_over, lists_passed_over
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.findings import passed_over
from evalcore.rules.labels import trust
from evalcore.rules.labels.doubts import JoinedWindow, later_check
from evalcore.rules.labels.feed_health import AHEAD, OUTLIVED, RECEDED, Claim, Feed, Window
from evalcore.rules.labels.glimpse import GLIMPSE_DAYS, glimpse, glimpse_due
from evalcore.rules.labels.revisions import inputs_digest, measure, settled_outcomes, window_of
from evalcore.rules.records.checks import Check, Finding, Listing
from evalcore.rules.records.facts import Fact
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, FeedReading, Measurement, Scorecard
from evalcore.rules.schedule import DAY, is_mature, last_day
from evalcore.rules.scorecards.drafts import BatchToScore, Drafts, drafts_of
from evalcore.rules.scorecards.scorecard import method_digest
from evalcore.stats.arrays import Bools
from evalcore.stats.window_summary import WindowSummary

M = TypeVar("M", Scorecard, EarlyScore)


@dataclass(frozen=True)
class Scored:
    """What one run did, by batch date."""

    complete_through: date  # as the feed declares it
    scored: tuple[date, ...]
    revised: tuple[date, ...]
    early: tuple[date, ...]  # their first days were scored or revised
    findings: tuple[Finding, ...]


class Shelf(Protocol):
    """What scoring needs of the store, beside the history."""

    def batch(self, check: Check, *, features: bool) -> Batch | None:
        """The check's batch, with its features if they are asked for. None if it cannot be read."""

    def head(self, check: Check) -> Batch | None:
        """The batch's first rows in key order. None if they cannot be read."""

    def listings(self, check_ids: Sequence[int]) -> Mapping[int, Listing]:
        """The lists of these checks, by check id."""

    def churned(self, measured: Measurement) -> Bools | None:
        """Which rows had churned by this revision of a full window. None if that cannot be read."""

    def last_seen_incomplete(self, day: date) -> datetime | None:
        """When the label feed was last found not to cover `day`."""

    def keep_scorecard(
        self, card: Scorecard, *, curves: Curves, errors: tuple[ErrorSample, ...], outcomes: Outcomes
    ) -> None:
        """Records a revision of a full window."""

    def keep_early_score(self, early: EarlyScore) -> None:
        """Records a revision of a batch's first days."""


# Begins the `finished_drafts` of several batches at once. Each function waits for one, as `Shelf.batch` would.
DraftAhead = Callable[[Iterable[BatchToScore]], Iterator[Callable[[], Drafts | None]]]


class Scorer:
    """Measures every window that has matured, and again wherever its labels or weights have changed.

    Args:
        history: what is on record as the run starts.
        assigned: gives the arms to weigh by. It is called only if they are needed.
        shelf: reads the batches, and records each revision as soon as it is made.
        accept: a person takes the feed at its word.
        importing: new labels for a backfilled batch mend the import, and are not taken to have come late.
        draft_ahead: drafts the batches elsewhere. They are judged and recorded here all the same, in date order.
    """

    def __init__(
        self,
        history: History,
        assigned: Callable[[], Assignments],
        shelf: Shelf,
        *,
        now: datetime,
        config: Config,
        accept: bool = False,
        importing: bool = False,
        draft_ahead: DraftAhead | None = None,
    ) -> None:
        self._history = history  # it gains each new revision, as a window is judged against those before it
        self._assigned, self._shelf, self._now, self._config = assigned, shelf, now, config
        self._accept, self._importing = accept, importing
        self._draft_ahead = draft_ahead
        self._seen = dict(history.feed.seen) if history.feed and not accept else {}
        self._suspicions: list[Fact] = []  # why windows were left as they were
        self._made: list[Measurement] = []

    def run(self, feed: Feed, progress: Callable[[list[date]], Iterable[date]] = iter) -> FeedReading:
        """Scores what is due on this feed, and returns how the feed was found. `progress` wraps the batch dates."""
        config, previous = self._config, self._history.feed
        today = config.schedule.day_of(self._now)
        claim = Claim(feed.complete_through, previous.furthest if previous else date.min, today)
        ahead, receded = AHEAD.detect(claim), RECEDED.detect(claim)
        through = feed.believed_through(self._now, config.zone)
        mature = self._mature_windows(through, today)
        late = glimpse_due(self._history, through, today, config.labels)
        reading = FeedReading(
            at=self._now,
            complete_through=feed.complete_through,
            furthest=min(through, today - DAY),
            fingerprint=self._fingerprint(feed, mature, late=late, ahead=bool(ahead)),
            findings=(),
            seen=previous.seen if previous else {},
        )
        if receded and not self._accept:
            return replace(reading, furthest=claim.furthest, fingerprint=None, findings=(trust.finding(receded),))
        if previous and not self._accept and reading.fingerprint and reading.fingerprint == previous.fingerprint:
            return replace(reading, findings=previous.findings, glimpses=previous.glimpses)

        labels = feed.events()
        self._score_batches(self._changed_windows(mature, labels), labels, progress)
        first_of_each_kind: dict[str, Fact] = {}
        for suspicion in filter(None, (ahead, *self._suspicions)):
            first_of_each_kind.setdefault(suspicion.code, suspicion)
        findings = [trust.finding(suspicion) for suspicion in first_of_each_kind.values()]
        glimpses = self._glimpse(late, labels) if late and not findings else {}
        return replace(reading, findings=(*findings, *passed_over(labels.notes)), seen=self._seen, glimpses=glimpses)

    def summary(self, reading: FeedReading) -> Scored:
        """What the run that gave `reading` has done."""
        horizon = self._config.labels.horizon_days
        full = [measured for measured in self._made if measured.days == horizon]
        return Scored(
            complete_through=reading.complete_through,
            scored=tuple(measured.batch_date for measured in full if measured.revision == 1),
            revised=tuple(measured.batch_date for measured in full if measured.revision > 1),
            early=tuple(measured.batch_date for measured in self._made if measured.days != horizon),
            findings=(*reading.findings, *trust.doubted(full)),
        )

    @cached_property
    def _arms(self) -> Assignments:
        return self._assigned()

    def _mature_windows(self, through: date, today: date) -> list[tuple[Check, int]]:
        """Each batch and window length that the feed covers: oldest first, and a full window before its early one."""
        labels = self._config.labels
        lengths = [labels.horizon_days]
        if labels.early_days < labels.horizon_days:
            lengths.append(labels.early_days)
        mature = []
        for check in self._history.batches.values():
            if check.scoreable and check.batch_date >= self._history.pruned_before:
                mature += [(check, days) for days in lengths if is_mature(check.batch_date, days, through, today)]
        return mature

    def _glimpse(self, check: Check, labels: Events) -> dict[int, WindowSummary]:
        batch = self._shelf.batch(check, features=False)
        if batch is None:
            return {}
        return glimpse(check, batch, self._shelf.listings([check.id])[check.id], labels, self._arms, self._config)

    def _fingerprint(
        self, feed: Feed, mature: Sequence[tuple[Check, int]], *, late: Check | None, ahead: bool
    ) -> str | None:
        """Names the feed and all else that scoring reads. While it is unchanged, the events need not be read.

        It lasts only a day, since some filesystems keep no time that every write moves.
        """
        if not feed.fingerprint:
            return None
        names = [_window_name(check, days) for check, days in mature]
        if late:
            names.append(_window_name(late, GLIMPSE_DAYS))
        state = (names, len(self._history.releases), self._config.policy["labels"], method_digest(self._config), ahead)
        return digest(feed.fingerprint, state, str(self._config.schedule.day_of(self._now)))

    def _changed_windows(self, mature: Sequence[tuple[Check, int]], labels: Events) -> dict[date, dict[int, str]]:
        """By batch date and length, the digest of each window whose events or weights have changed."""
        method = method_digest(self._config)
        changed: dict[date, dict[int, str]] = {}
        for check, days in mature:
            window = window_of(check, days, labels, self._history, self._config)
            inputs = inputs_digest(window, self._arms, method, self._config)
            read_otherwise = window.previous is not None and window.known is None
            if self._seen.get(_window_name(check, days)) == inputs and not read_otherwise:
                continue
            if window.previous and self._objects_to(window):
                continue
            changed.setdefault(check.batch_date, {})[days] = inputs
        # A feed that has lost old events cannot be trusted for new ones.
        if any(suspicion.code != OUTLIVED.code for suspicion in self._suspicions):
            return {}
        return changed

    def _score_batches(
        self,
        changed: Mapping[date, Mapping[int, str]],
        labels: Events,
        progress: Callable[[list[date]], Iterable[date]],
    ) -> None:
        """Only the batches that nothing objects to so far are drafted ahead. Any other is drafted if its turn comes."""

        def windows_of(batch_date: date) -> list[Window]:
            check = self._history.batches[batch_date]
            return [window_of(check, days, labels, self._history, self._config) for days in changed[batch_date]]

        foreseen: list[date] = []
        coming: Iterator[Callable[[], Drafts | None]] = iter(())
        if self._draft_ahead:
            for batch_date in changed:
                if not any(trust.objection(window, accept=self._accept) for window in windows_of(batch_date)):
                    foreseen.append(batch_date)
            coming = self._draft_ahead(self._to_score(windows_of(batch_date)) for batch_date in foreseen)
        for batch_date in progress(list(changed)):
            drafted = next(coming) if batch_date in foreseen else None
            self._score_batch(windows_of(batch_date), changed[batch_date], drafted)

    def _to_score(self, windows: Sequence[Window]) -> BatchToScore:
        """The windows are of one batch, the full one first."""
        check, arms, config = windows[0].check, self._arms, self._config
        return BatchToScore(
            check=check,
            # The ids' text is that of the whole feed, and only the detectors read it.
            events={window.days: replace(window.events, ids=None) for window in windows},
            settled={window.days: settled_outcomes(window, arms, config, accept=self._accept) for window in windows},
            listing=self._shelf.listings([check.id])[check.id],
            cooling=as_keys(self._passed_over(check) if self._is_full(windows[0]) else ()),
            arms=arms,
            now=self._now,
            config=config,
        )

    def _draft_here(self, task: BatchToScore) -> Drafts | None:
        batch = self._shelf.batch(task.check, features=task.needs_features)
        return None if batch is None else drafts_of(task, batch)

    def _score_batch(
        self, windows: Sequence[Window], changed: Mapping[int, str], drafted: Callable[[], Drafts | None] | None
    ) -> None:
        """Measures one batch's changed windows, the full one first."""
        windows = [window for window in windows if not self._objects_to(window)]
        if not windows:
            return
        drafts = drafted() if drafted else self._draft_here(self._to_score(windows))
        if drafts is None:
            return
        for window in windows:
            suspicion = self._measure(window, drafts)
            if suspicion:
                self._suspicions.append(suspicion)
                return  # the early window lies inside the full one, so it stays as it was too
            self._seen[_window_name(window.check, window.days)] = changed[window.days]

    def _is_full(self, window: Window) -> bool:
        return window.days == self._config.labels.horizon_days

    def _objects_to(self, window: Window) -> bool:
        """Whether the window must not be measured on this feed. The reason is noted."""
        objection = trust.objection(window, accept=self._accept)
        if objection and objection not in self._suspicions:
            self._suspicions.append(objection)
        return objection is not None

    def _measure(self, window: Window, drafts: Drafts) -> Fact | None:
        """Records a revision if one is due. Returns the suspicion for which the trusted one stays instead."""
        check, history = window.check, self._history
        draft, outcomes = drafts.labelled(window.days)
        joined = JoinedWindow(
            window=window,
            index=drafts.index,
            outcomes=outcomes,
            config=self._config,
            later_batch=partial(self._later_batch, window),
            churned_before=partial(self._churned_before, window),
        )
        settled = draft.outcomes_digest == settled_outcomes(window, self._arms, self._config, accept=self._accept)
        work_out = partial(drafts.figures, window.days)
        with ThreadPoolExecutor(1) as pool:  # the figures take about as long as the judging
            figures_of = work_out if settled else pool.submit(work_out).result
            measured = measure(joined, draft, known_at=self._known_at(window), accept=self._accept)
        if not isinstance(measured, Measurement):
            return measured
        figures = figures_of()
        if isinstance(figures, EarlyScore):
            early = _as_revision(figures, measured)
            self._shelf.keep_early_score(early)
            self._history = replace(history, early_scores={**history.early_scores, check.id: early})
        else:
            card, curves, errors = figures
            card = _as_revision(card, measured)
            self._shelf.keep_scorecard(card, curves=curves, errors=errors, outcomes=outcomes)
            self._history = replace(history, scorecards={**history.scorecards, check.id: card})
        self._made.append(measured)
        return None

    def _known_at(self, window: Window) -> datetime:
        """From when a model in training could have used the window's labels as they are now."""
        check, previous = window.check, window.previous
        if previous:
            mends_import = not check.live and (self._importing or previous.doubt)
            return previous.known_at if mends_import else self._now
        _, window_end = self._config.schedule.window(check.batch_date, window.days)
        incomplete_at = self._shelf.last_seen_incomplete(last_day(check.batch_date, window.days))
        return max(window_end, incomplete_at or window_end)

    def _passed_over(self, check: Check) -> set[int]:
        """The customers that the check's list was built without, and that its rivals may therefore not choose."""
        days, schedule = self._config.contact.cooldown_days, self._config.schedule
        listings = self._shelf.listings(lists_passed_over(self._history, check.batch_date, days, schedule))
        return customers_passed_over(self._history, listings, check.batch_date, days, schedule)

    def _later_batch(self, window: Window) -> tuple[Check, Batch] | None:
        check = later_check(window, self._history)
        if check is None:
            return None
        batch = self._shelf.head(check)
        return None if batch is None else (check, batch)

    def _churned_before(self, window: Window) -> Bools | None:
        if window.previous is None or not self._is_full(window):
            return None  # only a full window's labels are frozen
        return self._shelf.churned(window.previous)


def _as_revision(figures: M, measured: Measurement) -> M:
    """A draft's figures, with all that judging its window has added."""
    return replace(figures, **vars(replace(measured, summary=figures.summary)))


def _window_name(check: Check, days: int) -> str:
    """The window's key in `FeedReading.seen`."""
    return f"{check.id}:{days}"
