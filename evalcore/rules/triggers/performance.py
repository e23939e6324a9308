"""The triggers that judge the model by its matured batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from evalcore.rules.contact.prices import with_means
from evalcore.rules.models.record import judged_from
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.facts import Fact, fact, first_few, together
from evalcore.rules.records.journal import Reading
from evalcore.rules.records.scorecards import Group, Scorecard
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Judgement, Present, Trigger
from evalcore.rules.triggers.pooled import PRECISION_RULES, at_least, by_a_better_record, judge_pools, reading_of
from evalcore.rules.triggers.projection import surely_clears
from evalcore.rules.triggers.state import from_readings, since_all_clear
from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.intervals import holm, mean_of_overlapping, one_sided_upper, two_sided_p
from evalcore.stats.reasons import Reason

_FEWEST_LISTED = 10  # rows with weight; fewer can prove a breach, but cannot pass for ok
_MANY_LISTED = 100
_SURE = 0.995
_SEASON = 1.35  # churn may be off its usual level by this factor without the scores being to blame
_LOWEST_SEASON = 0.5  # no more of a fall in churn than this excuses a list
_SLICES_TOLD = 5


def precision_against(pool: Pool, floor: float, of: Fact, present: Present) -> Reading:
    """A breach if pooled precision is surely under `floor`, which `of` names, even at the usual level of churn.

    The one-sided bound is at 99.5%, since it is looked at every week. A low season takes a sound list's precision
    down with it, so a shortfall that the fall in churn outside the list would explain is unknown.
    """
    estimate, upper = pool.precision, one_sided_upper(pool.precision, _SURE)
    rows = estimate.denominator or 0
    if upper is None:
        return at_least(pool, estimate, upper=None, limit=floor, figure=fact("precision"), of=of, aside=None)
    likely_under = (one_sided_upper(estimate) or 1) < floor
    if upper >= floor and (rows < _FEWEST_LISTED or (rows < _MANY_LISTED and likely_under)):
        text = fact("precision.too_few", value=estimate.value, of=of, limit=floor, rows=rows)
        return Reading(pool.batch_date, "unknown", text, estimate, floor)
    aside = fact("precision.rests_on", rows=rows, upper=upper)
    reading = at_least(pool, estimate, upper=upper, limit=floor, figure=fact("precision"), of=of, aside=aside)
    if reading.verdict == "breach":
        level = _level_of_churn(pool, present)
        if upper >= floor * max(level, _LOWEST_SEASON):
            text = together([reading.text, fact("precision.low_season", level=level)])
            return replace(reading, verdict="unknown", text=text)
    return reading


def _level_of_churn(pool: Pool, present: Present) -> float:
    """Churn among the customers who were not listed, as a multiple of its mean over the year up to the pool."""

    def unlisted_churn(cards: Sequence[Scorecard]) -> float:
        churned = sum(card.weighted_confusion.fn for card in cards)
        return churned / (churned + sum(card.weighted_confusion.tn for card in cards)) if churned else 0

    year = [card for card in present.trusted if 0 <= (pool.batch_date - card.batch_date).days < 365]
    usual, now = unlisted_churn(year), unlisted_churn(pool.cards)
    return now / usual if usual and now else 1


def judge_precision(pool: Pool, present: Present) -> Reading:
    """Pooled precision against the configured floor, or else against break-even."""
    floor = present.config.acceptance.precision
    if floor is None:
        # Costs that rose after these lists were made are the economics rule's business, not the model's fault.
        then = [present.history.batches[card.batch_date].break_even for card in pool.cards]
        floor = min(with_means(present.config.economics, pool.cards[-1].economics).break_even, *then)
        if floor >= 1:
            return Reading(pool.batch_date, "unknown", fact("precision.cannot_pay"))
    return precision_against(pool, floor, fact("its_floor"), present)


def _precision(present: Present) -> Judgement:
    return judge_pools(present, judge_precision, rules=PRECISION_RULES, clear_after=1)


PRECISION = Trigger(
    code="precision",
    title="Precision is under its floor",
    meaning="Two pools running prove that too few listed customers churn, whichever versions made the lists. "
    "The label feed has been ruled out.",
    advice="Roll back to a version with a good record, or fix the model and wait for labels.",
    guide="""
1. If an earlier version has a good record, `churnwatch status` gives the `rollback` command. Run it, have the pipeline
   score with that version again, and `resume`.
2. Otherwise run `churnwatch threshold` and `churnwatch compare`, fix the model, and wait for labels.
""",
    judge=_precision,
    settings=("pause", "review"),
    resuming=by_a_better_record(judge_precision, _precision, surely=True),
    measure="Pooled precision",
    covered_by=("early_stop", "economics"),
    sentences={
        "precision": "Precision",
        "precision.too_few": "Precision reads {value:.2f} and {of} is {limit:.2f}, "
        "but {rows} listed customers are too few.",
        "precision.rests_on": "That rests on the {rows:,} listed customers who carry weight. "
        "It is judged by its 99.5% upper bound, {upper:.2f}.",
        "precision.low_season": "But churn outside the list is at {level:.0%} of its usual level, "
        "which would explain it.",
        "precision.cannot_pay": "No precision could pay at these costs.",
    },
)


def judge_recall(pool: Pool, present: Present) -> Reading:
    """Pooled recall against its floor."""
    ceiling = mean_of_overlapping([card.metrics.recall_ceiling for card in pool.cards], "").value
    estimate = mean_of_overlapping([card.metrics.recall for card in pool.cards], Reason.NO_CHURNER)
    aside = None if ceiling is None else fact("recall.ceiling", ceiling=ceiling)
    floor = present.standards.recall_floor
    return at_least(
        pool, estimate, upper=estimate.high, limit=floor, figure=fact("recall"), of=fact("its_floor"), aside=aside
    )


def _recall(present: Present) -> Judgement:
    return judge_pools(present, judge_recall, rules=["recall"])


RECALL = Trigger(
    code="recall",
    title="Recall is under its floor",
    meaning="The list is proven to find too few of the churners.",
    advice="Look at the list size and the ceiling, then run `churnwatch threshold`.",
    first_command="threshold",
    guide="If recall is close to its ceiling, the cap is the limit and not the model.",
    judge=_recall,
    settings=("review", "pause", "off"),
    resuming=by_a_better_record(judge_recall, _recall),
    measure="Pooled recall",
    sentences={"recall": "Recall", "recall.ceiling": "The cap allows at most {ceiling:.2f}."},
)


def judge_roc_auc(pool: Pool, present: Present) -> Reading:
    """Pooled ROC-AUC against the low end of its reference band."""
    estimate = mean_of_overlapping([card.metrics.roc_auc for card in pool.cards], Reason.NOTHING_TO_RANK)
    band = present.standards.roc_auc_band
    low, of = band[0] if band else None, fact("roc_auc.band")
    return at_least(pool, estimate, upper=estimate.high, limit=low, figure=fact("roc_auc"), of=of, aside=None)


def _roc_auc(present: Present) -> Judgement:
    return judge_pools(present, judge_roc_auc, rules=["roc_auc"])


ROC_AUC = Trigger(
    code="roc_auc",
    title="The ranking has got worse",
    meaning="ROC-AUC is proven under its reference band.",
    advice="Look for drifted columns, then run `churnwatch compare`.",
    first_command="compare",
    judge=_roc_auc,
    settings=("review", "pause", "off"),
    resuming=by_a_better_record(judge_roc_auc, _roc_auc),
    measure="Pooled ROC-AUC",
    sentences={"roc_auc": "ROC-AUC", "roc_auc.band": "the low end of its reference band"},
)


def _judge_baseline(pool: Pool, _present: Present) -> Reading:
    """The list must do better than its best rival. With enough rows even a tie fails; with few, only a proven loss."""
    rivals: dict[str | None, list[Estimate]] = defaultdict(list)
    for card in pool.cards:
        for baseline in card.baselines:
            if baseline.kind != "nobody":
                rivals[baseline.column].append(baseline.precision)
    means = {column: mean_of_overlapping(weeks, "") for column, weeks in rivals.items()}
    column = max(means, key=lambda name: means[name].value or 0)
    rival = fact("baseline.column", column=column) if column else fact("baseline.random")
    estimate, level = pool.precision, (means[column].value or 0) + 1e-9
    behind = estimate.value is not None and estimate.value < level
    overlapping = (estimate.high or 0) >= (means[column].low or 0)
    if behind and overlapping and (estimate.denominator or 0) < _MANY_LISTED:
        return Reading(pool.batch_date, "unknown", fact("baseline.too_few", rival=rival), None, level)
    of = fact("baseline.that_of", rival=rival)
    reading = at_least(pool, estimate, upper=estimate.value, limit=level, figure=fact("precision"), of=of, aside=None)
    return replace(reading, marginal=(estimate.low or 0) < level)


def _baseline(present: Present) -> Judgement:
    return judge_pools(present, _judge_baseline, rules=["baseline"])


BASELINE = Trigger(
    code="baseline",
    title="The model does not beat a baseline",
    meaning="The list does no better than a random one, or than ranking by `scorecard.baseline`.",
    advice="Run `churnwatch compare`, and consider the simpler rule.",
    first_command="compare",
    judge=_baseline,
    settings=("review", "pause", "off"),
    resuming=by_a_better_record(_judge_baseline, _baseline),
    measure="Pooled precision",
    sentences={
        "baseline.column": "ranking by {column}",
        "baseline.random": "a random list",
        "baseline.that_of": "that of {rival}",
        "baseline.too_few": "Precision is unknown: too few listed customers carry weight to tell it from {rival}.",
    },
)


def judge_calibration(pool: Pool, present: Present) -> Reading:
    """Pooled observed / expected against its allowed range, widened for the season, and Brier skill against zero."""
    factor = present.config.acceptance.calibration
    ratios = [card.metrics.observed_expected for card in pool.cards]
    estimate = mean_of_overlapping(ratios, ratios[-1].reason or Reason.NO_EXPECTED_CHURN)
    skill = mean_of_overlapping([card.metrics.brier_skill for card in pool.cards], "")
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return Reading(pool.batch_date, "unknown", fact("calibration.unknown", reason=estimate.reason), estimate)
    unskilled = skill.high is not None and skill.high < 0
    aside = fact("calibration.unskilled", skill=skill.value) if unskilled else None
    text = fact("calibration", ratio=estimate.value, low=1 / factor, high=factor, aside=aside)
    season = min(max(_level_of_churn(pool, present), 1 / _SEASON), _SEASON)
    breach = estimate.high < min(season, 1) / factor or estimate.low > max(season, 1) * factor or unskilled
    limit, marginal = factor if estimate.value > 1 else 1 / factor, not 1 / factor <= estimate.value <= factor
    return Reading(pool.batch_date, _verdict(pool, breach), text, estimate, limit, marginal)


def _calibration(present: Present) -> Judgement | None:
    if present.config.batches.score_is == "rank":
        return None
    return judge_pools(present, judge_calibration, rules=["calibration"])


CALIBRATION = Trigger(
    code="calibration",
    title="The scores are miscalibrated",
    meaning="The scores no longer read as probabilities, so the threshold and the expected gain mislead.",
    advice="Run `churnwatch threshold`, and have the model recalibrated.",
    first_command="threshold",
    judge=_calibration,
    settings=("review", "off"),
    sentences={
        "calibration": "Observed churn is {ratio:.2f} times what the scores expect "
        "(allowed: {low:.2f} to {high:.2f}). {aside}",
        "calibration.unskilled": "Brier skill is {skill:.2f}: worse than giving everybody the average.",
        "calibration.unknown": "Calibration is unknown: {reason}.",
    },
)


def judge_slices(pool: Pool, present: Present) -> Reading:
    """Each declared slice's predicted against its observed churn, Holm-adjusted."""
    weeks: dict[tuple[str, str], list[Group]] = defaultdict(list)
    for card in pool.cards:
        for group in card.slices:
            if group.observed.value is not None and group.predicted is not None:
                weeks[group.column, group.label].append(group)
    if not weeks:
        return Reading(pool.batch_date, "unknown", fact("slices.too_small"))
    gaps = [_slice_gap(groups) for groups in weeks.values()]
    adjusted = holm([p_value for _, _, p_value in gaps])
    # A gap that the whole batch shares is calibration's finding, not a slice's.
    overall = mean_of_overlapping([card.metrics.observed_expected for card in pool.cards], "").value or 1
    off = []
    for (column, label), (predicted, observed, _), p_value in zip(weeks, gaps, adjusted, strict=True):
        gap = min(abs(observed - predicted), abs(observed - predicted * overall))
        if p_value < 0.05 and gap >= present.config.acceptance.slice_gap:
            off.append(fact("slices.gap", column=column, label=label[:40], predicted=predicted, observed=observed))
    text = first_few(off, _SLICES_TOLD) if off else fact("slices.sound", slices=len(weeks))
    return Reading(pool.batch_date, _verdict(pool, bool(off)), text)


def _slice_gap(groups: Sequence[Group]) -> tuple[float, float, float]:
    """Predicted churn, observed churn and their gap's p-value, from the interval's reach towards the prediction."""
    predicted = fmean(group.predicted or 0 for group in groups)
    estimate = mean_of_overlapping([group.observed for group in groups], "")
    assert estimate.value is not None and estimate.low is not None and estimate.high is not None
    reach = estimate.high - estimate.value if predicted > estimate.value else estimate.value - estimate.low
    return predicted, estimate.value, two_sided_p(estimate.value - predicted, reach / Z95)


def _slices(present: Present) -> Judgement | None:
    if not present.config.scorecard.slices or present.config.batches.score_is == "rank":
        return None
    return judge_pools(present, judge_slices, rules=["slices"])


SLICES = Trigger(
    code="slices",
    title="A slice is mispredicted",
    meaning="A declared group of customers is over- or under-predicted, beyond what the whole batch is.",
    advice="Tell the model's owner which slice, and in which direction.",
    judge=_slices,
    settings=("review", "off"),
    sentences={
        "slices.gap": "{column} {label!r}: predicted {predicted:.1%}, observed {observed:.1%}.",
        "slices.sound": "No slice stands out, of {slices}.",
        "slices.too_small": "No declared slice has enough customers.",
    },
)


def _lasting_unknown(present: Present) -> Judgement:
    """Lists that are too small to judge give a verdict now and then by luck. Only a sure one ends the alert."""
    since = judged_from(present.history, PRECISION_RULES)
    pools = [pool for pool in present.pools if pool.cards[0].batch_date >= since]
    needed = present.config.acceptance.unknown_batches
    readings = since_all_clear(pools, lambda pool: _whether_judged(pool, present))
    judgement = from_readings(readings, fact("lasting_unknown.sound"), fire_after=needed, clear_after=2)
    if judgement.state != "firing":
        return Judgement("ok", fact("lasting_unknown.sound"))
    return Judgement("firing", fact("lasting_unknown", batches=needed, why=judgement.message))


def _whether_judged(pool: Pool, present: Present) -> Reading:
    """A breach if the pool's precision has no verdict, and marginal if a small pool's verdict could be luck."""
    reading = reading_of(pool, judge_precision, present)
    if reading.verdict == "unknown":
        return replace(reading, verdict="breach")
    few = (pool.precision.denominator or 0) < _MANY_LISTED
    return replace(reading, verdict="ok", marginal=few and reading.verdict == "ok" and not surely_clears(reading))


LASTING_UNKNOWN = Trigger(
    code="lasting_unknown",
    title="Precision cannot be judged",
    meaning="Precision has had no verdict for `acceptance.unknown_batches` batches running.",
    advice="Restore the labels, or raise the holdout share or the list size.",
    guide="The labels may be in doubt, the lists may have too few holdouts, or there is no holdout and the figures are "
    "under the floor.",
    judge=_lasting_unknown,
    sentences={
        "lasting_unknown": "No verdict for {batches} batches running. {why}",
        "lasting_unknown.sound": "No run of unknown verdicts.",
    },
)


def _verdict(pool: Pool, breach: bool) -> Verdict:
    if not breach:
        return "ok"
    return "unknown" if pool.after_contact else "breach"
