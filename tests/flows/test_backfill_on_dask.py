"""A backfill on two worker processes, beside the same backfill in one process."""

import logging
import os
import shutil
import signal

import pandas as pd
import pytest
from evalcore.flows.weekly import manual_backfill

from evalcore.jobs.monitor import backfill as job
from evalcore.rules.schedule import DAY, WEEK
from tests.flows.test_weekly import of_run, run
from tests.store.runs import assert_sound, contents
from tests.support.clusters import local_cluster
from tests.support.receivers import eventually
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("prefect_api", "no_pages")


@pytest.fixture(scope="module")
def client(lacking):
    with local_cluster(lacking, n_workers=2, silence_logs=logging.INFO) as cluster, cluster.get_client() as client:
        yield client


class Twins:
    """One team's files, with a store that one process fills and a store that the cluster fills."""

    def __init__(self, folder, address, weeks):
        self.team = Team(folder, customers=1500)
        self.team.add(f'[compare]\ndask_scheduler = "{address}"')
        self.first, self.last = self.team.deliver_past(weeks)
        self.state, self.other = folder / "state", folder / "other"
        shutil.copytree(self.state, self.other)

    def file(self, week):
        return self.team.folder / f"data/scores_{self.first + WEEK * week}.csv"

    def in_one_process(self, hour=6):
        """What the backfill did, and what its store then holds."""
        self._swap()
        done = job.backfill(self.team.programme, self.team.at(hour=hour), self.first, self.last)
        stored = self.stored()
        self._swap()
        return done, stored

    def on_dask(self, hour=6):
        return run(manual_backfill, self.team, self.team.at(hour=hour), self.first, self.last)

    def stored(self):
        """Every ledger row, and every frozen file's bytes."""
        held = contents(self.team.config)
        return held.rows, {name: (self.state / name).read_bytes() for name in held.files}

    def _swap(self):
        aside = self.state.rename(self.team.folder / "aside")
        self.other.rename(self.state)
        aside.rename(self.other)


def at_second_commit(monkeypatch, act):
    commits, record = [], job.record_past

    def recording(*arguments):
        commits.append(arguments)
        if len(commits) == 2:
            act()
        return record(*arguments)

    monkeypatch.setattr(job, "record_past", recording)


def test_two_workers_fill_the_store_as_one_process_does_and_no_record_holds_an_id(
    tmp_path, client, prefect_api, caplog
):
    twins = Twins(tmp_path, client.scheduler.address, weeks=9)
    broken, missing, unreadable = (twins.first + WEEK * week for week in (1, 3, 7))
    frame, whole = pd.read_csv(twins.file(1), dtype=str), twins.file(7).read_bytes()
    pd.concat([frame, frame.head(25)]).to_csv(twins.file(1), index=False)
    twins.file(3).unlink()
    twins.file(7).write_bytes(bytes(range(256)))
    riskiest = frame.sort_values("score", key=pd.to_numeric)["customer_id"].tail(60)
    opt_outs = pd.DataFrame({"customer_id": riskiest, "since": [twins.first - DAY, broken + DAY] * 30})
    opt_outs.to_csv(tmp_path / "optouts.csv", index=False)
    twins.team.edit("cap = 200", 'cap = 200\nexclude = { path = "optouts.csv", excluded_at = "since" }')

    done, expected = twins.in_one_process()
    assert (list(done.broken), list(done.unread), len(done.labels.scored)) == ([broken], [missing, unreadable], 3)
    with caplog.at_level(logging.INFO):
        failed = twins.on_dask()
    assert failed.is_failed() and f"{missing}, {unreadable} could not be read" in failed.message
    assert done.unread[missing] in failed.message
    assert twins.stored() == expected
    checks = twins.team.history().checks
    assert 0 < checks[0].barred <= 30 < checks[2].barred
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(executed) == 2 and all(executed.values())

    twins.file(7).write_bytes(whole)
    shutil.copy(twins.file(2), twins.file(3))
    stayer = pd.read_csv(twins.file(8), dtype=str).merge(frame, on="customer_id")["customer_id"][0]
    with (tmp_path / "data/cancellations.csv").open("a") as labels:
        labels.write(f"{stayer},{twins.first + DAY}T00:00:00Z\n")
    done, expected = twins.in_one_process(hour=8)
    assert (done.unread, done.labels.revised[0], unreadable in done.checked) == ({}, twins.first, True)
    repeated = twins.on_dask(hour=8)
    assert repeated.is_completed() and twins.stored() == expected

    records = [caplog.text, client.get_worker_logs(), client.get_scheduler_logs()]
    records.append(client.run_on_scheduler(lambda dask_scheduler: str(list(dask_scheduler.transition_log))))
    for state in (failed, repeated):
        eventually(lambda state=state: f"score-batch-{twins.first}" in str(of_run(prefect_api, "task_runs", state)))
        records += [of_run(prefect_api, kind, state) for kind in ("logs", "task_runs", "flow_runs", "artifacts")]
    text = str(records)
    assert f"prepare-batch-{broken}" in text
    assert not [customer for customer in frame["customer_id"] if customer in text]


def test_workers_that_do_not_find_the_store_say_so(tmp_path, client):
    twins = Twins(tmp_path, client.scheduler.address, weeks=1)
    client.run(lambda: os.environ.update(CHURNWATCH_FILES_URL=str(tmp_path / "elsewhere")))
    failed = twins.on_dask()
    client.run(lambda: os.environ.pop("CHURNWATCH_FILES_URL"))
    assert "A Dask worker does not find the store" in failed.message and twins.team.history().checks == ()


def test_a_variable_that_only_the_workers_lack_is_said_to_be_theirs(tmp_path, client, monkeypatch):
    twins = Twins(tmp_path, client.scheduler.address, weeks=1)
    twins.team.edit('path = "data/scores_{date}.csv"', 'query = "SELECT * FROM scores WHERE day = :date"')
    monkeypatch.setenv("CHURNWATCH_SOURCE_URL", "sqlite:///crm.db")
    assert "On a Dask worker: batches.query needs a database" in twins.on_dask().message


def test_a_killed_workers_batches_go_to_the_other(tmp_path, client, monkeypatch):
    twins = Twins(tmp_path, client.scheduler.address, weeks=6)
    _, expected = twins.in_one_process()
    victim = min(client.run(os.getpid).values())
    at_second_commit(monkeypatch, lambda: os.kill(victim, signal.SIGKILL))
    assert twins.on_dask().is_completed() and twins.stored() == expected
    assert victim not in client.run(os.getpid).values()


def test_losing_every_worker_is_a_clear_error_and_the_run_is_simply_repeated(tmp_path, client, monkeypatch):
    twins = Twins(tmp_path, client.scheduler.address, weeks=6)
    _, expected = twins.in_one_process()

    def lose_the_workers():
        client.cluster.scale(0)
        eventually(lambda: not client.nthreads())
        patch.setattr("evalcore.flows.cluster._WAIT_SECONDS", 0.2)

    with monkeypatch.context() as patch:
        patch.setattr("evalcore.flows.cluster._POLL_SECONDS", 0.1)
        at_second_commit(patch, lose_the_workers)
        failed = twins.on_dask()
    assert failed.is_failed() and "compare.dask_scheduler failed during prepare-batch-" in failed.message
    assert 2 <= len(twins.team.history().checks) < 6
    assert_sound(twins.team.config, twins.team.at())
    client.cluster.scale(1)
    assert twins.on_dask().is_completed() and twins.stored() == expected
