"""What the triggers that judge pools of matured batches share: their state, their wording and their way back."""

from collections.abc import Callable, Collection

from evalcore.rules.models.approvals import rollback_target
from evalcore.rules.models.record import judged_from, trusted_scorecards
from evalcore.rules.records.facts import Command, Fact, fact
from evalcore.rules.records.journal import Incident, Reading
from evalcore.rules.schedule import DAY
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming
from evalcore.rules.triggers.state import from_readings
from evalcore.stats.estimate import Estimate

FRESH_BATCHES = 2

PoolJudge = Callable[[Pool, Present], Reading]


def reading_of(pool: Pool, judge: PoolJudge, present: Present) -> Reading:
    """The judge's reading, unless the pool is a batch whose labels are in doubt."""
    doubt = pool.cards[0].doubt
    if doubt:
        return Reading(pool.batch_date, "unknown", fact("labels_in_doubt", batch_date=pool.batch_date, doubt=doubt))
    return judge(pool, present)


def judge_pools(present: Present, judge: PoolJudge, *, rules: Collection[str], clear_after: int = 2) -> Judgement:
    """Two breaches running fire. Pools from before the fix of an incident of these `rules` do not count."""
    since = judged_from(present.history, rules, present.version)
    readings = [reading_of(pool, judge, present) for pool in present.pools if pool.cards[0].batch_date >= since]
    waiting = fact("pool.waiting", batches=present.config.acceptance.pooled_batches, version=present.version)
    return from_readings(readings, waiting, fire_after=2, clear_after=clear_after)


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
    return Reading(pool.batch_date, "breach" if upper < limit else "ok", text, found, limit)


def meets(reading: Reading, limit: float | None) -> bool:
    """Whether the estimate itself meets the limit. To resume, it is not enough that a breach is unproven."""
    value = reading.estimate.value if reading.estimate else None
    return reading.verdict == "ok" and value is not None and value >= (limit or 0)


def by_a_better_record(judge: PoolJudge, state: Callable[[Present], Judgement], *, surely: bool = False) -> Resuming:
    """Resuming on newer batches, on another version's record, or on corrected labels.

    With `surely`, the same version's newer batches must clear the limit with their whole interval. Looked at every
    week, the estimate of a model just under its limit would otherwise stray over it sooner or later.
    """

    def evidence(incident: Incident, present: Present) -> Evidence:
        corrected = _corrected_labels(incident, present, judge)
        if corrected and state(present).state != "firing":
            return Evidence(True, fact("resume.corrected_labels", reading=corrected.text))
        return _better_record(incident, present, judge, surely=surely)

    return Resuming(
        fault="performance",
        needs=f"{FRESH_BATCHES} matured batches scored after the incident that clear the limit, "
        "a rollback to a version whose own record meets it, or corrected labels under which it was met.",
        evidence=evidence,
        until_met=_roll_back_or_compare,
    )


def _roll_back_or_compare(incident: Incident, present: Present) -> Command:
    if incident.version == present.version and rollback_target(present.history) is not None:
        return Command("rollback", asks=("by",))
    return Command("compare")


def _better_record(incident: Incident, present: Present, judge: PoolJudge, *, surely: bool) -> Evidence:
    config, version = present.config, present.version
    first = config.schedule.after(config.schedule.current(incident.at))
    same = version == incident.version
    cards = [card for card in trusted_scorecards(present.history, version) if card.batch_date >= first or not same]
    cards = cards[-max(config.acceptance.pooled_batches, FRESH_BATCHES) :]
    if len(cards) < FRESH_BATCHES:
        if not same:
            return Evidence(False, fact("resume.short_record", version=version, batches=len(cards)))
        earliest = config.schedule.after(first, FRESH_BATCHES - 1) + DAY * config.labels.horizon_days
        return Evidence(False, fact("resume.too_soon", version=version, batches=len(cards), earliest=earliest))
    reading = judge(Pool(cards), present)
    met = meets(reading, reading.limit)
    if met and same and surely and reading.estimate and (reading.estimate.low or 0) < (reading.limit or 0):
        return Evidence(False, fact("resume.within_chance", version=version, reading=reading.text))
    found = fact("resume.record", version=version, reading=reading.text)
    return Evidence(met, found, cards[0].batch_date if same else None)


def _corrected_labels(incident: Incident, present: Present, judge: PoolJudge) -> Reading | None:
    """The incident's last pool on labels revised since, if that meets the limit that it had then."""
    last = [reading for reading in incident.readings if reading.verdict == "breach"][-1]
    cards = trusted_scorecards(present.history, incident.version or "")
    cards = [card for card in cards if card.batch_date <= last.batch_date][-present.config.acceptance.pooled_batches :]
    if not any(card.revision > 1 and card.known_at > incident.at for card in cards):
        return None
    reading = judge(Pool(cards), present)
    return reading if meets(reading, last.limit) else None
