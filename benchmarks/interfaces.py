"""Times every feature through each interface that it has: command, flow, HTTP, form and Python.

    python -m benchmarks.interfaces WORK [--customers 5000 1000000] [--weeks 14] [--against OTHER/.venv/bin/churnwatch]

The stores are built in WORK once, and put back as they were after each run. With `--against`, that checkout builds
stores of its own, and the rows that version 0.1.0 has are timed on both in turn. Commands include their start.
`compare` needs 14 weeks, and so does the effect at 90 days. Kinds of source are timed by `benchmarks.ways_in`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from subprocess import PIPE, STDOUT
from unittest.mock import patch

from benchmarks import stores
from benchmarks.customers import this_sunday
from benchmarks.routes import routes
from benchmarks.timing import Timed, churnwatch, restored, saved, timed
from evalcore.rules.schedule import WEEK
from tests.support.receivers import Webhook, free_port

OWN_COMMAND = Path(sys.executable).with_name("churnwatch")
_STORES = ("state", "empty")  # the folders that a timed command may change
_BY = ("--by", "ana")


@dataclass(frozen=True)
class Checkout:
    """A `churnwatch` command, the folder of its programme, and the runs of each row so far."""

    command: Path
    folder: Path
    runs: dict[str, list[Timed]] = field(default_factory=lambda: defaultdict(list))

    def medians(self) -> dict[str, Timed]:
        """Each row's middle run, or the quicker of the two in the middle."""
        return {name: sorted(runs)[(len(runs) - 1) // 2] for name, runs in self.runs.items()}


@dataclass(frozen=True)
class Stopwatch:
    """Times each row on its checkouts in turn. A row starts from the store that the row before it left."""

    checkouts: Sequence[Checkout]  # this one first
    repeats: int
    patience: float  # a row that has taken this many seconds on one checkout is not repeated

    @property
    def folder(self) -> Path:
        return self.checkouts[0].folder

    def alone(self) -> "Stopwatch":
        """For rows that the other checkout lacks."""
        return Stopwatch(self.checkouts[:1], self.repeats, self.patience)

    def command(self, name: str, *arguments: object, codes: Sequence[int] = (0,)) -> None:
        """Times the command that `name` is, up to its comma."""
        words = [*name.partition(",")[0].split(), *arguments]
        self.repeat(lambda checkout: {name: timed([checkout.command, *words], checkout.folder, codes)})

    def in_process(self, group: str) -> None:
        """Times a group of `benchmarks/in_process.py`."""

        def run(checkout: Checkout) -> dict[str, Timed]:
            script = Path(__file__).with_name("in_process.py")
            done = timed([checkout.command.with_name("python"), "-P", script, group, *_recent()], checkout.folder)
            timings = json.loads(done.output.splitlines()[-1])
            return {name: Timed(seconds, 0, "", cpu_seconds) for name, (seconds, cpu_seconds) in timings.items()}

        self.repeat(run)

    def untimed(self, *arguments: object) -> None:
        for checkout in self.checkouts:
            timed([checkout.command, *arguments], checkout.folder)

    def repeat(self, run: Callable[[Checkout], dict[str, Timed]]) -> None:
        """Every repeat starts from the same stores."""
        with ExitStack() as stack:
            put_backs = [stack.enter_context(saved(store)) for store in self._stores()]
            start = time.perf_counter()
            for repeat in range(self.repeats):
                for put_back in put_backs if repeat else ():
                    put_back()
                for checkout in self.checkouts:
                    for name, timing in run(checkout).items():
                        checkout.runs[name].append(timing)
                if time.perf_counter() - start > self.patience * len(self.checkouts):
                    break

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Puts the stores back once the block ends."""
        with ExitStack() as stack:
            for store in self._stores():
                stack.enter_context(restored(store))
            yield

    def _stores(self) -> list[Path]:
        return [checkout.folder / name for checkout in self.checkouts for name in _STORES]


def released_commands(watch: Stopwatch) -> None:
    """The commands of version 0.1.0, and its Python call."""
    first, last = _recent()
    watch.command("check")
    watch.untimed("evaluate")
    watch.command("gate", "--export", "list.csv")
    watch.in_process("released-python")
    for name in ("evaluate, nothing new", "status", "history", "threshold", "effect", "report"):
        watch.command(name)
    watch.command("show", first)
    watch.command("backfill, 8 stored weeks", first, last)
    watch.command("replay, 8 weeks", first, last)
    watch.command("compare", codes=(0, 1))  # saying that there is too little history exits 1
    watch.command("pause", *_BY)
    watch.command("override", 1, *_BY, "--reason", "A test")
    watch.command("resume", 1, *_BY, "--cause", "A test", "--fix", "It is over")
    watch.command("approve", "unversioned", *_BY)
    with ExitStack() as stack:  # another version can be approved only while the config names a version column
        for checkout in watch.checkouts:
            stack.enter_context(stores.variant(checkout.folder, stores.VERSIONED))
        watch.untimed("approve", "v2", *_BY)
        watch.command("rollback", *_BY)
    watch.command("prune", *_BY, "--days", 90)
    watch.repeat(_init)


def new_commands(watch: Stopwatch) -> None:
    watch = watch.alone()
    watch.untimed("check")
    watch.command("gate --json")
    watch.command("why", _listed_customer(watch))
    watch.command("threshold, what if", "--cost", 15)
    watch.command("status --prometheus")
    watch.command("summary")
    with Webhook() as hook, patch.dict(os.environ, CHURNWATCH_SUMMARY_URLS=hook.up().url):
        watch.command("summary --send")
    watch.command("token create", "ana", "--role", "viewer")
    watch.command("token list")
    watch.command("token revoke", "ana")
    watch.command("restored", *_BY, "--waive", "A test")
    watch.command("claim")
    watch.command("create", "--config", "empty.toml")
    watch.command("backfill, 8 weeks into an empty store", *_recent(), "--config", "empty.toml")


def contact_rules(watch: Stopwatch) -> None:
    """With an exclusion column, an opt-out list, contact columns, group thresholds, own values and a partner."""
    watch = watch.alone()
    with stores.variant(watch.folder, stores.EVERY_CONTACT_RULE):
        watch.command("check, every contact rule")
        watch.untimed("evaluate")
        watch.command("gate, every contact rule", "--export", "list.csv")
        watch.command("why, every contact rule", _listed_customer(watch))
        for command in ("evaluate", "threshold", "effect"):
            watch.command(f"{command}, every contact rule")


def ranks(watch: Stopwatch) -> None:
    watch, (first, _) = watch.alone(), _recent()
    with stores.variant(watch.folder, stores.RANKS):
        watch.untimed("create")
        watch.command("backfill, 4 weeks of ranks", first, first + 3 * WEEK)
        watch.command("threshold, 4 weeks of ranks")
        watch.command("check, ranks")


def python(watch: Stopwatch) -> None:
    watch.alone().untimed("check")
    watch.alone().in_process("python")


def http(watch: Stopwatch) -> None:
    """A request is quick, so there are two more rounds than repeats."""
    watch.checkouts[0].runs.update(routes(watch.folder, watch.repeats + 2))


def flows(watch: Stopwatch) -> None:
    watch.in_process("flows")


def serve(watch: Stopwatch) -> None:
    watch.repeat(_serve)


GROUPS = {
    "released": released_commands,
    "new": new_commands,
    "rules": contact_rules,
    "ranks": ranks,
    "python": python,
    "http": http,
    "flows": flows,
    "serve": serve,
}


def measure(watch: Stopwatch, groups: Sequence[str]) -> None:
    """Runs each group from the stores as they were built."""
    with patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("CHURNWATCH_") or name == "PREFECT_API_URL"]:
            del os.environ[name]  # no timing may reach a real ledger, pager or Prefect server
        stores.add_neighbours(watch.folder)
        for group in groups:
            start = time.perf_counter()
            with watch.undone():
                GROUPS[group](watch)
            print(f"{watch.folder.name}: {group} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


def _recent() -> tuple[date, date]:
    """The first and last of the eight batch dates before the current one."""
    return this_sunday() - 8 * WEEK, this_sunday() - WEEK


def _listed_customer(watch: Stopwatch) -> str:
    return json.loads(churnwatch(watch.folder, "gate", "--json").output)["customers"][0]


def _init(checkout: Checkout) -> dict[str, Timed]:
    sample = checkout.folder / f"scores_{this_sunday()}.parquet"
    with tempfile.TemporaryDirectory() as scratch:
        return {"init": timed([checkout.command, "init", sample], Path(scratch))}


def _serve(checkout: Checkout) -> dict[str, Timed]:
    """From a new Prefect database to the end of the first run."""
    line = [checkout.command, "serve", "--port", str(free_port())]
    if checkout.command == OWN_COMMAND:
        line += ["--console-port", str(free_port())]
    with tempfile.TemporaryDirectory() as home:
        env, start = os.environ | {"PREFECT_HOME": home}, time.perf_counter()
        with subprocess.Popen(line, cwd=checkout.folder, env=env, stdout=PIPE, stderr=STDOUT, text=True) as serving:
            endings = (said for said in serving.stdout if "Flow run" in said and "Finished in state" in said)
            ended = next(endings, "`serve` stopped before its first run had ended.")
            seconds = time.perf_counter() - start
            serving.terminate()
            serving.communicate()
    if "Completed" not in ended:
        raise RuntimeError(ended)
    return {"serve, until it has caught up": Timed(seconds, 0, "")}


def table(results: dict[str, Sequence[Checkout]], *, cpu: bool) -> Iterator[str]:
    """A column of seconds for each store, and beside it the other checkout's and the ratio of ours to those."""

    def seconds(timing: Timed) -> float:
        return timing.cpu_seconds if cpu and timing.cpu_seconds is not None else timing.seconds

    medians = {title: [checkout.medians() for checkout in checkouts] for title, checkouts in results.items()}
    header = ["CPU seconds" if cpu else "Seconds"]
    for title, (_, *others) in medians.items():
        header += [title, *["Other", "Ratio"] * len(others)]
    yield f"| {' | '.join(header)} | Peak MB |"
    yield "| --- " * (len(header) + 1) + "|"
    for name in next(iter(medians.values()))[0]:
        cells = [name]
        for ours, *others in medians.values():
            cells.append(f"{seconds(ours[name]):.3f}")
            for theirs in others:
                if name in theirs:
                    cells += [f"{seconds(theirs[name]):.3f}", f"{seconds(ours[name]) / seconds(theirs[name]):.2f}"]
                else:
                    cells += ["", ""]
        peak = max(ours[name].peak_mb for ours, *_ in medians.values())
        yield f"| {' | '.join(cells)} | {f'{peak:,.0f}' if peak else ''} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--customers", type=int, nargs="+", default=[5_000, 1_000_000])
    parser.add_argument("--weeks", type=int, nargs="+", default=[14], help="of stored history, 8 or more")
    parser.add_argument("--against", type=Path, metavar="COMMAND", help="another checkout's .venv/bin/churnwatch")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--repeats", type=int, default=3, help="a row is the median of up to this many runs")
    parser.add_argument("--patience", type=float, default=4, help="seconds after which a row is not repeated")
    parser.add_argument("--cpu", action="store_true", help="show CPU seconds, but for HTTP and `serve`")
    parser.add_argument("--build-only", action="store_true", help="build the stores, which needs no quiet machine")
    options = parser.parse_args()
    if min(options.weeks) < 8 or options.repeats < 1:
        parser.error("give 8 or more --weeks, and 1 or more --repeats")
    work, results = options.work.absolute(), {}
    for rows in options.customers:
        for weeks in options.weeks:
            checkouts = [Checkout(OWN_COMMAND, stores.programme(work, rows, weeks))]
            if options.against:
                other = options.against.absolute()
                checkouts.append(Checkout(other, stores.programme_of(other, work, rows, weeks)))
            measure(Stopwatch(checkouts, options.repeats, options.patience), () if options.build_only else options.only)
            results[f"{rows:,} × {weeks}"] = checkouts
    if not options.build_only:
        print(*table(results, cpu=options.cpu), sep="\n")


if __name__ == "__main__":
    main()
