"""Plays thresholds through the champion's recent batches, and says whether to change the current one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime

from pydantic import ValidationError

from evalcore.config.economics import EconomicsSection
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.analyses.earlier_lists import earlier_lists
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.analyses.stand_ins import stand_ins_for
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import THRESHOLD
from evalcore.rules.contact.listing import ListPolicy, policy_of
from evalcore.rules.models.approvals import current_version, threshold_of
from evalcore.rules.models.record import champion_batches, matured
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import fact, together
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.scorecards.advice import Setting, advise
from evalcore.rules.scorecards.trial import PastBatch, Plan, Trial, plan_trial
from evalcore.rules.weeks import last_weeks
from evalcore.store.files import Files
from evalcore.store.frozen import thaw_outcomes

RECENT_WEEKS = 8


def threshold(programme: Programme, now: datetime, *, batches: int | None = None) -> Reported[ThresholdAdvice]:
    """Advises on the threshold from that many of the latest matured batches, and stores the advice.

    By default they are the batches of the last eight weeks that have any.
    """
    return keep(programme, _advice(programme, now, programme.config.economics, batches), THRESHOLD, now)


def what_if(
    programme: Programme, now: datetime, terms: Mapping[str, float], *, batches: int | None = None
) -> ThresholdAdvice:
    """The advice if `[economics]` held these numbers for "cost", "save_rate" or "value". Nothing is stored."""
    try:
        economics = EconomicsSection.model_validate({**programme.config.economics.model_dump(), **terms})
    except ValidationError as error:
        term = str(error.errors()[0]["loc"][0])
        allowed = "a share from 0 to 1, such as 0.25" if term == "save_rate" else "a number that is 0 or more"
        raise UsageError(f"--{term.replace('_', '-')} {terms[term]:g}: give {allowed}.") from None
    return _advice(programme, now, economics, batches)


def _advice(programme: Programme, now: datetime, economics: EconomicsSection, batches: int | None) -> ThresholdAdvice:
    config, files = programme.config, programme.store.files
    history = programme.history()
    version = current_version(history)
    policy = replace(policy_of(config, threshold_of(history, version, config.contact.threshold)), economics=economics)
    checks = [check for check in champion_batches(history) if check.batch_date >= history.pruned_before]
    # A threshold for one kind of score says nothing about the other.
    checks = [check for check in checks if check.scoreable and check.score_is == config.batches.score_is]

    stand_ins = stand_ins_for(programme, checks)
    lacking = False
    while True:  # a batch that cannot be played is dropped, and the plan made again
        trusted = [card for card in matured(history, checks) if not card.doubt]
        if not trusted:
            raise _nothing_to_play(version, policy, lacking=lacking)
        wanted = trusted[-batches:] if batches else last_weeks(trusted, RECENT_WEEKS)
        plan = plan_trial(
            [check.batch_date for check in checks],
            [card.batch_date for card in wanted],
            released=history.released,
            cooldown_days=policy.cooldown_days,
            period=programme.schedule.period_days,
        )
        counted = {card.batch_date: card for card in wanted if card.batch_date in plan.counted}
        earlier = earlier_lists(programme, history, plan.played)
        try:
            past = _thawed(files, checks, plan, counted, policy=policy)
            trial = Trial(stand_ins.applied_to(past), policy, earlier=earlier)
            break
        except _Unplayable as unplayable:
            lacking = True
            checks = [check for check in checks if check.batch_date != unplayable.batch_date]

    versions = {check.version for check in checks if check.batch_date in plan.played}
    setting = Setting(
        version=version,
        warm=plan.warm,
        after_contact=any(card.basis == "after_contact" for card in counted.values()),
        submitted=config.batches.listed is not None,
        several_scales=config.batches.score_is == "rank" and len(versions) > 1,
        floor=config.acceptance.precision,
    )
    advice = advise(trial, setting, now)
    if stand_ins.used_on.intersection(plan.counted):
        return replace(advice, summary=together([advice.summary, fact("threshold.stand_ins")]))
    return advice


class _Unplayable(Exception):
    """A batch is lost, or was stored without a column that the policy needs."""

    def __init__(self, batch_date: date) -> None:
        self.batch_date = batch_date


def _thawed(
    files: Files, checks: Sequence[Check], plan: Plan, counted: Mapping[date, Scorecard], *, policy: ListPolicy
) -> Iterator[PastBatch]:
    """One batch at a time, so that memory does not grow with their number."""
    for check in checks:
        if check.batch_date in plan.played:
            batch = stored_batch(files, check, policy.columns, ids=False)
            if batch is None or not policy.applies_to(batch):
                raise _Unplayable(check.batch_date)
            card = counted.get(check.batch_date)
            yield check.batch_date, batch, thaw_outcomes(files, card.outcomes_digest) if card else None


def _nothing_to_play(version: str, policy: ListPolicy, *, lacking: bool) -> ChurnwatchError:
    if lacking and policy.columns:
        return ChurnwatchError(
            f"No matured batch of model {version!r} was stored with {' and '.join(map(repr, policy.columns))}, which "
            "the config names. Backfill older batches that hold it, or wait until newer ones have matured."
        )
    return ChurnwatchError(
        f"Model {version!r} has no clean batch with trusted, mature labels. "
        "Backfill any older batches of it, or run `churnwatch evaluate` once its first batch's window has passed."
    )
