"""An unattended run whose store has gone."""

import shutil

from evalcore.flows.context import simulated
from evalcore.flows.weekly import daily_evaluation, sunday_check

from tests.support.receivers import Webhook


def test_a_flow_with_no_store_fails_pages_and_makes_none(prefect_api, team, monkeypatch):
    team.deliver()
    shutil.rmtree(team.folder / "state")
    with Webhook().up() as hook:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", hook.url)
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", hook.heartbeat_url)
        for runs, flow in enumerate([sunday_check, daily_evaluation], 1):
            with simulated(team.at(), ()):
                assert flow(config=str(team.path), return_state=True).is_failed()
            assert len(hook.received) == runs
            assert "a volume may be missing" in hook.received[-1]["message"]
    assert hook.pings == []
    assert not (team.folder / "state").exists()
