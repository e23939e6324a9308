"""What a recorded check was held against, so that a page can show the very comparison that it made."""

from dataclasses import dataclass
from datetime import date

from evalcore.config.schema import Drift
from evalcore.rules.records.checks import Check, ColumnDrift
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import PolicyChange, Reference


@dataclass(frozen=True)
class Grounds:
    """The ids of those checks, by their batch dates, and the drift limits of the time."""

    own: int
    reference: dict[date, int]  # the features'
    score_reference: dict[date, int]  # that of its model version
    previous: dict[date, int]  # the last clean batch, if there was one
    limits: Drift

    def of(self, drift: ColumnDrift, check: Check) -> dict[date, int]:
        """Those of one column."""
        if drift.column == check.score_drift.column:
            return self.score_reference
        return self.previous if drift.calendar else self.reference


def grounds_of(check: Check, history: CheckHistory, limits: Drift) -> Grounds:
    """The grounds as they were at the check. Today's `limits` serve if its policy was never recorded."""
    references = [reference for reference in history.entries(Reference) if reference.at <= check.at]
    references = [reference for reference in references if max(reference.checks.values()) < check.id]
    of_features = {day: _check_then(day, check, history) for day in check.reference}
    of_scores = {}
    for reference in references:
        if tuple(reference.checks) == check.reference and (reference.by or reference.version is None):
            of_features = reference.checks
        if reference.version == check.version and check.score_drift.psi is not None:
            of_scores = reference.checks

    previous = {}
    if check.compared_with:
        day = check.compared_with
        pinned = of_features.get(day, 0)  # a pin can vouch for a later file than the released one
        previous = {day: max(pinned, _check_then(day, check, history))}
    for change in history.entries(PolicyChange):
        if change.digest == check.policy_digest:
            limits = limits.model_copy(update=change.policy.get("drift"))
    if check.score_drift.psi is not None and not of_scores:
        of_scores = of_features
    return Grounds(check.id, of_features, of_scores, previous, limits)


def _check_then(day: date, check: Check, history: CheckHistory) -> int:
    """The id of a date's check of record when `check` was made."""
    of_record = history.batches[day].id
    if of_record < check.id:
        return of_record
    earlier = [other.id for other in history.checks if other.batch_date == day and other.id < check.id]
    return max(earlier, default=of_record)


def later_checks(history: CheckHistory) -> dict[date, Check]:
    """The newest check of each released date that has been checked again. The released list stands."""
    newest = {check.batch_date: check for check in history.checks}
    return {day: check for day, check in newest.items() if check.id != history.batches[day].id}
