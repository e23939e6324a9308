"""Kills, full disks, and a database that goes away."""

import os
import random
import shutil
import subprocess
import tempfile
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from unittest.mock import Mock

import pytest

from benchmarks.kills import SCENARIOS, first_backfill, kill_repeatedly, ledger_on, overdue_evaluate
from evalcore.errors import NoStore, StoreError
from evalcore.jobs.contact.decisions import pause
from evalcore.jobs.monitor import check as check_job
from evalcore.jobs.programme import Programme
from evalcore.store.database import DATABASE_URL
from evalcore.store.files import PARTIAL
from tests.store.runs import Run, assert_sound, contents, run_job
from tests.support.postgres import PASSWORD
from tests.support.team import Team


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_killed_run_leaves_a_sound_store_and_a_rerun_ends_as_if_undisturbed(scenario, server, tmp_path, no_pages):
    counts = kill_repeatedly(scenario, tmp_path, server, 2, random.Random(0))
    assert counts["nothing"] + counts["part"] + counts["all"] == 2


@pytest.mark.parametrize("fault", [None, "duplicate_rows"])
def test_a_check_stopped_just_after_its_commit_has_stored_all_and_sends_no_heartbeat(team, monkeypatch, fault):
    team.deliver(fault=fault)
    heartbeat = Mock()
    monkeypatch.setattr(check_job, "heartbeat", heartbeat)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(check_job, "publish", Mock(side_effect=KeyboardInterrupt))
        team.check()
    left = contents(team.config)
    assert assert_sound(team.config, team.at()).open == (fault is None)
    assert (len(team.messages()), heartbeat.call_count) == (int(fault is not None), 0)
    team.check(hour=7)
    assert (contents(team.config), heartbeat.call_count) == (left, 1)


def assert_refused_cleanly(team, before, error):
    assert isinstance(error, StoreError)
    assert "space" in str(error)
    assert contents(team.config).rows == before.rows
    assert not assert_sound(team.config, team.at()).open
    assert not list(team.folder.rglob(f"*{PARTIAL}"))


def test_a_run_that_meets_a_file_size_limit_stores_nothing_and_a_rerun_recovers(team, server):
    team.run_weeks(1)
    team.deliver()
    before = contents(team.config)
    limits = {0: "Cannot write", 10_000: "Cannot write"}
    if not server:  # room for the batch, and none for the ledger to grow
        limits[(team.folder / "state/ledger.sqlite").stat().st_size] = "The ledger cannot be used"
    for limit, said in limits.items():
        error = Run(run_job, check_job.check, team.config, team.at(), file_limit=limit).go().outcome()
        assert_refused_cleanly(team, before, error)
        assert said in str(error)
    assert team.check().open
    assert assert_sound(team.config, team.at()).open


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(prefix="churnwatch-disk-") as folder:
        line = ["mount", "-t", "tmpfs", "-o", "size=24m,mode=755", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(line, capture_output=True, check=False).returncode:
            pytest.skip("mounting a small filesystem needs root; the file-size limit covers this without it")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def cramped(server, small_disk, tmp_path, no_pages):
    """A team whose files and ledger are on the small disk."""
    team, space = Team(tmp_path / "cramped", customers=600, store=False), small_disk / "tablespace"
    team.edit('state_dir = "state"', f'state_dir = "{small_disk}/state"')
    if server:
        space.mkdir()
        server.hand_over(space)
        server.run(f"CREATE TABLESPACE small LOCATION '{space}'")
    with ledger_on(server, "TABLESPACE small"):
        team.create()
        yield team
    if server:
        server.run("DROP TABLESPACE small")


def refusals(disk, attempt):
    """Fills the disk, then frees a little more after each error of `attempt`, until it succeeds."""
    ballast = disk / "ballast"
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    for tries in count(1):
        try:
            attempt()
            return ballast.unlink()
        except StoreError as error:
            yield error
        assert not list(disk.rglob(f"*{PARTIAL}"))
        os.truncate(ballast, ballast.stat().st_size - int(8192 * 1.2**tries))


def test_on_a_really_full_disk_a_check_stores_all_or_nothing(cramped, small_disk):
    first, _ = cramped.deliver_past(1)
    check_job.check(cramped.programme, cramped.at(), first)
    cramped.deliver()
    before, causes = contents(cramped.config), set()
    for error in refusals(small_disk, cramped.check):
        assert_refused_cleanly(cramped, before, error)
        causes.add(str(error).split()[1])
    assert causes == {"write", "ledger"}  # first the batch found no room, then the ledger
    assert before <= contents(cramped.config)
    assert assert_sound(cramped.config, cramped.at()).open


@pytest.mark.parametrize("scenario", [overdue_evaluate, first_backfill])
def test_on_a_really_full_disk_scoring_loses_nothing_and_ends_as_if_undisturbed(
    scenario, cramped, small_disk, tmp_path
):
    with ledger_on(None):
        job, config, now, *more = scenario(Team(tmp_path / "roomy", customers=600))
        run_job(job, config, now, *more)
        undisturbed = Programme(config).history().scorecards, assert_sound(config, now)
    job, config, now, *more = scenario(cramped)
    kept = [contents(config)]
    for error in refusals(small_disk, lambda: run_job(job, config, now, *more)):
        assert "space" in str(error)
        assert assert_sound(config, now).open <= undisturbed[1].open
        kept.append(contents(config))
    assert len(kept) > 2
    assert all(earlier <= later for earlier, later in pairwise([*kept, contents(config)]))
    assert (Programme(config).history().scorecards, assert_sound(config, now)) == undisturbed


def test_a_server_that_crashes_mid_decision_keeps_none_of_it_and_a_rerun_recovers(
    postgres, tmp_path, no_pages, monkeypatch
):
    monkeypatch.setenv(DATABASE_URL, postgres.url(postgres.create()))
    team, conclude = Team(tmp_path, customers=600), check_job.conclude
    team.run_weeks(1)
    team.deliver()
    before = contents(team.config)
    try:
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="run again") as failure:
            patch.setattr(check_job, "conclude", lambda *given: (conclude(*given), postgres.stop())[0])
            team.check()
        with pytest.raises(StoreError, match="does not answer"):
            team.evaluate()
        answer = team.gate()
    finally:
        postgres.stop()
        postgres.start()
    assert (answer.open, answer.customers) == (False, ())
    assert "does not answer" in answer.reasons[0]
    assert PASSWORD not in f"{answer} {failure.value}"
    assert contents(team.config).rows == before.rows
    assert not team.gate().open
    assert team.check().open
    assert assert_sound(team.config, team.at()).open


def test_a_ledger_that_has_gone_is_not_replaced_by_an_empty_one(team, server, monkeypatch):
    team.deliver()
    team.check()
    released, file = team.gate(), team.folder / "state/ledger.sqlite"
    with monkeypatch.context() as patch:
        if server:
            patch.setenv(DATABASE_URL, server.url(server.create()))
        else:
            file.rename(team.folder / "away")
        with pytest.raises(StoreError, match="no ledger here, yet there are frozen files"):
            team.create()
        with pytest.raises(NoStore):
            team.gate()
    if not server:
        (team.folder / "away").replace(file)
    assert team.gate() == released
    assert released.open


def test_no_postgresql_ledger_is_started_beside_a_sqlite_one(postgres, tmp_path, no_pages, monkeypatch):
    team = Team(tmp_path, customers=600)
    pause(team.programme, team.at(), by="ana", reason="a drill")
    monkeypatch.setenv(DATABASE_URL, postgres.url(postgres.create()))
    team.deliver()
    with pytest.raises(StoreError, match=r"there is another at .*ledger\.sqlite"):
        team.create()
