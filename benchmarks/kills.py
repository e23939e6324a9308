"""Kills check, evaluate and backfill at random moments, on SQLite and PostgreSQL, and inspects what is left.

    python -m benchmarks.kills [--kills 25] [--seed 0]

Any breach stops it with a traceback. A kill that comes after the job's end is inspected too, but not counted.
"""

import argparse
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from evalcore.errors import ChurnwatchError
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.store.database import DATABASE_URL
from tests.store.runs import Run, assert_sound, contents, run_job
from tests.support.postgres import running_server
from tests.support.team import Team


def checked_weeks(team, weeks):
    for _ in range(weeks):
        team.deliver()
        team.check()
        team.pass_week()


def passing_check(team):
    checked_weeks(team, 2)
    team.deliver()
    return check, team.config, team.at()


def pausing_check(team):
    checked_weeks(team, 2)
    team.deliver(fault="reversed_scores")
    return check, team.config, team.at()


def overdue_evaluate(team):
    checked_weeks(team, 6)
    team.deliver()
    team.check()
    return evaluate, team.config, team.at(hour=7)


def first_backfill(team):
    first, last = team.deliver_past(6)
    return backfill, team.config, team.at(), first, last


SCENARIOS = (passing_check, pausing_check, overdue_evaluate, first_backfill)


@contextmanager
def ledger_on(server, options=""):
    """Points the jobs at a new database of `server`, or leaves them on SQLite."""
    name = server and server.create(options)
    try:
        with patch.dict(os.environ, {DATABASE_URL: server.url(name) if server else ""}):
            yield name
    finally:
        if server:
            server.drop(name)


def kill_repeatedly(scenario, folder, server, kills, rng):
    """Until `kills` have landed mid-run. Counts them by how much of the run's work was stored."""
    team, state, saved = Team(folder, customers=1000, store=False), folder / "state", folder / "saved"
    with ledger_on(server) as template:
        team.create()
        job, config, now, *more = scenario(team)
        before = contents(config)
        shutil.copytree(state, saved)

        @contextmanager
        def fresh_run():
            shutil.rmtree(state)
            shutil.copytree(saved, state)
            with ledger_on(server, f"TEMPLATE {template}"):
                yield Run(run_job, job, config, now, *more).go()

        with fresh_run() as run:
            started = time.monotonic()
            assert not isinstance(run.outcome(), ChurnwatchError)
            duration = time.monotonic() - started
            after, undisturbed = contents(config), assert_sound(config, now)
        assert before.rows < after.rows

        counts = Counter()
        while counts.total() - counts["too late"] < kills:
            with fresh_run() as run:
                delay = rng.uniform(0, duration)
                time.sleep(delay)
                landed = run.kill()
                left, answer = contents(config), assert_sound(config, now)
                assert before <= left, "something stored was lost"
                assert left <= after, "something was stored that an undisturbed run does not store"
                assert not answer.open or answer == undisturbed, "another list"
                assert job is not check or left.rows in (before.rows, after.rows), "half a decision"
                run_job(job, config, now, *more)
                assert contents(config) == after, "the rerun ended elsewhere"
                assert assert_sound(config, now) == undisturbed
            stage = "nothing" if left == before else "all" if left == after else "part"
            counts[stage if landed else "too late"] += 1
            duration = duration if landed else (duration + delay) / 2
        return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=25, help="for each of the four jobs, on each database")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    outside = {name: "" for name in os.environ if name.startswith("CHURNWATCH_")}  # no real store or pager
    print("| Database | Job | Killed mid-run | Nothing stored | Part | All | Too late to count |")
    print("| --- " * 7 + "|")
    with (
        running_server() as postgres,
        patch.dict(os.environ, outside),
        patch.multiple(
            "evalcore.jobs.publish.after_commit", render_pages=lambda *_: None, render_drilldowns=lambda *_: None
        ),
    ):
        for database, server in [("SQLite", None), ("PostgreSQL", postgres)]:
            for scenario in SCENARIOS:
                with tempfile.TemporaryDirectory() as folder:
                    counts = kill_repeatedly(scenario, Path(folder), server, options.kills, rng)
                stages = [counts[stage] for stage in ("nothing", "part", "all")]
                cells = [database, scenario.__name__.replace("_", " "), sum(stages), *stages, counts["too late"]]
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
