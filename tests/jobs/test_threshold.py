"""The threshold advice, from a real store."""

from statistics import fmean

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.earlier_lists import earlier_lists
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.analyses.threshold import threshold, what_if
from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.report import render_pages
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.schedule import DAY
from tests.reports.pages import assert_sound, folder_of, text_of
from tests.support.desk import steady, sunday, weekly, worked_example
from tests.support.facts import codes_in
from tests.support.team import Team


def test_the_advice_promises_the_contacts_that_the_next_lists_make(tmp_path, no_pages):
    team = Team(tmp_path, customers=5000)
    team.edit("threshold = 0.25", "threshold = 0.65")
    team.run_weeks(12)
    advice = threshold(team.programme, team.at()).result
    checks = team.history().batches
    assert advice.recommended < 0.5
    assert advice.current.size == fmean(checks[day].list_size for day in advice.batch_dates)
    team.edit("threshold = 0.65", f"threshold = {advice.recommended}")
    team.run_weeks(4)
    made = fmean(check.contacts for check in list(team.history().batches.values())[-4:])
    assert made == pytest.approx(advice.best.contacts, rel=0.2)


def test_a_what_if_stores_nothing_and_refuses_an_impossible_figure(desk, no_pages):
    desk.set(contact={"cooldown_days": 0, "holdout_share": 0}).backfill([worked_example()])
    assert what_if(desk.programme, desk.at(6), {"cost": 20, "save_rate": 0.1}).recommended is None
    assert what_if(desk.programme, desk.at(6), {"value": 70}).recommended == 0.9
    with desk.programme.store.read() as ledger:
        assert not ledger.analyses(ThresholdAdvice)
    with pytest.raises(UsageError, match="--save-rate 25"):
        what_if(desk.programme, desk.at(6), {"save_rate": 25})
    assert threshold(desk.programme, desk.at(6)).result.best.gain.value == 2000


def test_under_a_column_the_advice_and_its_pages_use_the_batches_that_hold_it(desk):
    frames = [frame.assign(ltv=np.where(frame["churned"], 400, 100)) for frame in weekly([0.5] * 3)]
    desk.set(contact={"cooldown_days": 0}).backfill(frames[:1])
    desk.set(economics={"value": {"column": "ltv"}})
    with pytest.raises(ChurnwatchError, match="stored with 'ltv'"):
        threshold(desk.programme, desk.at(6))
    desk.backfill(frames[1:], first=1)
    reported = threshold(desk.programme, desk.at(8))
    assert reported.result.batch_dates == (sunday(1), sunday(2))
    assert reported.result.best.gain.value == pytest.approx(0.8 * (100 * 0.25 * 400 - 200 * 10))
    render_pages(desk.programme, desk.at(8))
    assert_sound(folder_of(desk))
    assert "worth 250 on average" in text_of(desk, "threshold.html")
    assert "breaks even at precision 0.16" in text_of(desk, f"batch-{sunday(2)}.html")


def test_a_model_that_is_retrained_every_week_gets_advice_and_a_comparison_from_all_its_versions(tmp_path, no_pages):
    team = Team(tmp_path)
    team.add('[models]\napproval = "automatic"')
    for week in range(11):
        team.version = f"v{week}"
        team.run_weeks(1)
    advice = threshold(team.programme, team.at()).result
    assert (len(advice.warm_up), len(advice.batch_dates)) == (3, 4)
    comparison = compare(team.programme, team.at()).result
    assert comparison.answered and "compare.retrained" in [note.code for note in comparison.notes]


def test_the_life_policies_end_in_contacting_nobody(desk, shared_data):
    from sklearn.linear_model import LogisticRegression

    policies = pd.read_csv(shared_data / "uslapseagent.csv.gz", parse_dates=["issue.date"])
    shift = pd.Timestamp(sunday(0)) - pd.Timestamp("2005-01-02")
    start = policies["issue.date"] + shift
    end = start + pd.to_timedelta(policies["duration"] * 91.3125, unit="D")
    known = pd.get_dummies(policies[["gender", "premium.frequency", "risk.state", "underwriting.age"]])

    def on(day):
        day = pd.Timestamp(day)
        active = (start < day) & (end >= day)
        left = (policies["surrender"] == 1) & (end < day + pd.Timedelta(days=30))
        return known[active].assign(years=(day - start[active]).dt.days / 365), left[active]

    past = [on(sunday(-5 * n)) for n in range(1, 13)]
    model = LogisticRegression(max_iter=500).fit(pd.concat([x for x, _ in past]), pd.concat([y for _, y in past]))
    weeks = [on(sunday(week))[0] for week in range(8)]
    desk.events = list(end[policies["surrender"] == 1].dt.strftime("%Y-%m-%d %H:%M").items())
    desk.backfill([pd.DataFrame({"customer_id": x.index, "score": model.predict_proba(x)[:, 1]}) for x in weeks])
    advice = threshold(desk.programme, desk.at(13)).result
    assert 0.0015 < desk.show(0).scorecard.metrics.churn_rate.value < 0.0096
    assert len(advice.warm_up + advice.batch_dates) == 8 and advice.recommended is None
    assert codes_in(advice.summary) & {"threshold.no_gain", "threshold.unproven"}


def test_the_advice_allows_for_an_opt_out_list_that_has_no_times(desk, no_pages):
    frames = [frame.assign(customer_id=[f"c{row}" for row in range(2000)]) for frame in weekly([0.5] * 2)]
    (desk.folder / "optouts.csv").write_text("customer_id\n" + "".join(f"c{row}\n" for row in range(0, 200, 2)))
    desk.set(contact={"cooldown_days": 0, "exclude": {"path": "optouts.csv"}}).backfill(frames)
    advice = threshold(desk.programme, desk.at(6)).result
    assert advice.current.size == pytest.approx(desk.check(6, frames[0]).check.list_size, rel=0.15)
    assert "threshold.stand_ins" in codes_in(advice.summary)


def test_replay_and_compare_allow_for_it_too(desk, no_pages):
    frames = [frame.assign(customer_id=[f"c{row}" for row in range(2000)]) for frame in weekly([0.5] * 2)]
    frames = [frame.assign(rival=frame["score"] / 2) for frame in frames]
    (desk.folder / "optouts.csv").write_text("customer_id\n" + "".join(f"c{row}\n" for row in range(0, 200, 2)))
    desk.set(contact={"cooldown_days": 0, "exclude": {"path": "optouts.csv"}})
    desk.set(compare={"challengers": [{"name": "rival", "column": "rival"}], "resamples": 100}).backfill(frames)
    replayed = replay(desk.programme, desk.at(6), sunday(0), sunday(0)).result
    compared = compare(desk.programme, desk.at(6)).result
    assert [replayed.weeks[0].list_size, compared.champion.list_size] == pytest.approx([100, 100], rel=0.15)


def test_opt_outs_that_came_with_leaving_take_no_churners_off_past_lists(desk, no_pages):
    frames = list(weekly([0.5] * 3))
    leavers = frames[0]["customer_id"][frames[0]["churned"]]
    (desk.folder / "optouts.csv").write_text("\n".join(["customer_id", *leavers]))
    desk.set(contact={"cooldown_days": 0, "exclude": {"path": "optouts.csv"}}).backfill(frames)
    assert threshold(desk.programme, desk.at(8)).result.current.precision.value == pytest.approx(0.5)


def test_a_list_that_was_released_late_stays_in_a_played_cooldown_as_long_as_in_the_checks(desk, no_pages):
    desk.set(contact={"cooldown_days": 7, "holdout_share": 0, "cap": 1000})
    decisions.pause(desk.programme, desk.at(0, hour=1), by="ana", reason="The offer is not ready.")
    desk.check(0, steady(0))
    decisions.resume(desk.programme, desk.at(0, 3), 1, by="ana", cause="c", fix="f")
    frame = steady(1)
    leavers = frame["customer_id"][np.random.default_rng(0).random(len(frame)) < frame["score"]]
    desk.events += [(customer, str(sunday(1) + DAY * (n % 35))) for n, customer in enumerate(leavers)]
    check = desk.check(1, frame).check
    assert check.cooling > 50
    desk.evaluate(6, accept_labels=True)
    prune(desk.programme, desk.at(6), by="ana", days=40)  # so that the first list is a real one, and is not played

    advice = threshold(desk.programme, desk.at(6)).result
    assert (advice.batch_dates, advice.current.size) == ((sunday(1),), check.list_size)
    earlier = earlier_lists(desk.programme, desk.programme.history(), [sunday(1)])
    assert list(earlier) == [sunday(0) + 3 * DAY]
