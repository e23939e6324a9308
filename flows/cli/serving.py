"""The command that runs unattended."""

from typing import Annotated

import typer

from evalcore.config.file import load_config

from .common import ConfigOption


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the Prefect server that it starts.")] = 4200,
    name: Annotated[str, typer.Option(help="The deployments' name, to tell programmes apart.")] = "churnwatch",
    config: ConfigOption = None,
) -> None:
    """Run the schedules until stopped, catching up first.

    It uses the Prefect server at PREFECT_API_URL, or else starts one on 127.0.0.1. Ctrl-C or SIGTERM stops both.

    \b
    Examples:
      churnwatch serve
      PREFECT_API_URL=http://127.0.0.1:4200/api churnwatch serve --name europe
    """
    settings = load_config(config)
    from ..serving import serve as run

    run(settings, port=port, name=name)
