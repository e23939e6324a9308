"""Which Sundays a comparison tests on, and which labels each of them could have trained on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import current_version
from evalcore.rules.models.reference import clean_batches
from evalcore.rules.records.checks import Check
from evalcore.rules.records.comparisons import Comparison, Fold, LabelledBatch
from evalcore.rules.records.history import History
from evalcore.rules.records.scorecards import Scorecard

Revisions = Mapping[int, Sequence[Scorecard]]  # by check id, oldest first


@dataclass(frozen=True)
class Split:
    version: str | None  # the champion's
    folds: tuple[Fold, ...]
    notes: tuple[str, ...] = ()
    failure: str | None = None  # why there is no fold


def usable_batches(history: History) -> list[Check]:
    """Clean batches that still have their customer rows, of any version: features and labels do not depend on it."""
    return [check for check in clean_batches(history) if check.batch_date >= history.pruned_before]


def training_set(history: History, revisions: Revisions, origin: datetime, config: Config) -> tuple[LabelledBatch, ...]:
    """Each batch with the labels and weights that were known at `origin`. Later corrections are not seen."""
    known = []
    for check in usable_batches(history):
        cards = [card for card in revisions.get(check.id, ()) if card.known_at <= origin]
        if cards and _trusted(cards[-1], config) and _window_end(check, config) <= origin:
            known.append(_labelled(check, cards[-1]))
    return tuple(known[-(config.compare.train_weeks or len(known)) :])


def split(history: History, revisions: Revisions, config: Config, after: date = date.min) -> Split:
    """The champion's latest matured Sundays `after` a day, each as a fold. They are tested on today's labels."""
    version, usable = current_version(history), usable_batches(history)
    mature = [check for check in usable if check.id in history.scorecards]
    trusted = [check for check in mature if _trusted(history.scorecards[check.id], config)]
    own = [check for check in trusted if check.version == version]
    trains = any(challenger.model for challenger in config.compare.entries)
    folds = [_fold(check, history, revisions, config) for check in own if check.batch_date > after]
    folds = [fold for fold in folds if fold.train or not trains][-config.compare.folds :]
    if not folds and own and own[-1].batch_date <= after:
        return Split(version, (), failure=f"Earlier comparisons have used every matured week, up to {after}.")
    if not folds:
        return Split(version if mature else None, (), failure=_too_little(len(trusted), len(own), version, config))
    notes = []
    if len(folds) < config.compare.folds:
        which = "with enough history" if after == date.min else "that no earlier comparison has used"
        notes.append(f"Of the {config.compare.folds} folds asked for, there are test Sundays {which} for {len(folds)}.")
    first, last = min(folds[0].train, default=folds[0].test), folds[-1].test
    sound = {check.batch_date for check in trusted}
    if left_out := [str(day) for day in history.batches if first <= day <= last and day not in sound]:
        notes.append(f"Left out for a broken batch or for missing or doubted labels: {', '.join(left_out)}.")
    if any(check.version != version and check.batch_date > folds[0].test for check in trusted):
        notes.append(f"Sundays scored by another version than {version} are not tested on.")
    return Split(version, tuple(folds), tuple(notes))


def seen_sundays(earlier: Iterable[Comparison]) -> set[date]:
    """The Sundays behind any result that a person has been shown. A comparison that gave none has used up nothing."""
    shown = (each for each in earlier if each.answered)
    return {day for comparison in shown for fold in comparison.folds for day in (fold.test, *fold.train)}


def _fold(check: Check, history: History, revisions: Revisions, config: Config) -> Fold:
    origin, card = config.schedule.instant(check.batch_date), history.scorecards[check.id]
    train = training_set(history, revisions, origin, config)
    purged = (
        each.batch_date
        for each in usable_batches(history)
        if each.batch_date < check.batch_date
        and (_window_end(each, config) > origin or all(c.known_at > origin for c in revisions.get(each.id, ())))
    )
    counted = card.metrics.churn_rate
    return Fold(
        test=check.batch_date,
        origin=origin,
        train=tuple(each.batch_date for each in train),
        purged=tuple(purged),
        test_batch=_labelled(check, card),
        train_batches=train,
        rows=counted.denominator or 0,
        churners=counted.numerator or 0,
        basis=card.basis,
    )


def _trusted(card: Scorecard, config: Config) -> bool:
    return not card.doubt and card.days == config.labels.horizon_days


def _window_end(check: Check, config: Config) -> datetime:
    return config.schedule.window(check.batch_date, config.labels.horizon_days)[1]


def _labelled(check: Check, card: Scorecard) -> LabelledBatch:
    return LabelledBatch(check.batch_date, card.revision, check.data_digest, card.outcomes_digest)


def _too_little(mature: int, own: int, version: str, config: Config) -> str:
    remedy = "Load earlier Sundays with `churnwatch backfill FROM TO`, or wait for more labels."
    if not mature:
        return f"Too little history: no clean batch has matured labels that can be trusted. {remedy}"
    if not own:
        return (
            f"Too little history: the champion, version {version}, has no matured batch yet, and versions are never "
            "pooled. Wait for its first labels."
        )
    gap = -(-config.labels.horizon_days // 7)
    return (
        f"Too little history: a fold trains on labels known on its test Sunday, so on batches {7 * gap} days older or "
        f"more. One fold takes {gap + 1} matured weeks in a row and {config.compare.folds} take "
        f"{gap + config.compare.folds}; the store has {mature}. {remedy}"
    )
