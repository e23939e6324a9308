"""Alert states: a pure fold over each rule's readings, in date order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.rules.contact.effect import effect_of
from evalcore.rules.models.approvals import current_version, judged_batches, judged_from, matured
from evalcore.rules.records.analyses import Effect
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Alert, Incident, Reading, State
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import local_day
from evalcore.rules.triggers import operational as operations
from evalcore.rules.triggers import performance
from evalcore.rules.triggers.blindness import blind_alert
from evalcore.rules.triggers.early import early_readings
from evalcore.rules.triggers.performance import Pool, Standards

_SAME_EVIDENCE = ("precision", "economics")


def fold(verdicts: Iterable[Verdict], *, fire_after: int, clear_after: int) -> State:
    """Breaches in a row fire, and oks in a row clear. Unknown neither advances nor resets either count."""
    state: State = "unknown"
    breaches = oks = 0
    for verdict in verdicts:
        if verdict == "breach":
            breaches, oks = breaches + 1, 0
            state = "firing" if breaches >= fire_after or state == "firing" else "pending"
        elif verdict == "ok":
            breaches, oks = 0, oks + 1
            state = "firing" if state == "firing" and oks < clear_after else "ok"
    return state


def alerts_of(history: History, now: datetime, config: Config) -> list[Alert]:
    """Every rule's state for the current model version."""
    version, triggers = current_version(history), config.triggers
    held, size = performance.standards(history, version, config), config.acceptance.pooled_batches
    pools = list(_pools(matured(history, version), size))

    def pooled(rule: str, judge: Callable[[Pool, Standards], Reading]) -> Alert:
        since = judged_from(history, _SAME_EVIDENCE if rule in _SAME_EVIDENCE else [rule], version)
        readings = [_doubted(pool) or judge(pool, held) for pool in pools if pool.cards[0].batch_date >= since]
        waiting = f"Needs {size} matured batches of model {version!r}."
        return _alert(rule, readings, waiting, config, fire_after=2, clear_after=1 if rule == "precision" else 2)

    rules = [rule for rule in performance.JUDGES if getattr(triggers, rule) != "off"]
    found = [pooled(rule, performance.JUDGES[rule]) for rule in rules if rule != "slices" or config.scorecard.slices]
    precision, effect = found[0], effect_of(history, now, config)
    found.append(_economics(pooled("economics", performance.judge_break_even), precision, config))
    found.append(_net_loss(effect, config))
    if triggers.early_warning != "off":
        waiting = "Needs the first days of the reference weeks and of a later batch."
        found.append(_alert("early_warning", early_readings(history, version), waiting, config, clear_after=2))
    found.append(
        _alert("drift", operations.drift_readings(history, version), "Needs a reference.", config, clear_after=2)
    )
    found.append(blind_alert(history, local_day(now, config.zone), config))
    found += _across_versions(history, version, precision, config)
    return found + list(operations.operational_alerts(history, effect, now, config))


def _alert(
    rule: str, readings: Sequence[Reading], waiting: str, config: Config, *, fire_after: int = 1, clear_after: int
) -> Alert:
    state = fold((reading.verdict for reading in readings), fire_after=fire_after, clear_after=clear_after)
    telling = [reading for reading in readings if reading.verdict == "breach" or state not in ("firing", "pending")]
    message = telling[-1].text if telling else waiting
    if state == "ok" and readings[-1].verdict == "unknown":
        state = "unknown"  # an old ok does not vouch for today
    return Alert(
        rule, state, "pause" if getattr(config.triggers, rule, "") == "pause" else "review", message, tuple(readings)
    )


def _pools(cards: Sequence[Scorecard], size: int) -> Iterator[Pool]:
    """A pool for each batch that ends a full one. A batch whose labels are in doubt stands alone."""
    trusted = []
    for card in cards:
        if card.doubt:
            yield Pool([card])
        else:
            trusted.append(card)
            if len(trusted) >= size:
                yield Pool(trusted[-size:])


def _doubted(pool: Pool) -> Reading | None:
    doubt = pool.cards[0].doubt
    return (
        Reading(pool.batch_date, "unknown", f"The labels of {pool.batch_date} are in doubt: {doubt}.")
        if doubt
        else None
    )


def _economics(measured: Alert, precision: Alert, config: Config) -> Alert:
    economics = config.economics
    if economics.break_even >= 1:
        message = (
            f"Contact cannot pay: one costs {economics.cost:g}, and even a certain churner is worth only "
            f"{economics.churner_worth:g} ({economics.save_rate:.0%} saved × {economics.value:g})."
        )
        return replace(measured, state="firing", message=message)
    if measured.state == "firing" and precision.state == "firing" and precision.action == "pause":
        return replace(measured, state="pending")  # the precision incident already explains the loss
    return measured


def _net_loss(effect: Effect, config: Config) -> Alert:
    readings = []
    for look in effect.looks:
        net = look.difference.through(config.economics.net_gain)
        if net.high is not None:
            text = f"By the holdout, each contact nets {net.value:,.1f} ({net.low:,.1f} to {net.high:,.1f})."
            readings.append(Reading(look.batch_date, "breach" if net.high < 0 else "ok", text, net, 0))
    return _alert("net_loss", readings, effect.summary, config, clear_after=1)


def _across_versions(history: History, current: str, precision: Alert, config: Config) -> Iterator[Alert]:
    """A team that replaces its model faster than labels can judge it must still hear of it. No pool mixes versions."""
    size, needed = config.acceptance.pooled_batches, config.acceptance.unknown_batches
    paused = {each.version for each in history.entries(Incident) if each.rule == "precision"}
    replaced: list[Reading] = []
    for version in {history.batches[batch_date].version for batch_date in history.released} - {current} - paused:
        held, cards = performance.standards(history, version, config), matured(history, version)
        readings = [_doubted(pool) or performance.judge_precision(pool, held) for pool in _pools(cards, size)]
        if len(judged_batches(history, version)) < size:
            readings = [Reading(card.batch_date, "unknown", f"It had fewer than {size} batches.") for card in cards]
        replaced += [replace(each, text=f"Model {version!r}, since replaced: {each.text}") for each in readings]
    readings = sorted([*replaced, *precision.readings], key=lambda each: each.batch_date)
    own_breaches_aside = [each for each in readings if each.verdict == "ok" or each in replaced]
    alert = _alert("replaced_model", own_breaches_aside, "", config, fire_after=2, clear_after=1)
    sound = replace(alert, state="ok", message="No replaced model is left under its floor.")
    yield replace(alert if alert.state in ("firing", "pending") else sound, readings=())
    verdicts: list[Verdict] = ["breach" if each.verdict == "unknown" else "ok" for each in readings]
    if fold(verdicts, fire_after=needed, clear_after=2) == "firing":
        why = next(each.text for each in reversed(readings) if each.verdict == "unknown")
        yield Alert("lasting_unknown", "firing", "review", f"No verdict for {needed} batches running. {why}")
    else:
        yield Alert("lasting_unknown", "ok", "review", "No run of unknown verdicts.")
