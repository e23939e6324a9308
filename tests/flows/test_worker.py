"""prefect.yaml on a real server and worker, set up as docs/operator.md says, from a folder with nothing else."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from evalcore.flows.schedules import crons_of

from evalcore.jobs.contact.gate import gate
from evalcore.rules.schedule import Schedule
from evalcore.store.database import open_store
from tests.support.receivers import Webhook
from tests.support.site import Site, waking_zone
from tests.support.team import Team


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    team = Team.ending_today(tmp_path_factory.mktemp("team"), 1, waking_zone(), customers=800)
    team.deliver_past(1)
    team.customers = team.deliver(fault="blank_column")["customer_id"].tolist()
    with Webhook().up() as webhook, Site(tmp_path_factory.mktemp("site"), team, webhook) as site:
        site.env |= {"PREFECT_API_URL": site.api, "DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
        site.start("prefect", "server", "start", "--host", "127.0.0.1", "--port", site.port, "--no-ui")
        site.ask("health")
        del site.env["CHURNWATCH_CONFIG"]
        site.worker = site.start("prefect", "worker", "start", "--pool", "churnwatch", "--type", "process")
        site.ask("work_pools/churnwatch")
        shutil.copy(Path(__file__).parents[2] / "prefect.yaml", site.folder)
        deploying = site.start("prefect", "--no-prompt", "deploy", "--all", CHURNWATCH_CONFIG=str(team.path))
        assert deploying.wait(240) == 0, site.output()
        yield site


def test_all_four_flows_are_deployed_in_the_configs_zone(site):
    zone = site.team.config.timezone
    crons = crons_of(Schedule(UTC))
    assert site.schedules() == {flow: [(cron, zone)] if cron else [] for flow, cron in crons.items()}
    assert {each["work_pool_name"] for each in site.deployments().values()} == {"churnwatch"}


def test_a_scheduled_run_fires_a_bad_batch_pauses_contact_and_the_message_arrives(site):
    deployment = site.deployments()["sunday-check"]["id"]
    soon = {"schedule": {"interval": 15, "timezone": site.team.config.timezone}}
    (schedule,) = site.ask(f"deployments/{deployment}/schedules", [soon])
    site.ask(f"deployments/{deployment}", {"tags": ["soon"]}, "PATCH")  # the scheduler looks at changed ones first
    started = {
        "deployments": {"id": {"any_": [deployment]}},
        "flow_runs": {"state": {"type": {"not_any_": ["SCHEDULED"]}}},
    }
    run = site.until(lambda: site.ask("flow_runs/filter", started))[0]
    site.ask(f"deployments/{deployment}/schedules/{schedule['id']}", method="DELETE")
    assert run["auto_scheduled"]
    assert site.ended(run)["type"] == "COMPLETED", site.output()
    assert not gate(site.team.programme, datetime.now(UTC)).open
    (message,) = site.webhook.received
    assert message["title"] == "churnwatch: Contact paused, incident 1: The batch is broken"
    assert Path(message["message"].partition("Report: ")[2].splitlines()[0]).is_file()


def test_a_killed_run_pages_once(site):
    config, before = site.team.config, len(site.webhook.received)
    with open_store(config) as store, store.write():  # which keeps the run from finishing
        run = site.launch("daily-evaluation")
        site.running(run, site.worker)[-1].kill()
    assert site.ended(run)["type"] == "CRASHED"
    site.until(lambda: site.webhook.received[before:] and not psutil.Process(site.worker.pid).children())
    pages = [each["message"] for each in site.webhook.received[before:]]
    assert sum("The daily-evaluation run failed: Its process was killed" in page for page in pages) == 1


def test_a_schedule_in_another_zone_than_the_configs_fails_the_run_and_pages(site, tmp_path):
    other = Team.ending_today(tmp_path, 1, "Europe/Lisbon", customers=800)
    other.deliver_past(1)
    state = site.ended(site.launch("daily-evaluation", config=str(other.path)))
    said = f"Its schedule is in {site.team.config.timezone}, and the config's timezone is Europe/Lisbon."
    assert (state["type"], said in state["message"]) == ("FAILED", True)
    site.until(lambda: any(said in each["message"] for each in site.webhook.received))


def test_none_of_it_tried_another_connection_or_left_a_secret(site):
    site.ended(site.launch("monthly-comparison"))
    assert [each for each in site.attempts() if not each["allowed"]] == []
    assert site.leaks(site.team.customers) == []
