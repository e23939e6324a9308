"""The threshold advice, from a real store."""

import pandas as pd

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.threshold import threshold
from tests.support.desk import sunday
from tests.support.facts import codes_in
from tests.support.team import Team


def test_the_recommended_threshold_fills_the_list_in_spite_of_the_cooldown(tmp_path, no_pages):
    team = Team(tmp_path, customers=12_000)
    team.run_weeks(10)
    team.edit("threshold = 0.25", f"threshold = {threshold(team.programme, team.at(), batches=3).result.recommended}")
    team.deliver()
    assert team.check().check.list_size > 160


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
