"""Times whole processes, and puts a store back as it was between runs."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

QUIET = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
# A small parent of its own, because Linux counts the parent's memory into a child's peak.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[2:]).returncode
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss}")
sys.exit(code)
"""


@dataclass(frozen=True, order=True)
class Timed:
    seconds: float
    peak_mb: float
    output: str


def timed(command: Sequence[object], folder: Path, codes: Sequence[int] = (0,)) -> Timed:
    with tempfile.NamedTemporaryFile("r") as result:
        line = [sys.executable, "-c", _STOPWATCH, result.name, *map(str, command)]
        done = subprocess.run(line, cwd=folder, env=os.environ | QUIET, capture_output=True, text=True, check=False)
        if done.returncode not in codes or "will be tried on the next run" in done.stderr:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        seconds, kilobytes = map(float, result.read().split())
    return Timed(seconds, kilobytes / 1e3, done.stdout)


def churnwatch(folder: Path, *arguments: object, codes: Sequence[int] = (0,)) -> Timed:
    return timed([Path(sys.executable).with_name("churnwatch"), *arguments], folder, codes)


def median_of(runs: int, folder: Path, *arguments: object) -> Timed:
    """Each run starts from the same store."""
    found = []
    for _ in range(runs):
        with restored(folder / "state"):
            found.append(churnwatch(folder, *arguments))
    return sorted(found)[runs // 2]


@contextmanager
def restored(state: Path) -> Iterator[None]:
    """Frozen files never change, so they are linked and not copied."""

    def keep(source: str, target: str) -> None:
        os.link(source, target) if source.endswith(".parquet") else shutil.copy2(source, target)

    saved, existed = state.with_name(f"saved-{os.urandom(4).hex()}"), state.exists()
    if existed:
        shutil.copytree(state, saved, copy_function=keep)
    try:
        yield
    finally:
        shutil.rmtree(state, ignore_errors=True)
        if existed:
            saved.rename(state)
