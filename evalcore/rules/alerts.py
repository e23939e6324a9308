"""Alert states: a pure fold over each rule's readings, in date order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime

from evalcore.config import Config
from evalcore.rules import operations, performance
from evalcore.rules.early import early_readings
from evalcore.rules.effect import effect_of
from evalcore.rules.performance import Pool, Standards
from evalcore.rules.records.analyses import Effect
from evalcore.rules.records.checks import Verdict
from evalcore.rules.records.journal import Alert, Incident, Reading, Resume, State
from evalcore.rules.records.programme import Programme
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.versions import current_version, matured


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


def alerts_of(programme: Programme, now: datetime, config: Config) -> list[Alert]:
    """Every rule's state for the current model version."""
    version, triggers = current_version(programme), config.triggers
    held, size = performance.standards(programme, version, config), config.acceptance.pooled_batches
    pools = list(_pools(matured(programme, version), size))

    def pooled(rule: str, judge: Callable[[Pool, Standards], Reading]) -> Alert:
        since = _judged_from(programme, rule, version)
        readings = [_doubted(pool) or judge(pool, held) for pool in pools if pool.cards[0].sunday >= since]
        waiting = f"Needs {size} matured batches of model {version!r}."
        return _alert(rule, readings, waiting, config, fire_after=2, clear_after=1 if rule == "precision" else 2)

    rules = [rule for rule in performance.JUDGES if getattr(triggers, rule) != "off"]
    found = [pooled(rule, performance.JUDGES[rule]) for rule in rules if rule != "slices" or config.scorecard.slices]
    precision, effect = found[0], effect_of(programme, now, config)
    found.append(_economics(pooled("economics", performance.judge_break_even), precision, config))
    found.append(_net_loss(effect, config))
    if triggers.early_warning != "off":
        waiting = "Needs the first days of the reference weeks and of a later batch."
        found.append(_alert("early_warning", early_readings(programme, version), waiting, config, clear_after=2))
    found.append(
        _alert("drift", operations.drift_readings(programme, version), "Needs a reference.", config, clear_after=2)
    )
    found.append(_lasting_unknown(precision, config))
    return found + list(operations.operational_alerts(programme, effect, now, config))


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
    return Reading(pool.sunday, "unknown", f"The labels of {pool.sunday} are in doubt: {doubt}.") if doubt else None


def _judged_from(programme: Programme, rule: str, version: str) -> date:
    """Once a fix has been shown to work, the batches from before it no longer count against the version."""
    ids = {each.id for each in programme.entries(Incident) if (each.rule, each.version) == (rule, version)}
    starts = (each.judge_from for each in programme.entries(Resume) if each.incident in ids)
    return max(filter(None, starts), default=date.min)


def _economics(measured: Alert, precision: Alert, config: Config) -> Alert:
    economics = config.economics
    if economics.break_even >= 1:
        message = (
            f"Contact cannot pay: one costs {economics.cost:g}, and even a certain churner is worth only "
            f"{economics.save_rate * economics.value:g} ({economics.save_rate:.0%} saved × {economics.value:g})."
        )
        return replace(measured, state="firing", message=message)
    if measured.state == "firing" and precision.state == "firing" and precision.action == "pause":
        return replace(measured, state="pending")  # the precision incident already explains the loss
    return measured


def _net_loss(effect: Effect, config: Config) -> Alert:
    economics = config.economics
    readings = []
    for look in effect.looks:
        net = look.difference.through(lambda saved: saved * economics.value - economics.cost)
        if net.high is not None:
            text = f"By the holdout, each contact nets {net.value:,.1f} ({net.low:,.1f} to {net.high:,.1f})."
            readings.append(Reading(look.sunday, "breach" if net.high < 0 else "ok", text, net, 0))
    return _alert("net_loss", readings, effect.summary, config, clear_after=1)


def _lasting_unknown(precision: Alert, config: Config) -> Alert:
    needed = config.acceptance.unknown_batches
    unknown = [reading for reading in precision.readings if reading.verdict == "unknown"]
    verdicts: list[Verdict] = ["breach" if each.verdict == "unknown" else "ok" for each in precision.readings]
    state = fold(["ok", *verdicts], fire_after=needed, clear_after=2)
    if state == "firing":
        return Alert("lasting_unknown", state, "review", f"No verdict for {needed} batches running. {unknown[-1].text}")
    return Alert("lasting_unknown", "ok", "review", "No run of unknown verdicts.")
