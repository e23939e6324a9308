"""The real flows, in this process, on a simulated clock and a real Prefect server."""

import logging
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
from evalcore.flows.compare import monthly_comparison
from evalcore.flows.context import simulated
from evalcore.flows.schedules import crons_of
from evalcore.flows.weekly import daily_evaluation, manual_backfill, sunday_check
from prefect.server.schemas.schedules import CronSchedule

from evalcore.jobs.contact.gate import gate
from evalcore.rules.schedule import DAY, WEEK, Schedule
from evalcore.sources.batches import read_batch
from tests.support.receivers import PASSWORD, Webhook, eventually
from tests.support.team import Team

pytestmark = pytest.mark.usefixtures("prefect_api", "no_pages")
FAILED = "churnwatch: Review: A scheduled run failed"


@pytest.fixture
def hook(monkeypatch):
    with Webhook().up() as hook:
        monkeypatch.setenv("CHURNWATCH_NOTIFY_URLS", hook.url)
        monkeypatch.setenv("CHURNWATCH_HEARTBEAT_URL", hook.heartbeat_url)
        yield hook


def run(flow, team, now, *days, skip=()):
    with simulated(now, skip):
        return flow(*days, config=str(team.path), return_state=True)


def of_run(api, what, state):
    """What the server has of one flow run."""
    run_id = {"any_": [str(state.state_details.flow_run_id)]}
    body = {"logs": {"flow_run_id": run_id}} if what == "logs" else {"flow_runs": {"id": run_id}}
    return api.post(f"/{what}/filter", json=body).json()


def test_importing_any_flow_module_sets_privacy_first_and_keeps_the_users_choice():
    code = "import os, sys, evalcore.flows; print('prefect' in sys.modules, *map(os.getenv, sys.argv[1:]))"
    names = ["DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED", "PREFECT_SERVER_UI_ENABLED"]
    shown = subprocess.check_output([sys.executable, "-c", code, *names], env={names[2]: "true"}, text=True)
    assert shown == "False 1 false true\n"


def test_a_check_runs_named_tasks_releases_the_list_and_leaves_a_summary(team, hook, prefect_api):
    team.deliver()
    state = run(sunday_check, team, team.at(), skip={"render-reports", "drill-down"})
    assert team.gate().open
    assert (hook.received, len(hook.pings)) == ([], 1)
    tasks = eventually(lambda: len(found := of_run(prefect_api, "task_runs", state)) >= 3 and found)
    assert {each["name"].rpartition("-")[0] for each in tasks} == {"read-batch", "decide", "deliver-messages"}
    (artifact,) = of_run(prefect_api, "artifacts", state)
    assert artifact["key"] == "sunday-check"
    assert artifact["data"].startswith("## Contact is open\n\n    Batch 2026-01-04: 2,000 customers")


def test_a_pause_is_a_successful_run(team, hook):
    team.deliver(fault="blank_column")
    state = run(sunday_check, team, team.at())
    assert state.is_completed()
    assert state.result().headline == "Contact is paused"
    assert hook.titles == ["churnwatch: Contact paused, incident 1: The batch is broken"]


def test_a_late_batch_is_waited_for_and_judged_at_the_time_of_the_try_that_finds_it(team, hook):
    assert run(sunday_check, team, team.at(hour=6)).result().headline == "Waiting for the batch of 2026-01-04"
    assert (hook.received, hook.pings, team.gate().open) == ([], [], False)
    team.deliver()
    run(sunday_check, team, team.at(hour=11))
    assert [release.at for release in team.history().releases] == [team.at(hour=11)]


def test_a_batch_still_absent_at_the_last_try_pages_once_and_is_picked_up_on_monday(team, hook):
    team.run_weeks(1)
    assert [run(sunday_check, team, team.at(hour=hour)).is_failed() for hour in (22, 23, 23)] == [False, True, True]
    assert hook.titles == [FAILED]
    assert f"The sunday-check run failed: {team.folder}/data/scores_2026-01-11.csv is" in hook.received[0]["message"]
    team.deliver()
    assert run(daily_evaluation, team, team.at(1, 5)).result().headline == "Contact is open"
    assert hook.titles == [FAILED, FAILED.replace("Review", "Cleared")]


def test_a_read_that_fails_twice_is_retried(team, hook, monkeypatch):
    faults = [ConnectionResetError(), ConnectionResetError()]

    def flaky(*arguments):
        if faults:
            raise faults.pop()
        return read_batch(*arguments)

    team.deliver()
    monkeypatch.setattr("evalcore.sources.batches.read_batch", flaky)
    assert run(sunday_check, team, team.at()).result().headline == "Contact is open"
    assert (faults, hook.received) == ([], [])


@pytest.mark.parametrize(
    "place", ["evalcore.jobs.monitor.check.take_in", "evalcore.jobs.monitor.check.require_batch_date"]
)
def test_an_unexpected_error_in_a_task_or_outside_one_reaches_nobody_but_as_its_type(
    place, team, hook, monkeypatch, caplog, prefect_api
):
    def broken(*_, **__):
        raise KeyError(PASSWORD)

    team.deliver()
    monkeypatch.setattr(place, broken)
    with caplog.at_level(logging.INFO):
        state = run(sunday_check, team, team.at())
    assert state.is_failed()
    logs = eventually(lambda: "Hook '_page' finished" in (text := str(of_run(prefect_api, "logs", state))) and text)
    for text in (logs, state.message, caplog.text, hook.received[0]["message"]):
        assert "KeyError at test_weekly.py" in text
        assert PASSWORD not in text
    assert (hook.titles, hook.pings) == ([FAILED], [])


def test_a_source_database_that_is_down_pages_without_its_password(team, hook, monkeypatch, caplog):
    team.edit('path = "data/scores_{date}.csv"', 'query = "SELECT * FROM scores WHERE day = :date"')
    with Webhook() as down, caplog.at_level(logging.INFO):
        monkeypatch.setenv("CHURNWATCH_SOURCE_URL", f"postgresql://me:{PASSWORD}@127.0.0.1:{down.port}/crm")
        state = run(sunday_check, team, team.at())
    assert (state.is_failed(), hook.titles) == (True, [FAILED])
    assert PASSWORD not in state.message + caplog.text + str(hook.received)


def test_ctrl_c_pages_nobody(team, hook, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("evalcore.jobs.monitor.check.require_batch_date", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(sunday_check, team, team.at())
    assert hook.received == []


def test_every_flow_fails_and_pages_when_the_store_is_gone(team, hook):
    team.deliver()
    shutil.rmtree(team.folder / "state")
    flows = {sunday_check: (), daily_evaluation: (), monthly_comparison: (), manual_backfill: (team.sunday,) * 2}
    assert [run(flow, team, team.at(), *days).is_failed() for flow, days in flows.items()] == [True] * 4
    assert hook.titles == [f"churnwatch: The {flow.name} run failed" for flow in flows]
    assert all(page["type"] == "failure" and "churnwatch create" in page["message"] for page in hook.received)
    assert (hook.pings, (team.folder / "state").exists()) == ([], False)


def test_a_broken_config_and_a_broken_ledger_both_page(team, hook):
    team.deliver()
    (team.folder / "state" / "ledger.sqlite").write_text("This is no database. " * 100)
    assert run(sunday_check, team, team.at()).is_failed()
    now = team.at()
    team.edit("cap = 200", "cap = 0")
    assert run(daily_evaluation, team, now).is_failed()
    assert hook.titles == [f"churnwatch: The {flow} run failed" for flow in ("sunday-check", "daily-evaluation")]
    assert "file is not a database" in hook.received[0]["message"]
    assert "contact.cap = 0" in hook.received[1]["message"]


@pytest.mark.parametrize("late_runs", [(sunday_check, daily_evaluation), (daily_evaluation, sunday_check)])
def test_after_an_outage_late_runs_measure_the_missed_sundays_in_order_and_release_only_this_weeks(late_runs, team):
    team.run_weeks(2)
    team.deliver_past(3)
    team.deliver()
    for flow in late_runs * 2:
        assert run(flow, team, team.at(2)).is_completed()
    history, weeks = team.history(), [date(2026, 1, 4) + WEEK * n for n in range(6)]
    assert [(check.batch_date, check.live) for check in history.checks] == [
        (day, day not in weeks[2:5]) for day in weeks
    ]
    assert list(history.released) == [*weeks[:2], weeks[5]]
    assert [card.batch_date for card in history.scorecards.values()] == weeks[:1]
    assert team.gate(2).open


def test_a_sunday_that_never_came_and_a_dead_label_feed_do_not_keep_this_weeks_list_back(team):
    team.run_weeks(1)
    team.deliver_past(2)
    team.deliver()
    for name in ("scores_2026-01-11.csv", "complete_through.txt"):
        (team.folder / "data" / name).unlink()
    summary = run(sunday_check, team, team.at()).result()
    assert summary.headline == "Contact is open"
    assert {"Missed, now measured: 2026-01-18", "Missed, and not readable: 2026-01-11"} <= set(summary.lines)


def test_an_old_file_under_a_fixed_name_is_not_released_as_this_weeks(team):
    team.edit("scores_{date}.csv", "scores.csv")
    path = team.folder / "data" / "scores.csv"
    team.deliver()
    path.with_name(f"scores_{team.sunday}.csv").rename(path)
    team.pass_week()
    assert run(sunday_check, team, team.at()).result().headline == "Waiting for the batch of 2026-01-11"
    os.utime(path, (team.at(-1, 22).timestamp(),) * 2)
    assert run(sunday_check, team, team.at(hour=7)).result().headline == "Contact is open"


def test_the_daily_run_leaves_sunday_to_the_check_and_alerts_on_monday(team, hook):
    team.run_weeks(1)
    team.deliver()
    assert run(daily_evaluation, team, team.at(0, 5)).result().headline == "Contact is closed until today's check"
    (team.folder / "data" / f"scores_{team.sunday}.csv").unlink()
    assert run(daily_evaluation, team, team.at(1, 5)).is_completed()
    assert hook.titles == ["churnwatch: Review: A batch was missed"]


def test_a_backfill_only_measures_even_when_it_fails(team, hook):
    first, last = team.deliver_past(3)
    assert run(manual_backfill, team, team.at(), first, last).result().headline == "Batches backfilled: 3"
    assert (hook.received, hook.pings) == ([], [])
    journal = team.history().journal
    assert run(manual_backfill, team, team.at(), first - WEEK, last).is_failed()
    assert hook.titles == ["churnwatch: The manual-backfill run failed"]
    assert (team.history().journal, team.history().permits) == (journal, ())


@pytest.mark.parametrize(
    ("zone", "sunday", "first_try", "last_try", "week_ends"),
    [
        ("America/New_York", "2026-03-08", "2026-03-08T10", "2026-03-09T03", "2026-03-15T04"),
        ("America/New_York", "2026-11-01", "2026-11-01T11", "2026-11-02T04", "2026-11-08T05"),
        ("Asia/Shanghai", "2026-06-07", "2026-06-06T22", "2026-06-07T15", "2026-06-13T16"),
    ],
)
def test_clock_changes_and_a_sunday_that_is_saturday_in_utc(zone, sunday, first_try, last_try, week_ends, tmp_path):
    sunday = date.fromisoformat(sunday)
    first_try, last_try, week_ends = (datetime.fromisoformat(f"{at}:00Z") for at in (first_try, last_try, week_ends))

    def starts_of(flow):
        schedule = CronSchedule(cron=crons_of(Schedule(UTC))[flow.name], timezone=zone)
        starts = schedule._get_dates_generator(n=50, start=first_try - DAY, end=first_try + DAY)
        return [datetime.fromtimestamp(at.timestamp(), UTC) for at in starts]  # plain datetimes, as the clock gives

    tries, evaluations = starts_of(sunday_check), starts_of(daily_evaluation)
    assert (len(set(tries)), tries[0], tries[-1]) == (18, first_try, last_try)
    assert evaluations[-2:] == [first_try - DAY / 24, first_try - DAY / 24 + DAY]

    team = Team(tmp_path, start=sunday, timezone=zone)
    assert [run(sunday_check, team, at).is_failed() for at in (tries[0], *tries[-2:])] == [False, False, True]
    team.deliver()
    assert run(sunday_check, team, first_try).result().headline == "Contact is open"
    assert list(team.history().released) == [sunday]
    assert [gate(team.programme, at).open for at in (week_ends - DAY / 86400, week_ends)] == [True, False]


@pytest.mark.parametrize(("every", "on"), [("day", 1), ("week", 4), ("week", 7), ("month", 28)])
def test_the_check_is_scheduled_on_the_batch_dates_and_no_other_days(every, on):
    schedule, first, last = Schedule(UTC, every, on), date(2026, 1, 20), date(2026, 3, 5)
    cron = CronSchedule(cron=crons_of(schedule)[sunday_check.name], timezone="UTC")
    starts = cron._get_dates_generator(n=1000, start=schedule.instant(first), end=schedule.instant(last + DAY))
    assert sorted({at.date() for at in starts}) == schedule.between(first, last)
