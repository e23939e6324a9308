"""Times each route, page and form of the console, as a program or a browser uses it."""

import html
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from benchmarks.console import console
from benchmarks.customers import this_sunday
from benchmarks.stores import VERSIONED, variant
from benchmarks.timing import Timed, churnwatch, restored
from evalcore.rules.schedule import WEEK

_HIDDEN_INPUT = re.compile(r'<input type="hidden" name="(\w+)" value="([^"]*)"')
_RESUMING = {"cause": "A test", "fix": "It is over"}


class Client:
    """An operator of one console, who adds the time of each request to `timings`."""

    def __init__(self, port: int, token: str, timings: dict[str, list[Timed]]) -> None:
        self._address, self._token, self._timings = f"http://127.0.0.1:{port}", token, timings
        self._session = requests.Session()
        self._session.trust_env = False  # no proxy

    def call(self, method: str, path: str, *, token: str | None = None, **body: object) -> requests.Response:
        """A program's request."""
        bearer = {"Authorization": f"Bearer {token or self._token}"}
        return self._send(f"HTTP: {method} {path}", method, path, headers=bearer, json=body or None)

    def sign_in(self) -> None:
        self._send("form: sign in", "POST", "/sign-in", data={"token": self._token})

    def page(self, title: str, path: str) -> None:
        self._send(f"page: {title}", "GET", path)

    def submit(self, decision: str, chosen: dict[str, object], typed: dict[str, str]) -> None:
        """Opens a decision's form with what is `chosen`, and confirms it."""
        form = self._send(f"form: {decision}, shown", "GET", f"/{decision}.html", params=chosen)
        hidden = {name: html.unescape(value) for name, value in _HIDDEN_INPUT.findall(form.text)}
        self._send(f"form: {decision}, sent", "POST", f"/{decision}.html", data=hidden | typed)

    def newest_incident(self) -> int:
        return max(opened["id"] for opened in self.call("GET", "/api/status").json()["incidents"])

    def _send(self, name: str, method: str, path: str, **options: object) -> requests.Response:
        start = time.perf_counter()
        response = self._session.request(method, self._address + path, allow_redirects=False, timeout=600, **options)
        self._timings[name].append(Timed(time.perf_counter() - start, 0, ""))
        if response.status_code not in (200, 303):
            raise RuntimeError(f"{name} answered {response.status_code}:\n{response.text[-2000:]}")
        return response


def routes(folder: Path, repeats: int) -> dict[str, list[Timed]]:
    """The times of `repeats` rounds of requests. The first round draws the charts."""
    timings: dict[str, list[Timed]] = defaultdict(list)
    with restored(folder / "state"):
        for command in ("check", "threshold", "effect"):
            churnwatch(folder, command)
        with _operator(folder, timings) as (client, sender_token):
            for _ in range(repeats):
                _reading(client, sender_token)
                _pausing(client)
        with variant(folder, VERSIONED), _operator(folder, timings) as (client, _):
            for _ in range(repeats):
                _changing_models(client)
    return timings


@contextmanager
def _operator(folder: Path, timings: dict[str, list[Timed]]) -> Iterator[tuple[Client, str]]:
    """An operator who is signed in to a new console, and a sender's token."""
    with console(folder) as (port, sender_token):
        token = churnwatch(folder, "token", "create", "ana", "--role", "operator").output.strip()
        client = Client(port, token, timings)
        client.sign_in()
        yield client, sender_token


def _reading(client: Client, sender_token: str) -> None:
    client.call("GET", "/api/gate", token=sender_token)
    for path in ("/api/status", "/metrics", "/healthz"):
        client.call("GET", path)
    client.page("batch", f"/batch-{this_sunday() - 8 * WEEK}.html")
    for name in ("index", "threshold", "effect", "runbook"):
        client.page(name, f"/{name}.html")


def _pausing(client: Client) -> None:
    client.call("POST", "/api/pause", reason="A test")
    incident = client.newest_incident()
    client.call("POST", "/api/override", incident=incident, reason="A test")
    client.call("POST", "/api/resume", incident=incident, **_RESUMING)

    client.submit("pause", {}, {"reason": "A test"})
    incident = client.newest_incident()
    client.page("incident", f"/incident-{incident}.html")
    client.submit("override", {"incident": incident, "days": 1}, {"reason": "A test"})
    client.submit("resume", {"incident": incident}, _RESUMING)


def _changing_models(client: Client) -> None:
    client.call("POST", "/api/approve", version="v2")
    client.call("POST", "/api/rollback", to="unversioned")
    client.submit("approve", {"version": "v2"}, {})
    client.submit("rollback", {"to": "unversioned"}, {})
