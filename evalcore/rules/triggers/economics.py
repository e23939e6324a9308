"""The triggers that pause contact when it loses money."""

from dataclasses import replace
from functools import partial

import numpy as np

from evalcore.config.economics import TERMS, EconomicsSection
from evalcore.rules.contact.prices import with_means
from evalcore.rules.contact.stakes import Stakes
from evalcore.rules.effect.first_window import net_gain
from evalcore.rules.records.facts import Command, fact, together
from evalcore.rules.records.journal import Incident, Payoff, Reading
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.scorecards.list_outcomes import ListedRows, packed, unpacked
from evalcore.rules.scorecards.pools import Pool
from evalcore.rules.triggers.declaration import Evidence, Judgement, Present, Resuming, Trigger
from evalcore.rules.triggers.performance import PRECISION, precision_against
from evalcore.rules.triggers.pooled import PRECISION_RULES, judge_pools, meets
from evalcore.rules.triggers.state import from_readings
from evalcore.stats.sequential import upper_bound

_NEW_OFFER = 1.1  # a column's mean save rate moves from list to list, so it must rise by this factor to be a new offer
_LOSS_FAMILY = 5  # it pauses contact, so its bound is at 99.5% and not at the 97.5% of the interval shown


def _against_break_even(pool: Pool, present: Present) -> Reading:
    """Under columns each customer counts by their worth, so precision is under break-even just when gain is under 0."""
    section = present.config.economics
    if not section.columns:
        return precision_against(pool, present.economics.break_even, fact("economics.break_even"), present)
    cards, cost, worth = [], 0.0, 0.0
    for card in pool.cards:
        listed = unpacked(card.list_outcomes)
        stakes = _listed_stakes(card, listed, section)
        weights = np.where(stakes.known, listed.weights, 0)
        at_stake = weights * np.nan_to_num(stakes.worth)
        cost += float(weights @ np.nan_to_num(stakes.cost))
        worth += float(at_stake.sum())
        cards.append(replace(card, list_outcomes=packed(replace(listed, weights=at_stake, terms={}))))
    break_even = cost / worth if worth > cost else 1.0
    return precision_against(Pool(cards), break_even, fact("economics.break_even_by_worth"), present)


def _listed_stakes(card: Scorecard, listed: ListedRows, section: EconomicsSection) -> Stakes:
    """The terms of a scorecard's listed rows, at the config's numbers of today.

    A term that has since become a column keeps the number that the list was scored with.
    """
    rows, means = len(listed.keys), with_means(section, card.economics)
    terms = {term: np.full(rows, getattr(means, term), np.float64) for term in TERMS}
    for term, figures in listed.terms.items():
        if term in section.columns and not np.isnan(figures).all():
            terms[term] = figures
    return Stakes(**terms)


def _economics(present: Present) -> Judgement:
    measured = judge_pools(present, _against_break_even, rules=PRECISION_RULES, clear_after=2)
    economics = present.economics
    if economics.break_even >= 1:
        message = fact(
            "economics.cannot_pay",
            cost=economics.cost,
            worth=economics.churner_worth,
            save_rate=economics.save_rate,
            value=economics.value,
        )
        if economics.averaged:
            message = together([message, fact("economics.means")])
        return replace(measured, state="firing", message=message)
    precision = present.alert(PRECISION)
    if measured.state == "firing" and precision and precision.state == "firing" and precision.action == "pause":
        return replace(measured, state="pending")  # the precision incident already explains the loss
    return measured


def _costs_changed(incident: Incident, present: Present) -> bool:
    """A column's mean differs with every list, so that counts only where contact could not pay at all, and now can."""
    section, then = present.config.economics, incident.economics
    edited = any(getattr(then, term) != number for term, number in section.numbers.items())
    return edited or then.break_even >= 1 > present.economics.break_even


def _new_costs(incident: Incident, present: Present, judgement: Judgement) -> Evidence:
    if _costs_changed(incident, present):
        if judgement.state == "firing":
            return Evidence(False, judgement.message)
        return Evidence(True, fact("economics.changed", break_even=present.economics.break_even))
    if judgement.state == "ok":
        newest = judgement.readings[-1]
        if newest.batch_date > incident.batch_date and meets(newest, newest.limit):
            return Evidence(True, fact("economics.pays_again", reading=newest.text))
    return Evidence(False, fact("economics.unchanged"))


ECONOMICS = Trigger(
    code="economics",
    title="Contact loses money at these costs",
    meaning="At the values in `[economics]`, no list can pay, or measured precision is proven under break-even.",
    advice="Lower the cost or improve the offer, and update [economics].",
    first_command="threshold",
    guide="Look for a typing error in `churnwatch history` first.",
    judge=_economics,
    settings=("pause", "review"),
    resuming=Resuming(
        fault="economic",
        needs="New values in [economics] under which contact no longer loses money, or newer batches that pay.",
        evidence=lambda incident, present: _new_costs(incident, present, _economics(present)),
        until_met=lambda _incident, _present: Command("threshold"),
    ),
    measure="Pooled precision",
    sentences={
        "economics.break_even": "break-even",
        "economics.break_even_by_worth": "break-even, with each customer counted by their worth,",
        "economics.means": "A figure that comes from a column is its mean.",
        "economics.cannot_pay": "Contact cannot pay: one costs {cost:g}, and even a certain churner is worth only "
        "{worth:g} ({save_rate:.0%} saved × {value:g}).",
        "economics.changed": "The costs have changed, and break-even precision is {break_even:.2f}.",
        "economics.pays_again": "Newer batches pay at the same costs. {reading}",
        "economics.unchanged": "The costs are those of the incident.",
    },
)


def _net_loss(present: Present) -> Judgement:
    readings, economics = [], present.economics
    for look in present.effect.looks:
        gain = partial(net_gain, economics, look.sent)
        net = look.difference.through(gain)
        if net.high is not None:
            text = fact("net_loss", value=net.value, low=net.low, high=net.high)
            proven = gain(upper_bound(look.difference, _LOSS_FAMILY)) < 0
            readings.append(Reading(look.batch_date, "breach" if proven else "ok", text, net, 0))
    return from_readings(readings, present.effect.summary, clear_after=1)


def _new_costs_or_offer(incident: Incident, present: Present) -> Evidence:
    judgement, save_rate = _net_loss(present), present.economics.save_rate
    margin = _NEW_OFFER if "save_rate" in present.config.economics.columns else 1
    if judgement.state == "firing" and save_rate > margin * incident.economics.save_rate:
        this_batch = present.config.schedule.current(present.now)
        return Evidence(True, fact("net_loss.new_offer", save_rate=save_rate), judge_from=this_batch)
    return _new_costs(incident, present, judgement)


NET_LOSS = Trigger(
    code="net_loss",
    title="The holdout shows a net loss",
    meaning="The holdout proves that a contact costs more than it saves, whatever save rate was assumed.",
    advice="Change the offer or its cost, and update [economics].",
    first_command="effect",
    guide="`churnwatch effect` has the figures.",
    judge=_net_loss,
    settings=("pause", "review"),
    resuming=Resuming(
        fault="economic",
        needs="New values in [economics], under which contact no longer loses money. "
        "For a new offer, a higher save_rate: the holdout then starts afresh.",
        evidence=_new_costs_or_offer,
        until_met=lambda _incident, _present: Command("threshold"),
    ),
    measure="Net gain of one contact",
    sentences={
        "net_loss": "By the holdout, each contact nets {value:,.1f} ({low:,.1f} to {high:,.1f}).",
        "net_loss.new_offer": "A new offer is assumed to save {save_rate:.0%}, which the holdout will test.",
    },
)


def _late_loss(present: Present) -> Judgement | None:
    last = present.history.latest(Payoff)
    if last is None:
        return None
    return Judgement("firing" if last.loses else "ok", last.account)


LATE_LOSS = Trigger(
    code="late_loss",
    title="Contact loses money in the longer run",
    meaning="Followed past the label window, to 90 or 180 days, the holdout shows that contact costs more than it "
    "saves.",
    advice="Read `churnwatch effect`, then change the offer or pause contact.",
    first_command="effect",
    guide="`evaluate` looks every four weeks. See [whether it lasts](analyst.md#what-contact-achieves).",
    judge=_late_loss,
)
