"""The triggers that speak for a check's findings. A finding that pauses opens its incident at once."""

from evalcore.rules.models.approvals import withdrawn_versions
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.records.facts import Command, Fact, fact, first_few
from evalcore.rules.records.journal import Incident, Reading
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.state import from_faults, from_readings, since_all_clear
from evalcore.rules.weeks import by_week

_NEAR_LIMIT = 0.75  # of its limit: a PSI above this does not end a review of drift
_NEEDS_A_CHECK = "A passing check of the current batch, newer than the incident."


def reviews_for(rule: str, check: Check) -> list[Finding]:
    """The check's findings that ask for a review under this rule."""
    return [finding for finding in check.findings if finding.action == "review" and finding.rule == rule]


def _passing_check(incident: Incident, present: Present) -> Evidence:
    latest = present.history.live_checks[-1]
    if latest.id <= (incident.check_id or 0):
        return Evidence(False, fact("resume.no_check"))
    if latest.pauses:
        return Evidence(False, fact("resume.check_fails", batch_date=latest.batch_date, why=latest.pauses[0].message))
    return Evidence(True, fact("resume.check_passed", batch_date=latest.batch_date))


_BY_A_PASSING_CHECK = Resuming(
    fault="data", needs=_NEEDS_A_CHECK, evidence=_passing_check, until_met=lambda _incident, _present: Command("check")
)

BROKEN_BATCH = Trigger(
    code="broken_batch",
    title="The batch is broken",
    meaning="The file has a fault that makes its scores or its ids untrustworthy. The incident's page lists them all.",
    advice="Have the scoring job's owner fix the file, check it again, then resume.",
    first_command="check",
    guide="""
If the change is lasting and meant, such as half the customers moving to another system, pin this batch as the
reference, then check again. Where a pin would help, `churnwatch status` gives the whole command. The pin vouches only
for the file that was last checked: any other file for that date is compared with it.

The same pin accepts a new model that truly ranks the customers differently from the last.

Pinning a batch whose ids have changed starts the holdout afresh, and contact waits until everybody who was handed out
under the old ids is out of the cooldown. Export the old ids if you can.
""",
    settings=("pause",),
    resuming=_BY_A_PASSING_CHECK,
    sentences={
        "resume.no_check": "No check has passed since it opened.",
        "resume.check_fails": "The latest check, of {batch_date}, still fails: {why}",
        "resume.check_passed": "The check of {batch_date} passed.",
    },
)
BAD_LIST = Trigger(
    code="bad_list",
    title="The list breaks the rules",
    meaning="A submitted list is over the cap, or has a customer under the threshold or in the cooldown. "
    "Or the ids have changed, and the cooldown of the old ones has not yet passed.",
    advice="Have the list corrected, or wait for the day that the finding names. Check it again, then resume.",
    first_command="check",
    settings=("pause",),
    resuming=_BY_A_PASSING_CHECK,
)


def _approve_or_restore(incident: Incident, present: Present) -> Command:
    """Approving a version that was rolled back is never the advice."""
    if incident.version in withdrawn_versions(present.history):
        return Command("check")
    arguments: tuple[str, ...] = (incident.version or "",)
    checks = [check for check in present.history.live_checks if check.version == incident.version]
    for finding in checks[-1].findings if checks else ():
        if finding.message.code == "unapproved_model.scale":  # its ranks need a threshold of their own
            arguments += ("--threshold", repr(finding.message.values["matching"]))
    return Command("approve", arguments, asks=("by",))


UNAPPROVED_MODEL = Trigger(
    code="unapproved_model",
    title="The model is not approved",
    meaning="The batch names a model version that nobody approved.",
    advice="Approve it if the change was meant; otherwise restore the approved model.",
    guide="""
`churnwatch status` gives the `approve` command, which closes the incident; then run `check`. Add `--threshold` if the
new model needs its own. Otherwise have the approved model score the batch again, then `check` and `resume`.

Only one version is approved at a time, and approving another closes the gate on the current list. With
`models.approval = "automatic"`, a person is needed only for a version that was in use before, and for the first new
one after a rollback.
""",
    settings=("pause",),
    resuming=Resuming(
        fault="version",
        needs=_NEEDS_A_CHECK,
        evidence=_passing_check,
        until_met=_approve_or_restore,
        not_overridable="An unapproved model cannot be overridden. Approve it, or restore the approved one.",
    ),
)


def _drift_reading(check: Check) -> Reading:
    if not check.clean:
        return Reading(check.batch_date, "unknown", fact("drift.broken"))
    moved = [finding.message for finding in reviews_for(DRIFT.code, check)]
    if moved:
        return Reading(check.batch_date, "breach", first_few(moved, 3))
    compared = [drift for drift in check.drifts if drift.verdict != "unknown" and not drift.calendar]
    if not compared:
        return Reading(check.batch_date, "unknown", fact("drift.unknown", reason=check.score_drift.reason))
    marginal = any((drift.psi or 0) > _NEAR_LIMIT * (drift.limit or 0) for drift in compared)
    return Reading(check.batch_date, "ok", fact("drift.sound"), marginal=marginal)


def _drift(present: Present) -> Judgement:
    withdrawn = withdrawn_versions(present.history)
    checks = [check for check in present.history.batches.values() if check.version not in withdrawn]
    readings = since_all_clear(by_week(checks), lambda week: max(map(_drift_reading, reversed(week)), key=_gravity))
    return from_readings(readings, fact("drift.waiting"), clear_after=2)


def _gravity(reading: Reading) -> tuple[bool, bool, bool]:
    """A week of daily batches reads as the gravest of them, so that a move on one weekday is one lasting alert."""
    return reading.verdict == "breach", reading.marginal, reading.verdict == "ok"


DRIFT: Trigger = Trigger(
    code="drift",
    title="Inputs or scores have moved",
    meaning="A score or feature has moved, or a new category is common.",
    advice="Ask whether the customers or the pipeline changed. Do not retrain on this alone.",
    guide="The batch's page shows how each column moved. If the change is lasting, pin a new reference with `approve`.",
    judge=_drift,
    sentences={
        "drift.broken": "The batch is broken, which would explain any drift.",
        "drift.unknown": "Drift is unknown: {reason}.",
        "drift.no_reference": "there is no reference yet",
        "drift.too_few_rows": "too few rows to tell",
        "drift.sound": "No column has moved.",
        "drift.waiting": "Needs a reference.",
    },
)


def _of_latest_check(present: Present, rule: str, sound: Fact) -> Judgement:
    checks = present.history.live_checks
    faults = [finding.message for finding in reviews_for(rule, checks[-1])] if checks else []
    return from_faults(faults, sound, known=bool(checks))


BATCH_REVIEW = Trigger(
    code="batch_review",
    title="The batch needs a look",
    meaning="The batch passed, with a finding that needs a look.",
    advice="Read its findings, and pass them to the scoring job's owner.",
    judge=lambda present: _of_latest_check(present, "batch_review", fact("batch_review.sound")),
    sentences={"batch_review.sound": "The last batch raised nothing else."},
)
LATE_DELIVERY = Trigger(
    code="late_delivery",
    title="The batch came late",
    meaning="The batch arrived after `batches.due_hour`. A file's delivery time is its modification time.",
    advice="Ask the scoring job's owner why.",
    judge=lambda present: _of_latest_check(present, "late_delivery", fact("late_delivery.sound")),
    sentences={"late_delivery.sound": "The last batch came on time."},
)
