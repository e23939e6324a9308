import json
import subprocess
import sys
from uuid import uuid4

import pytest
from evalcore.flows.context import simulated
from evalcore.flows.deployments import follow_gate
from evalcore.flows.weekly import sunday_check

from evalcore.jobs.contact.decisions import override, pause, resume
from evalcore.rules.records.journal import DeploymentHold
from tests.support.receivers import Webhook


@pytest.fixture
def deploy(prefect_api):
    """Makes a deployment. Returns its name, and a function that tells whether it is paused."""

    def create(flow="send-offers", *, paused=False):
        flow_id = prefect_api.post("/flows/", json={"name": flow}).json()["id"]
        made = prefect_api.post("/deployments/", json={"name": str(uuid4()), "flow_id": flow_id, "paused": paused})
        path = f"/deployments/{made.json()['id']}"
        return f"{flow}/{made.json()['name']}", lambda: prefect_api.get(path).json()["paused"]

    return create


def name_in_config(team, *names):
    team.add(f"[notify]\npause_deployments = {json.dumps(names)}")


def follow(team, day=0):
    with simulated(team.at(day)):
        follow_gate(team.config)
    hold = team.history().latest(DeploymentHold)
    return hold and hold.names


def test_a_pause_holds_the_named_deployments_and_a_resume_restores_only_those_it_paused(team, deploy):
    (sender, sender_paused), (retired, retired_paused), (_, other_paused) = deploy(), deploy(paused=True), deploy()
    name_in_config(team, sender, retired)
    team.deliver(fault="blank_column")
    with simulated(team.at()):
        sunday_check(str(team.path))
    assert (sender_paused(), other_paused(), follow(team)) == (True, False, (sender,))
    team.deliver()
    team.check(hour=7)
    resume(team.programme, team.at(hour=8), 1, by="ana", cause="a join", fix="rerun")
    assert (follow(team, 1), sender_paused(), retired_paused()) == ((), False, True)


def test_an_override_lifts_the_hold_until_it_expires_and_dropping_the_key_lifts_it_too(team, deploy):
    sender, paused = deploy()
    name_in_config(team, sender)
    pause(team.programme, team.at(), by="ana", reason="a complaint")
    follow(team)
    override(team.programme, team.at(), 1, by="ana", reason="agreed", days=2)
    assert [(follow(team, day), paused()) for day in (1, 3)] == [((), False), ((sender,), True)]
    team.edit(json.dumps([sender]), "[]")
    assert (follow(team, 3), paused()) == ((), False)


def test_a_wrong_name_and_churnwatchs_own_deployment_are_logged_and_stop_nothing_else(team, deploy, caplog):
    (sender, sender_paused), (own, own_paused) = deploy(), deploy("daily-evaluation")
    name_in_config(team, "absent/deployment", "no-slash", own, sender)
    pause(team.programme, team.at(), by="ana", reason="a complaint")
    assert (follow(team), sender_paused(), own_paused()) == ((sender,), True, False)
    assert all(f"{name!r}" in caplog.text for name in ("absent/deployment", "no-slash", own))


def test_a_server_that_is_down_is_logged_and_tried_again(team, deploy, caplog):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    sender, paused = deploy()
    name_in_config(team, sender)
    pause(team.programme, team.at(), by="ana", reason="a complaint")
    with Webhook() as down, temporary_settings({PREFECT_API_URL: f"http://127.0.0.1:{down.port}/api"}):
        assert (follow(team), paused()) == (None, False)
    assert "could not be paused or restored" in caplog.text
    assert (follow(team), paused()) == ((sender,), True)


def test_with_nothing_named_and_nothing_held_prefect_is_not_imported(team):
    pause(team.programme, team.at(), by="ana", reason="a complaint")
    code = (
        "import sys; from evalcore.config.file import load_config; from evalcore.flows.deployments import follow_gate;"
        "follow_gate(load_config()); print('prefect' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=team.folder, text=True) == "False\n"
