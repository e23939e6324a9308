"""What a person should do now. A trigger's declared advice is general, and this knows how far the matter has come."""

import shlex
from dataclasses import dataclass
from datetime import date

from evalcore.config.schema import Config
from evalcore.rules.models.approvals import withdrawn_versions
from evalcore.rules.models.record import champion_batches, matured
from evalcore.rules.models.reference import pinned_checks
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Command, Fact, fact, together, verbatim
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Incident
from evalcore.rules.triggers.batches import BAD_LIST, BATCH_REVIEW, BROKEN_BATCH, LATE_DELIVERY
from evalcore.rules.triggers.catalogue import BY_CODE, resuming_of
from evalcore.rules.triggers.declaration import Evidence, Present
from evalcore.rules.triggers.operational import RUN_FAILED
from evalcore.rules.triggers.pooled import returned_to_earlier

STATUS, CHECK = Command("status"), Command("check")

# The findings that a pin answers, by the code of their sentence.
PINNABLE = frozenset(
    {
        "missing_values.rise",
        "score_is_confidence",
        "row_count",
        "reversed_scores",
        "misjoined_scores",
        "misjoined_scores.unproven",
        "misjoined_scores.unknown",
        "different_ranking",
        "ids_changed",
        "ids_changed.form",
        "previous_batch_lost",
    }
)
_FLOW_COMMANDS = {
    "sunday-check": CHECK,
    "daily-evaluation": Command("evaluate"),
    "monthly-comparison": Command("compare"),
    "heartbeat": Command("evaluate"),
}


@dataclass(frozen=True)
class NextStep:
    """What to do, and the command that goes with it."""

    advice: Fact
    command: Command


def resume_command(incident: Incident) -> Command:
    """The command that closes an incident."""
    return Command("resume", (str(incident.id),), asks=("by", "cause", "fix"))


def first_command(rule: str) -> Command:
    """The command to start with when this rule speaks. It needs nothing filled in."""
    return Command(BY_CODE[rule].first_command)


def step_for_incident(incident: Incident, evidence: Evidence, present: Present) -> NextStep:
    """The step that moves an open incident on."""
    if incident.fault == "manual":
        return NextStep(fact("advice.manual", by=incident.by or incident.owner), resume_command(incident))
    if evidence.met:
        return NextStep(_advice_to_resume(incident, evidence, present), resume_command(incident))
    if incident.rule in (BROKEN_BATCH.code, BAD_LIST.code):
        return _step_for_batch(present)
    until_met = resuming_of(incident.rule).until_met
    command = until_met(incident, present) if until_met else STATUS
    advice = verbatim(BY_CODE[incident.rule].advice)
    if incident.fault == "version" and command == CHECK:
        advice = fact("advice.withdrawn", version=incident.version, approved=present.version)
    elif incident.fault == "performance" and returned_to_earlier(incident, present):
        advice = fact("advice.rolled_back", version=present.version, evidence=evidence.found)
    return NextStep(advice, _workable(command, present))


def step_for_review(rule: str, present: Present) -> NextStep:
    """The step for a rule that asks for a review, or warns of a pause."""
    advice = verbatim(BY_CODE[rule].advice)
    checks = present.history.live_checks
    if rule in (BATCH_REVIEW.code, LATE_DELIVERY.code) and checks:
        advice = together([advice, file_of(checks[-1].batch_date, present.config)])
    return NextStep(advice, _workable(first_command(rule), present))


def step_for_flow(flow: str, present: Present) -> NextStep:
    """The step that does a failed flow's work by hand."""
    return NextStep(verbatim(RUN_FAILED.advice), _workable(_FLOW_COMMANDS.get(flow, STATUS), present))


def file_of(batch_date: date, config: Config) -> Fact:
    """Where the batch of that date comes from, and whom to call about it."""
    owner = config.batches.owner
    if owner:
        return fact("source.owned", source=_source(batch_date, config), owner=owner)
    return fact("source", source=_source(batch_date, config))


def _source(batch_date: date, config: Config) -> Fact | str:
    path = config.batches.path
    if path is None:
        return fact("source.query")
    return config.batches.dated(path.partition("?")[0], batch_date)


def _advice_to_resume(incident: Incident, evidence: Evidence, present: Present) -> Fact:
    """Resuming ends an override, and with it a list that only the override released."""
    history, schedule = present.history, present.config.schedule
    batch_date = schedule.current(present.now)
    if batch_date in history.released and history.overridden_data_faults(present.now) == [incident]:
        released = history.batches[batch_date]
        of_date = [check for check in history.live_checks if check.batch_date == batch_date]
        if released.pauses and [check for check in of_date if check.file_digest == released.file_digest][-1].pauses:
            return fact("advice.resume_later", evidence=evidence.found, next_batch=schedule.after(batch_date))
    return fact("advice.resume", evidence=evidence.found)


def _step_for_batch(present: Present) -> NextStep:
    """It goes by the latest check, whose faults may no longer be those that opened the incident."""
    config, latest = present.config, present.history.live_checks[-1]
    waits = [finding.message.values["ends"] for finding in latest.pauses if finding.code == "cooldown_unknown"]
    if waits and len(waits) == len(latest.pauses):
        return NextStep(fact("advice.cooldown", ends=max(waits)), STATUS if present.today < max(waits) else CHECK)
    if latest.batch_date != config.schedule.current(present.now):
        return NextStep(fact("advice.check_newer", file=file_of(config.schedule.current(present.now), config)), CHECK)
    if _pin_would_help(latest) and _is_pinned(latest, present.history):
        return NextStep(fact("advice.pinned"), CHECK)
    owner = config.batches.owner or fact("source.no_owner")
    advice = fact("advice.fix_file", owner=owner, source=_source(latest.batch_date, config))
    # `approve --reference` takes the date's check of record, which after a release is the released one.
    of_record = present.history.batches[latest.batch_date].file_digest == latest.file_digest
    if _pin_would_help(latest) and of_record and latest.version not in withdrawn_versions(present.history):
        pin = fact("advice.pin", version=shlex.quote(latest.version), batch_date=latest.batch_date)
        advice = together([advice, pin])
    return NextStep(advice, CHECK)


def _pin_would_help(check: Check) -> bool:
    """A pin vouches for the whole file, so it is no answer while the file has another fault."""
    faults = [finding.message.code for finding in check.findings if finding.breaks_batch]
    return check.scoreable and bool(faults) and PINNABLE.issuperset(faults)


def _is_pinned(check: Check, history: History) -> bool:
    """Whether a person has pinned this very file."""
    pinned = {(other.batch_date, other.file_digest) for other in pinned_checks(history)}
    return (check.batch_date, check.file_digest) in pinned


def _workable(command: Command, present: Present) -> Command:
    """The command, or the next best where it would refuse for want of history."""
    if command.name == "compare" and not _can_compare(present):
        command = Command("threshold")
    if command.name == "threshold" and not _can_advise(present):
        command = Command("history")
    return command


def _can_compare(present: Present) -> bool:
    from evalcore.rules.comparison import folds  # `status` seldom needs it, and its records are slow to import

    config, history = present.config, present.history
    if not config.features.names and not config.compare.shadow_columns:
        return False
    revisions = {check_id: [card] for check_id, card in history.scorecards.items()}
    return folds.split(history, revisions, folds.design_of(config)).failure is None


def _can_advise(present: Present) -> bool:
    history = present.history
    checks = [check for check in champion_batches(history) if check.batch_date >= history.pruned_before]
    return any(not card.doubt for card in matured(history, checks))
