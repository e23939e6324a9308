"""Runs jobs in processes of their own, and says what a store holds and whether it is sound."""

import multiprocessing
import os
import resource
import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from evalcore.errors import ChurnwatchError, NoStore
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish import after_commit as publish
from evalcore.store import schema
from evalcore.store.database import open_store
from evalcore.store.files import PARTIAL
from evalcore.store.frozen import frozen_files, is_whole, thaw_batch, thaw_outcomes

PATIENCE = 120

# Forked from a process that has done the imports, a run is at work from its first moment.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(
    [
        *(f"evalcore.jobs.{job}" for job in ("monitor.backfill", "monitor.check", "contact.gate", "admin.prune")),
        *("alembic.command", "filelock", "psycopg", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite"),
    ]
)


class Run:
    """`job(*arguments)` in another process, which waits for `go`. It renders no pages."""

    def __init__(self, job, *arguments, file_limit=None):
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(
            target=_work, args=(theirs, dict(os.environ), file_limit, job, arguments), daemon=True
        )
        self._process.start()
        theirs.close()
        self._receive()

    def go(self):
        self._pipe.send("go")
        return self

    def outcome(self):
        """What the job returned, or the ChurnwatchError that it raised."""
        outcome = self._receive()
        self._process.join(PATIENCE)
        return outcome

    def kill(self):
        """Whether the job was still at work."""
        self._process.kill()
        self._process.join(PATIENCE)
        try:
            self._pipe.recv()
        except (EOFError, OSError):
            assert self._process.exitcode == -9
            return True
        return False

    def _receive(self):
        assert self._pipe.poll(PATIENCE), "the run hangs"
        return self._pipe.recv()


def run_job(job, config, *arguments):
    """Runs a job on the config's programme, as a command does. A `Programme` cannot be sent to another process."""
    with Programme(config) as programme:
        return job(programme, *arguments)


def together(*runs):
    for run in runs:
        run.go()
    return [run.outcome() for run in runs]


def hold(config, name, held, entry):
    """Takes the named lock, or else the ledger's with `entry` uncommitted, and waits to be killed."""
    with open_store(config) as store, store.lock(name) if name else store.write() as ledger:
        if ledger:
            ledger.note(entry)
        held.touch()
        time.sleep(PATIENCE)


def _work(pipe, environment, file_limit, job, arguments):
    os.environ.clear()
    os.environ.update(environment)
    publish.render_pages = publish.render_drilldowns = lambda *_: None
    if file_limit is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    pipe.send("ready")
    pipe.recv()
    try:
        pipe.send(job(*arguments))
    except ChurnwatchError as error:
        pipe.send(error)


@dataclass(frozen=True)
class Contents:
    rows: frozenset  # of every table, each led by the table's name
    files: frozenset

    def __le__(self, other):
        return self.rows <= other.rows and self.files <= other.files


def contents(config):
    with open_store(config) as store:
        with store.engine.connect() as connection:
            tables = schema.metadata.tables.values()
            rows = frozenset((table.name, *row) for table in tables for row in connection.execute(sa.select(table)))
        return Contents(rows, frozenset(name for name in frozen_files(store.files) if not name.endswith(PARTIAL)))


def assert_sound(config, now):
    """What must hold after any failure. Returns the gate."""
    answer = gate(Programme(config), now)
    with open_store(config) as store, store.read() as ledger:
        history = ledger.history()
        assert len(history.releases) == len(history.released), "a second list"
        for check in history.checks:
            if check.batch_date >= history.pruned_before:
                assert len(ledger.list_ids(check.id)) == check.list_size, "a partial list"
                assert is_whole(thaw_batch, store.files, check.data_digest), "a torn batch"
                for card in ledger.revisions(check.id):
                    assert is_whole(thaw_outcomes, store.files, card.outcomes_digest), "torn outcomes"
    if answer.open:
        check = history.batches[answer.batch]
        assert any(permit.check_id == check.id for permit in history.permits), "open without a permit"
        assert not history.blocking(now), "open during an incident"
        assert len(answer.customers) == check.list_size - check.holdouts, "a partial list"
    return answer


def assert_closed(config, now):
    """The gate hands out nobody, whether it finds a store or not."""
    with suppress(NoStore):
        answer = gate(Programme(config), now)
        assert (answer.open, answer.customers) == (False, ())
