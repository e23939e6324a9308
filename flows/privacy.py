"""Prefect's settings for keeping to this machine. They are in the environment, so servers and runs inherit them."""

import os

SETTINGS = {
    "DO_NOT_TRACK": "1",  # read when Prefect is imported
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",  # a server's own heartbeat, which DO_NOT_TRACK does not stop
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300",
}


def apply() -> None:
    """A variable that the user has set stays as it is."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
