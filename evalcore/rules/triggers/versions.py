"""The triggers for a team that replaces its model faster than labels can judge it. No pool mixes versions."""

from dataclasses import replace

from evalcore.rules.models.record import judged_batches, matured
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.facts import fact
from evalcore.rules.records.journal import Incident, Reading
from evalcore.rules.scorecards.pools import pools_of
from evalcore.rules.triggers.declaration import Judgement, Present, Trigger
from evalcore.rules.triggers.performance import PRECISION, judge_precision
from evalcore.rules.triggers.pooled import reading_of
from evalcore.rules.triggers.state import from_readings, state_after


def _of_replaced_versions(present: Present) -> list[Reading]:
    """The precision readings of every released version that was replaced without a pause."""
    history, size = present.history, present.config.acceptance.pooled_batches
    paused = {incident.version for incident in history.entries(Incident) if incident.rule == PRECISION.code}
    replaced = []
    for version in {history.batches[day].version for day in history.released} - {present.version} - paused:
        cards = matured(history, version)
        readings = [reading_of(pool, judge_precision, present) for pool in pools_of(cards, size)]
        if len(judged_batches(history, version)) < size:
            readings = [Reading(card.batch_date, "unknown", fact("replaced.short", batches=size)) for card in cards]
        for reading in readings:
            replaced.append(replace(reading, text=fact("replaced", version=version, reading=reading.text)))
    return replaced


def _own_readings(present: Present) -> tuple[Reading, ...]:
    precision = present.alert(PRECISION)
    return precision.readings if precision else ()


def _replaced_model(present: Present) -> Judgement:
    sound = [reading for reading in _own_readings(present) if reading.verdict == "ok"]
    readings = sorted([*_of_replaced_versions(present), *sound], key=lambda reading: reading.batch_date)
    judgement = from_readings(readings, fact("replaced.sound"), fire_after=2, clear_after=1)
    if judgement.state in ("firing", "pending"):
        return Judgement(judgement.state, judgement.message)
    return Judgement("ok", fact("replaced.sound"))


REPLACED_MODEL = Trigger(
    code="replaced_model",
    title="A replaced model was under its floor",
    meaning="A version that has since been replaced turned out to be under the precision floor.",
    advice="Its successor is not yet judged. Find out whether it shares the fault, and pause if so.",
    judge=_replaced_model,
    sentences={
        "replaced": "Model {version!r}, since replaced: {reading}",
        "replaced.short": "It had fewer than {batches} batches.",
        "replaced.sound": "No replaced model is left under its floor.",
    },
)


def _lasting_unknown(present: Present) -> Judgement:
    needed = present.config.acceptance.unknown_batches
    readings = sorted([*_of_replaced_versions(present), *_own_readings(present)], key=lambda read: read.batch_date)
    verdicts: list[Verdict] = ["breach" if reading.verdict == "unknown" else "ok" for reading in readings]
    if state_after(verdicts, fire_after=needed, clear_after=2) != "firing":
        return Judgement("ok", fact("lasting_unknown.sound"))
    unknown = [reading for reading in readings if reading.verdict == "unknown"]
    return Judgement("firing", fact("lasting_unknown", batches=needed, why=unknown[-1].text))


LASTING_UNKNOWN = Trigger(
    code="lasting_unknown",
    title="Precision cannot be judged",
    meaning="Precision has had no verdict for `acceptance.unknown_batches` batches running.",
    advice="Restore the labels, or raise the holdout share or the list size.",
    guide="The labels may be in doubt, the lists may have too few holdouts, or there is no holdout and the figures are "
    "under the floor.",
    judge=_lasting_unknown,
    sentences={
        "lasting_unknown": "No verdict for {batches} batches running. {why}",
        "lasting_unknown.sound": "No run of unknown verdicts.",
    },
)
