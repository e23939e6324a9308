"""Times whole processes, and puts a store back as it was between runs."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

QUIET = {"NML_DISABLE_USAGE_LOGGING": "1", "DO_NOT_TRACK": "1"}
# A small parent of its own, because Linux counts the parent's memory into a child's peak.
_STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[2:]).returncode
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
open(sys.argv[1], "w").write(f"{seconds} {used.ru_maxrss} {used.ru_utime + used.ru_stime}")
sys.exit(code)
"""


@dataclass(frozen=True, order=True)
class Timed:
    seconds: float
    peak_mb: float
    output: str
    cpu_seconds: float | None = None  # user and system


def timed(command: Sequence[object], folder: Path, codes: Sequence[int] = (0,)) -> Timed:
    with tempfile.NamedTemporaryFile("r") as result:
        line = [sys.executable, "-c", _STOPWATCH, result.name, *map(str, command)]
        done = subprocess.run(line, cwd=folder, env=os.environ | QUIET, capture_output=True, text=True, check=False)
        if done.returncode not in codes or "will be tried on the next run" in done.stderr:
            raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        seconds, kilobytes, cpu_seconds = map(float, result.read().split())
    return Timed(seconds, kilobytes / 1e3, done.stdout, cpu_seconds)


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
    """Puts the folder back as it was, once the block ends."""
    with saved(state) as put_back:
        try:
            yield
        finally:
            put_back()


@contextmanager
def saved(state: Path) -> Iterator[Callable[[], None]]:
    """Yields a function that puts the folder back as it is now, or removes it if it is not there now."""

    def link_or_copy(source: str, target: str) -> None:
        """Frozen files never change, so they are linked and not copied."""
        os.link(source, target) if source.endswith(".parquet") else shutil.copy2(source, target)

    def put_back() -> None:
        shutil.rmtree(state, ignore_errors=True)
        if copy.exists():
            shutil.copytree(copy, state, copy_function=link_or_copy)

    copy = state.with_name(f"saved-{os.urandom(4).hex()}")
    if state.exists():
        shutil.copytree(state, copy, copy_function=link_or_copy)
    try:
        yield put_back
    finally:
        shutil.rmtree(copy, ignore_errors=True)
