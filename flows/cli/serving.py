"""The commands that run until they are stopped."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evalcore.config.file import load_config

from .options import ConfigOption

CONSOLE_HOST, CONSOLE_PORT = "127.0.0.1", 8420

AllowHostOption = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="HOST", help="A further name by which the console is reached. Repeatable."),
]


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the Prefect server that it starts.")] = 4200,
    name: Annotated[str, typer.Option(help="The deployments' name, to tell programmes apart.")] = "churnwatch",
    with_console: Annotated[bool, typer.Option("--console/--no-console", help="Run the console too.")] = True,
    console_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help=f"Default: {CONSOLE_PORT}, and no console if that is taken.")
    ] = None,
    console_host: Annotated[str, typer.Option(help="The address that the console listens on.")] = CONSOLE_HOST,
    allowed_hosts: AllowHostOption = None,
    config: ConfigOption = None,
) -> None:
    """Run the schedules and the console until stopped, catching up first.

    It uses the Prefect server at PREFECT_API_URL, or else starts one on 127.0.0.1. Ctrl-C or SIGTERM stops all.

    \b
    Examples:
      churnwatch serve
      PREFECT_API_URL=http://127.0.0.1:4200/api churnwatch serve --name europe --console-port 8421
    """
    settings = load_config(config)
    from ..serving import ConsolePlace
    from ..serving import serve as run

    place = ConsolePlace(
        console_host, console_port or CONSOLE_PORT, allowed_hosts=allowed_hosts or [], required=bool(console_port)
    )
    run(settings, port=port, name=name, console=place if with_console else None)


def console(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = CONSOLE_PORT,
    host: Annotated[str, typer.Option(help="The address to listen on. Put TLS in front of any other.")] = CONSOLE_HOST,
    allowed_hosts: AllowHostOption = None,
    configs: Annotated[
        list[Path] | None,
        typer.Option("--config", metavar="PATH", help="As for other commands. Repeat it for several programmes."),
    ] = None,
) -> None:
    """Serve the live pages, the forms and the HTTP interface until stopped.

    Nobody gets in without a token from `churnwatch token create`.

    \b
    Examples:
      churnwatch console
      churnwatch console --config retail.toml --config mobile.toml --allow-host churn.example.com
    """
    settings = [load_config(path) for path in configs] if configs else [load_config()]
    from ..deployments import prefect_scheduler
    from ..web.server import Console

    server = Console(settings, host=host, port=port, allowed_hosts=allowed_hosts or [], scheduler=prefect_scheduler)
    advice = "Sign in with a token from `churnwatch token create`, and stop with Ctrl-C."
    print(f"churnwatch: The console is at {server.address} {advice}", file=sys.stderr, flush=True)
    server.run()
