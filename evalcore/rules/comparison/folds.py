"""Which batches a comparison tests on, and which labels each of them could have trained on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from math import ceil

from evalcore.config.schema import Compare, Config
from evalcore.rules.models.approvals import current_version
from evalcore.rules.models.record import champion_batches
from evalcore.rules.models.reference import clean_batches
from evalcore.rules.records.checks import Check
from evalcore.rules.records.comparisons import Comparison, Fold, LabelledBatch, LeadIn
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import DAY, WEEK, Schedule
from evalcore.rules.weeks import a_week_apart, leading_up_to

Revisions = Mapping[int, Sequence[Scorecard]]  # by check id, oldest first

LEAD_IN_COOLDOWNS = 2  # after one, the very first list comes back all at once, and flatters the batch that it meets


@dataclass(frozen=True)
class Split:
    """A comparison's folds, or why there is none."""

    version: str | None  # the champion's
    folds: tuple[Fold, ...]
    notes: tuple[Fact, ...] = ()
    failure: Fact | None = None


@dataclass(frozen=True)
class Design:
    """The settings that decide the folds."""

    compare: Compare
    schedule: Schedule
    horizon_days: int
    cooldown_days: int

    def trusts(self, card: Scorecard) -> bool:
        """Whether a scorecard's labels are beyond doubt, and of today's horizon."""
        return not card.doubt and card.days == self.horizon_days

    def window_end(self, batch_date: date) -> datetime:
        """When a batch's label window ends."""
        return self.schedule.window(batch_date, self.horizon_days)[1]


def design_of(config: Config) -> Design:
    """The config's settings that decide the folds."""
    return Design(config.compare, config.schedule, config.labels.horizon_days, config.contact.cooldown_days)


def usable_batches(history: History) -> list[Check]:
    """Clean batches that still have their customer rows, of any version: features and labels do not depend on it."""
    return [check for check in clean_batches(history) if check.batch_date >= history.pruned_before]


def training_set(
    history: History, revisions: Revisions, design: Design, *, origin: datetime
) -> tuple[LabelledBatch, ...]:
    """Each batch with the labels and weights that were known at `origin`. Later corrections are not seen."""
    known = []
    for check in usable_batches(history):
        card = _known_at(origin, check, revisions=revisions, design=design)
        if card and design.trusts(card):
            known.append(_labelled(check, card))
    known = a_week_apart(known)  # daily batches are near-copies
    if design.compare.train_weeks:
        known = known[-design.compare.train_weeks :]
    return tuple(known)


def split(history: History, revisions: Revisions, design: Design, *, after: date = date.min) -> Split:
    """The champion's latest matured batches `after` a day, each as a fold. They are tested on today's labels."""
    version = current_version(history)
    matured = [check for check in usable_batches(history) if check.id in history.scorecards]
    trusted = [check for check in matured if design.trusts(history.scorecards[check.id])]
    champions = {check.id for check in champion_batches(history)}
    own = [check for check in trusted if check.id in champions]
    if not trusted:
        return Split(version if matured else None, (), failure=fact("compare.nothing_matured"))
    if not own:
        return Split(version, (), failure=fact("compare.new_champion", version=version))
    if own[-1].batch_date <= after:
        return Split(version, (), failure=fact("compare.all_used", last=after))

    tests = [check for check in (*leading_up_to(own[-1].batch_date, own), own[-1]) if check.batch_date > after]
    asked = design.compare.folds
    folds = [_fold(check, history, revisions=revisions, design=design) for check in tests]
    if any(challenger.model for challenger in design.compare.entries):
        folds = [fold for fold in folds if fold.train]
    if not folds:
        return Split(version, (), failure=_short_history(trusted, design))
    folds = _with_lead_ins(folds[-asked:], history, design)

    notes = []
    if len(folds) < asked and after == date.min:
        notes.append(fact("compare.fewer_folds", asked=asked, folds=len(folds)))
    elif len(folds) < asked:
        notes.append(fact("compare.fewer_new_folds", asked=asked, folds=len(folds)))
    notes += _left_out(history, folds, trusted=trusted, version=version)
    return Split(version, tuple(folds), tuple(notes))


def seen_batches(earlier: Iterable[Comparison]) -> set[date]:
    """The batches behind any result that a person has been shown. A comparison that gave none has used up nothing."""
    seen: set[date] = set()
    for comparison in earlier:
        if comparison.answered:
            for fold in comparison.folds:
                seen.update((fold.test, *fold.train))
    return seen


def _known_at(origin: datetime, check: Check, *, revisions: Revisions, design: Design) -> Scorecard | None:
    """The batch's latest scorecard at `origin`. None if its window was still open, or its labels had not come."""
    if design.window_end(check.batch_date) > origin:
        return None
    cards = [card for card in revisions.get(check.id, ()) if card.known_at <= origin]
    return cards[-1] if cards else None


def _fold(test: Check, history: History, *, revisions: Revisions, design: Design) -> Fold:
    origin = design.schedule.instant(test.batch_date)
    card = history.scorecards[test.id]
    train = training_set(history, revisions, design, origin=origin)
    earlier = [check for check in usable_batches(history) if check.batch_date < test.batch_date]
    purged = [check for check in earlier if not _known_at(origin, check, revisions=revisions, design=design)]
    return Fold(
        test=test.batch_date,
        origin=origin,
        train=tuple(batch.batch_date for batch in train),
        purged=tuple(check.batch_date for check in purged),
        test_batch=_labelled(test, card),
        train_batches=train,
        rows=card.metrics.churn_rate.denominator or 0,
        churners=card.metrics.churn_rate.numerator or 0,
        basis=card.basis,
    )


def _with_lead_ins(folds: Sequence[Fold], history: History, design: Design) -> list[Fold]:
    """Gives each fold the untested batches before it, whose lists fill its cooldown. They need no labels."""
    reach = DAY * design.cooldown_days * LEAD_IN_COOLDOWNS
    led, last_test = [], date.min
    for fold in folds:
        start = max(last_test, fold.test - reach)
        checks = [check for check in usable_batches(history) if start < check.batch_date < fold.test]
        led.append(replace(fold, lead_in=tuple(LeadIn(check.batch_date, check.data_digest) for check in checks)))
        last_test = fold.test
    return led


def _labelled(check: Check, card: Scorecard) -> LabelledBatch:
    return LabelledBatch(
        batch_date=check.batch_date,
        revision=card.revision,
        data_digest=check.data_digest,
        outcomes_digest=card.outcomes_digest,
    )


def _left_out(history: History, folds: Sequence[Fold], *, trusted: Sequence[Check], version: str) -> Iterator[Fact]:
    """The batches in the folds' span that are not used."""
    first, last = min(folds[0].train, default=folds[0].test), folds[-1].test
    sound = {check.batch_date for check in trusted}
    unsound = tuple(day for day in history.batches if first <= day <= last and day not in sound)
    if unsound:
        yield fact("compare.left_out", batch_dates=unsound)
    tested = {fold.test for fold in folds}
    others = [check for check in trusted if check.version != version and check.batch_date >= folds[0].test]
    if any(check.batch_date in tested for check in others):
        yield fact("compare.retrained", version=version)
    elif others:
        yield fact("compare.other_versions", version=version)


def _short_history(trusted: Sequence[Check], design: Design) -> Fact:
    """How many matured batches the folds take. A test batch must lie a label window after one to train on."""
    first = trusted[0].batch_date
    gap = ceil(design.schedule.periods(first, first + DAY * design.horizon_days))
    return fact(
        "compare.short_history",
        days=(design.schedule.after(first, gap) - first).days,
        for_one=gap + 1,
        folds=design.compare.folds,
        for_all=gap + 1 + (design.compare.folds - 1) * ceil(WEEK.days / design.schedule.period_days),
        matured=len(trusted),
    )
