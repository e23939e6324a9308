import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from evalcore.errors import StoreError
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.records.facts import verbatim
from evalcore.rules.records.journal import AlertChange
from evalcore.rules.schedule import WEEK
from evalcore.store import engines
from evalcore.store.database import DATABASE_URL, open_store
from tests.store.runs import PATIENCE, Run, assert_sound, hold, run_job, together
from tests.support.team import Team

ENTRY = AlertChange(datetime(2026, 1, 4, tzinfo=UTC), "rule", True, verbatim(""))


def test_three_first_runs_of_one_sunday_at_once_make_one_store_and_one_list(team):
    team.deliver()
    results = together(*(Run(run_job, check, team.config, team.at()) for _ in range(3)))
    assert [(result.open, result.check.id) for result in results] == [(True, 1)] * 3
    history = team.history()
    assert (len(history.checks), len(history.permits), len(history.releases)) == (1, 1, 1)
    assert assert_sound(team.config, team.at()).open


def test_two_runs_of_a_broken_sunday_at_once_make_one_incident_and_one_message(team):
    team.run_weeks(1)
    team.deliver(fault="duplicate_rows")
    results = together(*(Run(run_job, check, team.config, team.at(hour=hour)) for hour in (6, 7)))
    assert [result.open for result in results] == [False, False]
    assert [incident.rule for incident in team.history().open_incidents] == ["broken_batch"]
    assert len(team.messages()) == 1


def test_two_runs_at_once_that_would_list_different_customers_release_one_list(team):
    team.deliver()
    wide = team.config
    team.edit("cap = 200", "cap = 10")
    results = together(Run(run_job, check, wide, team.at()), Run(run_job, check, team.config, team.at()))
    winner, loser = sorted((result.check for result in results), key=lambda stored: stored.id)
    assert winner.list_size != loser.list_size
    assert [release.check_id for release in team.history().releases] == [winner.id]
    assert "already_released" in [finding.code for finding in loser.findings]
    assert len(assert_sound(wide, team.at()).customers) == winner.list_size - winner.holdouts


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_three_late_sundays_in_any_order_release_only_this_weeks_list(team, order):
    first, _ = team.deliver_past(2)
    team.deliver()
    for step, week in enumerate(order):
        result = check(team.programme, team.at(hour=6 + step), first + WEEK * week)
        assert result.open == (week == 2)
        assert team.gate().open == (2 in order[: step + 1])
    history = team.history()
    assert [grant.batch_date for grant in (*history.permits, *history.releases)] == [team.sunday] * 2
    assert (len(history.checks), history.open_incidents, team.messages()) == (3, [], [])


def test_backfills_during_live_runs_leave_one_list_and_score_each_batch_once(team):
    first, _ = team.deliver_past(7)
    team.deliver()
    config, now = team.config, team.at()
    live, *_ = outcomes = together(
        Run(run_job, check, config, now),
        Run(run_job, evaluate, config, now),
        *(Run(run_job, backfill, config, now, first, team.sunday) for _ in range(2)),
    )
    assert not any(isinstance(outcome, Exception) for outcome in outcomes)
    history = team.history()
    assert [release.check_id for release in history.releases] == [live.check.id]
    assert [past.batch_date for past in history.checks if past.batch_date < team.sunday] == [
        first + WEEK * n for n in range(7)
    ]
    assert [(card.batch_date, card.revision) for card in history.scorecards.values()] == [
        (first + WEEK * n, 1) for n in range(3)
    ]
    assert assert_sound(config, now).open


@pytest.mark.parametrize("name", [None, "score"], ids=["the ledger's", "a named one"])
def test_a_lock_keeps_others_out_and_dies_with_its_process(team, name):
    held = team.folder / "held"

    def enter():
        with open_store(team.config) as store, store.lock(name) if name else store.write(), store.read() as ledger:
            return ledger.journal().journal

    holder = Run(hold, team.config, name, held, ENTRY).go()
    with ThreadPoolExecutor(1) as pool:
        try:
            deadline = time.monotonic() + PATIENCE
            while not held.exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            waiter = pool.submit(enter)
            with pytest.raises(TimeoutError):
                waiter.result(0.4)
            assert "no permit" in team.gate().reasons[0]  # the gate waits for no lock
        finally:
            assert holder.kill()
        assert waiter.result(PATIENCE) == ()


def test_a_writer_that_never_rests_does_not_starve_another(team):
    busy, done, turns = threading.Event(), threading.Event(), []

    def hog(store):
        while not done.is_set() and len(turns) < 100:
            with store.write():
                busy.set()
                turns.append(time.sleep(0.1))

    with open_store(team.config) as store, ThreadPoolExecutor(1) as pool:
        hogging = pool.submit(hog, store)
        busy.wait(PATIENCE)
        with store.write():
            done.set()
        hogging.result()
    assert len(turns) < 20


def test_a_ledger_that_stays_locked_is_reported_and_not_waited_for_forever(team, monkeypatch):
    team.deliver()
    monkeypatch.setattr(engines, "WAIT_SECONDS", 1)
    with open_store(team.config) as store, store.write():
        with pytest.raises(StoreError, match="Another run has held the ledger"):
            team.check()
        assert not team.gate().open
    assert team.check().open


def test_writers_take_turns_even_where_the_server_defaults_to_snapshots(postgres, tmp_path, monkeypatch):
    name = postgres.create()
    postgres.run(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    monkeypatch.setenv(DATABASE_URL, postgres.url(name))

    def note(store):
        with store.write() as ledger:
            ledger.note(ENTRY)
            time.sleep(0.1)

    with open_store(Team(tmp_path, customers=10).config) as store, ThreadPoolExecutor(3) as pool:
        list(pool.map(note, [store] * 3))
        with store.read() as ledger:
            assert ledger.journal().journal == (ENTRY,) * 3
