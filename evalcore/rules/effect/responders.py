"""For whom contact works: its effect within the label window, by score band and by declared slice."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch
from evalcore.rules.effect.arms import churn_among, surely_negative, surely_positive
from evalcore.rules.effect.cohorts import Cohort, trial_of
from evalcore.rules.records.effect import GroupEffect
from evalcore.rules.records.facts import Fact, fact, first_few, together
from evalcore.rules.scorecards.slices import MOST_GROUPS, by_cuts
from evalcore.stats.arrays import Bools, Floats, Ints
from evalcore.stats.estimate import Estimate
from evalcore.stats.sequential import Trial, gap_between, relative_gap_between, risk_difference

BANDS = ("lowest third", "middle third", "riskiest third")
_UNKNOWN = -1  # the group of a customer whose batch was frozen without the column
_MOST_NAMED = 3  # groups that a sentence names

Grouping = tuple[Sequence[str], Ints]  # a column's labels, and each customer's place among them


@dataclass(frozen=True)
class Responders:
    """The effect in each group, and what can be claimed from it."""

    groups: tuple[GroupEffect, ...] = ()
    differ: bool = False
    riskiest_respond_less: bool = False
    summary: Fact | None = None


def responders(cohorts: Sequence[Cohort], *, window: int, config: Config) -> Responders:
    """Groups the customers as they were on their first list, which contact cannot have changed."""
    matured = [cohort for cohort in cohorts if cohort.card and cohort.card.days == window]
    kept, batches, fates = [], [], []
    for cohort in matured:
        if cohort.batch is not None and cohort.scored is not None:
            kept.append(cohort)
            batches.append(cohort.batch)
            fates.append(cohort.scored)
    left_out = fact("effect.groups.left_out", lists=len(matured) - len(kept)) if len(kept) < len(matured) else None
    if not kept:
        return Responders(summary=left_out)

    score = config.batches.score
    groupings: dict[str, Grouping] = {score: (BANDS, np.concatenate([bands(batch.scores) for batch in batches]))}
    for name in config.scorecard.slices:
        cuts = sorted(config.scorecard.cuts.get(name, ()))
        groupings.setdefault(name, _by_number(batches, name, cuts) if cuts else _by_label(batches, name))
    churned = np.concatenate([part.churned for part in fates])
    counted = np.concatenate([part.counted for part in fates])
    groups = group_effects(trial_of(kept), groupings, churned=churned, counted=counted)
    riskiest = next((group for group in groups if (group.column, group.label) == (score, BANDS[-1])), None)
    riskiest_respond_less = riskiest is not None and riskiest.responds == "less"
    summary = _summary(groups, riskiest if riskiest_respond_less else None, window)
    return Responders(
        groups,
        differ=any(group.responds != "cannot_tell" for group in groups),
        riskiest_respond_less=riskiest_respond_less,
        summary=together([summary, left_out]),
    )


def group_effects(
    trial: Trial, groupings: Mapping[str, Grouping], *, churned: Bools, counted: Bools
) -> tuple[GroupEffect, ...]:
    """The effect in every group that has a customer, and against the rest of its column.

    Each kind of interval shares its 5% among all the groups of all columns.
    """
    members = []
    for column, (labels, places) in groupings.items():
        known = counted & (places != _UNKNOWN)
        for place, label in enumerate(labels):
            inside = known & (places == place)
            if inside.any():
                members.append((column, label, inside, known & ~inside))
    groups = []
    for column, label, inside, rest in members:
        strata, others = trial.strata(churned, inside), trial.strata(churned, rest)
        against_rest = gap_between(strata, others, family=len(members))
        group = GroupEffect(
            column=column,
            label=label,
            contact_churn=churn_among(churned, inside & ~trial.control),
            holdout_churn=churn_among(churned, inside & trial.control),
            difference=risk_difference(strata, family=len(members)),
            against_rest=against_rest,
            responds=_responds(against_rest, relative_gap_between(strata, others, family=len(members))),
        )
        groups.append(group)
    return tuple(groups)


def bands(scores: Floats) -> Ints:
    """Which third of one list's newcomers each is in. Equal scores share the band of their middle rank.

    Thirds need no scale, so they compare across model versions and thresholds, and are settled before any label.
    """
    ordered = np.sort(scores)
    middle = (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / 2
    return np.asarray(len(BANDS) * middle // len(scores), np.intp)


def _by_number(batches: Sequence[Batch], name: str, cuts: Sequence[float]) -> Grouping:
    values = np.concatenate([batch.numeric.get(name, np.full(len(batch), np.nan)) for batch in batches])
    frozen = np.concatenate([np.full(len(batch), name in batch.numeric) for batch in batches])
    labels, places = by_cuts(values, cuts)
    return labels, np.where(frozen, places, _UNKNOWN)


def _by_label(batches: Sequence[Batch], name: str) -> Grouping:
    """The commonest categories among all these customers have their own group, and the rest share one."""
    sizes: Counter[str] = Counter()
    for batch in batches:
        if name in batch.categorical:
            column = batch.categorical[name]
            sizes.update(column.labels[code] for code in column.codes[column.codes >= 0])
    kept = sorted(label for label, _ in sizes.most_common(MOST_GROUPS))
    own_place, others, blank = {label: place for place, label in enumerate(kept)}, len(kept), len(kept) + 1
    places = []
    for batch in batches:
        if name in batch.categorical:
            column = batch.categorical[name]
            by_code = np.array([*(own_place.get(label, others) for label in column.labels), blank])  # a blank's is -1
            places.append(by_code[column.codes])
        else:
            places.append(np.full(len(batch), _UNKNOWN))
    return [*kept, "(others)", "(blank)"], np.concatenate(places)


def _responds(in_points: Estimate, in_save_rate: Estimate) -> Literal["more", "less", "cannot_tell"]:
    """Both gaps must be clear. At one save rate for all, a riskier group gains more points without responding more."""
    if surely_positive(in_points) and surely_positive(in_save_rate):
        return "more"
    if surely_negative(in_points) and surely_negative(in_save_rate):
        return "less"
    return "cannot_tell"


def _summary(groups: Sequence[GroupEffect], unresponsive_riskiest: GroupEffect | None, days: int) -> Fact:
    if all(group.against_rest.value is None for group in groups):
        return fact("effect.groups.too_small")
    clear = [group for group in groups if group.responds != "cannot_tell"]
    if not clear:
        return fact("effect.groups.alike", days=days)
    sentences = []
    for group in sorted(clear, key=lambda group: group.responds != "more"):
        points, others = _points(group)
        if group is not unresponsive_riskiest:
            sentences.append(
                fact("effect.groups.one", column=group.column, label=group.label, points=points, others=others)
            )
    riskiest = None
    if unresponsive_riskiest:
        points, others = _points(unresponsive_riskiest)
        riskiest = fact("effect.groups.riskiest", points=points, others=others)
    named = first_few(sentences, _MOST_NAMED) if sentences else None
    return together([fact("effect.groups.differ", days=days), riskiest, named])


def _points(group: GroupEffect) -> tuple[float, float]:
    """The points of churn prevented in the group, and in the rest of its column."""
    assert group.difference.value is not None and group.against_rest.value is not None
    return 100 * group.difference.value, 100 * (group.difference.value - group.against_rest.value)
