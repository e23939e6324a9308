"""The whole result of `effect`: whether contact works, lasts and pays, and for whom."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from math import sqrt

import numpy as np

from evalcore.config.economics import EconomicsSection
from evalcore.config.schema import Config
from evalcore.rules.effect.cohorts import HORIZONS, Cohort
from evalcore.rules.effect.first_window import SHARED_EFFECT, churn_sentence
from evalcore.rules.effect.followers import followers_of
from evalcore.rules.effect.horizons import horizon_at, retention
from evalcore.rules.effect.responders import responders
from evalcore.rules.labels.trusted_days import TrustedDays
from evalcore.rules.records.checks import Finding
from evalcore.rules.records.effect import Effect, Horizon, Pays, UnknownHorizon
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import CheckHistory, History
from evalcore.rules.records.journal import Payoff, PolicyChange
from evalcore.stats.estimate import Estimate
from evalcore.stats.reasons import Reason
from evalcore.stats.sequential import multiplier

_LONGEST_WAIT = 260  # batches
_PAYOFF_DAYS = 28  # between two looks at the horizons, each of which reads every released batch
_RECENT = 4  # lists that set the pace at which new customers come


def followed_up(
    effect: Effect, cohorts: Sequence[Cohort], labels: TrustedDays | None, *, history: History, config: Config
) -> Effect:
    """The result of `effect_of` with its horizons, curves and groups, and its money counted over every contact.

    `labels` is None if the label feed could not be read.
    """
    window = effect.days or config.labels.horizon_days
    followers = followers_of(cohorts, labels, config)
    by_days = {days: horizon_at(followers, days, window=window) for days in sorted({window, *HORIZONS})}
    known = [horizon for horizon in by_days.values() if isinstance(horizon, Horizon)]
    unknown = [horizon for horizon in by_days.values() if isinstance(horizon, UnknownHorizon)]
    by_group = responders(cohorts, window=window, config=config)
    effect = replace(
        effect,
        days=window,
        assumptions=_assumptions(config.economics),
        horizons=tuple(horizon for horizon in known if horizon.days in HORIZONS),
        unknown_horizons=tuple(horizon for horizon in unknown if horizon.days in HORIZONS),
        retention=retention(followers),
        groups=by_group.groups,
        groups_differ=by_group.differ,
        riskiest_respond_less=by_group.riskiest_respond_less,
        for_whom=by_group.summary,
        findings=(*effect.findings, *_sharing_notes(known, config)),
    )
    if effect.difference.value is None:
        return effect

    net = assumed = Estimate(reason=Reason.NOT_FOLLOWED)
    wait, in_window = None, by_days[window]
    if isinstance(in_window, Horizon):
        net, assumed = in_window.net_gain, _assumed_gain(in_window, cohorts)
        if in_window.pays == "cannot_tell":
            wait = _lists_to_answer(net, assumed, cohorts)
    pays, pays_days, money = _money(effect, known, wait=wait)
    recent_loss = newest_loss(history) if pays != "loses" else None
    sentences = [
        churn_sentence(effect.difference, effect.verdict, window),
        *(_course(horizon, window) for horizon in _turning_points(known)),
        money,
        effect.assumptions,
        recent_loss,
    ]
    return replace(
        effect,
        pays=pays,
        pays_days=pays_days,
        newest_loss=recent_loss,
        summary=together(sentences),
        net_gain=net,
        assumed_net_gain=assumed,
        weeks_to_answer=wait,
    )


def payoff_is_due(history: CheckHistory, now: datetime, config: Config) -> bool:
    """Whether an evaluation should follow the arms past the label window.

    That is every four weeks from when a list with holdouts reaches such a horizon. While a loss stands, it is also
    after each edit of the config.
    """
    last, policy = history.latest(Payoff), history.latest(PolicyChange)
    if last is not None:
        edited = policy is not None and (policy.at > last.at or policy.digest != config.digest)
        return (now - last.at).days >= _PAYOFF_DAYS or (last.loses and edited)
    later = [days for days in HORIZONS if days > config.labels.horizon_days]
    randomised = [day for day in history.released if history.batches[day].holdouts]
    return bool(later and randomised) and (config.schedule.day_of(now) - min(randomised)).days >= later[0]


def payoff_of(effect: Effect) -> Payoff:
    """What the `late_loss` trigger needs of a `followed_up` result. A loss in the label window is `net_loss`'s."""
    is_late = (effect.pays_days or 0) > (effect.days or 0)
    return Payoff(effect.at, loses=effect.pays == "loses" and is_late, account=effect.summary)


def _sharing_notes(horizons: Sequence[Horizon], config: Config) -> list[Finding]:
    """Names the first horizon in which another programme has had a batch period to contact the contact arm."""
    if not config.contact.shares_with:
        return []
    alone = config.contact.cooldown_days + config.schedule.period_days
    return [SHARED_EFFECT.found(days=horizon.days) for horizon in horizons if horizon.days >= alone][:1]


def _money(effect: Effect, horizons: Sequence[Horizon], *, wait: int | None) -> tuple[Pays, int | None, Fact]:
    """Whether contact pays, over how many days, and the words for it.

    A gain counts only at the longest horizon that has a figure, since it can fade. A loss stands until a longer
    horizon shows a gain.
    """
    priced = [horizon for horizon in horizons if horizon.net_gain.value is not None]
    clear = [horizon for horizon in priced if horizon.pays != "cannot_tell"]
    if clear and (clear[-1] is priced[-1] or clear[-1].pays == "loses"):
        return clear[-1].pays, clear[-1].days, _verdict(clear[-1])
    if effect.pays == "loses":  # by the scorecards, which outlive pruned batches and a feed's old events
        return "loses", effect.days, fact("effect.loses_at_once", days=effect.days)
    if not priced:
        return "cannot_tell", None, fact("effect.unpriced")
    sentences = [_verdict(priced[-1])]
    if clear:
        sentences.append(fact("effect.gains_sooner", days=clear[-1].days, figures=_figures(clear[-1])))
    if wait:
        sentences.append(fact("effect.wait", days=effect.days, lists=wait))
    return "cannot_tell", priced[-1].days, together(sentences)


def _verdict(horizon: Horizon) -> Fact:
    if horizon.pays == "gains":
        return fact("effect.gains", days=horizon.days, figures=_figures(horizon))
    if horizon.pays == "loses":
        return fact("effect.loses", days=horizon.days, figures=_figures(horizon))
    return fact("effect.pays_unclear", days=horizon.days, figures=_figures(horizon))


def _figures(horizon: Horizon) -> Fact:
    net = horizon.net_gain
    return fact(
        "effect.figures",
        value=net.value,
        low=net.low,
        high=net.high,
        contacts=horizon.contacts,
        first=horizon.first_batch,
        last=horizon.last_batch,
    )


def _turning_points(horizons: Sequence[Horizon]) -> list[Horizon]:
    """The horizons whose course is clear, less those that only repeat the one before."""
    turning: list[Horizon] = []
    for horizon in horizons:
        if horizon.course != "cannot_tell" and (not turning or turning[-1].course != horizon.course):
            turning.append(horizon)
    return turning


def _course(horizon: Horizon, window: int) -> Fact:
    """What became of the effect by a horizon whose course is clear."""
    late = horizon.difference.through(lambda share: 100 * share)
    left = fact("effect.left", days=horizon.days, value=late.value, low=late.low, high=late.high)
    if horizon.course == "lasts":
        return fact("effect.lasts", left=left)
    assert late.value is not None and horizon.fade is not None and horizon.fade.value is not None
    early = late.value + 100 * horizon.fade.value
    if horizon.course == "fades":
        return fact("effect.fades", left=left, early=early, window=window)
    return fact("effect.delays", left=left, early=early, window=window)


def _assumptions(economics: EconomicsSection) -> Fact:
    def term(name: str) -> Fact:
        if name in economics.columns:
            return fact("effect.own_figure", column=economics.columns[name])
        return fact("effect.one_figure", number=economics.numbers[name])

    return fact("effect.assumes", cost=term("cost"), value=term("value"))


def newest_loss(history: History) -> Fact | None:
    """A warning if the newest list, or the newest whose labels are in, loses money at the assumed save rate."""
    checks = [check for check in history.batches.values() if check.live and check.clean]
    if checks and (checks[-1].expected_gain.value or 0) < 0:
        newest = checks[-1]
        return fact("effect.newest_expected", batch_date=newest.batch_date, gain=newest.expected_gain.value)
    for check in reversed(checks):
        card = history.scorecards.get(check.id)
        if card and not card.doubt and card.basis != "after_contact":
            if (card.metrics.gain.value or 0) < 0:
                return fact("effect.newest_matured", batch_date=card.batch_date, gain=card.metrics.gain.value)
            break
    return None


def _assumed_gain(horizon: Horizon, cohorts: Sequence[Cohort]) -> Estimate:
    """The net gain that the assumed save rate would give, at the holdout's churn and the same contacts."""
    worths, of_churners = [], []
    for cohort in cohorts:
        if horizon.first_batch <= cohort.batch_date <= horizon.last_batch:
            worths.append(cohort.stakes.worth[cohort.stakes.known])
            if cohort.scored:
                of_churners.append(cohort.stakes.worth[cohort.stakes.known & cohort.held & cohort.scored.churned])
    basis = np.concatenate(of_churners if any(map(len, of_churners)) else worths)
    cost = horizon.cost
    if cost is None or not len(basis):
        return Estimate(reason=Reason.NO_TERMS)
    worth = float(basis.mean())
    return horizon.holdout_churn.through(lambda churn: worth * churn - cost)


def _lists_to_answer(net: Estimate, assumed: Estimate, cohorts: Sequence[Cohort]) -> int | None:
    """When the interval would clear zero if the assumed gain were true and new customers came at the recent pace."""
    if net.low is None or net.high is None or not net.denominator or not assumed.value:
        return None
    if not net.low <= assumed.value <= net.high or (net.high - net.low) / 2 < abs(assumed.value):
        return None  # the assumed gain should have shown by now, so it says nothing of the wait
    pace = float(np.mean([len(cohort.keys) for cohort in cohorts[-_RECENT:]]))
    seen = net.denominator
    deviation = (net.high - net.low) / 2 * sqrt(seen) / multiplier(seen)  # of one customer
    for wait in range(1, _LONGEST_WAIT + 1):
        customers = seen + wait * pace
        half_width = deviation * multiplier(customers) / sqrt(customers)
        if half_width < abs(assumed.value):
            return wait
    return None
