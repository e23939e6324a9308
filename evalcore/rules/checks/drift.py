"""The checks for columns that have moved by an amount that matters. They ask for a review, and never pause."""

from collections.abc import Iterator, Sequence

from evalcore.config.schema import Drift
from evalcore.rules.checks.profiles import history_of
from evalcore.rules.checks.subject import BatchCheck, Subject
from evalcore.rules.findings import FindingKind
from evalcore.rules.records.checks import Action, ColumnProfile, Finding
from evalcore.rules.records.facts import left_out

_NAMES_SHOWN = 5
_MOVED = "{column} has moved from the reference: PSI {psi:.2f}, over its limit of {limit:.2f}."

SCORE_DRIFT = FindingKind(
    code="score_drift", action="review", rule="drift", meaning="The score's PSI is over its limit", says=_MOVED
)
FEATURE_DRIFT = FindingKind(
    code="feature_drift",
    action="review",
    rule="drift",
    meaning="A feature's PSI is over its limit",
    says=_MOVED,
    variants={"calendar": "{column} has moved from the last batch: PSI {psi:.2f}, over its limit of {limit:.2f}."},
)
NOT_COMPARED = FindingKind(
    code="not_compared",
    action="note",
    meaning="Why drift is unknown",
    says="The batch was not compared with a reference: {reason}.",
    variants={"score": "The features were compared with their reference, but not this version's scores: {reason}."},
)
NEW_CATEGORY = FindingKind(
    code="new_category",
    action="review",
    rule="drift",
    meaning="A category that the usual batches lack. A note, if it is rare",
    says="{column} has new values in {count:,} of {rows:,} rows: {labels!r}. {more}",
    variants={
        "at_least": "{column} has new values in at least {count:,} of {rows:,} rows: {labels!r}. {more}",
        "private": "{column} has new values in at least {count:,} of {rows:,} rows. Only the sender may see them.",
    },
)


def _moved_columns(subject: Subject) -> Iterator[Finding]:
    score, *features = subject.drifts
    if score.verdict == "breach":
        yield SCORE_DRIFT.found(column=score.column, psi=score.psi, limit=score.limit)
    for drift in features:
        if drift.verdict == "breach":
            variant = "calendar" if drift.calendar else None
            yield FEATURE_DRIFT.found(variant, column=drift.column, psi=drift.psi, limit=drift.limit)
    if score.reason:
        compared = any(drift.verdict != "unknown" and not drift.calendar for drift in features)
        yield NOT_COMPARED.found("score" if compared else None, reason=score.reason)


def _new_categories(subject: Subject) -> Iterator[Finding]:
    for column in subject.profile.features:
        usual = [week for week in history_of(column.name, subject.usual) if week.labels]
        new = _new_labels(column, usual) if usual else {}
        if new:
            private = column.name in subject.config.contact.columns
            yield _new_category(column, new, subject.config.drift, private=private)


def _new_labels(column: ColumnProfile, usual: Sequence[ColumnProfile]) -> dict[str, int]:
    known = {label for week in usual for label in week.labels}
    # Where a profile dropped its rarest labels, only a label far commoner than those can be called new.
    unseen_up_to = max((5 * week.counts[-1] / week.rows for week in usual if sum(week.counts) < week.valid), default=0)
    counts = zip(column.labels, column.counts, strict=True)
    return {label: count for label, count in counts if label not in known and count / column.rows > unseen_up_to}


def _new_category(column: ColumnProfile, new: dict[str, int], limits: Drift, *, private: bool) -> Finding:
    count = sum(new.values())
    matters = count > limits.new_category_share * column.rows and column.rows >= limits.min_rows
    action: Action = "review" if matters else "note"
    if private:
        return NEW_CATEGORY.found("private", column=column.name, action=action, count=count, rows=column.rows)
    return NEW_CATEGORY.found(
        "at_least" if sum(column.counts) < column.valid else None,
        column=column.name,
        action=action,
        count=count,
        rows=column.rows,
        labels=tuple(label[:40] for label in list(new)[:_NAMES_SHOWN]),
        more=left_out(list(new), _NAMES_SHOWN),
    )


MOVED_COLUMNS = BatchCheck(_moved_columns, (SCORE_DRIFT, FEATURE_DRIFT, NOT_COMPARED))
NEW_CATEGORIES = BatchCheck(_new_categories, (NEW_CATEGORY,))
