import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from evalcore.jobs.analyses.threshold import threshold
from evalcore.rules.schedule import DAY
from tests.support.desk import customers, sunday, weekly, worked_example
from tests.support.team import Team

DEAR = {"cost": 20, "save_rate": 0.1}


@pytest.mark.parametrize(
    ("cut", "confusion", "precision", "recall", "gain", "dear_gain"),
    [
        (0.95, (0, 0, 100, 900), None, 0, 0, 0),
        (0.8, (30, 10, 70, 890), 0.75, 0.3, 1100, -200),
        (0.5, (60, 40, 40, 860), 0.6, 0.6, 2000, -800),
        (0.2, (80, 180, 20, 720), 80 / 260, 0.8, 1400, -3600),
    ],
)
def test_the_worked_example(desk, cut, confusion, precision, recall, gain, dear_gain):
    desk.set(contact={"threshold": cut, "cap": 260}).backfill([worked_example()])
    card = desk.show(0).scorecard
    found = card.metrics
    assert tuple(vars(card.confusion).values()) == confusion
    assert (found.precision.value, found.recall.value, found.gain.value) == pytest.approx((precision, recall, gain))
    assert found.f1.value == pytest.approx(2 * confusion[0] / (2 * confusion[0] + confusion[1] + confusion[2]))
    ranking = (found.roc_auc.value, found.average_precision.value, found.brier.value)
    assert ranking == pytest.approx((0.8456, 0.4865, 0.0698), abs=5e-5)
    assert desk.config.economics.break_even == 0.2
    desk.set(economics=DEAR).evaluate(5)
    assert desk.show(0).scorecard.metrics.gain.value == pytest.approx(dear_gain)
    assert desk.config.economics.break_even == 1


def test_the_threshold_respects_the_cap_and_may_be_nobody(desk):
    desk.backfill([worked_example()])
    advice = threshold(desk.programme, desk.at(6)).result
    assert (advice.recommended, advice.best.gain.value, advice.candidates) == (0.6, 2000, 5)
    assert [(each.threshold, each.fits) for each in advice.neighbours] == [
        (None, True),
        (0.9, True),
        (0.6, True),
        (0.3, False),
    ]
    assert threshold(desk.set(contact={"cap": 45}).programme, desk.at(6)).result.recommended == 0.9
    assert threshold(desk.set(economics=DEAR).programme, desk.at(6)).result.recommended is None


def test_tied_scores_just_over_the_cap_are_recommended_as_cut_there(desk):
    desk.set(contact={"cap": 150}).backfill(weekly([0.6] * 2))
    advice = threshold(desk.programme, desk.at(7)).result
    assert (advice.recommended, advice.best.size, advice.best.gain.value) == pytest.approx((0.6, 150, 3000))


def test_the_recommended_threshold_fills_the_list_in_spite_of_the_cooldown(tmp_path, no_pages):
    team = Team(tmp_path, customers=12_000)
    team.run_weeks(10)
    team.edit("threshold = 0.25", f"threshold = {threshold(team.programme, team.at(), batches=3).result.recommended}")
    team.deliver()
    assert team.check().check.list_size > 160


def test_a_recommendation_under_the_floor_names_the_best_that_is_not(desk):
    desk.set(acceptance={"precision": 0.7}).backfill([worked_example()])
    assert "meets the floor is 0.9." in threshold(desk.programme, desk.at(6)).result.summary


def test_one_lucky_customer_at_the_top_makes_no_recommendation(desk):
    frame = customers(0)
    desk.backfill([frame.assign(churned=frame["score"].rank(ascending=False).isin([1, 500, 900]))])
    assert threshold(desk.programme, desk.at(6)).result.recommended is None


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
    assert len(advice.batch_dates) == 8 and advice.recommended is None and advice.summary.startswith("Contact nobody")


def test_no_churner_an_empty_list_and_a_slice_of_two_are_undefined_with_reasons(desk):
    desk.set(features={"categorical": ["plan"]}, scorecard={"slices": ["plan"]}, contact={"threshold": 1})
    desk.backfill([customers(0, 300, plan=["rare"] * 2 + ["basic"] * 298)])
    card = desk.show(0).scorecard
    found = card.metrics
    assert (found.precision.reason, found.recall.reason) == ("the list is empty", "there is no churner")
    assert (found.roc_auc.reason, found.f1.value, found.gain.value) == ("no churner to rank", None, 0)
    assert [(g.label, g.rows, g.observed.value) for g in card.slices] == [("basic", 298, 0), ("rare", 2, None)]


def test_baselines_slices_bins_and_error_samples_agree_with_pandas(desk):
    desk.set(
        features={"numeric": ["drop"]}, scorecard={"slices": ["drop"], "cuts": {"drop": [0.5]}, "baseline": "drop"}
    )
    frame = customers(0, drop=lambda rng, rows: rng.random(rows))
    frame["churned"] = np.random.default_rng(1).random(2000) < frame["score"]
    desk.set(reports={"mask_ids": False}).backfill([frame])
    shown, listed = desk.show(0), frame.nlargest(200, "score")
    card = shown.scorecard
    rivals = [None, frame["churned"].mean(), frame.nlargest(200, "drop")["churned"].mean()]
    assert [each.precision.value for each in card.baselines] == pytest.approx(rivals)
    assert card.metrics.recall_ceiling.value == pytest.approx(200 / frame["churned"].sum())
    halves = frame.groupby(frame["drop"] >= 0.5)[["score", "churned"]].mean().to_numpy()
    assert np.array([(g.predicted, g.observed.value) for g in card.slices]) == pytest.approx(halves)
    assert sum(each.rows for each in shown.curves.reliability) == 2000
    missed = frame[frame["churned"]].nsmallest(10, "score")["customer_id"].tolist()
    assert [each.customer_id for each in shown.errors] == missed + listed[~listed["churned"]]["customer_id"].tolist()[
        :10
    ]
    assert not {each.customer_id for each in desk.set(reports={"mask_ids": True}).show(0).errors} & set(missed)


def test_a_baseline_is_held_to_the_same_cooldown(desk):
    desk.set(
        features={"numeric": ["twin"]}, scorecard={"baseline": "twin"}, contact={"holdout_share": 0, "threshold": 0}
    )
    for week in range(2):
        frame = customers(0)
        frame = frame.assign(score=frame["score"] / (1 + week))
        desk.check(week, frame.assign(twin=frame["score"], churned=frame["score"] > 0.33 / 2 if week else False))
    desk.evaluate(6)
    card = desk.show(1).scorecard
    assert 0 < card.baselines[2].precision.value == card.metrics.precision.value < 1


def test_holdout_weights_follow_first_releases_up_to_the_windows_end(tmp_path, no_pages):
    team = Team(tmp_path, customers=6000, save_rate=0.9)
    frames, weights = [], {}
    for week in range(5):
        frames.append(team.deliver())
        team.check()
        contacted = team.gate().customers
        resting = frames[-1]["customer_id"].isin(
            [each for each, (_, listed_in) in weights.items() if week - listed_in < 4]
        )
        listed = frames[-1][~resting & (frames[-1]["score"] >= 0.25)].nlargest(200, "score")["customer_id"]
        assert set(contacted) <= set(listed)
        weights |= {each: (0 if each in contacted else 5, week) for each in listed}
        team.contact()
        team.pass_week()
    team.evaluate()
    first, (card,) = frames[0], team.history().scorecards.values()
    cancelled = pd.read_csv(tmp_path / "data/cancellations.csv", parse_dates=["cancelled_at"])
    end = pd.Timestamp(card.batch_date + DAY * 30, tz="Asia/Shanghai")
    churned = first["customer_id"].isin(cancelled["customer_id"][cancelled["cancelled_at"] < end])
    weight = first["customer_id"].map(lambda each: weights.get(each, (1,))[0])
    top = first.index.isin(first.nlargest(200, "score").index)
    assert card.metrics.roc_auc.value == pytest.approx(
        metrics.roc_auc_score(churned, first["score"], sample_weight=weight)
    )
    assert card.metrics.precision.value == pytest.approx(metrics.precision_score(churned, top, sample_weight=weight))
    assert card.metrics.recall.value == pytest.approx(metrics.recall_score(churned, top, sample_weight=weight))
    assert card.basis == "holdout" and card.confusion.tp / 200 < 0.25 < card.metrics.precision.low
