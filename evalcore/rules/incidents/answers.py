"""Works out the three answers: is contact on, is the model getting worse, and is the programme paying."""

from collections.abc import Collection
from datetime import timedelta

from evalcore.rules.effect.follow_up import newest_loss
from evalcore.rules.gate import Handout
from evalcore.rules.incidents.states import alert_state
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.answers import Answer, Answers, MeasureState
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.journal import Alert, Reading
from evalcore.rules.triggers import economics, labels, performance
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.rules.triggers.declaration import Present
from evalcore.rules.triggers.early_stop import EARLY_STOP
from evalcore.rules.triggers.early_warning import EARLY_WARNING

_OF_THE_MODEL = {
    performance.PRECISION.code,
    performance.RECALL.code,
    performance.ROC_AUC.code,
    performance.BASELINE.code,
    performance.CALIBRATION.code,
    performance.SLICES.code,
    EARLY_STOP.code,
    EARLY_WARNING.code,
}
_OF_MONEY = {economics.ECONOMICS.code, economics.NET_LOSS.code}
_OF_MISSING_LABELS = {labels.BLIND.code, labels.LABELS_OVERDUE.code}
_TITLES_TOLD = 3
_GAIN_HOLDS = timedelta(days=35)  # how far the matured lists may run ahead of a stored gain


def answers_of(present: Present, situation: Situation, *, handout: Handout, followed: Effect | None) -> Answers:
    """The answers now. `handout` is the gate's answer, and `followed` the last stored result of `effect`."""
    told = _OF_THE_MODEL | _OF_MONEY | {opened.incident.rule for opened in situation.incidents}
    raised = [alert.rule for alert in situation.alerts if alert.state in ("firing", "pending")]
    return Answers(
        contact=_contact(present, situation, handout),
        model=_model(present, situation),
        money=_money(present, situation, followed),
        others=tuple(rule for rule in raised if rule not in told),
    )


def _contact(present: Present, situation: Situation, handout: Handout) -> Answer:
    state = situation.state
    incidents = []
    for opened in situation.incidents:
        incident = opened.incident
        day = present.config.schedule.day_of(incident.at)
        incidents.append(fact("answer.incident", incident=incident.id, day=day, title=BY_CODE[incident.rule].title))
        if incident.fault == "manual":
            incidents.append(incident.account)
    if state == "paused":
        return Answer(state, fact("answer.paused"), tuple(incidents))
    if state == "closed":
        return Answer(state, fact("answer.closed"), (situation.why,))

    details = [fact("answer.handed_out", customers=len(handout.places), batch_date=situation.batch)]
    if handout.withdrawn == 1:
        details.append(fact("answer.withdrawn_one"))
    elif handout.withdrawn:
        details.append(fact("answer.withdrawn", customers=handout.withdrawn))
    if handout.withheld:
        details.append(fact("answer.withheld", customers=handout.withheld))
    if incidents:
        return Answer(state, fact("answer.open_by_override"), (*details, *incidents))
    return Answer(state, fact("answer.open"), tuple(details))


def _raised(situation: Situation, rules: Collection[str]) -> tuple[MeasureState | None, list[Fact]]:
    """The gravest state among these rules, and the titles of those that speak. None if none does.

    An incident counts until it is resumed, whatever its trigger says by then.
    """
    incidents = [opened.incident.rule for opened in situation.incidents if opened.incident.rule in rules]
    alerts = [alert for alert in situation.alerts if alert.rule in rules and alert.rule not in incidents]
    failing = incidents + [alert.rule for alert in alerts if alert_state(alert) == "failing"]
    firing = [alert.rule for alert in alerts if alert.state == "firing" and alert.rule not in failing]
    pending = [alert.rule for alert in alerts if alert.state == "pending"]
    titles = [fact("answer.title", title=BY_CODE[rule].title) for rule in dict.fromkeys(failing + firing)]
    titles += [fact("answer.unconfirmed", title=BY_CODE[rule].title) for rule in pending]
    if not titles:
        return None, []
    return "failing" if failing else "needs a look", titles[:_TITLES_TOLD]


def _model(present: Present, situation: Situation) -> Answer:
    """It gives one precision: the pooled one that the floor is judged by, or the projection that stopped the lists."""
    alerts = {alert.rule: alert for alert in situation.alerts}
    precision, early_stop = alerts[performance.PRECISION.code], alerts.get(EARLY_STOP.code)
    figures = _pooled_precision(precision, present)
    if early_stop and early_stop.state == "firing" and precision.state != "firing":
        figures = _projected_precision(early_stop) or figures

    state, titles = _raised(situation, _OF_THE_MODEL)
    if state == "failing":
        return Answer(state, fact("answer.model.failing"), (*titles, *figures))
    if state:
        return Answer(state, fact("answer.model.look"), (*titles, *figures))
    no_labels, titles = _raised(situation, _OF_MISSING_LABELS)
    if no_labels or precision.state == "unknown":  # an old figure does not vouch for today
        return Answer("unknown", fact("answer.model.unknown"), (*titles, *figures))
    if precision.readings[-1].marginal:
        return Answer("needs a look", fact("answer.model.look"), (fact("answer.under_floor"), *figures))
    return Answer("fine", fact("answer.model.fine"), tuple(figures))


def _figure(reading: Reading) -> Fact | None:
    estimate = reading.estimate
    if estimate is None or None in (estimate.value, estimate.low, estimate.high, reading.limit):
        return None
    return fact("answer.figure", value=estimate.value, low=estimate.low, high=estimate.high)


def _pooled_precision(alert: Alert, present: Present) -> list[Fact]:
    """The newest pool's precision and the rows behind it, or else why there is none."""
    if not alert.readings:
        return [alert.message]
    reading = alert.readings[-1]
    figure = _figure(reading)
    pool = next((pool for pool in reversed(present.pools) if pool.batch_date == reading.batch_date), None)
    if figure is None or pool is None:
        return [reading.text]
    batches, day, floor = len(pool.cards), pool.batch_date, reading.limit
    if pool.after_contact:
        facts = [fact("answer.precision_after_contact", figure=figure, batches=batches, batch_date=day, floor=floor)]
    else:
        facts = [fact("answer.precision", figure=figure, batches=batches, batch_date=day, floor=floor)]
    rows = pool.precision.denominator or 0
    listed = sum(present.history.batches[card.batch_date].list_size for card in pool.cards)
    if rows < listed and any(card.basis == "holdout" for card in pool.cards) and not pool.after_contact:
        facts.append(fact("answer.untouched", rows=rows, listed=listed))
    if reading.verdict == "unknown":
        facts.append(fact("answer.no_verdict"))
    return facts


def _projected_precision(alert: Alert) -> list[Fact]:
    reading = [reading for reading in alert.readings if reading.verdict == "breach"][-1]
    figure = _figure(reading)
    if figure is None:
        return []
    return [fact("answer.projected", figure=figure, batch_date=reading.batch_date, floor=reading.limit)]


def _money(present: Present, situation: Situation, followed: Effect | None) -> Answer:
    """By the holdout where it can tell. The triggers on costs are newer than any stored result, and outrank it."""
    in_window = present.effect
    if followed and _still_applies(followed, present) and (followed.pays == "loses" or in_window.pays != "loses"):
        answer = _followed_up(followed, present)
    else:
        answer = _in_the_window(present)
    state, titles = _raised(situation, _OF_MONEY)
    if present.economics.break_even >= 1:
        state, titles = "failing", titles or [fact("answer.title", title=economics.ECONOMICS.title)]
    if state is None or answer.state == "failing":
        return answer
    headline = fact("answer.loses_at_these_costs") if state == "failing" else fact("answer.may_lose")
    return Answer(state, headline, (*titles, *answer.details))


def _still_applies(followed: Effect, present: Present) -> bool:
    """Whether a stored result has a net gain, of the same experiment and at the same cost and value."""
    looks = present.effect.looks
    if not any(horizon.days == followed.pays_days for horizon in followed.horizons):
        return False
    if not looks or not followed.looks or looks[0].batch_date != followed.looks[0].batch_date:
        return False
    section, then = present.config.economics, followed.economics
    for term in ("cost", "value"):
        if (term in section.columns) != (term in then.averaged):
            return False
        if term in section.numbers and section.numbers[term] != getattr(then, term):
            return False
    return True


def _followed_up(followed: Effect, present: Present) -> Answer:
    """What the stored result says at its horizon, and as of when."""
    horizon = next(horizon for horizon in followed.horizons if horizon.days == followed.pays_days)
    net, days = horizon.net_gain, horizon.days
    day = present.config.schedule.day_of(followed.at)
    details = [
        fact("answer.nets", value=net.value, low=net.low, high=net.high, days=days, contacts=horizon.contacts),
        fact("answer.as_of", day=day, first=horizon.first_batch, last=horizon.last_batch),
    ]
    last_seen = followed.looks[-1].batch_date
    newer = [look for look in present.effect.looks if look.batch_date > last_seen]
    if newer:
        details.append(fact("answer.matured_since", lists=len(newer)))
    if followed.assumptions:
        details.append(followed.assumptions)

    if followed.pays == "loses":
        return Answer("failing", fact("answer.loses", days=days), tuple(details))
    if followed.pays == "cannot_tell":
        sooner = [shorter.days for shorter in followed.horizons if shorter.pays == "gains"]
        headline = fact("answer.pays_unknown")
        if sooner:
            headline = fact("answer.pays_sooner", sooner=sooner[-1], days=days)
        return Answer("unknown", headline, tuple(details))
    if newer and newer[-1].batch_date - last_seen > _GAIN_HOLDS:
        return Answer("unknown", fact("answer.pays_stale", days=days), tuple(details))
    recent_loss = newest_loss(present.history)
    if recent_loss:
        return Answer("needs a look", fact("answer.paid", days=days), (*details, recent_loss))
    return Answer("fine", fact("answer.pays", days=days), tuple(details))


def _in_the_window(present: Present) -> Answer:
    """What the scorecards alone say. They count one contact a customer, so they can prove a loss but never a gain."""
    effect = present.effect
    net = effect.net_gain
    if net.value is None or net.low is None:
        why = fact("answer.holdout_waiting") if present.config.contact.holdout_share else fact("answer.no_holdout")
        return Answer("unknown", fact("answer.pays_unknown"), (why, *_expectation(present)))
    details = (
        fact("answer.nets_at_one_contact", value=net.value, low=net.low, high=net.high, days=effect.days),
        fact("answer.lists_to", last=effect.looks[-1].batch_date),
    )
    if effect.pays == "loses":
        return Answer("failing", fact("answer.loses", days=effect.days), details)
    headline = fact("answer.pays_uncounted") if net.low > 0 else fact("answer.pays_unknown")
    return Answer("unknown", headline, (*details, fact("answer.run_effect")))


def _expectation(present: Present) -> list[Fact]:
    """The gain of the newest list with trusted labels, or else of the newest list, under the assumed save rate."""
    for card in present.trusted[-1:]:
        gain, save_rate = card.metrics.gain.value, card.economics.save_rate
        if gain is not None and card.basis != "after_contact":
            return [fact("answer.expected_matured", batch_date=card.batch_date, gain=gain, save_rate=save_rate)]
    for check in present.stream[-1:]:
        gain = check.expected_gain.value
        if gain is not None and check.economics:
            save_rate = check.economics.save_rate
            return [fact("answer.expected", batch_date=check.batch_date, gain=gain, save_rate=save_rate)]
    return []
