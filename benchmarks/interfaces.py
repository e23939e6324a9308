"""Times every command, flow and public function on one store."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from subprocess import PIPE, STDOUT

from benchmarks.customers import this_sunday
from benchmarks.timing import Timed, churnwatch, median_of, restored, timed
from evalcore.rules.schedule import WEEK
from tests.support.receivers import free_port

_IN_PROCESS = """
import json, os, sys, time
os.environ.update(PREFECT_HOME=sys.argv[1], PREFECT_LOGGING_LEVEL="ERROR")
from datetime import date
import evalcore
from evalcore.flows.compare import monthly_comparison
from evalcore.flows.weekly import daily_evaluation, manual_backfill, sunday_check
import prefect
prefect.flow(lambda: None, name="start-the-server")()
days, seconds = [date.fromisoformat(day) for day in sys.argv[2:]], {}
for name, call in {
    "flow: sunday_check": sunday_check,
    "flow: daily_evaluation": daily_evaluation,
    "flow: manual_backfill, 8 stored weeks": lambda: manual_backfill(*days),
    "flow: monthly_comparison": monthly_comparison,
    "Python: contact_list": evalcore.contact_list,
}.items():
    start = time.perf_counter()
    call()
    seconds[name] = time.perf_counter() - start
print(json.dumps(seconds))
"""


def interfaces(folder: Path) -> dict[str, Timed]:
    """Commands include their start. Flows run on an embedded server that is already up."""
    batch_date, state = this_sunday(), folder / "state"
    recent = (batch_date - 8 * WEEK, batch_date - WEEK)
    found = {"check": median_of(3, folder, "check")}
    with restored(state):
        churnwatch(folder, "check")
        churnwatch(folder, "evaluate")
        found["gate"] = median_of(5, folder, "gate", "--export", "list.csv")
        found["evaluate, nothing new"] = median_of(3, folder, "evaluate")
        for name, arguments in {
            "status": (),
            "history": (),
            "show": (recent[0],),
            "threshold": (),
            "effect": (),
            "report": (),
            "backfill, 8 stored weeks": recent,
            "replay, 8 weeks": recent,
            "compare": (),
            "pause": ("--by", "a"),
            "override": (1, "--by", "a", "--reason", "b"),
            "resume": (1, "--by", "a", "--cause", "b", "--fix", "c"),
            "approve": ("unversioned", "--by", "a"),
            "prune": ("--by", "a", "--days", 90),
        }.items():
            # Eight weeks are too few to compare on, and saying so exits 1.
            done = churnwatch(folder, name.partition(",")[0], *arguments, codes=(0, 1) if name == "compare" else (0,))
            found[name] = done
        found["rollback"] = _rollback(folder)
    with tempfile.TemporaryDirectory() as scratch, restored(state):
        sample = next(folder.glob(f"scores_{batch_date}.*"))
        found["init"] = churnwatch(folder, "init", sample, "--config", Path(scratch) / "new.toml")
        flows = json.loads(timed([sys.executable, "-c", _IN_PROCESS, scratch, *recent], folder).output)
        flows["serve, until it has caught up"] = _serve(folder, Path(scratch) / "serve")
    return found | {name: Timed(seconds, 0, "") for name, seconds in flows.items()}


def demo() -> Timed:
    with tempfile.TemporaryDirectory() as scratch:
        return churnwatch(Path(scratch), "demo")


def _rollback(folder: Path) -> Timed:
    """Another version can be approved only under a config that names a version column."""
    versioned, text = folder / "versioned.toml", (folder / "churnwatch.toml").read_text()
    versioned.write_text(text.replace("[batches]", '[batches]\nmodel_version = "model"'))
    churnwatch(folder, "approve", "v2", "--by", "a", "--config", versioned)
    return churnwatch(folder, "rollback", "--by", "a", "--config", versioned)


def _serve(folder: Path, home: Path) -> float:
    """From a new Prefect database to the end of the first run."""
    line, start = [sys.executable, "-m", "evalcore.flows.cli", "serve", "--port", str(free_port())], time.perf_counter()
    env = os.environ | {"PREFECT_HOME": str(home)}
    with subprocess.Popen(line, cwd=folder, env=env, stdout=PIPE, stderr=STDOUT, text=True) as serving:
        ended = next(said for said in serving.stdout if "Flow run" in said and "Finished in state" in said)
        seconds = time.perf_counter() - start
        serving.terminate()
        serving.communicate()
    if "Completed" not in ended:
        raise RuntimeError(ended)
    return seconds
