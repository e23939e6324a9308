"""The triggers about the running of the programme, and not about the model."""

from evalcore.rules.effect.first_window import ARM_RATIO
from evalcore.rules.records.facts import Command, fact
from evalcore.rules.records.journal import Incident, Recovery
from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.state import from_faults

_VIOLATION_DAYS = 28  # how long a breach of the contact log keeps its alert firing

MANUAL = Trigger(
    code="manual",
    title="Paused by hand",
    meaning="A person paused contact. The message and the incident's page give their name and their reason.",
    advice="Ask who paused it, and resume when their reason is gone.",
    settings=("pause",),
    resuming=Resuming(
        fault="manual",
        needs="A name, a cause and a fix.",
        evidence=lambda _incident, _present: Evidence(True, fact("manual.by_hand")),
    ),
    sentences={"manual.by_hand": "It was paused by hand."},
)


def _recovered(incident: Incident, present: Present) -> Evidence:
    journal = present.history.journal
    recoveries = [entry for entry in journal[journal.index(incident) :] if isinstance(entry, Recovery)]
    if not recoveries:
        return Evidence(False, fact("restored.nothing"))
    if recoveries[-1].waiver:
        return Evidence(True, fact("restored.waived", by=recoveries[-1].by, reason=recoveries[-1].waiver))
    count = sum(len(lost.keys) for recovery in recoveries for lost in recovery.contacts)
    return Evidence(True, fact("restored.recovered", count=count))


RESTORED = Trigger(
    code="restored",
    title="The store was restored from a backup",
    meaning="A person reported a restore, so lists may have gone out that the ledger does not know.",
    advice="Hand in each list that went out since the backup with `--list`, or use `--contact-log`. Then resume.",
    guide="See [After a restore](operator.md#after-a-restore).",
    settings=("pause",),
    resuming=Resuming(
        fault="restore",
        needs="The contacts made since the backup, from the contact log or the exported lists, or a person's waiver.",
        evidence=_recovered,
        until_met=lambda _incident, _present: Command("restored", asks=("by", "list")),
        not_overridable="A restore cannot be overridden. Hand in the lost lists, or waive them with `--waive`.",
    ),
    sentences={
        "restored": "The ledger knows nothing later than its backup, "
        "so customers contacted since then could be listed again.",
        "restored.nothing": "None has been given.",
        "restored.waived": "{by} waived them: {reason}",
        "restored.recovered": "{count:,} contacts that the ledger had lost are back in the cooldown.",
    },
)


def _missed(present: Present) -> Judgement:
    checks = present.history.live_checks
    due = present.config.schedule.batch_on(present.today - DAY)  # the last batch date that is over
    faults = [fact("missed", batch_date=due)] if checks and checks[-1].batch_date < due else []
    return from_faults(faults, fact("missed.sound"), known=bool(checks))


MISSED_BATCH = Trigger(
    code="missed_sunday",
    title="A batch was missed",
    meaning="A batch date is over and its batch has not been checked, so contact is closed.",
    advice="Find out why the batch or the schedule failed, then run `churnwatch check`.",
    first_command="check",
    guide="The check works until the next batch is due.",
    judge=_missed,
    sentences={
        "missed": "The batch of {batch_date} has not been checked, so contact is closed.",
        "missed.sound": "No batch is waiting.",
    },
)


def _run_failed(present: Present) -> Judgement:
    failures = [failure.account for failure in present.history.failing_flows.values()]
    return from_faults(failures, fact("run_failed.sound"))


RUN_FAILED = Trigger(
    code="run_failed",
    title="A scheduled run failed",
    meaning="A scheduled run failed or crashed, or the heartbeat was refused. The message says why.",
    advice="Remove the cause, and run it again.",
    guide="The next run catches up, and clears this.",
    judge=_run_failed,
    sentences={"run_failed.sound": "No run has failed."},
)


def _contact_log(present: Present) -> Judgement:
    effect, audit = present.effect, present.effect.audit
    last_violation = audit.last_violation if audit else None
    recent = last_violation is not None and (present.today - last_violation).days < _VIOLATION_DAYS
    reviews = [finding for finding in effect.findings if finding.action == "review"]
    faults = [finding.message for finding in reviews if recent or finding.code == ARM_RATIO.code]
    judged = audit.contacts > 0 if audit else bool(effect.looks)  # a log with no contact vouches for nothing
    return from_faults(faults, fact("contact_log.sound"), known=judged)


CONTACT_LOG = Trigger(
    code="contact_log",
    title="Contacts did not follow the gate",
    meaning="Holdouts were contacted, somebody was contacted without a permit, or the arms are far off their ratio.",
    advice="Make the sender take its list from `churnwatch gate`, and only on exit code 0.",
    first_command="effect",
    guide=f"See [the sender's rules](operator.md#the-sender). It clears {_VIOLATION_DAYS} days after the last "
    "such contact.",
    judge=_contact_log,
    sentences={"contact_log.sound": "Contacts and arms are as planned."},
)
