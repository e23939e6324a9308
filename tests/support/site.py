"""A machine that runs churnwatch unattended: real processes on the real clock, under the connection guard."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil

from tests.support.receivers import PASSWORD, eventually, free_port


class Site:
    def __init__(self, folder, team, webhook):
        self.folder, self.team, self.webhook, self.port = folder, team, webhook, free_port()
        self.api = f"http://127.0.0.1:{self.port}/api"
        self._started = []
        # Nothing is inherited that would do the product's own privacy settings for it.
        kept = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "LANG", "TMPDIR")}
        self.env = kept | {
            "PREFECT_HOME": str(folder / "prefect"),
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
            "CHURNWATCH_CONFIG": str(team.path),
            "CHURNWATCH_NOTIFY_URLS": webhook.url,
            "CHURNWATCH_HEARTBEAT_URL": webhook.heartbeat_url,
            "PYTHONPATH": str(Path(__file__).with_name("guard")),
            "GUARD_LOG": str(folder / "guard.jsonl"),
            "GUARD_PORTS": f"{self.port} {webhook.port}",
        }

    def start(self, module, *arguments, **env):
        with (self.folder / "output.log").open("ab") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", module, *map(str, arguments)],
                cwd=self.folder,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
        self._started.append(process)
        return process

    def output(self):
        return (self.folder / "output.log").read_text()

    def until(self, look):
        return eventually(look, explain=lambda: self.output()[-6000:])

    def ask(self, path, body=None, method=None):
        """Calls Prefect's API, waiting while the server is not up, is busy, or has no such thing yet."""
        method = method or ("GET" if body is None else "POST")

        def answer():
            with suppress(httpx.ConnectError):
                response = httpx.request(method, f"{self.api}/{path}", json=body, timeout=60, trust_env=False)
                return response.status_code not in (404, 503) and response

        response = self.until(answer)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def deployments(self, name="churnwatch"):
        flows = {flow["id"]: flow["name"] for flow in self.ask("flows/filter", {})}
        named = [deployment for deployment in self.ask("deployments/filter", {}) if deployment["name"] == name]
        return {flows[deployment["flow_id"]]: deployment for deployment in named}

    def schedules(self):
        return {
            flow: [(slot["schedule"]["cron"], slot["schedule"]["timezone"]) for slot in deployment["schedules"]]
            for flow, deployment in self.deployments().items()
        }

    def launch(self, flow, **parameters):
        return self.ask(f"deployments/{self.deployments()[flow]['id']}/create_flow_run", {"parameters": parameters})

    def ended(self, run):
        def state():
            latest = self.ask(f"flow_runs/{run['id']}")["state"]
            return latest if latest["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

        return self.until(state)

    def running(self, run, parent):
        """The processes of a flow run, once it is under way."""
        self.until(lambda: self.ask(f"flow_runs/{run['id']}")["state_type"] == "RUNNING")
        processes = []
        for child in psutil.Process(parent.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.environ().get("PREFECT__FLOW_RUN_ID") == run["id"]:
                    processes.append(child)
        return processes

    def attempts(self):
        return [json.loads(line) for line in (self.folder / "guard.jsonl").read_text().splitlines()]

    def leaks(self, customers):
        """The secrets and ids that Prefect's folder, the logs or a message hold."""
        database = self.folder / "prefect" / "prefect.db"
        stored = b"".join(path.read_bytes() for path in database.parent.rglob("*") if path.is_file())
        assert b"Beginning flow run" in stored
        seen = stored + self.output().encode() + json.dumps(self.webhook.received).encode()
        return [secret for secret in (PASSWORD, *customers) if secret.encode() in seen]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._started):
            if process.poll() is None:
                children = psutil.Process(process.pid).children(recursive=True)
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(20)
                process.kill()
                process.wait()
                for child in children:
                    with suppress(psutil.NoSuchProcess):
                        child.kill()


def gone(processes):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(alive, processes))


def waking_zone():
    """A zone in which the real clock is not near the start of a week, where a run would have nothing to do yet."""
    hours = {zone: datetime.now(ZoneInfo(zone)) + timedelta(hours=1) for zone in ("Asia/Shanghai", "America/New_York")}
    return next(zone for zone, soon in hours.items() if soon.isoweekday() != 7 or soon.hour >= 7)
