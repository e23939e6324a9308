"""`churnwatch serve` as a user starts it, on the real clock and under the connection guard."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from evalcore.flows.schedules import FLOWS, crons_of

from evalcore.jobs.contact.gate import gate
from evalcore.rules.schedule import WEEK
from evalcore.store.database import open_store
from tests.support.receivers import Webhook, eventually
from tests.support.site import Site, gone, waking_zone
from tests.support.team import Team

CLI = "evalcore.flows.cli"


@pytest.fixture
def site(tmp_path, no_pages):
    team = Team.ending_today(tmp_path / "team", 2, waking_zone(), customers=800)
    with Webhook().up() as webhook, Site(tmp_path, team, webhook) as site:
        yield site


def serve_on(site, api, name):
    site.api, site.env["GUARD_PORTS"] = api, f"{urlsplit(api).port} {site.webhook.port}"
    site.team.deliver_past(2)
    return site.start(CLI, "serve", "--name", name, PREFECT_API_URL=api)


def test_serve_catches_up_keeps_to_itself_and_stops_cleanly_in_the_middle_of_a_run(site):
    team, first = site.team, site.team.sunday
    team.run_weeks(1)
    team.deliver_past(1)
    customers = team.deliver(fault="blank_column")["customer_id"].tolist()
    serving = site.start(CLI, "serve", "--port", site.port)
    site.until(lambda: "Serving." in site.output())
    crons = crons_of(team.config.schedule)
    assert site.schedules() == {flow: [(cron, team.config.timezone)] if cron else [] for flow, cron in crons.items()}

    catching_up = site.ask("flow_runs/filter", {"flow_runs": {"name": {"any_": ["catch-up"]}}})
    assert {site.ended(run)["type"] for run in catching_up} == {"COMPLETED"}, site.output()
    checks = [(check.batch_date, check.live) for check in team.history().checks]
    assert checks == [(first, True), (first + WEEK, False), (team.sunday, True)]
    assert not gate(team.programme, datetime.now(UTC)).open
    assert sum("Contact paused, incident 1" in title for title in site.webhook.titles) == 1
    assert site.webhook.pings

    told = len(site.webhook.received)
    with open_store(team.config) as store, store.write():  # which keeps the run from finishing
        run = site.launch("manual-backfill", first=str(first), last=str(first))
        assert site.running(run, serving)
        children = psutil.Process(serving.pid).children(recursive=True)
        serving.terminate()
        assert serving.wait(240) == 0, site.output()
    assert gone(children)
    assert len(site.webhook.received) == told
    with closing(sqlite3.connect(site.folder / "prefect" / "prefect.db")) as prefect:
        assert prefect.execute("SELECT state_type FROM flow_run WHERE id = ?", [run["id"]]).fetchall() == [
            ("CANCELLED",)
        ]
        assert prefect.execute("SELECT paused FROM deployment").fetchall() == [(0,)] * 4
        assert prefect.execute("SELECT active FROM deployment_schedule").fetchall() == [(1,)] * 3

    attempts = site.attempts()
    assert [each for each in attempts if not each["allowed"]] == []
    watched = {(each["command"].split(" -m ")[-1].removeprefix("-m ").split()[0], each["port"]) for each in attempts}
    assert {("evalcore.flows.local_server", site.port), ("prefect.engine", site.webhook.port)} <= watched
    assert site.leaks(customers) == []


def test_serve_uses_a_configured_server_and_stops_on_ctrl_c(site, local_prefect):
    serving = serve_on(site, local_prefect, "europe")
    site.until(lambda: "Finished in state Completed" in site.output())
    children = psutil.Process(serving.pid).children(recursive=True)
    serving.send_signal(signal.SIGINT)
    assert (serving.wait(240), gone(children)) == (0, True), site.output()
    assert "Starting a Prefect server" not in site.output()
    assert set(site.deployments("europe")) == set(FLOWS)


def test_a_run_that_is_stopped_while_it_starts_up_pages_nobody(site, local_prefect):
    serving = serve_on(site, local_prefect, "asia")
    children = site.until(psutil.Process(serving.pid).children)
    serving.terminate()
    assert (serving.wait(240), gone(children), site.webhook.titles) == (0, True, []), site.output()


def test_serve_pages_and_exits_when_its_server_dies(site):
    site.team.deliver_past(2)
    serving = site.start(CLI, "serve", "--port", site.port)
    children = psutil.Process(serving.pid).children
    site.until(lambda: "Beginning flow run" in site.output() and len(children()) == 1)
    children()[0].kill()
    assert serving.wait(240) == 1, site.output()
    assert site.webhook.titles.count("churnwatch: The serve run failed") == 1
    assert "churnwatch: The Prefect server stopped answering" in site.output()


def test_serve_points_the_dashboard_at_its_port_and_pages_and_exits_when_its_server_hangs(site):
    site.team.deliver_past(2)
    dashboard = {"PREFECT_SERVER_UI_ENABLED": "true", "PREFECT_UI_STATIC_DIRECTORY": str(site.folder / "ui")}
    serving = site.start(CLI, "serve", "--port", site.port, **dashboard)
    children = psutil.Process(serving.pid).children
    site.until(lambda: "Beginning flow run" in site.output() and len(children()) == 1)
    settings = httpx.get(f"http://127.0.0.1:{site.port}/ui-settings", timeout=60, trust_env=False).json()
    assert settings["api_url"] == site.api

    (server,) = children()
    server.suspend()
    # Twelve polls take 12 seconds here, while a single call to a hung server times out after 60.
    eventually(lambda: "churnwatch: The serve run failed" in site.webhook.titles, seconds=45, explain=site.output)
    assert (serving.wait(240), gone([server])) == (1, True), site.output()
    assert site.webhook.titles.count("churnwatch: The serve run failed") == 1


def test_serve_with_no_store_pages_and_exits_before_it_starts_anything(site):
    shutil.rmtree(site.team.folder / "state")
    assert site.start(CLI, "serve", "--port", site.port).wait(240) == 1
    (page,) = site.webhook.received
    assert (page["type"], "churnwatch create" in page["message"], site.webhook.pings) == ("failure", True, [])
    assert "Starting a Prefect server" not in site.output()
    assert not (site.team.folder / "state").exists()


def test_the_server_does_not_outlive_a_serve_that_is_killed(site):
    serving = site.start(CLI, "serve", "--port", site.port)
    children = site.until(psutil.Process(serving.pid).children)
    serving.kill()
    site.until(lambda: gone(children))


def test_a_port_in_use_and_a_server_that_is_down_are_explained(site):
    assert site.start(CLI, "serve", "--port", site.webhook.port).wait(240) == 2
    assert site.start(CLI, "serve", PREFECT_API_URL=site.api).wait(240) == 1
    assert f"Port {site.webhook.port} is in use" in site.output()
    assert "The Prefect server does not answer" in site.output()
    assert "Traceback" not in site.output()


def test_the_guard_refuses_and_records_an_unlisted_connection_in_a_child_process(site):
    with Webhook().up() as unlisted:
        call = f"import urllib.request as web; web.urlopen({unlisted.heartbeat_url!r})"
        parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {call!r}])"
        subprocess.run([sys.executable, "-c", parent], env=site.env, capture_output=True, check=True)
    assert [(each["port"], each["allowed"]) for each in site.attempts()] == [(unlisted.port, False)]
    assert unlisted.pings == []
