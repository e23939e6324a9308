"""Whether past batches clearly favour another threshold than the current one. Nobody is always a candidate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import pairwise

from evalcore.rules.batch import Batch, Outcomes
from evalcore.rules.contact.listing import ListPolicy
from evalcore.rules.contact.prices import with_means
from evalcore.rules.contact.stakes import list_terms
from evalcore.rules.records.analyses import Candidate, ThresholdAdvice
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.scorecards.trial import Trial, plan_trial

_NEIGHBOURS = (0.5, 0.75, 0.9, 1.1, 1.25, 1.5)  # list sizes, relative to the best
_WORTH_A_CHANGE = 0.05  # of the current threshold's gain


@dataclass(frozen=True, kw_only=True)
class Setting:
    """What the advice must say beside its figures."""

    version: str
    warm: bool = True  # every counted batch met a full cooldown
    after_contact: bool = False  # in some batches, people were contacted with no holdout
    submitted: bool = False  # the user's pipeline makes the list
    several_scales: bool = False  # the batches hold the ranks of several model versions
    floor: float | None = None  # the configured floor on precision


def advise(trial: Trial, setting: Setting, now: datetime) -> ThresholdAdvice:
    """The threshold to use from now on. It is that of the trial's policy, unless another is clearly better."""
    policy = trial.policy
    current_lists = trial.lists(policy.threshold)
    others = [lists for lists in trial.search() if not lists.same_as(current_lists)]
    tried = [current_lists, trial.lists(None), *others]
    current, nobody, *rivals = trial.candidates(tried, against=current_lists)
    best = _choose(current, nobody, rivals)
    thresholds = sorted([current, *rivals], key=lambda candidate: -(candidate.threshold or 0))
    leader = max([best, *thresholds, nobody], key=_gain)

    shown = current_lists if best is nobody else next(lists for lists in tried if lists.threshold == best.threshold)
    summary = [*_summary(best, current, leader, len(trial.counted)), *_caveats(best, thresholds, setting)]
    return ThresholdAdvice(
        at=now,
        version=setting.version,
        batch_dates=trial.counted,
        cap=policy.cap,
        economics=with_means(policy.economics, list_terms(*trial.last_list(shown), policy.economics)),
        summary=together(summary),
        recommended=best.threshold,
        best=best,
        current=current,
        neighbours=(nobody, *_neighbours(thresholds, best, leader, policy.cap)),
        weeks=trial.by_batch(shown),
        curve=tuple(thresholds),
        candidates=len(tried),
        warm_up=trial.warm_up,
        cooldown_days=policy.cooldown_days,
        holdout_share=policy.holdout_share,
        thresholds=policy.thresholds,
    )


def best_threshold(batches: Sequence[tuple[date, Batch, Outcomes]], policy: ListPolicy) -> float | None:
    """For a model that has no threshold yet: the one with the most gain, of those proven to pay. None if none is.

    `batches` are consecutive, oldest first. Those of the first `cooldown_days` only warm the cooldown, but the last
    one always counts.
    """
    dates = [batch_date for batch_date, _, _ in batches]
    period = min(((later - earlier).days for earlier, later in pairwise(dates)), default=0)
    counted = plan_trial(dates, dates, released=(), cooldown_days=policy.cooldown_days, period=period).counted
    trial = Trial(((day, batch, outcomes if day in counted else None) for day, batch, outcomes in batches), policy)
    paying = [
        candidate for candidate in trial.candidates(trial.search(), against=trial.lists(None)) if _pays(candidate)
    ]
    return max(paying, key=_gain).threshold if paying else None


def _gain(candidate: Candidate) -> float:
    return float("-inf") if candidate.gain.value is None else candidate.gain.value


def _pays(candidate: Candidate) -> bool:
    return (candidate.gain.low or 0) > 0


def _clearly_better(candidate: Candidate, current: Candidate) -> bool:
    """Whether it surely gains more, and by enough to be worth a change."""
    ahead = candidate.advantage
    if ahead is None or ahead.value is None or ahead.low is None:
        return False
    return ahead.low > 0 and ahead.value >= _WORTH_A_CHANGE * abs(_gain(current))


def _choose(current: Candidate, nobody: Candidate, rivals: Sequence[Candidate]) -> Candidate:
    """Of those clearly better than `current`, the one with most gain. A list must be proven to pay to beat nobody."""
    better = [rival for rival in rivals if _clearly_better(rival, current)]
    paying = [rival for rival in better if _pays(rival)]
    if paying:
        return max(paying, key=_gain)
    if _clearly_better(nobody, current) or not current.size:
        return nobody
    return max(better, key=_gain, default=current)


def _neighbours(thresholds: Sequence[Candidate], best: Candidate, leader: Candidate, cap: int) -> list[Candidate]:
    """The best, the one with most gain, and those of somewhat smaller and larger lists. Highest threshold first."""
    size = best.size or cap / 2
    wanted = {best.threshold, leader.threshold}
    for factor in _NEIGHBOURS:
        distances = [abs(candidate.size - size * factor) for candidate in thresholds]
        wanted.add(thresholds[distances.index(min(distances))].threshold)
    return [candidate for candidate in thresholds if candidate.threshold in wanted]


def _summary(best: Candidate, current: Candidate, leader: Candidate, batches: int) -> Iterator[Fact]:
    evidence = fact("threshold.batches", count=batches) if batches > 1 else fact("threshold.one_batch")
    threshold, contacts, gain = best.threshold, best.contacts, best.gain.value
    if threshold is None:
        if _gain(leader) > 0:
            yield fact("threshold.unproven", evidence=evidence)
        else:
            yield fact("threshold.no_gain", evidence=evidence)
    elif best is not current:
        assert best.advantage is not None
        yield fact("threshold.change", threshold=threshold, evidence=evidence, contacts=contacts, gain=gain)
        ahead = best.advantage
        yield fact("threshold.ahead", current=current.threshold, value=ahead.value, low=ahead.low, high=ahead.high)
    elif gain is None:
        yield fact("threshold.unknown", threshold=threshold, evidence=evidence)
    else:
        yield fact("threshold.keep", threshold=threshold, evidence=evidence, contacts=contacts, gain=gain)
        if leader is not best and leader.threshold is not None:
            yield fact("threshold.not_clearly", threshold=leader.threshold, more=_gain(leader) - gain)
    if threshold is not None and gain is not None and not _pays(best):
        yield fact("threshold.may_not_pay")


def _caveats(best: Candidate, thresholds: Sequence[Candidate], setting: Setting) -> Iterator[Fact]:
    if setting.after_contact:
        yield fact("threshold.after_contact")
    if setting.several_scales:
        yield fact("threshold.several_scales")
    if best.threshold is None:
        return
    precision, floor = best.precision.value, setting.floor
    if precision is not None and floor is not None and precision < floor:
        safe = [other for other in thresholds if _pays(other) and (other.precision.value or 0) >= floor]
        if safe:
            yield fact("threshold.under_floor", precision=precision, safe=max(safe, key=_gain).threshold)
        else:
            yield fact("threshold.none_meets_floor", precision=precision)
    if not setting.warm:
        yield fact("threshold.cold")
    if setting.submitted:
        yield fact("threshold.submitted")
