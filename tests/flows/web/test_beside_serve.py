"""The console that `serve` runs in a thread."""

import httpx
import pytest
from evalcore.flows.serving import ConsolePlace, _console
from evalcore.flows.web.server import CannotListen

from tests.support.receivers import free_port


def test_a_second_serve_goes_on_without_a_console_unless_its_port_was_asked_for(desk, capsys):
    port = free_port()
    by_default, asked_for = (ConsolePlace("127.0.0.1", port, [], required=required) for required in (False, True))
    with _console(desk.config, by_default):
        with _console(desk.config, by_default):
            assert "--console-port" in capsys.readouterr().err
        with pytest.raises(CannotListen), _console(desk.config, asked_for):
            pass
        assert httpx.get(f"http://127.0.0.1:{port}/api/gate", trust_env=False, timeout=60).status_code == 401
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False)
