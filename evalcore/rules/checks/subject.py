"""What a check is given, and how one is declared."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Delivery, blank_key
from evalcore.rules.checks.movement import column_drift, feature_drifts
from evalcore.rules.checks.pairing import Pairing, Roster, correlation, pair, roster_of
from evalcore.rules.checks.profiles import profile
from evalcore.rules.contact.cooldown import cooldown_of, customers_passed_over
from evalcore.rules.contact.exclusions import Exclusions, Screened
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.contact.listing import Selection, as_keys, build_list, policy_of
from evalcore.rules.findings import FindingKind
from evalcore.rules.models.approvals import threshold_of
from evalcore.rules.models.reference import Precedents, precedents
from evalcore.rules.records.checks import UNVERSIONED, Check, ColumnDrift, Finding, Listing, Profile
from evalcore.rules.records.history import CheckHistory
from evalcore.stats.estimate import Estimate


@dataclass(frozen=True)
class Archive:
    """What a check needs of earlier batches, beside the history."""

    listings: Mapping[int, Listing]  # by check id: at least the `lists_passed_over`, and this date's released list
    profiles: Callable[[Sequence[Check]], Sequence[Profile]]
    head: Callable[[Check], Batch | None]  # a batch's first rows, unless they are pruned or lost
    arms: Assignments
    whole: Callable[[Check], Batch | None] = lambda _check: None  # all its rows, without features, if they can be read


@dataclass(frozen=True, kw_only=True)
class Subject:
    """One delivery under inspection. What several checks need of it is worked out once, when first asked for."""

    delivery: Delivery
    digest: str  # of the batch as delivered, before anybody was barred from outside it
    batch_date: date
    live: bool  # checked in its own period, with the power to permit and pause
    now: datetime
    history: CheckHistory
    archive: Archive
    config: Config
    screened: Screened | None = None  # the exclusions as they are now
    # Where the batch was prepared elsewhere, it has only the features that its list is built from, and these two.
    known_profile: Profile | None = None
    first_rows: Batch | None = None  # the first `SAMPLE_ROWS`, with every feature
    _heads: dict[int, Batch | None] = field(default_factory=dict)

    @property
    def batch(self) -> Batch:
        """The delivered rows."""
        return self.delivery.batch

    @property
    def screening(self) -> Screened:
        """The exclusions as they are now. Without any from outside, they are the batch's own."""
        return self.screened or Screened(self.batch, Exclusions())

    @cached_property
    def version(self) -> str:
        """The model that scored it."""
        return next(filter(None, self.delivery.versions), UNVERSIONED)

    @cached_property
    def blank_ids(self) -> int:
        """How many rows have no id."""
        return int((self.batch.keys == blank_key()).sum())

    @cached_property
    def repeated_ids(self) -> int:
        """How many rows repeat another row's id."""
        keys = self.batch.keys
        return int(((keys[1:] == keys[:-1]) & (keys[1:] != blank_key())).sum())

    def is_readable(self, column: str | None) -> bool:
        """Whether the column is there, with no unreadable cell."""
        unreadable = [cells.column for cells in self.delivery.unreadable]
        return column not in self.delivery.absent and column not in unreadable

    @cached_property
    def identified(self) -> bool:
        """Whether it is clear who the customers are. Otherwise the batch can never be released or scored."""
        sound_ids = self.is_readable(self.config.batches.customer_id) and not (self.blank_ids or self.repeated_ids)
        return len(self.batch) > 0 and sound_ids

    @cached_property
    def profile(self) -> Profile:
        """Each column's distribution."""
        return self.known_profile or profile(self.delivery, self.config.batches.score, self.config.features)

    @cached_property
    def precedents(self) -> Precedents:
        """The earlier batches that it is held against."""
        return precedents(self.history, self.version, self.batch_date)

    @cached_property
    def usual(self) -> Sequence[Profile]:
        """The profiles that show what is usual."""
        return self.archive.profiles(self.precedents.usual)

    @cached_property
    def pairing(self) -> Pairing | None:
        """The same customers in the last trusted batch. None without one, or if it is this very file, pinned."""
        for earlier in self.precedents.rankings:
            if (earlier.batch_date, earlier.file_digest) == (self.batch_date, self.digest):
                return None
            head = self._head(earlier)
            if head is not None:
                sample = self.batch if self.first_rows is None else self.first_rows
                return pair(sample, self.batch_date, earlier, head)
        return None

    @cached_property
    def correlation(self) -> Estimate:
        """The rank correlation of the same customers' scores, then and now."""
        return correlation(self.pairing)

    @cached_property
    def roster(self) -> Roster | None:
        """Its ids beside those of the newest trusted batch that can be read."""
        for earlier in self.precedents.rosters if self.identified else ():
            head = self._head(earlier)
            if head is not None:
                periods = self.config.schedule.periods(earlier.batch_date, self.batch_date)
                return roster_of(self.batch, earlier, head, periods)
        return None

    @cached_property
    def drifts(self) -> tuple[ColumnDrift, ...]:
        """The score's drift, then each feature's."""
        reference = self.archive.profiles(self.precedents.reference)
        usual_scores = [batch.score for batch in self.archive.profiles(self.precedents.score_reference)]
        last = self.archive.profiles([self.pairing.earlier])[0] if self.pairing else None
        calendar, limits = self.config.features.calendar, self.config.drift
        features = feature_drifts(self.profile, reference, last, self.pairing, calendar=calendar, limits=limits)
        return (column_drift(self.profile.score, usual_scores, limits), *features)

    @cached_property
    def threshold(self) -> float:
        """The lowest score that may be listed."""
        return threshold_of(self.history, self.version, self.config.contact.threshold)

    @cached_property
    def selection(self) -> Selection:
        """The rows of its list."""
        contact, schedule, listings = self.config.contact, self.config.schedule, self.archive.listings
        if self.live and self.batch.listed is None:
            cooling = customers_passed_over(self.history, listings, self.batch_date, contact.cooldown_days, schedule)
        else:
            cooling = cooldown_of(self.history, self.batch_date, contact.cooldown_days, schedule).customers(listings)
        return build_list(self.batch, self.batch_date, policy_of(self.config, self.threshold), cooling=as_keys(cooling))

    @cached_property
    def listing(self) -> Listing:
        """Its list with each customer's arm. Only a live list has holdouts."""
        keys = self.batch.keys[self.selection.rows]
        held = self.archive.arms.held_out(keys, self.config.contact) & self.live
        return Listing(tuple(keys.tolist()), tuple(held.tolist()))

    def _head(self, check: Check) -> Batch | None:
        if check.id not in self._heads:
            self._heads[check.id] = self.archive.head(check)
        return self._heads[check.id]


@dataclass(frozen=True)
class BatchCheck:
    """One check of a batch, with every kind of finding that it can give. `catalogue.CHECKS` lists them all."""

    judge: Callable[[Subject], Iterable[Finding]]
    finds: tuple[FindingKind, ...]
    live_only: bool = False  # it is about releasing the batch, so a backfill leaves it out
