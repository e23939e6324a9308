import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

from evalcore.errors import Refused, StoreError, UsageError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.monitor import intake
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.publish import after_commit as publish
from evalcore.jobs.publish.history import history
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.show import show
from evalcore.reports.pages.names import batch_page, drilldown_page
from evalcore.rules.records.journal import Pruning
from evalcore.rules.schedule import WEEK
from evalcore.rules.scorecards.list_outcomes import unpacked
from evalcore.store.database import Store, open_store
from evalcore.store.files import Files
from evalcore.store.frozen import batch_file
from tests.store.runs import PATIENCE, assert_sound, contents
from tests.support.desk import Desk, sunday, weekly
from tests.support.team import Team


@pytest.fixture
def team(tmp_path, no_pages, database):
    """A small one, on each database in turn."""
    return Team(tmp_path, customers=600)


@pytest.fixture
def small(tmp_path, no_pages):
    """On SQLite alone, with six backfilled weeks of which the first is past the shortest retention."""
    team = Team(tmp_path, customers=600)
    team.first, last = team.deliver_past(6)
    backfill(team.programme, team.at(), team.first, last)
    return team


def pruned(team, days=37, **options):
    return prune(team.programme, team.at(hour=5), by="ana", days=days, **options)


def ids_under(*folders):
    """Every customer id in any file, Parquet's compressed pages included."""
    found = set()
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        raw = str(pq.read_table(path).to_pydict()).encode() if path.suffix == ".parquet" else path.read_bytes()
        found |= {each.decode() for each in re.findall(rb"C\d{8}", raw)}
    return found


def test_afterwards_no_pruned_customers_id_is_anywhere_under_the_store(team, server, monkeypatch):
    team.add("[reports]\nmask_ids = false")
    first, state = team.sunday, team.folder / "state"
    with open_store(team.config):
        if server:  # uncompressed, or the search could not see them
            server.run("ALTER TABLE customer_rows ALTER body SET STORAGE EXTERNAL")
    team.run_weeks(1)
    kept = set()
    for _ in range(5):
        kept |= set(team.frame()["customer_id"])
        team.run_weeks(1)
    monkeypatch.setattr(publish, "render_pages", render_pages)
    render_pages(team.programme, team.at())
    gone = ids_under(state / "batches") - kept
    assert gone & ids_under(state / "reports")
    for leftover in (f"{batch_file('0' * 32)}.1.partial", "reports/index.html.1.partial"):
        (state / leftover).write_text(min(gone))
    (state / "reports" / drilldown_page(first, 1)).write_text(min(gone))
    places = [state]
    if server:
        server.run("CHECKPOINT")
        ((oid,),) = server.run("SELECT oid FROM pg_database WHERE datname = current_database()")
        places.append(server.folder / "data/base" / str(oid))
        assert gone & ids_under(places[-1])
    assert gone & set(re.findall(r"C\d{8}", str(contents(team.config).rows)))

    result = pruned(team)

    assert (result.batch_dates, result.before, result.files) == ((first,), first + WEEK, 5)
    if server:
        server.run("CHECKPOINT")
    assert ids_under(*places) & (gone | kept) == kept
    assert not gone & set(re.findall(r"C\d{8}", str(contents(team.config).rows)))
    assert (state / "reports" / batch_page(first)).is_file()


def test_the_programme_goes_on_exactly_as_it_would_have_unpruned(tmp_path, no_pages):
    team = Team(tmp_path, customers=600)
    first = team.sunday
    team.run_weeks(7)
    team.deliver()
    state, endings = tmp_path / "state", []
    shutil.copytree(state, tmp_path / "unpruned")
    now, card = team.at(), show(team.programme, team.at(), first).scorecard
    trail = history(team.programme)
    assert pruned(team).batch_dates == (first, first + WEEK)
    assert [event for event in history(team.programme) if event.kind != "prune"] == trail
    assert team.history().entries(Pruning) == [Pruning(team.at(hour=5), "ana", first + WEEK * 2, 2)]
    shown = show(team.programme, now, first)
    assert (shown.scorecard, shown.errors) == (card, ())
    team.pass_week()
    for _ in ("pruned", "unpruned"):
        checked = check(team.programme, now)
        team.evaluate()
        advised_on = threshold(team.programme, now, batches=2).result.batch_dates  # its cooldown warms on older batches
        endings.append((checked, team.gate(-7), team.history().scorecards, advised_on))
        shutil.rmtree(state)
        shutil.copytree(tmp_path / "unpruned", state)
    assert endings[0] == endings[1]
    newest = endings[0][2][4]
    assert (newest.basis, set(unpacked(newest.list_outcomes).weights)) == ("holdout", {5.0})
    assert endings[0][1].customers


def test_a_file_that_a_kept_check_shares_and_a_persons_own_file_stay(small):
    data, own = small.folder / "data", small.folder / "state/batches/notes.txt"
    shutil.copy(data / f"scores_{small.first}.csv", data / f"scores_{small.sunday}.csv")
    small.edit("[contact]", "[contact]\nexclude_leavers = false")  # or they would be frozen with the copy
    copy = small.check().check
    own.write_text("mine")
    assert copy.data_digest == small.history().batches[small.first].data_digest
    assert pruned(small).files == 1  # the outcomes
    assert own.exists()
    assert_sound(small.config, small.at())


def test_a_file_that_a_running_check_is_about_to_name_stays(team, monkeypatch):
    team.run_weeks(1)
    team.deliver()
    frozen, proceed, freeze = threading.Event(), threading.Event(), intake.freeze_new_batch
    monkeypatch.setattr(
        intake, "freeze_new_batch", lambda *given: (freeze(*given), frozen.set(), proceed.wait(PATIENCE))
    )
    with ThreadPoolExecutor(2) as pool:
        checking = pool.submit(team.check)
        frozen.wait(PATIENCE)
        pruning = pool.submit(pruned, team)
        try:
            with pytest.raises(TimeoutError):
                pruning.result(0.5)
        finally:
            proceed.set()
    assert (checking.result().open, pruning.result().files) == (True, 0)
    assert_sound(team.config, team.at())


def test_an_interruption_at_any_step_is_finished_by_a_repeat(small, monkeypatch):
    state, saved = small.folder / "state", small.folder / "saved"
    shutil.copytree(state, saved)
    pruned(small)
    finished = contents(small.config)
    for owner, step, calls in [(Files, "delete", 0), (Files, "delete", 1), (Files, "delete", 2), (Store, "compact", 0)]:
        shutil.rmtree(state)
        shutil.copytree(saved, state)
        allowed = [getattr(owner, step)] * calls

        def interrupted(*given, allowed=allowed):
            if not allowed:
                raise KeyboardInterrupt
            allowed.pop()(*given)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, step, interrupted)
            pruned(small)
        assert_sound(small.config, small.at())
        pruned(small)
        assert contents(small.config) == finished
    assert (pruned(small).batch_dates, pruned(small).files, contents(small.config)) == ((), 0, finished)


def test_neither_a_backfill_nor_a_late_label_brings_a_pruned_sunday_back(small):
    pruned(small)
    before, earlier, data = contents(small.config), small.first - WEEK, small.folder / "data"
    shutil.copy(data / f"scores_{small.first}.csv", data / f"scores_{earlier}.csv")
    with (data / "cancellations.csv").open("a") as log:
        log.write(f"{small.frame()['customer_id'].min()},{small.first}T04:00:00Z\n")
    result = backfill(small.programme, small.at(), earlier, small.sunday - WEEK)
    assert (result.checked, result.labels.revised, list(result.unread)) == ((), (), [earlier])
    with pytest.raises(UsageError, match="are pruned"):
        check(small.programme, small.at(), earlier)
    after = contents(small.config)
    assert ({row[0] for row in after.rows - before.rows}, after.files) == ({"feed_readings"}, before.files)


def test_a_sunday_goes_only_once_it_is_older_than_the_period(small):
    nothing = pruned(small, days=42)
    assert (nothing.batch_dates, nothing.before, small.history().entries(Pruning)) == ((), None, [])
    assert pruned(small, days=10**12).batch_dates == ()
    assert pruned(small, days=41).batch_dates == (small.first,)


def test_a_batch_with_no_scorecard_is_pruned_only_on_request(tmp_path, no_pages):
    team = Team(tmp_path, customers=600)
    team.deliver()
    team.check()
    before = contents(team.config)
    with pytest.raises(Refused, match="--include-unscored"):
        prune(team.programme, team.at(day=42), by="ana", days=37)
    assert contents(team.config) == before
    assert prune(team.programme, team.at(day=42), by="ana", days=37, unscored=True).batch_dates == (team.sunday,)
    assert contents(team.config).files == frozenset()


@pytest.mark.parametrize(
    ("old", "new", "days", "said"),
    [
        ("", "", None, "No retention period is set"),
        ("", "", 36, "--days 36 is too short.*at least 37"),
        ("", "retention_days = 0\n", None, "retention_days = 0 is too short"),
        ("cap = 200", "cooldown_days = 90", 60, "at least 90"),
        ("[labels]", "[labels]\nhorizon_days = 60", 60, "at least 67"),
    ],
)
def test_a_period_that_is_absent_or_too_short_is_refused(tmp_path, old, new, days, said):
    team = Team(tmp_path, customers=10)
    team.edit(old, new)
    with pytest.raises(UsageError, match=said):
        pruned(team, days)


def test_prune_creates_no_store(tmp_path):
    with pytest.raises(StoreError, match="churnwatch create"):
        pruned(Team(tmp_path, customers=10, store=False))


def test_the_command_takes_its_period_from_the_config(tmp_path, no_pages):
    team = Team.ending_today(tmp_path, 7, customers=600)
    team.edit("", "retention_days = 48\n")
    first, _ = team.deliver_past(7)
    backfill(team.programme, team.at(hour=0), first, first)
    done = team.command("prune", "--by", "ana", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == {
        "retention_days": 48,
        "batch_dates": [str(first)],
        "before": str(first + WEEK),
        "files": 2,
    }


def test_a_change_to_a_longer_period_prunes_no_batch_that_is_within_its_retention(tmp_path, no_pages):
    desk = Desk(tmp_path)
    desk.backfill(weekly([0.5] * 3))
    desk.set(schedule={"every": "month"})
    result = prune(desk.programme, desk.at(10), by="ana", days=65)
    assert (result.batch_dates, result.before) == ((sunday(0),), sunday(1))
    kept = [desk.programme.history().batches[sunday(week)] for week in (1, 2)]
    assert all((tmp_path / "state" / batch_file(stored.data_digest)).is_file() for stored in kept)
