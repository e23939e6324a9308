import json
import os
from unittest.mock import Mock
from uuid import uuid4

import pytest
from evalcore.flows.compare import monthly_comparison
from evalcore.flows.context import simulated
from evalcore.flows.deployments import prefect_scheduler
from evalcore.flows.weekly import daily_evaluation, sunday_check

from evalcore.jobs.contact.decisions import override, pause, resume
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.after_commit import follow_gate
from evalcore.rules.records.journal import DeploymentHold
from tests.support.receivers import Webhook
from tests.support.team import Team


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
    """Aligns the deployments, and returns those that churnwatch has on record as paused by itself."""
    with Programme(team.config, scheduler=prefect_scheduler) as programme:
        follow_gate(programme, team.at(day))
    recorded = team.history().latest(DeploymentHold)
    return recorded and recorded.names


def test_a_pause_pauses_the_named_deployments_and_a_resume_restores_only_those_it_paused(team, deploy):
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


def test_an_override_restores_them_until_it_expires_and_so_does_dropping_the_key(team, deploy):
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
    assert "the step pause-deployments failed" in caplog.text
    assert (follow(team), paused()) == ((sender,), True)


@pytest.mark.parametrize(
    ("flow", "fails"),
    [(sunday_check, False), (daily_evaluation, False), (monthly_comparison, False), (sunday_check, True)],
)
def test_every_scheduled_run_follows_the_gate_even_one_that_waits_or_fails(flow, fails, team, deploy):
    sender, paused = deploy()
    team.run_weeks(1)
    name_in_config(team, sender)
    pause(team.programme, team.at(), by="ana", reason="a complaint")
    assert not paused()
    with simulated(team.at(hour=23 if fails else 7)):
        state = flow(str(team.path), return_state=True)
    assert (state.is_failed(), paused()) == (fails, True)


def test_the_commands_follow_the_gate_even_a_past_check_and_an_evaluation_that_fails(
    tmp_path, deploy, local_prefect, prefect_api
):
    team = Team.ending_today(tmp_path, 1, customers=300)
    past, _ = team.deliver_past(1)
    team.deliver()
    sender, paused = deploy()
    name_in_config(team, sender)
    deployment = prefect_api.get(f"/deployments/name/{sender}").json()["id"]
    environment = os.environ | {"PREFECT_API_URL": local_prefect, "PREFECT_HOME": str(tmp_path / "prefect")}

    def command(*arguments):
        return team.command(*arguments, env=environment).returncode, paused()

    assert command("pause", "--by", "ana") == (0, True)
    (tmp_path / "data" / "complete_through.txt").unlink()
    for arguments, code in [(["check"], 3), (["check", past], 3), (["evaluate"], 1)]:
        prefect_api.post(f"/deployments/{deployment}/resume_deployment")
        assert not paused()
        assert command(*arguments) == (code, True)
    assert command("resume", 1, "--by", "ana", "--cause", "a drill", "--fix", "none") == (0, False)


def test_with_no_deployment_to_pause_or_restore_the_scheduler_is_not_contacted(team):
    connect = Mock()
    pause(Programme(team.config, scheduler=connect), team.at(), by="ana", reason="a complaint")
    connect.assert_not_called()
