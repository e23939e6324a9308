"""Faults that show in a batch by itself or beside the usual weeks. All are reported at once."""

import difflib
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise
from math import sqrt
from statistics import median

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import BLANK_KEY, Delivery
from evalcore.rules.checks.profiles import percentile
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.records.checks import Action, ColumnProfile, Finding, Profile, passed_over
from evalcore.rules.schedule import local_instant

_NOISE = 3  # standard errors that a change must clear, beside its limit
_LEAST_STEP, _FIRST_STEP = 0.1, 0.25  # a change in rows that asks for a review; the same with no usual step yet
_STEPS_OVER_USUAL = 4
_FEWEST_SCORES = 20
NEW_NORMAL = "If this is the new normal, pin this Sunday as the reference with `churnwatch approve --reference`."


def identity_faults(delivery: Delivery, config: Config) -> Iterator[Finding]:
    """Faults that leave it unclear who the customers are. Such a batch can never be released or scored."""
    keys, column, origin = delivery.batch.keys, config.batches.customer_id, delivery.origin
    if not len(keys):
        yield Finding("empty_batch", "pause", f"{origin} has no customers. Export it again.")
    elif column not in delivery.absent:
        if blank := int((keys == BLANK_KEY).sum()):
            message = f"{column} is blank or NULL in {blank:,} rows, first at {delivery.first_blank_id}."
            yield Finding("blank_ids", "pause", f"{message} Give every row an id.", column)
        if repeats := int(((keys[1:] == keys[:-1]) & (keys[1:] != BLANK_KEY)).sum()):
            message = (
                f"{repeats:,} rows repeat another row's {column}, first at {delivery.first_repeated_id}. "
                "Look for a join that multiplies rows."
            )
            yield Finding("duplicate_ids", "pause", message, column)


def column_faults(delivery: Delivery, batch_date: date, config: Config) -> Iterator[Finding]:
    origin, batches = delivery.origin, config.batches
    for column in delivery.absent:
        near = difflib.get_close_matches(column, delivery.present, n=1)
        hint = f" Is it {near[0]!r}?" if near else ""
        message = f"{origin} has no column {column!r}.{hint} Add the column, or correct its name in the config."
        yield Finding("absent_column", "pause", message, column)
    for each in delivery.unreadable:
        action: Action = "pause"
        if each.column in config.features.names:
            action = _tolerance(each.count, len(delivery.batch), config)
        elif each.column in config.compare.shadow_columns and each.column != batches.score:
            action = "note"  # it bears on no list, and a comparison has a limit of its own
        message = f"{each.column} is unreadable in {each.count:,} of the rows of {origin}. {each.explanation}"
        yield Finding("bad_type", action, message, each.column)
    if len(delivery.versions) > 1 or delivery.versions == ("",):
        message = f"{batches.model_version} must name one model version in every row of {origin}. Score it with one."
        yield Finding("mixed_versions", "pause", message, batches.model_version)
    if delivery.features_as_of is not None:
        cutoff = as_instant(local_instant(batch_date, config.zone))
        if late := int(np.count_nonzero(delivery.features_as_of > cutoff)):
            message = (
                f"{late:,} rows of {origin} have features dated after the cutoff, {batch_date} 00:00 {config.timezone}, "
                "so they may know the outcome. Build the features as of the cutoff."
            )
            yield Finding("features_after_cutoff", "pause", message, batches.features_as_of)
    yield from passed_over(delivery.notes)


def value_faults(delivery: Delivery, profile: Profile, usual: Sequence[Profile], config: Config) -> Iterator[Finding]:
    if not len(delivery.batch):
        return
    unreadable = {each.column: each.count for each in delivery.unreadable}
    if profile.score.name not in delivery.absent:
        yield from _score_faults(profile.score, unreadable.get(profile.score.name, 0), [each.score for each in usual])
    for column in profile.features:
        before = history_of(column.name, usual)
        if outside := column.invalid - unreadable.get(column.name, 0):
            limits = config.features.ranges.get(column.name)
            what = f"infinite or outside {limits[0]:g} to {limits[1]:g}" if limits else "infinite"
            message = f"{column.name} is {what} in {outside:,} of {column.rows:,} rows. Correct its source."
            yield Finding("invalid_values", _tolerance(outside, column.rows, config), message, column.name)
        yield from _blank_faults(column, before, config)
        if column.commonest == column.valid and _usual_variety(before) * column.valid >= 10:
            message = (
                f"{column.name} has one value in every row, and usually varies. Look for a default that filled it."
            )
            yield Finding("constant_column", "pause", message, column.name)


def row_count_faults(rows: int, usual_rows: Sequence[int], config: Config) -> Iterator[Finding]:
    if rows and usual_rows:
        usual = median(usual_rows)
        smaller, larger = sorted((rows, usual))
        if smaller < (1 - config.quality.row_change) * larger and larger - smaller > _NOISE * sqrt(larger):
            message = f"The batch has {rows:,} rows against a usual {usual:,.0f}. Look for a partial or doubled export."
            yield Finding("row_count", "pause", f"{message} {NEW_NORMAL}")
        elif _unusual_step(rows, usual_rows):
            message = f"The batch has {rows:,} rows after {usual_rows[-1]:,}, a far larger step than usual."
            yield Finding("row_count", "review", f"{message} Look for a partial export, or a filter that changed.")


def confidence_faults(score: ColumnProfile, pinned: Sequence[Profile]) -> Iterator[Finding]:
    """Some libraries write the confidence in the predicted class. It is never under 0.5, and is highest for the safest.

    A batch of high risks alone looks the same, so a person confirms the column by pinning such a batch once.
    """
    if _never_under_half(score) and not any(_never_under_half(profile.score) for profile in pinned):
        message = (
            f"{score.name} is never under 0.5, like the confidence in the predicted class, which ranks the safest "
            "customers first. Export the probability of churn. If this column is that, confirm it by pinning this "
            "Sunday with `churnwatch approve --reference`."
        )
        yield Finding("score_is_confidence", "pause", message, score.name)


def lateness(delivered_at: datetime, batch_date: date, config: Config) -> Iterator[Finding]:
    hours = (delivered_at - local_instant(batch_date, config.zone, config.batches.due_hour)).total_seconds() / 3600
    if hours > 0:
        message = f"The batch arrived {hours:.1f} hours after it was due, on Sunday at {config.batches.due_hour}:00."
        yield Finding("late_delivery", "review", message)


def history_of(name: str, profiles: Sequence[Profile]) -> list[ColumnProfile]:
    return [column for each in profiles if (column := each.feature(name)) and column.rows]


def usual_blank_share(before: Sequence[ColumnProfile]) -> float | None:
    """The lower median, so that one blank week does not move it."""
    shares = sorted(column.blank / column.rows for column in before if column.rows)
    return shares[(len(shares) - 1) // 2] if shares else None


def _never_under_half(score: ColumnProfile) -> bool:
    return score.valid >= _FEWEST_SCORES and len(score.knots) > 2 and score.knots[0] >= 0.5


def _unusual_step(rows: int, usual_rows: Sequence[int]) -> bool:
    """Whether the change from the last batch is far larger than the changes between those before it."""
    last = usual_rows[-1]
    steps = [abs(after - before) / before for before, after in pairwise(usual_rows)]
    limit = max(_LEAST_STEP, _STEPS_OVER_USUAL * max(steps)) if steps else _FIRST_STEP
    return abs(rows - last) > max(limit * last, _NOISE * sqrt(last))


def _tolerance(invalid: int, rows: int, config: Config) -> Action:
    return "pause" if invalid >= config.quality.max_invalid * rows else "review"


def _usual_variety(before: Sequence[ColumnProfile]) -> float:
    """The usual share of rows that do not hold the commonest value."""
    return median([1 - column.commonest / column.valid for column in before if column.valid] or [0])


def _blank_faults(column: ColumnProfile, before: Sequence[ColumnProfile], config: Config) -> Iterator[Finding]:
    share, usual, quality = column.blank / column.rows, usual_blank_share(before), config.quality
    said = f"{column.name} is blank in {share:.0%} of rows"
    if usual is not None and share - usual > max(quality.missing_rise, _NOISE * sqrt(0.25 / column.rows)):
        message = f"{said}, against a usual {usual:.0%}. Restore its feed. {NEW_NORMAL}"
        yield Finding("missing_values", "pause", message, column.name)
    elif share > quality.max_missing and column.name not in quality.sparse:
        message = f"{said}. Restore its feed or, if that is right, name it in quality.sparse."
        yield Finding("missing_values", "pause", message, column.name)


def _score_faults(score: ColumnProfile, unreadable: int, before: Sequence[ColumnProfile]) -> Iterator[Finding]:
    if score.blank:
        message = f"{score.name} is blank in {score.blank:,} of {score.rows:,} rows. Score every customer."
        yield Finding("missing_values", "pause", message, score.name)
    if outside := score.invalid - unreadable:
        message = (
            f"{score.name} is infinite or outside 0 to 1 in {outside:,} of {score.rows:,} rows. Write probabilities."
        )
        yield Finding("invalid_values", "pause", message, score.name)
    if score.valid > 1:
        usual = median([_spread(column) for column in before if column.valid] or [0])
        if score.knots[-1] - score.knots[0] < 1e-6 or (score.valid >= 30 and _spread(score) < usual / 5):
            message = (
                f"The scores have collapsed to about {percentile(score, 0.5):.3g}, so they rank nobody. "
                "Look for a model that failed to load, or that got empty inputs."
            )
            yield Finding("collapsed_scores", "pause", message, score.name)


def _spread(score: ColumnProfile) -> float:
    """The standard deviation, from the percentiles."""
    knots, rows = np.array(score.knots), np.diff(score.upto, prepend=0)
    return sqrt(np.average((knots - np.average(knots, weights=rows)) ** 2, weights=rows))
