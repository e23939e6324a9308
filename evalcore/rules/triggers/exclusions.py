"""The trigger that holds contact while it is not known who must not be contacted."""

from evalcore.rules.records.facts import Command, fact
from evalcore.rules.records.journal import Incident, Screening
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.state import from_faults


def _judge(present: Present) -> Judgement | None:
    last = present.history.latest(Screening)
    contact = present.config.contact
    if last is None or not (contact.exclude or contact.shares_with or contact.exclude_leavers):
        return None
    return from_faults(last.faults, fact("exclusions.sound"))


def _read_again(_incident: Incident, present: Present) -> Evidence:
    """An evaluation reads no batch, so only a check can show that a column is mended, and build the list anew."""
    last = present.history.latest(Screening)
    faults = list(last.faults) if last else []
    for check in present.history.live_checks[-1:]:
        faults += [finding.message for finding in check.pauses if finding.rule == EXCLUSIONS.code]
    if faults:
        return Evidence(False, fact("exclusions.still", why=faults[0]))
    return Evidence(True, fact("exclusions.sound"))


EXCLUSIONS: Trigger = Trigger(
    code="exclusions",
    title="It is not known who may be contacted",
    meaning="An exclusion column, the opt-out list, the label feed that tells who has left, or a store in "
    "`contact.shares_with` cannot be read, or far fewer customers are excluded than before.",
    advice="Mend the source that the message names, run `churnwatch check`, then resume.",
    first_command="check",
    guide="See [Exclusions](operator.md#exclusions). If far fewer customers really are excluded, set "
    "`contact.exclude.accept_on` to today's date before the check. If the batch never holds a customer who has left, "
    "`contact.exclude_leavers = false` lets contact go on without the label feed.",
    judge=_judge,
    settings=("pause",),
    resuming=Resuming(
        fault="data",
        needs="A check that finds the exclusions sound.",
        evidence=_read_again,
        until_met=lambda _incident, _present: Command("check"),
        not_overridable="Exclusions cannot be overridden. Mend their source, and run `churnwatch check`.",
    ),
    sentences={
        "exclusions.sound": "The exclusions were read, and are sound.",
        "exclusions.still": "The last run still found a fault: {why}",
        "exclusions.no_source": "The opt-out list cannot be read. {error}",
        "exclusions.no_labels": "The label feed cannot be read, so it is not known who has left. {error}",
        "exclusions.no_partner": "The programme {path} of contact.shares_with cannot be read. {error}",
    },
)
