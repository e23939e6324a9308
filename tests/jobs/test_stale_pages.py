"""A ledger that cannot be read closes the gate, and no stored page goes on saying that it is open."""

import sqlite3
from contextlib import closing, suppress

import pytest

from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError, NoStore
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.status import status
from evalcore.store.database import create_store
from tests.support.desk import Desk, customers


def checked(folder, **settings):
    folder.mkdir(exist_ok=True)
    desk = Desk(folder, store=False).set(**settings)
    create_store(desk.config)
    desk.check(0, customers(0, 100))
    return desk


def is_marked(files):
    return 'data-until="0">' in (files / "reports" / "index.html").read_text()


def without_its_journal(ledger):
    with closing(sqlite3.connect(ledger)) as connection:
        connection.execute("DROP TABLE journal_seals")


@pytest.mark.parametrize("job", [status, gate])
@pytest.mark.parametrize(
    "fault",
    [lambda ledger: ledger.unlink(), lambda ledger: ledger.write_bytes(b"x" * 4096), without_its_journal],
    ids=["gone", "no database", "opens but is damaged"],
)
def test_the_pages_are_marked_until_the_store_is_back(tmp_path, job, fault):
    desk, state = checked(tmp_path), tmp_path / "state"
    backup = (state / "ledger.sqlite").read_bytes()
    fault(state / "ledger.sqlite")
    assert not is_marked(state)
    with suppress(ChurnwatchError), desk.programme as programme:
        job(programme, desk.at(0, hour=7))
    assert is_marked(state)
    (state / "ledger.sqlite").write_bytes(backup)
    render_pages(desk.programme, desk.at(0, hour=8))
    assert not is_marked(state)


def test_only_its_own_pages_are_marked_where_programmes_share_their_files(tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    monkeypatch.setenv("CHURNWATCH_FILES_URL", str(shared))
    checked(tmp_path / "first", name="first")
    second = checked(tmp_path / "second", name="second")
    (second.folder / "state" / "ledger.sqlite").unlink()
    with pytest.raises(NoStore):
        second.status(0)
    (subfolder,) = shared.glob("second_*")
    assert is_marked(subfolder) and not is_marked(shared)


def test_a_config_that_points_at_anothers_store_marks_nothing(tmp_path):
    desk = checked(tmp_path)
    stranger = tmp_path / "elsewhere" / "churnwatch.toml"
    stranger.parent.mkdir()
    stranger.write_text('state_dir = "../state"\n' + desk.config.file.read_text().replace("scores_", "other_"))
    with pytest.raises(NoStore):
        Programme(load_config(stranger)).require_store()
    assert not is_marked(tmp_path / "state")
