"""What the triggers that judge pools of matured batches share: their state, their wording and their way back."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from itertools import pairwise
from math import ceil

from evalcore.rules.models.approvals import earlier_versions, rollback_target
from evalcore.rules.models.record import judged_batches, judged_from, matured
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.facts import Command, Fact, fact, together
from evalcore.rules.records.journal import Incident, Reading
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import DAY, WEEK
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming
from evalcore.rules.triggers.projection import projections, surely_clears
from evalcore.rules.triggers.state import LONGEST_CLEARING, from_readings, last_breach, since_all_clear
from evalcore.rules.weeks import by_week, last_weeks
from evalcore.stats.estimate import Estimate

FRESH_BATCHES = 2  # a week or more apart
PRECISION_RULES = ("precision", "early_stop", "economics")  # all judge the lists' precision, so a fix restarts them all

PoolJudge = Callable[[Pool, Present], Reading]


def reading_of(pool: Pool, judge: PoolJudge, present: Present) -> Reading:
    """The judge's reading, unless the pool is a batch whose labels are in doubt."""
    doubt = pool.cards[0].doubt
    if doubt:
        return Reading(pool.batch_date, "unknown", fact("labels_in_doubt", batch_date=pool.batch_date, doubt=doubt))
    reading, first = judge(pool, present), pool.cards[0].batch_date
    return replace(reading, text=together([reading.text, present.versions(first, pool.batch_date)]), first=first)


def judge_pools(
    present: Present, judge: PoolJudge, *, rules: Collection[str], clear_after: int = LONGEST_CLEARING
) -> Judgement:
    """Two breaches running fire. Pools from before a fix do not count.

    A fix is known when an incident of these `rules` was resumed on it, or when a newer version's lists have shown it.
    """

    def judged(since: date) -> Judgement:
        pools = [pool for pool in present.pools if pool.cards[0].batch_date >= since]
        readings = since_all_clear(pools, lambda pool: reading_of(pool, judge, present))
        waiting = fact("pool.waiting", batches=present.pool_weeks * _batches_a_week(present))
        return from_readings(readings, waiting, fire_after=2, clear_after=clear_after)

    judgement = judged(judged_from(present.history, [*rules, *PRECISION_RULES]))
    if judgement.state == "firing" and set(rules) & set(PRECISION_RULES):
        breach = last_breach(judgement.readings)
        fixed = _shown_fix(present, judge, after=breach.first or breach.batch_date)
        if fixed:
            return judged(fixed)
    return judgement


def _batches_a_week(present: Present) -> int:
    return ceil(WEEK.days / present.config.schedule.period_days)


def _enough(cards: Sequence[Scorecard]) -> bool:
    return len(by_week(cards)) >= FRESH_BATCHES


def _shown_fix(present: Present, judge: PoolJudge, *, after: date) -> date | None:
    """The first batch of a later version, if the lists from then on surely clear the limit."""
    for before, check in pairwise(present.stream):
        if check.batch_date > after and check.version != before.version:
            cards = [card for card in present.trusted if card.batch_date >= check.batch_date]
            if _enough(cards):
                readings = [judge(present.pool_of(cards), present)]
            else:
                readings = projections(present, since=check.batch_date, newest=1)
            if readings and surely_clears(readings[-1]):
                return check.batch_date
    return None


def at_least(
    pool: Pool, found: Estimate, *, upper: float | None, limit: float | None, figure: Fact, of: Fact, aside: Fact | None
) -> Reading:
    """A breach if even the `upper` bound is under the limit. `figure` and `of` name the figure and the limit."""
    if found.value is None or upper is None or limit is None:
        reason = found.reason or fact("drift.no_reference")
        return Reading(pool.batch_date, "unknown", fact("pool.unknown", figure=figure, reason=reason), found, limit)
    text = fact(
        "pool.reading",
        figure=figure,
        batches=len(pool.cards),
        batch_date=pool.batch_date,
        value=found.value,
        of=of,
        limit=limit,
        aside=aside,
    )
    if found.value < limit and pool.after_contact:
        return Reading(pool.batch_date, "unknown", fact("pool.after_contact", reading=text), found, limit)
    verdict: Verdict = "breach" if upper < limit else "ok"
    return Reading(pool.batch_date, verdict, text, found, limit, marginal=found.value < limit)


def meets(reading: Reading, limit: float | None) -> bool:
    """Whether the estimate itself meets the limit. To resume, it is not enough that a breach is unproven."""
    value = reading.estimate.value if reading.estimate else None
    return reading.verdict == "ok" and value is not None and value >= (limit or 0)


def by_a_better_record(judge: PoolJudge, state: Callable[[Present], Judgement], *, surely: bool = False) -> Resuming:
    """Resuming on newer batches, on another version's record, or on corrected labels.

    With `surely`, newer batches must clear the limit with their whole interval. Looked at every
    week, the estimate of a model just under its limit would otherwise stray over it sooner or later.
    """

    def evidence(incident: Incident, present: Present) -> Evidence:
        corrected = _corrected_labels(incident, present, judge)
        if corrected and state(present).state != "firing":
            return Evidence(True, fact("resume.corrected_labels", reading=corrected.text))
        return better_record(incident, present, judge, surely=surely)

    return Resuming(
        fault="performance",
        needs=f"{FRESH_BATCHES} matured batches, a week or more apart, scored after the incident that clear the "
        "limit, a rollback to a version whose own record meets it, or corrected labels under which it was met.",
        evidence=evidence,
        until_met=partial(roll_back_or_compare, judge=judge),
    )


def roll_back_or_compare(incident: Incident, present: Present, *, judge: PoolJudge) -> Command:
    """A rollback to the newest version from before the failure whose own record is not under the limit.

    A comparison, if there is no such version or a rollback has been made since.
    """
    breach = last_breach(incident.readings)
    others = earlier_versions(present.history) - {present.version, incident.version}
    before = [check.version for check in present.stream if check.batch_date < (breach.first or breach.batch_date)]
    candidates = [version for version in dict.fromkeys(reversed(before)) if version in others]
    target = next((version for version in candidates if not _falls_short(version, present, judge)), None)
    if target is None or returned_to_earlier(incident, present):
        return Command("compare")
    return Command("rollback", () if target == rollback_target(present.history) else ("--to", target), asks=("by",))


def _falls_short(version: str, present: Present, judge: PoolJudge) -> bool:
    """Whether the estimate from a version's newest matured batches is under the limit."""
    own = [card for card in present.trusted if present.history.batches[card.batch_date].version == version]
    if not own:
        return False
    reading = judge(present.pool_of(own), present)
    return reading.verdict == "breach" or (reading.verdict == "ok" and not meets(reading, reading.limit))


def returned_to_earlier(incident: Incident, present: Present) -> bool:
    """Whether the approved version is now one that made lists before the incident, and not the incident's own."""
    own = [check for check in present.stream if check.version == present.version]
    return present.version != incident.version and bool(own) and own[0].batch_date < incident.batch_date


def restart_after_return(present: Present) -> date | None:
    """After a return to a version that had been withdrawn, the day after the last list of the versions in between.

    None after a rollback, which takes those lists out of the stream by itself.
    """
    own = [check.batch_date for check in present.stream if check.version == present.version]
    others = [check.batch_date for check in present.stream if check.version != present.version]
    return others[-1] + DAY if others and others[-1] > own[0] else None


def better_record(incident: Incident, present: Present, judge: PoolJudge, *, surely: bool) -> Evidence:
    """The record of the earlier version that is now approved, if it meets the limit, or else that of newer lists."""
    config, size = present.config, max(present.pool_weeks, FRESH_BATCHES)
    earlier = _earlier_record(present, judge, size) if returned_to_earlier(incident, present) else None
    first = config.schedule.after(config.schedule.current(incident.at))
    cards = last_weeks([card for card in present.trusted if card.batch_date >= first], size)
    if earlier and (earlier.met or not _enough(cards)):
        return earlier
    if not _enough(cards):
        earliest = (
            config.schedule.after(first, (FRESH_BATCHES - 1) * _batches_a_week(present))
            + DAY * config.labels.horizon_days
        )
        return Evidence(False, fact("resume.too_soon", batches=len(cards), earliest=earliest))
    reading = reading_of(Pool(cards), judge, present)
    met = meets(reading, reading.limit)
    if met and surely and not surely_clears(reading):
        return Evidence(False, fact("resume.within_chance", reading=reading.text))
    return Evidence(met, reading.text, judge_from=cards[0].batch_date)


def _earlier_record(present: Present, judge: PoolJudge, size: int) -> Evidence:
    """A version that made only one list is judged with those that led up to it, unless that one failed by itself."""
    version, batches = present.version, present.history.batches
    own = [card for card in present.trusted if batches[card.batch_date].version == version]
    early = projections(present, since=judged_from(present.history, PRECISION_RULES), newest=len(present.stream))
    told = [reading for reading in early if reading.verdict != "unknown"]
    newest = [reading for reading in told if batches[reading.batch_date].version == version][-1:]
    cards = own
    if len(by_week(own)) == 1:
        newest.append(judge(Pool(own), present))
        cards = [card for card in present.trusted if card.batch_date <= own[-1].batch_date]
    for reading in newest:
        if reading.verdict == "breach":
            return Evidence(False, fact("resume.record", version=version, reading=reading.text))
    if not _enough(cards):
        return Evidence(False, fact("resume.short_record", version=version, batches=len(own)))
    reading = judge(Pool(last_weeks(cards, size)), present)
    record = fact("resume.record", version=version, reading=reading.text)
    return Evidence(meets(reading, reading.limit), record, judge_from=restart_after_return(present))


def _corrected_labels(incident: Incident, present: Present, judge: PoolJudge) -> Reading | None:
    """The incident's last pool on labels revised since, if that meets the limit that it had then."""
    last = last_breach(incident.readings)
    cards = matured(present.history, judged_batches(present.history))
    cards = [card for card in cards if not card.doubt and card.batch_date <= last.batch_date]
    cards = last_weeks(cards, present.pool_weeks)
    if not any(card.revision > 1 and card.known_at > incident.at for card in cards):
        return None
    reading = judge(Pool(cards), present)
    return reading if meets(reading, last.limit) else None
