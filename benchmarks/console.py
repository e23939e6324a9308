"""Times the console on a long history, and loads it with senders during a check and a pause.

    python -m benchmarks.console WORK [--weeks 260] [--rows 5000] [--senders 50] [--seconds 60]

The store is built in WORK once, and put back as it was after each run. It exits 1 if a target is missed.
"""

import argparse
import http.client
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import stores
from benchmarks.timing import churnwatch, restored
from tests.support.receivers import free_port

TARGETS_MS = {"/api/gate": 20, "/index.html": 200}
# The command goes on to render and to send, so its end says little. Its first step comes just after the commit.
_PAUSE = """
import time
from datetime import UTC, datetime
from evalcore.config.file import load_config
from evalcore.jobs.contact.decisions import pause
from evalcore.jobs.programme import Programme

def stamped(name, work, *, reads=False):
    print(time.monotonic())
    return work()

pause(Programme(load_config(), steps=stamped), datetime.now(UTC), by="bench", reason="To see senders stop")
"""


@dataclass(frozen=True)
class Asked:
    at: float  # when it was sent, on the clock that all processes share
    seconds: float
    status: int  # 0 if the connection failed


def ask(connection: http.client.HTTPConnection, path: str, token: str) -> Asked:
    start = time.monotonic()
    try:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        response.read()
        status = response.status
    except (OSError, http.client.HTTPException):
        connection.close()
        status = 0
    return Asked(start, time.monotonic() - start, status)


def connect(port: int) -> closing[http.client.HTTPConnection]:
    return closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60))


@contextmanager
def console(folder: Path) -> Iterator[tuple[int, str]]:
    """A console in a process of its own. Yields its port and a sender's token."""
    port = free_port()
    with restored(folder / "state"):
        token = churnwatch(folder, "token", "create", "bench", "--role", "sender").output.strip()
        line = [sys.executable, "-m", "evalcore.flows.cli", "console", "--port", str(port)]
        with subprocess.Popen(line, cwd=folder) as server:
            try:
                with connect(port) as connection:
                    while ask(connection, "/healthz", token).status != 200:
                        if server.poll() is not None:
                            raise RuntimeError("The console did not start.")
                        time.sleep(0.1)
                yield port, token
            finally:
                server.terminate()


def latencies(folder: Path, requests: int) -> bool:
    """One caller at a time, with contact open."""
    met = True
    with console(folder) as (port, token), connect(port) as connection:
        churnwatch(folder, "check")
        connection.close()  # the server has dropped it meanwhile
        for path in ("/api/gate", "/index.html", "/api/status", "/metrics"):
            first, *answers = (ask(connection, path, token) for _ in range(requests + 1))
            times = sorted(1000 * answer.seconds for answer in answers)
            median, target = statistics.median(times), TARGETS_MS.get(path)
            met &= {answer.status for answer in answers} == {200} and (target is None or median < target)
            print(
                f"{path}: median {median:.1f} ms, slowest {times[-1]:.1f} ms, first {1000 * first.seconds:.0f} ms"
                + (f" (target {target} ms)" if target else "")
            )
    return met


def load(folder: Path, senders: int, seconds: float) -> bool:
    """Senders ask without a break while a check opens the gate and a pause closes it."""
    with console(folder) as (port, token), ThreadPoolExecutor(senders) as pool:
        start, ends = time.monotonic(), [float("inf")]

        def send() -> list[Asked]:
            answers = []
            with connect(port) as connection:
                while time.monotonic() < ends[0]:
                    answers.append(ask(connection, "/api/gate", token))
            return answers

        running = [pool.submit(send) for _ in range(senders)]
        try:
            check_seconds = churnwatch(folder, "check").seconds
            time.sleep(max(0, start + seconds / 2 - time.monotonic()))
            began = time.monotonic()
            steps = subprocess.run([sys.executable, "-c", _PAUSE], cwd=folder, stdout=subprocess.PIPE, check=True)
            committed = float(steps.stdout.split()[0])
        finally:
            ends[0] = max(start + seconds, time.monotonic() + 1)
        answers = [answer for sender in running for answer in sender.result()]
    statuses = Counter(answer.status for answer in answers)
    after = Counter(answer.status for answer in answers if answer.at >= committed)
    times = sorted(1000 * answer.seconds for answer in answers)
    print(f"{senders} senders for {ends[0] - start:.0f} s: {len(answers):,} requests, by status {dict(statuses)}")
    print(f"  median {statistics.median(times):.0f} ms, slowest {times[-1]:.0f} ms")
    print(f"  the check took {check_seconds:.1f} s, and the pause committed {committed - began:.1f} s after its start")
    print(f"  sent after that commit, by status: {dict(after)}")
    return set(statuses) == {200, 409} and set(after) == {409}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    for name, default in {"weeks": 260, "rows": 5000, "senders": 50, "seconds": 60, "requests": 100}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    folder = stores.programme(options.work.absolute(), options.rows, options.weeks)
    met = [latencies(folder, options.requests), load(folder, options.senders, options.seconds)]
    print("Every target is met." if all(met) else "A target is MISSED.")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
