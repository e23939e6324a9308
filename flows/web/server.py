"""Runs a console on uvicorn: as a process's whole work, or in a thread beside other work."""

import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import uvicorn

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, UsageError

from .app import make_app
from .programmes import Connect, Served

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}  # these mean every address, and are no name to ask for
_HOST_NAME = re.compile(r"[\w.-]+|\[[0-9A-Fa-f:.]+\]", re.ASCII)
_WIND_DOWN_SECONDS = 10


class CannotListen(ChurnwatchError):
    """The port is taken, or the address is not this machine's."""


class Console:
    """A console that holds its port. Making it raises if a store is missing or the port cannot be had.

    Args:
        configs: of its programmes.
        host: the address to listen on.
        port: the port. With 0 the system chooses one, which `address` gives.
        allowed_hosts: further names by which people and programs reach it.
        scheduler: as for `Programme`.
    """

    def __init__(
        self,
        configs: Sequence[Config],
        *,
        host: str,
        port: int,
        allowed_hosts: Sequence[str] = (),
        scheduler: Connect | None = None,
    ) -> None:
        if not host:
            raise UsageError("Give the console an address to listen on, such as 127.0.0.1.")
        for name in allowed_hosts:
            if not _HOST_NAME.fullmatch(name):
                raise UsageError(
                    f"--allow-host {name}: give one whole name with no scheme or port, such as churn.example.com. "
                    "An IPv6 address goes in square brackets."
                )
        in_url = _LOOPBACK_OF.get(host, f"[{host}]" if ":" in host else host)
        app = make_app([Served(config, scheduler) for config in configs], hosts=[in_url, *allowed_hosts])
        self._socket = _listen(host, port)
        self.address = f"http://{in_url}:{self._socket.getsockname()[1]}/"
        settings = uvicorn.Config(
            app,
            access_log=False,  # somebody may put a token in an address by mistake
            log_config=None,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=_WIND_DOWN_SECONDS,
        )
        self._server = uvicorn.Server(settings)

    def run(self) -> None:
        """Serves until SIGINT or SIGTERM, and then exits with 0."""
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again once it has stopped
            signal.signal(number, lambda *_: sys.exit(0))
        self._server.run([self._socket])

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Serves from a thread until the block ends."""
        thread = threading.Thread(target=self._server.run, args=([self._socket],), name="console", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join(_WIND_DOWN_SECONDS)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise CannotListen(f"The console cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a small answer can wait 40 ms for an ACK
    return listener
