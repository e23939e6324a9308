"""What a pool of matured batches says about one model version. Each judge gives one rule's reading."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from statistics import fmean, stdev

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import reference_of
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Band, Reading
from evalcore.rules.records.scorecards import Group, Scorecard
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import holm, mean_of_overlapping, one_sided_upper, rate, two_sided_p

_FEWEST_LISTED = 10  # rows with weight; fewer can prove a breach, but cannot pass for ok
_MANY_LISTED = 100


@dataclass(frozen=True)
class Pool:
    """Matured batches of one version that are judged together, oldest first."""

    cards: Sequence[Scorecard]

    @property
    def batch_date(self) -> date:
        return self.cards[-1].batch_date

    @property
    def after_contact(self) -> bool:
        return any(card.basis == "after_contact" for card in self.cards)

    @cached_property
    def precision(self) -> Estimate:
        """Over all its lists, with the customer as the sampling unit."""
        lists = [card.list_outcomes for card in self.cards]
        keys = np.array([key for each in lists for key in each.keys], np.uint64)
        weights = np.array([weight for each in lists for weight in each.weights], np.float64)
        churned = np.array([label for each in lists for label in each.churned], bool)
        return rate(churned, weights, "no listed customer carries weight", customers=keys)


@dataclass(frozen=True)
class Standards:
    """What one version is held to."""

    history: History
    config: Config
    roc_auc_band: tuple[float, float] | None
    recall_floor: float | None


def standards(history: History, version: str, config: Config) -> Standards:
    cards = [history.scorecards.get(check.id) for check in reference_of(history, version)]
    metrics = [card.metrics for card in cards if card and not card.doubt] if all(cards) else []
    areas = [each.roc_auc.value for each in metrics if each.roc_auc.value is not None]
    recalls = [each.recall.value for each in metrics if each.recall.value is not None]
    pins = [(band.mean, band.spread) for band in history.entries(Band) if band.version == version]
    band = None
    if pins or areas:
        centre, spread = pins[-1] if pins else (fmean(areas), stdev(areas) if len(areas) > 1 else 0)
        half = max(config.acceptance.roc_auc_margin, 2 * spread)
        band = (centre - half, min(1.0, centre + half))
    floor = config.acceptance.recall
    return Standards(history, config, band, fmean(recalls) / 2 if floor is None and recalls else floor)


def judge_precision(pool: Pool, held: Standards) -> Reading:
    floor = held.config.acceptance.precision
    if floor is None:
        # Costs that rose after these lists were made are the economics rule's business, not the model's fault.
        floor = min(
            held.config.economics.break_even, *(held.history.batches[c.batch_date].break_even for c in pool.cards)
        )
        if floor >= 1:
            return Reading(pool.batch_date, "unknown", "No precision could pay at these costs.")
    return _precision_against(pool, floor, "its floor")


def judge_break_even(pool: Pool, held: Standards) -> Reading:
    return _precision_against(pool, held.config.economics.break_even, "break-even")


def judge_recall(pool: Pool, held: Standards) -> Reading:
    ceiling = mean_of_overlapping([card.metrics.recall_ceiling for card in pool.cards], "").value
    found = mean_of_overlapping([card.metrics.recall for card in pool.cards], "there is no churner")
    aside = "" if ceiling is None else f" The cap allows at most {ceiling:.2f}."
    return _at_least(pool, "Recall", found, found.high, held.recall_floor, "its floor", aside)


def judge_roc_auc(pool: Pool, held: Standards) -> Reading:
    found = mean_of_overlapping([card.metrics.roc_auc for card in pool.cards], "there is nothing to rank")
    low = held.roc_auc_band[0] if held.roc_auc_band else None
    return _at_least(pool, "ROC-AUC", found, found.high, low, "the low end of its reference band")


def judge_baseline(pool: Pool, held: Standards) -> Reading:
    """The list must do better than its best rival. With enough rows even a tie fails; with few, only a proven loss."""
    rivals: dict[str, list[Estimate]] = defaultdict(list)
    for baseline in (each for card in pool.cards for each in card.baselines if each.kind != "nobody"):
        rivals[f"ranking by {baseline.column}" if baseline.column else "a random list"].append(baseline.precision)
    means = {name: mean_of_overlapping(weeks, "") for name, weeks in rivals.items()}
    name, found = max(means, key=lambda each: means[each].value or 0), pool.precision
    level, upper = (means[name].value or 0) + 1e-9, found.value
    few = (found.denominator or 0) < _MANY_LISTED
    if few and found.value is not None and found.value < level and (found.high or 0) >= (means[name].low or 0):
        found = Estimate(reason=f"too few listed customers carry weight to tell it from {name}")
    return _at_least(pool, "Precision", found, upper, level, f"that of {name}")


def judge_calibration(pool: Pool, held: Standards) -> Reading:
    factor = held.config.acceptance.calibration
    found = mean_of_overlapping([card.metrics.observed_expected for card in pool.cards], "the scores expect no churn")
    skill = mean_of_overlapping([card.metrics.brier_skill for card in pool.cards], "")
    if found.value is None or found.low is None or found.high is None:
        return Reading(pool.batch_date, "unknown", f"Calibration is unknown: {found.reason}.", found)
    text = (
        f"Observed churn is {found.value:.2f} times what the scores expect (allowed: {1 / factor:.2f} to {factor:.2f})."
    )
    unskilled = skill.high is not None and skill.high < 0
    if unskilled:
        text += f" Brier skill is {skill.value:.2f}: worse than giving everybody the average."
    breach = found.high < 1 / factor or found.low > factor or unskilled
    return Reading(pool.batch_date, _verdict(pool, breach), text, found, factor if found.value > 1 else 1 / factor)


def judge_slices(pool: Pool, held: Standards) -> Reading:
    weeks: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for group in (each for card in pool.cards for each in card.slices if each.observed.value is not None):
        weeks[group.column, group.label].append(group)
    if not weeks:
        return Reading(pool.batch_date, "unknown", "No declared slice has enough customers.")
    tested = [_slice_gap(groups) for groups in weeks.values()]
    adjusted = holm([p for _, _, p in tested])
    # A gap that the whole batch shares is calibration's finding, not a slice's.
    overall = mean_of_overlapping([card.metrics.observed_expected for card in pool.cards], "").value or 1
    off = [
        f"{column} {label[:40]!r}: predicted {predicted:.1%}, observed {observed:.1%}"
        for (column, label), (predicted, observed, _), p in zip(weeks, tested, adjusted, strict=True)
        if p < 0.05
        and min(abs(observed - predicted), abs(observed - predicted * overall)) >= held.config.acceptance.slice_gap
    ]
    text = "; ".join(off[:5]) + "." if off else f"No slice stands out, of {len(weeks)}."
    return Reading(pool.batch_date, _verdict(pool, bool(off)), text)


JUDGES: dict[str, Callable[[Pool, Standards], Reading]] = {
    "precision": judge_precision,
    "recall": judge_recall,
    "roc_auc": judge_roc_auc,
    "baseline": judge_baseline,
    "calibration": judge_calibration,
    "slices": judge_slices,
}


def _slice_gap(groups: Sequence[Group]) -> tuple[float, float, float]:
    """Predicted churn, observed churn and their gap's p-value, from the interval's reach towards the prediction."""
    predicted = fmean(group.predicted or 0 for group in groups)
    found = mean_of_overlapping([group.observed for group in groups], "")
    assert found.value is not None and found.low is not None and found.high is not None
    reach = found.high - found.value if predicted > found.value else found.value - found.low
    return predicted, found.value, two_sided_p(found.value - predicted, reach / Z95)


def _precision_against(pool: Pool, floor: float, name: str) -> Reading:
    found, upper = pool.precision, one_sided_upper(pool.precision)
    rows = found.denominator or 0
    if upper is not None and rows < _MANY_LISTED:
        # A small pool swings so widely that weekly looks at a 95% bound would pause a sound model now and then.
        unproven = upper < floor <= (one_sided_upper(found, 0.995) or 1)
        if unproven or (upper >= floor and rows < _FEWEST_LISTED):
            text = (
                f"Precision reads {found.value:.2f} and {name} is {floor:.2f}, but {rows} listed customers are too few."
            )
            return Reading(pool.batch_date, "unknown", text, found, floor)
    aside = f" That rests on {rows:,} listed customers; at best it is {upper or 0:.2f}."
    return _at_least(pool, "Precision", found, upper, floor, name, aside)


def _at_least(
    pool: Pool, what: str, found: Estimate, upper: float | None, limit: float | None, name: str, aside: str = ""
) -> Reading:
    batch_date = pool.batch_date
    if found.value is None or upper is None or limit is None:
        return Reading(
            batch_date, "unknown", f"{what} is unknown: {found.reason or 'there is no reference yet'}.", found, limit
        )
    text = f"{what} over the {len(pool.cards)} batches to {batch_date} is {found.value:.2f}, and {name} is {limit:.2f}.{aside}"
    if found.value < limit and pool.after_contact:
        text += " People were contacted with no holdout, so that proves nothing."
        return Reading(batch_date, "unknown", text, found, limit)
    return Reading(batch_date, "breach" if upper < limit else "ok", text, found, limit)


def _verdict(pool: Pool, breach: bool) -> Verdict:
    return "ok" if not breach else "unknown" if pool.after_contact else "breach"
