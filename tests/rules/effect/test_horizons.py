from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evalcore.reports.text.effect import of_effect
from evalcore.reports.text.sentences import say
from evalcore.rules.batch import customer_keys
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.facts import fact
from evalcore.rules.records.journal import Withdrawal
from evalcore.rules.schedule import DAY
from evalcore.stats.reasons import Reason
from tests.support.bench import Bench, Crowd
from tests.support.desk import sunday
from tests.support.effects import effect_on
from tests.support.frames import events_of

LISTED = 1000


def scores(week=0):
    """The same 1,000 customers are listed, of 3,000."""
    rows = np.arange(3000)
    wobble = np.random.default_rng(week).random(len(rows)) / 100
    return pd.DataFrame({"customer_id": [f"C{n}" for n in rows], "score": np.where(rows < LISTED, 0.6, 0.05) + wobble})


def one_list(**labels):
    """A bench with one released list, its contact arm and its holdouts. Unlisted customers have an event each day."""
    bench = Bench().set(contact={"cap": LISTED, "holdout_share": 0.5}, labels=labels)
    bench.check(0, scores())
    contacted = sorted(bench.handout(0))
    held = sorted({f"C{n}" for n in range(LISTED)} - set(contacted))
    for day in range(200):
        happen(bench, [f"C{LISTED + 4 * day + n}" for n in range(4)], day)
    return bench, contacted, held


def happen(bench, customers, day):
    bench.events += [(customer, str(sunday(0) + DAY * day)) for customer in customers]


def delayed(**labels):
    """300 holdouts cancel on day 10. So do 100 of the contact arm, and 200 more of it five weeks later."""
    bench, contacted, held = one_list(**labels)
    happen(bench, held[:300] + contacted[:100], 10)
    happen(bench, contacted[100:300], 45)
    return bench, contacted, held


def by_days(result):
    return {horizon.days: horizon for horizon in result.horizons}


def unknown(result):
    return {horizon.days: horizon.reason.code for horizon in result.unknown_horizons}


def test_a_save_that_only_delays_pays_at_30_days_and_is_called_a_delay_at_90():
    bench, contacted, held = delayed()
    bench.evaluate(5)
    early = effect_on(bench)
    assert (early.pays, early.pays_days) == ("gains", 30)
    assert unknown(early) == {90: "effect.not_yet", 180: "effect.not_yet"}
    assert f"on the lists of {sunday(0)} to {sunday(0)}" in say(early.summary) and "worth 200" in say(early.summary)

    bench.evaluate(13)
    result = effect_on(bench)
    month, quarter = result.horizons
    assert month.difference == result.difference
    assert month.difference.value == pytest.approx(300 / len(held) - 100 / len(contacted))
    assert quarter.difference.value == pytest.approx(300 / len(held) - 300 / len(contacted))
    assert quarter.net_gain.value == pytest.approx(200 * quarter.difference.value - 10)
    assert (quarter.course, result.pays_days, of_effect(result).mood) == ("delays", 90, "warn")
    assert result.pays != "gains"
    kept = {point.days: point.contact.value for point in result.retention}
    assert [kept[10], kept[15], kept[45], kept[50]] == pytest.approx(
        [1 - gone / len(contacted) for gone in (0, 100, 100, 300)]
    )
    assert max(kept) == 90


@pytest.mark.parametrize(("later", "course"), [(0, "lasts"), (100, "fades")])
def test_an_effect_that_remains_pays_over_the_longest_horizon(later, course):
    bench, contacted, held = one_list()
    happen(bench, held[:300] + contacted[:50], 10)
    happen(bench, contacted[50 : 50 + later], 45)
    bench.evaluate(26)
    result = effect_on(bench)
    assert [horizon.course for horizon in result.horizons[1:]] == [course, course]
    assert (result.pays, result.pays_days) == ("gains", 180)


def test_harm_that_comes_late_is_a_loss_and_no_delay():
    bench, contacted, held = one_list()
    happen(bench, held[:200] + contacted[:200], 10)
    happen(bench, contacted[200:400], 45)
    bench.evaluate(13)
    result = effect_on(bench)
    assert (by_days(result)[90].course, result.pays, result.pays_days) == ("cannot_tell", "loses", 90)


def test_repeat_contacts_are_paid_for_and_can_turn_a_gain_into_a_loss():
    bench, contacted, held = one_list()
    bench.set(contact={"cooldown_days": 0}, economics={"cost": 25, "save_rate": 0.5})
    happen(bench, held[:300] + contacted[:150], 29)
    for week in (1, 2, 3, 4):
        bench.check(week, scores(week))
        assert sorted(bench.handout(week)) == contacted
    bench.evaluate(5)
    result = effect_on(bench)
    assert (result.horizons[0].contacts, result.horizons[0].cost) == (5, 125)
    assert result.net_gain.value == pytest.approx(200 * result.difference.value - 125)
    assert result.assumed_net_gain.value == pytest.approx(100 * result.holdout_churn.value - 125)
    assert 200 * result.difference.low > 25 and result.pays == "loses"


def test_each_horizon_counts_the_contacts_up_to_its_last_day():
    bench, contacted, _ = one_list()
    never_pausing = dict.fromkeys(("blind", "precision", "economics", "early_stop", "net_loss"), "review")
    bench.set(contact={"cooldown_days": 0}, triggers=never_pausing)
    for week in (12, 13, 25, 26):  # days 84, 91, 175 and 182
        bench.evaluate(week)
        bench.check(week, scores(week))
        assert sorted(bench.handout(week)) == contacted
    bench.evaluate(27)
    assert [horizon.contacts for horizon in effect_on(bench).horizons] == [1, 2, 4]


def test_a_withdrawn_customer_stays_in_their_arm_and_is_paid_for():
    bench, contacted, _ = delayed()
    opted_out = Withdrawal(bench.at(0, hour=8), sunday(0), bench.checked(0).id, Bar.OPTED_OUT, tuple(range(200)))
    bench.history = bench.history.noting(opted_out)
    assert len(bench.handout(0)) < len(contacted)
    bench.evaluate(5)
    (month,) = effect_on(bench).horizons
    assert (month.contact_churn.denominator, month.cost) == (len(contacted), 10)


def test_a_past_gain_does_not_stand_alone_while_the_newest_list_is_expected_to_lose():
    bench, _, _ = delayed()
    bench.evaluate(5)
    assert effect_on(bench).newest_loss is None
    bench.set(contact={"threshold": 0.01}).check(5, scores().assign(score=lambda frame: frame["score"] / 4))
    result = effect_on(bench)
    assert result.newest_loss.values["gain"] == bench.checked(5).expected_gain.value < 0
    assert of_effect(result).mood == "warn" and say(result.newest_loss) in say(result.summary)


def test_a_horizon_waits_until_the_feed_declares_its_last_day_and_an_evaluation_has_read_it():
    bench, _, _ = delayed()
    bench.evaluate(14, through=sunday(0) + DAY * 88)
    assert list(by_days(effect_on(bench))) == [30]
    assert list(by_days(effect_on(bench, through=sunday(0) + DAY * 89))) == [30]
    bench.evaluate(14, through=sunday(0) + DAY * 89)
    assert list(by_days(effect_on(bench))) == [30, 90]
    assert list(by_days(effect_on(bench, through=sunday(0) + DAY * 88))) == [30]  # the feed has receded


def test_a_feed_that_falls_silent_does_not_make_the_effect_last():
    bench, _, _ = delayed()
    bench.events = [(customer, day) for customer, day in bench.events if day < str(sunday(0) + DAY * 40)]
    bench.evaluate(13)
    result = effect_on(bench)
    assert list(by_days(result)) == [30] and unknown(result)[90] == "effect.left_out.doubted"


def test_a_later_window_in_doubt_ends_the_follow_up_where_it_begins():
    bench, _, _ = delayed()
    bench.check(6, scores(6))
    bench.evaluate(13)
    cards, later = bench.history.scorecards, bench.checked(6).id
    bench.history = replace(bench.history, scorecards={**cards, later: replace(cards[later], doubt=fact("x"))})
    result = effect_on(bench)
    assert unknown(result)[90] == "effect.left_out.doubted" and result.retention[-1].days == 40


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda events: [(who, day) for who, day in events if day >= str(sunday(3))], "effect.left_out.dropped"),
        (lambda events: [(f"0{who}", day) for who, day in events], "effect.left_out.changed"),
    ],
    ids=["it keeps only recent events", "its ids change"],
)
def test_a_feed_that_no_longer_gives_the_scored_labels_leaves_only_the_scored_horizon(change, reason):
    bench, _, _ = delayed()
    bench.evaluate(5)
    scored = effect_on(bench).horizons
    bench.events = change(bench.events)
    bench.evaluate(13)
    result = effect_on(bench)
    assert result.horizons == scored and unknown(result)[90] == reason


def test_where_churn_is_no_purchase_a_customer_can_lapse_later_and_come_back():
    bench, contacted, held = one_list(churn_is="no_event")
    happen(bench, contacted[:300] + held[:100], 10)
    happen(bench, contacted[:300], 59)  # a day before the window that ends at 90
    happen(bench, contacted[:50] + held[100:250], 60)
    bench.evaluate(13)
    result = effect_on(bench)
    month, quarter = result.horizons
    assert month.difference == result.difference and result.retention[0].days == 30
    assert quarter.contact_churn.numerator == len(contacted) - 50
    assert quarter.holdout_churn.numerator == len(held) - 150


def test_a_horizon_shorter_than_the_time_without_a_purchase_is_undefined():
    bench, contacted, held = one_list(churn_is="no_event", horizon_days=60)
    happen(bench, contacted[:300] + held[:100], 40)
    bench.evaluate(13)
    result = effect_on(bench)
    assert unknown(result)[30] == "effect.left_out.undefined" and list(by_days(result)) == [90]
    assert result.days == 60 and result.net_gain.value == pytest.approx(200 * result.difference.value - 10)


@pytest.mark.parametrize(
    ("rule", "churners", "left_out"), [("churn", 340, 0), ("not_churn", 300, 0), ("exclude", 300, 40)]
)
def test_a_later_suspension_follows_the_declared_rule_unless_the_customer_also_cancelled(rule, churners, left_out):
    bench, contacted, _ = delayed(suspended={"column": "kind", "values": ["suspended"], "rule": rule})
    bench.evaluate(13)
    happen(bench, contacted[280:340], 50)
    events = events_of(bench.events, bench.config)
    marked = np.isin(events.keys, customer_keys(contacted)) & (events.at > np.datetime64(sunday(0) + DAY * 47))
    churn = by_days(effect_on(bench, events=replace(events, suspended=marked)))[90].contact_churn
    assert (churn.numerator, churn.denominator) == (churners, len(contacted) - left_out)


@pytest.mark.parametrize("ignore_case", [False, True])
def test_a_list_whose_batch_is_gone_is_followed_by_its_keys_unless_its_ids_are_needed(ignore_case):
    bench, _, _ = delayed(ignore_case=ignore_case)
    if ignore_case:
        bench.events = [(customer.lower(), day) for customer, day in bench.events]
    bench.evaluate(13)
    whole = effect_on(bench)
    assert by_days(whole)[90].holdout_churn.numerator == 300
    bench.shelf.batches.clear()
    result = effect_on(bench)
    assert result.groups == () and result.for_whom.code == "effect.groups.left_out"
    if ignore_case:
        assert unknown(result)[90] == "effect.left_out.no_ids"
        assert (result.pays, result.net_gain.reason) == ("cannot_tell", Reason.NOT_FOLLOWED)
    else:
        assert result.horizons == whole.horizons


def test_in_a_world_where_saves_only_delay_by_five_weeks_the_90_day_effect_says_so():
    crowd = Crowd(customers=12_000, save_rate=0.5, save_delay_days=35)
    crowd.set(contact={"cap": 600, "cooldown_days": 180, "holdout_share": 0.4})
    crowd.run_weeks(16)
    result = effect_on(crowd)
    month, quarter = result.horizons
    assert (month.pays, quarter.course) == ("gains", "delays")
    assert quarter.difference.low < 0 < quarter.difference.high and result.pays != "gains"
