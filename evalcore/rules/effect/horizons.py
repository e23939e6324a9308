"""Whether the effect of contact lasts: both arms' retention, and the difference and net gain at fixed horizons."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evalcore.rules.effect.arms import churn_among, pays_by, surely_positive
from evalcore.rules.effect.cohorts import HORIZONS, Cohort, Fates, trial_of
from evalcore.rules.effect.followers import Follower, Obstacle
from evalcore.rules.records.effect import Course, Horizon, Retention, UnknownHorizon
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.schedule import last_day
from evalcore.stats.arrays import Bools, Floats
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import wilson
from evalcore.stats.reasons import Reason
from evalcore.stats.sequential import Trial, arm_rates, mean_difference, risk_difference

_CURVE_STEP = 5  # days; it divides each horizon


@dataclass(frozen=True)
class _Followed:
    """The cohorts that can be followed to one day, and a row for each of their customers."""

    followers: list[Follower]
    trial: Trial
    churned: Bools
    counted: Bools

    @property
    def cohorts(self) -> list[Cohort]:
        return [follower.cohort for follower in self.followers]


def horizon_at(followers: Sequence[Follower], days: int, *, window: int) -> Horizon | UnknownHorizon:
    """The two arms `days` after each customer's first list. `window` is the label window, in days."""
    followed, obstacles = _follow(followers, days)
    unfollowed = [_obstacle(obstacle, lists) for obstacle, lists in obstacles.items() if obstacle != "incomplete"]
    left_out = together(unfollowed) if unfollowed else None
    if followed is None:
        return UnknownHorizon(days, left_out or _not_yet(followers, days))

    trial, cohorts, counted = followed.trial, followed.cohorts, followed.counted
    difference = risk_difference(trial.strata(followed.churned, counted))
    fade: Estimate | None = None
    course: Course = "cannot_tell"
    if days > window:
        at_first, fade = _fade(followed, window)
        course = _course(at_first, difference, fade)
    contacts, costs = (np.concatenate(parts) for parts in zip(*(cohort.spent(days) for cohort in cohorts), strict=True))
    values = np.concatenate([cohort.stakes.value for cohort in cohorts])
    first_costs = np.concatenate([cohort.stakes.cost for cohort in cohorts])
    priced = counted & np.isfinite(values + first_costs)  # by what was known before the arms, so that both lose alike
    net_gain = Estimate(reason=Reason.NO_TERMS)
    if priced.any():
        losses = values * followed.churned + costs
        net_gain = mean_difference(trial, losses, priced, step=float(np.sqrt(np.mean(values[priced] ** 2))))
    return Horizon(
        days=days,
        first_batch=cohorts[0].batch_date,
        last_batch=cohorts[-1].batch_date,
        contact_churn=churn_among(followed.churned, counted & ~trial.control),
        holdout_churn=churn_among(followed.churned, counted & trial.control),
        difference=difference,
        fade=fade,
        course=course,
        contacts=_mean(contacts, counted & ~trial.control),
        cost=_mean(costs, priced & ~trial.control),
        net_gain=net_gain,
        pays=pays_by(net_gain),
        left_out=left_out,
    )


def retention(followers: Sequence[Follower]) -> tuple[Retention, ...]:
    """Both arms' retention every few days, wherever each has enough customers who can be followed so far."""
    points = []
    for days in range(_CURVE_STEP, HORIZONS[-1] + 1, _CURVE_STEP):
        followed, _ = _follow(followers, days)
        strata = followed.trial.strata(~followed.churned, followed.counted) if followed else []
        if not strata:
            continue
        holdout, contact = arm_rates(strata)
        contacts, contacts_kept = sum(s.treated for s in strata), sum(s.treated_events for s in strata)
        holdouts, holdouts_kept = sum(s.control for s in strata), sum(s.control_events for s in strata)
        point = Retention(
            days,
            contact=Estimate(contact, *wilson(contact, contacts), numerator=contacts_kept, denominator=contacts),
            holdout=Estimate(holdout, *wilson(holdout, holdouts), numerator=holdouts_kept, denominator=holdouts),
        )
        points.append(point)
    return tuple(points)


def _follow(followers: Sequence[Follower], days: int) -> tuple[_Followed | None, Counter[Obstacle]]:
    """Those who can be followed for `days`, if anybody can, and how many lists each obstacle keeps out."""
    reached, fates = [], []
    obstacles: Counter[Obstacle] = Counter()
    for follower in followers:
        answer = follower.fates(days)
        if isinstance(answer, Fates):
            reached.append(follower)
            fates.append(answer)
        else:
            obstacles[answer] += 1
    if not reached:
        return None, obstacles
    followed = _Followed(
        reached,
        trial_of([follower.cohort for follower in reached]),
        churned=np.concatenate([part.churned for part in fates]),
        counted=np.concatenate([part.counted for part in fates]),
    )
    return followed, obstacles


def _fade(followed: _Followed, window: int) -> tuple[Estimate, Estimate]:
    """These customers' difference in the label window, and how much of it is gone by the horizon."""
    churned_early, counted_early = [], []
    for follower in followed.followers:
        fates = follower.fates(window)
        if not isinstance(fates, Fates):
            nobody = np.zeros(len(follower.cohort.keys), bool)
            fates = Fates(nobody, nobody)
        churned_early.append(fates.churned)
        counted_early.append(fates.counted)
    early, rows = np.concatenate(churned_early), followed.counted & np.concatenate(counted_early)
    change = early.astype(np.float64) - followed.churned
    later_horizons = sum(days > window for days in HORIZONS)
    fade = mean_difference(followed.trial, change, rows, step=1, family=later_horizons)
    return risk_difference(followed.trial.strata(early, rows)), fade


def _course(at_first: Estimate, difference: Estimate, fade: Estimate) -> Course:
    """A gap that opens only later, as when contact drives customers away, is no delay: that needs an early effect."""
    if surely_positive(difference):
        return "fades" if surely_positive(fade) else "lasts"
    if surely_positive(at_first) and surely_positive(fade):
        return "delays"
    return "cannot_tell"


def _mean(amounts: Floats, rows: Bools) -> float | None:
    return float(amounts[rows].mean()) if rows.any() else None


def _not_yet(followers: Sequence[Follower], days: int) -> Fact:
    if not followers:
        return fact("effect.no_list")
    return fact("effect.not_yet", through=last_day(followers[0].cohort.batch_date, days))


def _obstacle(obstacle: Obstacle, lists: int) -> Fact:
    if obstacle == "dropped":
        return fact("effect.left_out.dropped", lists=lists)
    if obstacle == "doubted":
        return fact("effect.left_out.doubted", lists=lists)
    if obstacle == "changed":
        return fact("effect.left_out.changed", lists=lists)
    if obstacle == "no_ids":
        return fact("effect.left_out.no_ids", lists=lists)
    if obstacle == "undefined":
        return fact("effect.left_out.undefined")
    return fact("effect.left_out.unread")
