"""Real servers on 127.0.0.1 that receive what churnwatch sends, and can be down for a while."""

import email
import email.policy
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

PASSWORD = "s3cret-hook-pw"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(look, seconds=240, explain=str):
    """What `look` returns, once that is something."""
    deadline = time.monotonic() + seconds
    while True:
        result = look()
        if result:
            return result
        assert time.monotonic() < deadline, f"It never happened. {explain()}"
        time.sleep(0.2)


class Webhook:
    """Its port is its own from the start, and refuses connections until `up`."""

    def __init__(self):
        self.received, self.pings, self.status = [], [], 200
        self.answering = threading.Event()
        self.answering.set()
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.reply(hook.received, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

            def do_GET(self):
                self.reply(hook.pings, self.path)

            def reply(self, kept, request):
                hook.answering.wait()
                if hook.status == 200:
                    kept.append(request)
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.server_bind()
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True)
        self.port = self._server.server_port
        self.url = f"json://oncall:{PASSWORD}@127.0.0.1:{self.port}/hook"
        self.heartbeat_url = f"http://127.0.0.1:{self.port}/ping/{PASSWORD}"

    @property
    def titles(self):
        return [post["title"] for post in self.received]

    def up(self):
        self._server.server_activate()
        self._thread.start()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answering.set()
        if self._thread.is_alive():
            self._server.shutdown()
        self._server.server_close()


class Mailbox:
    def __init__(self):
        self.received, self._running = [], False
        self._controller = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self._controller.port}?from=churnwatch@example.com&to=oncall@example.com"

    async def handle_DATA(self, _server, _session, envelope):
        self.received.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def up(self):
        self._controller.start()
        self._running = True
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._running:
            self._controller.stop()
