import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evalcore.flows.cli.common import print_json
from evalcore.flows.cli.documents import of_reported
from evalcore.flows.cli.terminal import effect as effect_terminal

from evalcore.config.economics import Economics
from evalcore.errors import NotDelivered, Refused
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.reports.pages.effect import effect_view
from evalcore.reports.pages.rendering import Frame, render
from evalcore.rules.effect.first_window import effect_of
from evalcore.rules.records.effect import Effect
from evalcore.rules.records.scorecards import Arms
from evalcore.rules.schedule import DAY
from evalcore.store.codec import decode, encode
from tests.support.desk import customers, sunday, weekly


def contact(desk, weeks, saved):
    """Lists whose true precision is 0.6, with `saved` of the contacted churners staying. Returns both arms' rows."""
    rng, arms = np.random.default_rng(0), []
    for week, frame in enumerate(weekly([0.6] * weeks)):
        desk.check(week, frame.drop(columns="churned"))
        frame["contacted"] = frame["customer_id"].isin(desk.gate(week).customers)
        frame["churned"] &= ~(frame["contacted"] & (rng.random(2000) < saved))
        desk.deliver(week, frame.drop(columns="contacted"))
        arms.append(frame.head(200))
    return pd.concat(arms)


def test_the_effect_is_the_difference_of_the_arms_beside_the_assumed_one(desk):
    churn = contact(desk, 8, saved=0.5).groupby("contacted")["churned"].mean()
    assert desk.evaluate(13).situation.incidents == ()
    result = effect(desk.programme, desk.at(13)).result
    assert result.difference.value == pytest.approx(churn[False] - churn[True])
    assert result.net_gain.value == pytest.approx(200 * result.difference.value - 10)
    assert result.assumed_net_gain.value == pytest.approx(50 * churn[False] - 10)
    assert (result.verdict, result.pays, result.weeks_to_answer) == ("helps", "gains", None)
    assert result.save_rate.low < 0.5 < result.save_rate.high


def test_with_case_ignored_customers_are_still_followed_past_the_window(desk, no_pages):
    desk.set(labels={"blind_days": 200, "ignore_case": True})
    arms = contact(desk, 12, saved=0.5)
    saved = arms[(arms.index < 120) & ~arms["churned"]]["customer_id"]
    desk.events += [(customer, str(sunday(int(customer.split("-")[0])) + 60 * DAY)) for customer in saved]
    desk.evaluate(26)
    differences = {each.days: each.difference.value for each in effect(desk.programme, desk.at(26)).result.horizons}
    assert differences[30] > 0.2 and abs(differences[90]) < 0.1


def test_an_unclear_effect_says_how_much_longer_it_may_take(desk):
    contact(desk, 3, saved=0.15)
    desk.evaluate(8)
    result = effect(desk.programme, desk.at(8)).result
    assert result.pays == "cannot_tell" and 3 <= result.weeks_to_answer <= 15


def test_a_measured_net_loss_pauses(desk):
    desk.set(economics={"cost": 25, "save_rate": 0.5}, labels={"blind_days": 90})  # no labels are read until the end
    contact(desk, 12, saved=0)
    assert [state.incident.rule for state in desk.evaluate(17).situation.incidents] == ["net_loss"]
    with pytest.raises(Refused):
        decisions.resume(desk.set(economics={"cost": 24}).programme, desk.at(17), 1, by="ana", cause="c", fix="f")
    desk.set(economics={"save_rate": 0.6})
    assert decisions.resume(desk.programme, desk.at(17), 1, by="ana", cause="c", fix="A new offer").incidents == ()
    assert effect(desk.programme, desk.at(18)).result.looks == ()


def test_an_evaluation_tells_of_a_loss_that_shows_only_at_90_days(desk, no_pages):
    desk.set(labels={"blind_days": 200}, economics={"cost": 25, "save_rate": 0.5})
    arms = contact(desk, 12, saved=0.5)
    saved = arms[(arms.index < 120) & ~arms["churned"]]["customer_id"]
    desk.events += [(customer, str(sunday(int(customer.split("-")[0])) + 60 * DAY)) for customer in saved]
    desk.evaluate(12)
    assert "late_loss" not in desk.alerts(12)
    assert desk.evaluate(25).situation.incidents == ()
    assert desk.alerts(25)["late_loss"] == "firing"
    with desk.programme.store.read() as ledger:
        assert "late_loss" in encode(ledger.last_message())
    desk.set(economics={"cost": 1}).evaluate(26)
    assert desk.alerts(26)["late_loss"] == "ok"


def test_a_missing_contact_log_does_not_keep_a_bad_model_running(desk):
    desk.backfill(weekly([0.1] * 5))
    with pytest.raises(NotDelivered, match=r"contacts\.csv"):
        desk.set(contact_log={"path": "contacts.csv"}).evaluate(10)
    assert [state.incident.rule for state in desk.status(10).incidents] == ["precision"]


def test_a_customer_counts_once_from_the_first_release(desk):
    desk.set(contact={"threshold": 0, "cooldown_days": 0}).events = [("c1", str(sunday(0) + DAY))]
    for week in range(3):
        desk.check(week, customers(week, 200).assign(score=lambda frame: frame["score"] / 10))
    desk.evaluate(8)
    result = effect(desk.programme, desk.at(8)).result
    assert result.contact_churn.denominator + result.holdout_churn.denominator == 200


def test_arms_far_off_their_ratio_are_reported(desk):
    contact(desk, 1, saved=0)
    desk.evaluate(5)
    history = desk.programme.history()
    skewed = {key: replace(card, arms=Arms(0.2, 195, 100, 5, 3)) for key, card in history.scorecards.items()}
    economics = Economics(**desk.config.economics.numbers)
    assert effect_of(history, desk.at(5), economics, logged=False).findings == ()
    result = effect_of(replace(history, scorecards=skewed), desk.at(5), economics, logged=False)
    assert [finding.code for finding in result.findings] == ["arm_ratio"]


def test_the_contact_log_is_reconciled_with_the_gate(desk):
    listed = contact(desk.set(contact_log={"path": "contacts.csv"}), 1, saved=0)
    permitted, held = (listed["customer_id"][listed["contacted"] == arm].tolist() for arm in (True, False))
    decisions.pause(desk.programme, desk.at(0, day=2), by="ana", reason="stop")
    rows = [(permitted[0], -30), (permitted[0], 0), (permitted[1], 2), (permitted[2], 3), ("unlisted", 1), (held[0], 1)]
    log = pd.DataFrame([(who, sunday(0) + DAY * day) for who, day in rows], columns=["customer_id", "contacted_at"])
    log.to_csv(desk.folder / "contacts.csv", index=False)
    audit = effect(desk.programme, desk.at(0, day=5)).result.audit
    assert (audit.contacts, audit.holdouts_contacted, audit.without_permit) == (5, 1, 2)
    assert (desk.alerts(1)["contact_log"], desk.alerts(6)["contact_log"]) == ("firing", "ok")


def test_a_contact_log_with_no_contact_vouches_for_nothing(desk):
    contact(desk.set(contact_log={"path": "contacts.csv"}), 1, saved=0)
    (desk.folder / "contacts.csv").write_text("customer_id,contacted_at\n")
    desk.evaluate(5)
    assert desk.alerts(5)["contact_log"] == "unknown"


def test_a_replay_tells_when_it_would_have_warned_and_paused_and_touches_no_gate(desk):
    for week, frame in enumerate(weekly([0.6] * 6 + [0.15] * 8)):
        desk.deliver(week, frame)
    desk.labels(through=sunday(20))
    result = replay(desk.set(acceptance={"precision": 0.5}).programme, desk.at(21), sunday(0), sunday(13)).result
    story = {(event.kind, event.rule): event.day for event in result.events}
    assert story["warned", "early_warning"] == sunday(7) and story["paused", "early_stop"] == sunday(7)
    assert [week.outcome for week in result.weeks] == ["released"] * 7 + ["paused"] * 7
    assert desk.programme.history().checks == () and desk.status(21).incidents == ()
    lenient = replay(
        desk.set(acceptance={"precision": 0.1}, economics={"cost": 1}).programme, desk.at(21), sunday(0), sunday(13)
    )
    assert "paused" not in {event.kind for event in lenient.result.events}


def test_the_json_has_horizons_and_groups_beside_the_released_fields(desk, capsys):
    contact(desk, 3, saved=0.5)
    desk.evaluate(7)
    reported = effect(desk.programme, desk.at(7))
    print_json(of_reported(reported))
    document = json.loads(capsys.readouterr().out)
    assert {"verdict", "pays", "difference", "save_rate", "net_gain", "weeks_to_answer"} <= set(document)
    assert [(horizon["days"], horizon["difference"]) for horizon in document["horizons"]] == [
        (30, document["difference"])
    ]
    assert [(group["column"], group["difference"]) for group in document["groups"]] == [
        ("score", document["difference"])
    ]
    assert [horizon["days"] for horizon in document["unknown_horizons"]] == [90, 180]
    assert decode(Effect, encode(reported.result)) == reported.result
    effect_terminal.effect(reported)
    assert "90 days, unknown: It needs labels through 2026-04-03" in capsys.readouterr().out
    page = render("effect.html", effect_view(reported.result), Frame(desk.config.zone, ()), now=desk.at(7))
    assert "Over 30 days it pays for itself" in page and "Retention in the two arms" in page


def test_without_the_label_feed_the_scored_horizon_stands_and_after_pruning_the_feed_gives_it(desk):
    contact(desk, 2, saved=0.5)
    desk.evaluate(6)
    whole = effect(desk.programme, desk.at(6)).result
    (desk.folder / "labels.csv").unlink()
    result = effect(desk.programme, desk.at(6)).result
    assert result.horizons == whole.horizons
    assert {horizon.reason.code for horizon in result.unknown_horizons} == {"effect.left_out.unread"}
    desk.labels(through=sunday(6) - DAY)
    assert len(prune(desk.programme, desk.at(8), by="ana", days=40).batch_dates) == 2
    result = effect(desk.programme, desk.at(8)).result
    assert (result.horizons, result.groups) == (whole.horizons, ())


def test_each_customer_has_their_own_value_and_each_contact_its_own_cost(desk):
    desk.set(contact={"cooldown_days": 0}, economics={"cost": {"column": "fee"}, "value": {"column": "ltv"}})
    frame = next(weekly([0.6])).assign(ltv=200 + np.arange(2000) % 7 * 100, fee=5 + np.arange(2000) % 3)
    desk.check(0, frame.drop(columns="churned"))
    first = frame["customer_id"].isin(desk.gate(0).customers)
    desk.check(1, frame.drop(columns="churned").assign(fee=frame["fee"] * 2, score=frame["score"] * 1.01))
    again = frame["customer_id"].isin(desk.gate(1).customers)
    desk.deliver(2, frame)  # they cancel after the second list
    desk.evaluate(5)
    assert first.any() and again.any()
    loss = (frame["ltv"] * frame["churned"] + frame["fee"] * (first + 2 * again)).head(200).groupby(first).mean()
    assert effect(desk.programme, desk.at(5)).result.net_gain.value == pytest.approx(loss[False] - loss[True])


def test_a_change_of_plan_is_no_churn_at_a_later_horizon_either(desk):
    desk.set(labels={"started_at": "started_at"})
    frame = next(weekly([0.0])).drop(columns="churned").assign(score=lambda rows: rows["score"] / 2)
    (desk.folder / "labels.csv").write_text("customer_id,started_at,occurred_at\n")
    assert desk.check(0, frame).open
    ids, start, switch = frame["customer_id"], sunday(-20), sunday(8)
    rows = [(who, start, sunday(0) + DAY * (n % 90)) for n, who in enumerate(ids[200:500])]
    rows += [(who, start, switch) for who in ids[:120]] + [(who, switch, None) for who in ids[:100]]
    pd.DataFrame(rows, columns=["customer_id", "started_at", "occurred_at"]).to_csv(
        desk.folder / "labels.csv", index=False
    )
    (desk.folder / "through.txt").write_text(str(sunday(13) - DAY))
    evaluate(desk.programme, desk.at(13))
    quarter = effect(desk.programme, desk.at(13)).result.horizons[1]
    assert quarter.contact_churn.numerator + quarter.holdout_churn.numerator == 20


def test_the_index_never_claims_a_gain_from_one_contact_a_customer(desk):
    contact(desk, 3, saved=0.8)
    desk.evaluate(7)
    result = effect_of(desk.programme.history(), desk.at(7), Economics(**desk.config.economics.numbers), logged=False)
    assert result.net_gain.low > 0 and (result.verdict, result.pays) == ("helps", "cannot_tell")


def test_no_wait_is_promised_on_an_assumed_gain_that_the_holdout_has_ruled_out(desk):
    contact(desk.set(economics={"save_rate": 0.9}), 3, saved=0.1)
    desk.evaluate(7)
    result = effect(desk.programme, desk.at(7)).result
    assert result.assumed_net_gain.value > result.net_gain.high
    assert (result.pays, result.weeks_to_answer) == ("cannot_tell", None)


def test_a_customer_costs_nothing_if_withdrawn_before_the_release_and_one_contact_if_after(desk, no_pages):
    def opt_out(customers):
        pd.DataFrame({"customer_id": customers}).to_csv(desk.folder / "optouts.csv", index=False)

    (frame,) = weekly([0.6])
    ids = list(frame["customer_id"])
    opt_out(ids[-1:])
    desk.set(contact={"exclude": {"path": "optouts.csv"}})
    decisions.pause(desk.programme, desk.at(0, hour=1), by="ana", reason="The offer is not ready.")
    check = desk.check(0, frame).check
    opt_out([*ids[-1:], *ids[0:200:2]])
    evaluate(desk.programme, desk.at(0, 1))
    decisions.resume(desk.programme, desk.at(0, 2), 1, by="ana", cause="c", fix="f")
    sent = len(desk.gate(0, 2).customers) / check.contacts
    opt_out([*ids[-1:], *ids[0:200:2], *ids[1:200:4]])
    evaluate(desk.programme, desk.at(0, 3))
    assert 0 < len(desk.gate(0, 3).customers) / check.contacts < sent < 0.6

    desk.evaluate(5)
    result = effect(desk.programme, desk.at(5)).result
    assert (result.horizons[0].contacts, result.horizons[0].cost) == pytest.approx((sent, 10 * sent))
    by_scorecards = effect_of(desk.programme.history(), desk.at(5), result.economics, logged=False)
    expected = pytest.approx(200 * result.difference.value - 10 * sent)
    assert (result.net_gain.value, by_scorecards.net_gain.value) == (expected, expected)
    (net_loss,) = [alert for alert in desk.status(5).alerts if alert.rule == "net_loss"]
    assert net_loss.readings[-1].estimate.value == expected
