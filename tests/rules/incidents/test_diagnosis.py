"""Each fault is put in on purpose, so the cause is known."""

from dataclasses import replace

import pytest

from evalcore.rules.incidents.decide import new_incident
from evalcore.rules.incidents.diagnosis import diagnose
from evalcore.rules.records.facts import verbatim
from evalcore.rules.records.journal import Incident
from evalcore.rules.triggers.operational import MANUAL
from tests.support.bench import Crowd


def likelihoods(crowd):
    history = crowd.history
    diagnosis = diagnose(history.entries(Incident)[0], history, crowd.config)
    return {suspect.cause: suspect.likelihood for suspect in diagnosis.suspects}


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
def test_a_broken_batch_points_to_the_data(crowd, fault, expected):
    crowd.run_weeks(4)
    crowd.check_now(fault)
    assert likelihoods(crowd) == expected


def test_nothing_is_ruled_out_for_want_of_a_reference(crowd):
    crowd.check_now("duplicate_rows")
    assert likelihoods(crowd) == only(data="likely", population="unknown", model="unknown")


def test_an_unapproved_version_points_to_the_model(crowd):
    crowd.run_weeks(1)
    crowd.version = "v2"
    crowd.check_now()
    assert likelihoods(crowd) == only(model="likely", population="unknown")


def test_a_pause_by_hand_has_no_suspect(crowd):
    crowd.run_weeks(1)
    now = crowd.at(1)
    crowd.settle(now, new_incident(crowd.history, MANUAL.code, verbatim("The offer is wrong"), now, crowd.config))
    assert likelihoods(crowd) == {}


def decayed(fault=None, early_stop="review"):
    crowd = Crowd(customers=6000)
    crowd.set(acceptance={"precision": 0.35}, triggers={"early_stop": early_stop})
    crowd.run_weeks(5)
    crowd.base.fidelity = 0.3
    for _ in range(20):
        crowd.check_now(fault)
        crowd.pass_week()
        crowd.evaluate(crowd.week)
        if crowd.incidents:
            break
    return crowd


def test_a_worse_ranking_on_unchanged_inputs_points_to_the_model_whatever_comes_later():
    crowd = decayed()
    assert likelihoods(crowd) == only(model="likely")
    crowd.base.fidelity = 1
    crowd.run_weeks(6)
    assert likelihoods(crowd) == only(model="likely")


def test_an_early_stop_points_to_the_model_and_cannot_yet_rule_out_the_population():
    crowd = decayed(early_stop="pause")
    assert crowd.incidents == ["early_stop"] and likelihoods(crowd) == only(model="likely", population="possible")


def test_a_worse_ranking_on_moved_inputs_points_first_to_the_population():
    assert likelihoods(decayed("price_rise")) == only(population="likely", model="possible")


def test_an_early_stop_rests_only_on_the_lists_that_were_projected():
    crowd = decayed(early_stop="pause")
    incident, history = crowd.history.open_incidents[0], crowd.history
    reading = replace(
        incident.readings[-1], first=history.checks[-3].batch_date, batch_date=history.checks[-2].batch_date
    )
    suspects = diagnose(replace(incident, readings=(reading,)), history, crowd.config).suspects
    assert next(suspect.why.values["batches"] for suspect in suspects if suspect.cause == "data") == 2
