"""Programmes on one customer base honour each other's cooldown and holdouts."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evalcore.errors import StoreError
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor import screening
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.batch import customer_keys
from evalcore.rules.schedule import DAY
from evalcore.store.database import create_store
from tests.support.desk import Desk, steady, sunday


@pytest.fixture
def pair(tmp_path, no_pages, store_place):
    desks = []
    for name, other in (("web", "mobile"), ("mobile", "web")):
        (tmp_path / name).mkdir()
        desk = Desk(tmp_path / name, store=False)
        desk.set(name=name, contact={"cap": 50, "threshold": 0.05, "shares_with": [f"../{other}/churnwatch.toml"]})
        create_store(desk.config)
        desks.append(desk)
    return desks


def listed(desk, week):
    """The keys of the whole list, and those of its holdouts."""
    with desk.programme as programme, programme.store.read() as ledger:
        check = ledger.checks().batches[sunday(week)]
        listing = ledger.listings([check.id])[check.id]
    return set(listing.keys), {key for key, held in zip(listing.keys, listing.holdout, strict=True) if held}


def handed(desk, week, day=0):
    return set(customer_keys(list(desk.gate(week, day).customers)).tolist())


def codes(result):
    return [finding.message.code for finding in result.check.findings if finding.action != "note"]


@pytest.mark.parametrize("salt", ["churnwatch", "another"])
def test_neither_contacts_the_others_holdouts_or_anybody_in_the_longer_cooldown(pair, salt):
    web, mobile = pair
    web.set(contact={"cooldown_days": 14})
    mobile.set(contact={"cooldown_days": 0, "salt": salt})
    held = {web: set(), mobile: set()}
    for week in range(3):
        for desk, other in ((web, mobile), (mobile, web)):
            assert desk.check(week, steady(week, 400)).check.list_size == 50
            held[desk] |= listed(desk, week)[1]
            assert handed(desk, week) and not handed(desk, week) & held[other]
        for earlier in range(max(0, week - 1), week + 1):
            assert not listed(web, week)[0] & listed(mobile, earlier)[0]
            assert not listed(mobile, week)[0] & listed(web, earlier)[0]
    # Under one salt a holdout of both may be listed by both, so that being listed says nothing of the arm.
    assert bool(held[web] & held[mobile]) == (salt == "churnwatch")


def test_two_checks_at_the_same_moment_neither_overlap_nor_deadlock(database, pair, monkeypatch):
    read_partner = screening._read_partner

    def slowly(*given, **named):
        partner = read_partner(*given, **named)
        time.sleep(0.3)  # without the locks, both would have read the other's ledger by now
        return partner

    monkeypatch.setattr(screening, "_read_partner", slowly)
    for desk in pair:
        desk.deliver(0, steady(0, 400))
    with ThreadPoolExecutor(2) as pool:
        assert all(result.open for result in pool.map(lambda desk: desk.check(0), pair, timeout=60))
    assert len(listed(pair[0], 0)[0] | listed(pair[1], 0)[0]) == 100


def test_a_paused_list_is_reserved_since_a_person_can_release_it(pair):
    web, mobile = pair
    decisions.pause(web.programme, web.at(0, hour=1), by="ana", reason="A holiday.")
    web.check(0, steady(0, 400))
    mobile.check(0, steady(0, 400))
    decisions.resume(web.programme, web.at(0, hour=9), 1, by="ana", cause="A holiday.", fix="It is over.")
    assert handed(web, 0) and not handed(web, 0) & listed(mobile, 0)[0]


@pytest.mark.parametrize("lost", ["churnwatch.toml", "state/ledger.sqlite"])
def test_another_store_that_cannot_be_read_closes_the_gate_and_is_not_made_anew(pair, lost):
    web, mobile = pair
    assert web.check(0, steady(0, 400)).open
    (mobile.folder / lost).unlink()
    assert not evaluate(web.programme, web.at(0, 1)).situation.open
    assert "exclusions_unreadable" in codes(web.check(1, steady(1, 400)))
    assert not (mobile.folder / lost).exists()


def test_a_programme_that_does_not_share_in_turn_is_named_and_given_way_to(pair):
    web, mobile = pair
    mobile.set(contact={"shares_with": []})
    assert codes(web.check(0, steady(0, 400))) == ["sharing"]
    mobile.check(0, steady(0, 400))
    evaluate(web.programme, web.at(0, 1))
    assert handed(mobile, 0, 1) and not handed(web, 0, 1)


def test_a_programme_cannot_share_with_itself(pair):
    web = pair[0].set(contact={"shares_with": ["churnwatch.toml"]})
    assert codes(web.check(0, steady(0, 400))) == ["exclusions_unreadable"]


def test_a_list_made_while_the_partner_was_unreadable_takes_nobody_from_that_partner(pair):
    web, mobile = pair
    web.check(0, steady(0, 400))
    before = handed(web, 0)
    config, moved = web.folder / "churnwatch.toml", web.folder / "moved.toml"
    config.rename(moved)
    assert not mobile.check(0, steady(0, 400)).open
    moved.rename(config)
    evaluate(web.programme, web.at(0, 1))
    assert handed(web, 0, 1) == before
    mobile.check(0, day=2)
    decisions.resume(mobile.programme, mobile.at(0, 2, 9), 1, by="ana", cause="A move.", fix="Moved it back.")
    assert handed(mobile, 0, 2) and not handed(mobile, 0, 2) & listed(web, 0)[0]


def test_a_submitted_list_that_overlaps_the_partners_takes_nobody_from_it(pair):
    web, mobile = pair
    frame = steady(0, 400)
    web.check(0, frame)
    before = handed(web, 0)
    mobile.set(batches={"listed": "listed"})
    assert not mobile.check(0, frame.assign(listed=frame["score"].rank(ascending=False) <= 30)).open
    evaluate(web.programme, web.at(0, 1))
    assert handed(web, 0, 1) == before


def test_customers_whom_the_other_programme_saves_do_not_count_against_the_model(pair):
    web, mobile = pair
    mobile.set(contact={"cap": 600})
    frame, rng = steady(0, 3000), np.random.default_rng(0)
    frame["score"] = frame["score"].rank(pct=True) ** 2 * 0.8
    mobile.check(0, frame)
    web.check(0, frame)
    at_risk = rng.random(len(frame)) < frame["score"]
    saved = frame["customer_id"].isin(mobile.gate(0).customers)
    leavers = frame["customer_id"][at_risk & ~saved]
    web.events += [(customer, str(sunday(0) + DAY * (n % 30))) for n, customer in enumerate(leavers)]
    web.evaluate(5)
    card = web.programme.history().scorecards[1]
    assert card.positives < 0.7 * at_risk.sum()
    assert card.metrics.churn_rate.value == pytest.approx(at_risk.mean(), rel=0.1)
    assert card.metrics.observed_expected.low < 1 < card.metrics.observed_expected.high
    assert card.arms.contact + card.arms.holdout == 50

    (mobile.folder / "churnwatch.toml").unlink()
    web.events.append((frame["customer_id"][saved].iloc[0], str(sunday(1))))
    with pytest.raises(StoreError, match="shares_with"):
        web.evaluate(6)
    assert web.programme.history().scorecards[1] == card


def test_the_effect_leaves_out_those_whom_the_other_programme_listed_first(pair):
    """Its saves only delay churn. So of its customers who are still there, the contact arm is far the riskier."""
    web, mobile = pair[0].set(contact={"cap": 1400}), pair[1].set(contact={"cap": 900})
    frame, rng = steady(0, 3000), np.random.default_rng(0)
    frame["score"] = frame["score"].rank(pct=True) ** 2 * 0.8
    mobile.check(0, frame)
    at_risk = rng.random(len(frame)) < frame["score"]
    delayed = at_risk & frame["customer_id"].isin(mobile.gate(0).customers)
    gone = at_risk & ~delayed
    web.events += [(customer, str(sunday(0) + DAY * (n % 30))) for n, customer in enumerate(frame["customer_id"][gone])]
    web.labels(through=sunday(5) - DAY)
    web.check(5, frame[~gone])
    leavers = frame["customer_id"][delayed | (~gone & (rng.random(len(frame)) < 0.1))]
    web.events += [(customer, str(sunday(5) + DAY * (n % 30))) for n, customer in enumerate(leavers)]
    web.evaluate(10)

    result = effect(web.programme, web.at(10)).result
    assert "net_loss" not in [each.incident.rule for each in web.status(10).incidents]
    assert result.verdict == "cannot_tell" and result.findings == ()
    new_to_both = len(listed(web, 5)[0] - listed(mobile, 0)[0])
    assert result.looks[-1].customers == result.horizons[0].difference.denominator == new_to_both

    later = frame["customer_id"][~gone].drop(leavers.index)[:1000]
    web.events += [(customer, str(sunday(5) + DAY * (30 + n % 61))) for n, customer in enumerate(later)]
    web.evaluate(18)
    assert [finding.code for finding in effect(web.programme, web.at(18)).result.findings] == ["shared_effect"]
