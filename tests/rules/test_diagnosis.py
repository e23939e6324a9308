"""Each fault is put in on purpose, so the cause is known."""

import pytest

from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.report import report
from evalcore.rules.incidents.diagnosis import diagnose
from evalcore.rules.records.journal import Incident
from tests.reports.pages import assert_sound, folder_of, text_of
from tests.support.team import Team


def likelihoods(team):
    history = team.history()
    found = diagnose(history.entries(Incident)[0], history, team.config)
    return {suspect.cause: suspect.likelihood for suspect in found.suspects}


def only(**named):
    return dict.fromkeys(("data", "label_feed", "population", "model"), "ruled_out") | named


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("blank_column", only(data="likely")),
        ("reversed_scores", only(data="likely", model="possible")),
        ("half_missing", only(data="likely", population="possible")),
    ],
)
def test_a_broken_batch_points_to_the_data(team, fault, expected):
    team.run_weeks(4)
    team.deliver(fault=fault)
    team.check()
    assert likelihoods(team) == expected


def test_nothing_is_ruled_out_for_want_of_a_reference(team):
    team.deliver(fault="duplicate_rows")
    team.check()
    assert likelihoods(team) == only(data="likely", population="unknown", model="unknown")


def test_an_unapproved_version_points_to_the_model(team):
    team.run_weeks(1)
    team.version = "v2"
    team.deliver()
    team.check()
    assert likelihoods(team) == only(model="likely", population="unknown")


def test_a_pause_by_hand_has_no_suspect(team):
    team.run_weeks(1)
    decisions.pause(team.programme, team.at(), by="ana", reason="The offer is wrong")
    assert likelihoods(team) == {}


def decayed(folder, fault=None):
    team = Team(folder, customers=6000)
    team.add("[acceptance]\nprecision = 0.35")
    team.run_weeks(5)
    team.base.fidelity = 0.3
    for _ in range(20):
        team.deliver(fault=fault)
        team.check()
        team.pass_week()
        if team.evaluate(hour=5).situation.incidents:
            break
    return team


def test_a_worse_ranking_on_unchanged_inputs_points_to_the_model_whatever_comes_later(tmp_path, no_pages):
    team = decayed(tmp_path)
    assert likelihoods(team) == only(model="likely")
    team.base.fidelity = 1
    team.run_weeks(6)
    assert likelihoods(team) == only(model="likely")
    report(team.programme, team.at())
    assert_sound(folder_of(team))
    said, reading = text_of(team, "incident-1.html"), team.history().entries(Incident)[0].readings[-1]
    assert f"The trigger: pooled precision {reading.estimate.value:.2f}" in said
    assert "The cause looks like the model" in said and "on 6 lists not released" in said


def test_a_worse_ranking_on_moved_inputs_points_first_to_the_population(tmp_path, no_pages):
    assert likelihoods(decayed(tmp_path, "price_rise")) == only(population="likely", model="possible")
