"""A Prefect server on 127.0.0.1, in a process that cannot outlive the one that started it."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from evalcore.errors import ChurnwatchError, UsageError

HOST = "127.0.0.1"
_START_SECONDS = 300
_STOP_SECONDS = 15


@contextmanager
def local_server(port: int) -> Iterator[str]:
    """Yields the API's URL once it answers. Its database is in Prefect's home folder."""
    if _listening(port):
        raise UsageError(
            f"Port {port} is in use. Give another with --port, or if that is your Prefect server, "
            f"set PREFECT_API_URL=http://{HOST}:{port}/api."
        )
    # In a session of its own, Ctrl-C leaves it up until the runs that report to it have ended.
    line = [sys.executable, "-P", "-m", __name__, str(port)]
    # Prefect tells its dashboard where the API is from these two.
    environment = os.environ | {"PREFECT_SERVER_API_HOST": HOST, "PREFECT_SERVER_API_PORT": str(port)}
    with subprocess.Popen(line, env=environment, stdin=subprocess.PIPE, start_new_session=True) as server:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise ChurnwatchError("The Prefect server did not start. What it printed is above.")
                time.sleep(0.2)
            yield f"http://{HOST}:{port}/api"
        finally:
            server.terminate()
            try:
                server.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                server.kill()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _end_with_parent() -> None:
    """The pipe closes however the parent ends, SIGKILL included."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_STOP_SECONDS)
    os._exit(1)


def _run(port: int) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn
    from prefect.server.api.server import create_app

    uvicorn.run(create_app(final=True), host=HOST, port=port, log_level="error", timeout_graceful_shutdown=5)


if __name__ == "__main__":
    _run(int(sys.argv[1]))
