"""The lists of all model versions are judged as one stream, and a failed model is stopped on its first days."""

import numpy as np
import pytest

from evalcore.rules.models.record import stream_of
from evalcore.rules.records.journal import AlertChange, Approval, Incident
from evalcore.rules.schedule import DAY
from evalcore.rules.triggers.catalogue import BY_CODE
from evalcore.rules.triggers.declaration import Present
from tests.support.bench import Crowd, Retrained
from tests.support.desk import sunday

SOUND_WEEKS = 7


def failed():
    team = Retrained()
    assert all(team.run_weeks(SOUND_WEEKS))
    team.base.fidelity = 0
    return team, team.run_until_paused(most=4)


def hindsight(team):
    incident = team.history.entries(Incident)[0]
    return BY_CODE[incident.rule].hindsight(incident, Present(team.history, team.now, team.config))


def test_a_useless_model_is_stopped_within_two_lists_and_new_names_do_not_resume_it():
    team, lists = failed()
    assert team.incidents == ["early_stop"] and lists <= 2
    assert [approval.by for approval in team.history.entries(Approval)][1:] == ["churnwatch"] * (team.week - 1)
    assert hindsight(team) is None

    assert not any(team.run_weeks(7))
    assert not team.resume(team.at(team.week))
    assert team.incidents == ["early_stop"]  # `precision` opens no second incident for the same lists
    truth = hindsight(team).values
    assert truth["projected"] < 0.2 and truth["value"] < 0.2


def test_a_mended_model_resumes_on_its_first_days_and_the_failed_lists_do_not_pause_it_again():
    team, _ = failed()
    team.base.fidelity = 1
    for _ in range(4):
        team.run_weeks(1)
        if team.resume(team.at(team.week, hour=5)):
            break
    assert team.incidents == []
    assert all(team.run_weeks(8))


def test_a_rollback_takes_the_failed_lists_out_of_the_stream():
    team = Crowd(customers=12_000).set(acceptance={"precision": 0.4})
    team.run_weeks(SOUND_WEEKS)
    team.version, team.base.fidelity = "v2", 0
    team.approve(team.at(team.week, hour=5), "v2")
    team.run_weeks(2)
    assert team.incidents == ["early_stop"]

    now = team.at(team.week, hour=5)
    team.settle(now, Approval(now, "rollback", "v1", "ana", 0.25, 0.25))
    assert {check.version for check in stream_of(team.history)} == {"v1"}
    assert team.resume(now)
    team.version, team.base.fidelity = "v1", 1
    assert all(team.run_weeks(7))


def test_a_projection_that_the_labels_disprove_is_evidence_to_resume():
    team = Retrained().set(acceptance={"precision": 0.3})
    team.run_weeks(SOUND_WEEKS)
    while not team.incidents:  # the riskiest customers put off cancelling by a few days
        team.check_now()
        team.contact()
        frame, start = team.frames[team.week], len(team.events)
        risky = set(frame.nlargest(len(frame) // 5, team.config.batches.score).customer_id)
        team.pass_week()
        week_end = np.datetime64(sunday(team.week) + DAY)
        team.events[start:] = [(name, week_end if name in risky else at) for name, at in team.events[start:]]
        team.evaluate(team.week)
        assert team.week < SOUND_WEEKS + 4
    assert team.incidents == ["early_stop"] and not team.resume(team.at(team.week))

    for _ in range(4):
        team.pass_week()
    team.evaluate(team.week)
    truth = hindsight(team).values
    assert truth["projected"] < 0.3 < truth["value"]
    assert team.resume(team.at(team.week))


def test_a_feed_that_runs_three_days_late_lets_no_more_lists_out():
    team = Retrained(customers=20_000)
    for week in range(SOUND_WEEKS + 4):
        team.base.fidelity = 1 if week < SOUND_WEEKS else 0
        team.run_weeks(1, through=sunday(week + 1) - DAY * 4)
        if team.incidents:
            break
    (incident,) = team.history.entries(Incident)
    glimpsed = team.checked(team.week - 1)
    assert incident.rule == "early_stop" and incident.readings[-1].batch_date == glimpsed.batch_date
    assert list(team.history.feed.glimpses) == [glimpsed.id] and glimpsed.id not in team.history.early_scores


@pytest.mark.parametrize(
    ("spoil", "code"),
    [(np.random.default_rng(0).permutation, "different_ranking"), (lambda scores: 1 - scores, "reversed_scores")],
)
def test_shuffled_or_reversed_scores_under_a_new_name_send_no_list(spoil, code):
    team = Retrained(customers=2000)
    team.run_weeks(3)
    team.version, score = "new", team.config.batches.score
    frame = team.frame()
    check = team.check(team.week, frame.assign(**{score: spoil(frame[score].to_numpy())}))
    assert [finding.code for finding in check.pauses] == [code]
    assert not team.open and team.history.latest(Approval).version == "week-2"


def test_a_person_can_accept_a_truly_different_model():
    team = Crowd()
    team.run_weeks(3)
    team.version, score = "v2", team.config.batches.score
    frame = team.frame()
    team.check(team.week, frame.assign(**{score: np.random.default_rng(0).permutation(frame[score].to_numpy())}))
    team.approve(team.at(team.week, hour=7), "v2")
    assert not team.open  # an approval alone vouches for the name, and not for these scores
    team.pin(team.week, "v2")
    assert not team.check(team.week, hour=8).pauses


def test_where_everybody_cancels_on_the_first_nothing_is_doubted_and_nothing_pauses():
    team = Retrained(customers=5000, first_of_month_share=1.0).set(acceptance={"precision": 0.2})
    assert all(team.run_weeks(12))
    assert not team.history.entries(AlertChange)
    assert team.alerts(team.week)["early_stop"] == "unknown"


def test_a_new_version_after_a_backfill_needs_approval_and_a_return_to_an_earlier_one_does_not():
    for live, incidents, judged in [("v3", ["unapproved_model"], {"v1", "v2"}), ("v1", [], {"v1"})]:
        team, frames = Crowd(), []
        for team.version in ("v1", "v1", "v2", "v2"):
            frames.append(team.frame())
            team.pass_week()
        for week, frame in enumerate(frames):
            team.frames[week] = frame
            team.inspect(week, team.at(team.week, hour=4), live=False)
        team.version = live
        team.check_now()
        assert team.incidents == incidents
        assert {check.version for check in stream_of(team.history)} == judged


def test_a_lasting_fall_in_the_ranking_is_announced_once():
    team = Retrained(customers=5000).set(acceptance={"precision": 0.05})
    team.run_weeks(SOUND_WEEKS)
    team.base.fidelity = 0.6
    team.run_weeks(16)
    changes = [(change.rule, change.firing) for change in team.history.entries(AlertChange)]
    assert ("roc_auc", True) in changes
    assert len(changes) == len(set(changes)) and all(firing for _, firing in changes)
