"""With this folder on PYTHONPATH, every Python process records its use of the network and is refused the unlisted.

GUARD_PORTS lists the ports of 127.0.0.1 that may be reached. GUARD_LOG gets a line of JSON for each attempt.
"""

import json
import os
import sys

_LOOPBACK = ("127.0.0.1", "::1")
_ports = set(os.environ["GUARD_PORTS"].split())
_ports.add(os.environ.get("PREFECT__CONTROL_PORT"))  # a flow run's line to the process that started it
_log = os.open(os.environ["GUARD_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
_command = " ".join(sys.orig_argv[1:])


def _record(event, host, port, allowed):
    line = {"event": event, "host": host, "port": port, "allowed": allowed, "command": _command}
    os.write(_log, f"{json.dumps(line, default=str)}\n".encode())
    if not allowed:
        raise PermissionError(f"The guard refused {event} for {host}:{port}")


def _watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg") and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
        _record(event, host, port, host in _LOOPBACK and str(port) in _ports)
    elif event == "socket.bind" and isinstance(arguments[1], tuple):
        _record(event, *arguments[1][:2], arguments[1][0] in _LOOPBACK)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0].decode() if isinstance(arguments[0], bytes) else arguments[0]
        if host not in _LOOPBACK:
            _record(event, host, None, False)


sys.modules["uvloop"] = None  # its sockets raise no audit events
sys.addaudithook(_watch)
