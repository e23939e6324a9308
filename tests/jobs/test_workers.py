"""A backfill whose work is pickled on its way to the workers and back, as on a cluster."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from evalcore.errors import StoreError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.inputs import open_feed
from evalcore.jobs.monitor.scoring import score_matured
from evalcore.store.files import Files
from evalcore.store.frozen import DamagedFile, batch_file
from tests.store.runs import assert_sound, contents
from tests.support.desk import customers, sunday, weekly
from tests.support.team import Team


class Pickling:
    """Does each piece of work at once. `meanwhile` is called with its name and date when its result is taken."""

    def __init__(self, files, meanwhile=lambda _name, _day: None):
        self.files, self.meanwhile = files, meanwhile
        self.sent, self.returned = {}, {}  # bytes, by name and date
        self.in_flight = self.most_in_flight = 0

    def ahead(self):
        return 2

    def submit(self, name, batch_date, work, *, reads=False):
        sent = pickle.dumps(work)
        try:
            outcome = pickle.dumps(pickle.loads(sent)(self.files))
        except Exception as error:
            outcome = pickle.dumps(error)
        self.sent[name, batch_date], self.returned[name, batch_date] = len(sent), len(outcome)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)

        def result():
            self.in_flight -= 1
            self.meanwhile(name, batch_date)
            value = pickle.loads(outcome)
            if isinstance(value, Exception):
                raise value
            return value

        return result


def test_large_batches_give_what_checking_each_gives_and_most_features_stay_behind(tmp_path, no_pages, monkeypatch):
    monkeypatch.setattr("evalcore.sources.sorting._MEMORY", 0)
    for module in ("evalcore.rules.checks.pairing", "evalcore.jobs.monitor.intake"):
        monkeypatch.setattr(f"{module}.SAMPLE_ROWS", 200)
    team = Team(tmp_path, customers=4000)
    team.edit("cap = 200", 'cap = 200\nthresholds = { column = "plan", values = { basic = 0.6 } }')
    team.edit("value = 200", 'value = { column = "tenure_days" }')
    first, last = team.deliver_past(7)
    shutil.copytree(tmp_path / "state", tmp_path / "empty")
    for day in team.config.schedule.between(first, last):
        check(team.programme, team.at(), day)
    score_matured(team.programme, open_feed(team.programme, team.at()), team.at(), importing=True)
    expected = contents(team.config)

    shutil.rmtree(tmp_path / "state")
    (tmp_path / "empty").rename(tmp_path / "state")
    workers = Pickling(team.programme.store.files)
    assert len(backfill(team.programme, team.at(), first, last, cluster=workers).labels.scored) == 3
    assert contents(team.config) == expected
    assert workers.most_in_flight == 3 and max(workers.sent.values()) < 40_000
    assert max(workers.returned.values()) < 80 * 4000


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_worker_gets_only_its_own_dates_rows_of_a_table_of_every_batch(desk, ending):
    table = pd.concat(customers(week, 2000).assign(scored_on=str(sunday(week))) for week in (0, 1, 2, 4, 5, 6))
    getattr(table, f"to_{ending}")(desk.folder / f"all.{ending}", index=False)
    desk.set(batches={"path": f"all.{ending}", "date_column": "scored_on"})
    workers = Pickling(desk.programme.store.files, lambda *_: (desk.folder / f"all.{ending}").unlink(missing_ok=True))
    done = backfill(desk.programme, desk.at(7), sunday(0), sunday(6), cluster=workers)
    assert (len(done.checked), list(done.unread)) == (6, [sunday(3)])
    assert max(workers.sent.values()) < 100 * 2000


def test_a_batch_that_is_checked_live_while_a_worker_has_it_stays_as_checked(desk):
    desk.deliver(0, customers(0, 300))
    live = []

    def check_live(name, _day):
        if name == "prepare-batch":
            live.append(desk.check(0, customers(1, 300)).check)

    workers = Pickling(desk.programme.store.files, check_live)
    done = backfill(desk.programme, desk.at(0), sunday(0), sunday(0), cluster=workers)
    assert (done.differing[sunday(0)].code, desk.programme.history().checks) == ("batch_stands", tuple(live))


def test_prune_waits_for_a_backfill_to_name_the_files_that_its_workers_have_written(desk):
    desk.deliver(0, customers(0, 300))
    with ThreadPoolExecutor(1) as pool:
        pruning = []

        def start_pruning(_name, _day):
            pruning.append(pool.submit(prune, desk.programme, desk.at(1), by="ana", days=365))
            with pytest.raises(TimeoutError):
                pruning[0].result(0.5)

        workers = Pickling(desk.programme.store.files, start_pruning)
        backfill(desk.programme, desk.at(0), sunday(0), sunday(0), cluster=workers)
    assert pruning[0].result().files == 0
    assert_sound(desk.programme.config, desk.at(1))


def test_a_batch_that_a_worker_froze_in_another_place_is_not_recorded(desk, tmp_path):
    desk.deliver(0, customers(0, 300))
    with pytest.raises(StoreError, match="this store's own files and not a copy"):
        backfill(desk.programme, desk.at(1), sunday(0), sunday(0), cluster=Pickling(Files(str(tmp_path / "copy"))))
    assert desk.programme.history().checks == ()


def test_a_frozen_batch_that_a_worker_cannot_read_is_reported_once_the_others_are_scored(desk):
    for week, frame in enumerate(weekly([0.5] * 4)):
        desk.deliver(week, frame)
    desk.labels(through=sunday(0))
    backfill(desk.programme, desk.at(9), sunday(0), sunday(3))
    files = desk.programme.store.files
    files.delete(batch_file(desk.show(0).check.data_digest))
    desk.labels(through=sunday(8))
    with pytest.raises(DamagedFile, match=f"batch of {sunday(0)} cannot be read"):
        backfill(desk.programme, desk.at(9), sunday(3), sunday(3), cluster=Pickling(files))
    assert [desk.show(week).scorecard is not None for week in range(4)] == [False, True, True, True]
