"""Plays the demo's story through the real flows, on Prefect's embedded server and a simulated clock."""

import logging
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from datetime import datetime
from pathlib import Path

from evalcore.config.schema import Config
from evalcore.config.values import expand_home
from evalcore.errors import ChurnwatchError, UsageError
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish import deliver
from evalcore.jobs.publish.report import report
from evalcore.simulation import story
from evalcore.store.database import create_store

from . import context, privacy

_MARK = ".churnwatch-demo"
_OWN = ("data", "state", "churnwatch.toml")


def run_demo(folder: Path, now: datetime) -> str:
    """Returns where the index is. It clears this process's settings, so that no real ledger or pager is reached."""
    config = _fresh_folder(expand_home(folder).absolute())
    for name in [name for name in os.environ if name.startswith(("CHURNWATCH_", "PREFECT_"))]:
        del os.environ[name]
    create_store(config)
    privacy.apply()
    deliver.log.setLevel(logging.ERROR)  # the demo pages nobody, on purpose
    # Prefect also reads settings from the working folder, so that changes too.
    with tempfile.TemporaryDirectory(prefix="churnwatch-demo-", ignore_cleanup_errors=True) as home, chdir(home):
        os.environ.update(PREFECT_HOME=home, PREFECT_LOGGING_LEVEL="WARNING", PREFECT_SERVER_EPHEMERAL_ENABLED="true")
        _tell(f"Starting Prefect, then playing {story.WEEKS} weeks in {config.file.parent}")
        from .compare import monthly_comparison
        from .weekly import daily_evaluation, sunday_check

        runs = story.Runs(_at(sunday_check), _at(daily_evaluation), _at(monthly_comparison))
        with Programme(config) as programme:
            story.play(programme, now, runs, _tell)
        _stop_embedded_server()
    with Programme(config) as programme:
        threshold(programme, now)
        effect(programme, now)
        replay(programme, now, story.first_batch_date(config, now), now.date())
        index = report(programme, now)
    option = f"--config {shlex.quote(str(config.file))}"
    _tell(f"Try it: churnwatch status {option}")
    _tell("To open the console, make a token to sign in with, and start it:")
    _tell(f"  churnwatch token create demo --role operator {option}")
    _tell(f"  churnwatch console {option}")
    return index


def _at(flow: Callable[[str], object]) -> story.Run:
    def run(config: Config, moment: datetime) -> object:
        # The pages are rendered once, at the end.
        with context.simulated(moment, skip={"render-reports", "drill-down"}):
            return flow(str(config.file))

    return run


def _stop_embedded_server() -> None:
    """Before its database is removed, and once its workers have sent it all they hold."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.server.api.server import SubprocessASGIServer

    APILogWorker.drain_all()
    EventsWorker.drain_all()
    server = SubprocessASGIServer()
    if server.server_process:
        # Its database is thrown away, and a polite stop prints a traceback for each task that it has to cancel.
        server.server_process.kill()
    server.stop()


def _fresh_folder(folder: Path) -> Config:
    """An earlier demo is replaced. Nothing else ever is."""
    taken = [name for name in _OWN if (folder / name).exists()]
    if taken and not (folder / _MARK).exists():
        raise UsageError(f"{folder} already holds {taken[0]}, and is not an earlier demo. Give --dir a new folder.")
    try:
        for path in (folder / name for name in taken):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _MARK).write_text("`churnwatch demo` replaces data/, state/ and churnwatch.toml in this folder.\n")
        return story.set_up(folder)
    except OSError as error:
        raise ChurnwatchError(f"Cannot write to {folder}: {error.strerror}. Give --dir another folder.") from None


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
