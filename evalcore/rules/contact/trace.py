"""One customer's way through one batch: their score, why they were listed or not, their arm and their outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, positions
from evalcore.rules.contact.cooldown import cooldown_of, rehearsed_lists
from evalcore.rules.contact.listing import ListPolicy, as_keys, merits_of
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.exclusions import BAR_NAMES, Bar
from evalcore.rules.records.history import CheckHistory

Arm = Literal["contact", "holdout"]
Outcome = Literal["churned", "stayed", "not_counted"]
Decision = Literal[
    "listed",
    "not_in_batch",
    "not_submitted",
    "no_score",
    "under_threshold",
    "no_terms",
    "no_gain",
    "excluded",
    "cooldown",
    "past_cap",
]


@dataclass(frozen=True, kw_only=True)
class Step:
    """What one batch made of a customer. The figures are None where its rows are pruned or lost."""

    batch: date
    version: str
    live: bool  # otherwise it was backfilled, and its list never went out
    failed: tuple[str, ...]  # the codes of the findings that paused it
    released: bool
    decision: Decision
    score: float | None = None
    rank: int | None = None  # by score; equal scores share the best rank
    rows: int
    threshold: float
    expected_gain: float | None = None  # where the list was ranked by it
    excluded_for: tuple[str, ...] = ()
    cooldown_from: date | None = None  # the day of the list that started their cooldown
    place: int | None = None  # on the list, from 1
    arm: Arm | None = None
    withdrawn_for: str | None = None
    withdrawn_at: datetime | None = None
    outcome: Outcome | None = None  # None until the labels are mature


@dataclass(frozen=True)
class Place:
    """Where a customer stands on one list."""

    index: int  # from 0
    holdout: bool


def place_on(listing: Listing, key: int) -> Place:
    """The place of a customer who is on the list."""
    index = listing.keys.index(key)
    return Place(index, listing.holdout[index])


def row_of(batch: Batch, key: int) -> int | None:
    """The customer's row, if the batch has one."""
    rows, _ = positions(batch.keys, as_keys([key]))
    return int(rows[0]) if len(rows) else None


def step_of(
    key: int,
    check: Check,
    batch: Batch | None,
    history: CheckHistory,
    places: Mapping[int, Place | None],
    config: Config,
) -> Step:
    """The step by the terms that the check recorded. `places` holds theirs on every list, by check id."""
    step = Step(
        batch=check.batch_date,
        version=check.version,
        live=check.live,
        failed=tuple(dict.fromkeys(finding.code for finding in check.pauses)),
        released=check.batch_date in history.released,
        decision="not_in_batch",
        rows=check.rows,
        threshold=check.threshold,
    )
    row = None if batch is None else row_of(batch, key)
    if batch is not None and row is not None:
        step = replace(step, cooldown_from=_cooldown_from(key, check, history, places, config))
        step = _by_merit(step, batch, row, _policy_then(check, config))
    place = places[check.id]
    if place is None:
        return step
    step = replace(step, decision="listed", place=place.index + 1)
    if check.live:
        step = replace(step, arm="holdout" if place.holdout else "contact")
    withdrawal = history.withdrawn(check.id).get(place.index)
    if withdrawal:
        step = replace(step, withdrawn_for=BAR_NAMES[withdrawal.reason], withdrawn_at=withdrawal.at)
    return step


def inputs_of(batch: Batch, row: int) -> dict[str, float | str | None]:
    """The row's features as they were read, with None for a blank."""
    inputs: dict[str, float | str | None] = {name: _finite(values[row]) for name, values in batch.numeric.items()}
    for name, column in batch.categorical.items():
        code = column.codes[row]
        inputs[name] = None if code < 0 else column.labels[code]
    return inputs


def _by_merit(step: Step, batch: Batch, row: int, policy: ListPolicy) -> Step:
    """The step of a customer who is not on the list, with the first reason that the list builder meets."""
    customer = batch.take(np.array([row]))
    merits, has_score = merits_of(customer, policy), bool(customer.valid_scores[0])
    excluded_for = tuple(BAR_NAMES[reason] for reason in Bar if customer.barred_by(reason)[0])
    reasons: list[tuple[Decision, bool]] = [
        ("not_submitted", batch.listed is not None),
        ("no_score", not has_score),
        ("under_threshold", not merits.above[0]),
        ("no_terms", not merits.priced[0]),
        ("no_gain", not merits.pays[0]),
        ("excluded", bool(excluded_for)),
        ("cooldown", step.cooldown_from is not None),
        ("past_cap", True),
    ]
    higher = batch.valid_scores & (batch.scores > batch.scores[row])
    return replace(
        step,
        decision=next(decision for decision, applies in reasons if applies),
        score=_finite(batch.scores[row]),
        rank=1 + int(higher.sum()) if has_score else None,
        threshold=float(merits.thresholds[0]),
        expected_gain=_finite(merits.priority[0]) if policy.economics.columns else None,
        excluded_for=excluded_for,
    )


def _cooldown_from(
    key: int, check: Check, history: CheckHistory, places: Mapping[int, Place | None], config: Config
) -> date | None:
    then = history.as_of(check.at)
    cooldown = cooldown_of(then, check.batch_date, check.cooldown_days, config.schedule)
    days = [day for release, day in cooldown.releases.items() if places[release.check_id]]
    days += [day for lost, day in cooldown.recovered.items() if key in lost.keys]
    if check.live and not check.submitted:
        rehearsed = rehearsed_lists(then, check.batch_date, check.cooldown_days)
        days += [earlier.batch_date for earlier in rehearsed if places[earlier.id]]
    return max(days, default=None)


def _policy_then(check: Check, config: Config) -> ListPolicy:
    """Where no term was a column, the economics had no bearing on the list, so any numbers serve."""
    terms = check.ranked_by or {"cost": 0.0, "save_rate": 1.0, "value": 1.0}
    written = {term: {"column": source} if isinstance(source, str) else source for term, source in terms.items()}
    return ListPolicy(
        threshold=check.threshold,
        thresholds=check.thresholds,
        cap=check.cap,
        cooldown_days=check.cooldown_days,
        holdout_share=check.holdout_share,
        economics=config.economics.model_validate(written),
    )


def _finite(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None
