"""One programme, one store, made on purpose."""

import shutil
import socket
from dataclasses import replace

import pytest
import sqlalchemy as sa

from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError, NoStore, StoreError
from evalcore.jobs.admin.create import claim, create
from evalcore.jobs.admin.init import init
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact.decisions import pause
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.check import check
from evalcore.jobs.programme import Programme
from evalcore.rules.records.analyses import Replay
from evalcore.rules.records.facts import verbatim
from evalcore.rules.records.journal import AlertChange
from evalcore.store.database import DATABASE_URL, FILES_URL, open_store
from tests.store.runs import assert_closed, contents
from tests.support.postgres import PASSWORD
from tests.support.team import Team


def released(team):
    team.deliver()
    team.check()
    answer = team.gate()
    assert answer.customers
    return answer


def refusal_of(config, team):
    """Why the gate refuses this config a store."""
    with pytest.raises(NoStore) as refusal:
        gate(Programme(config), team.at(hour=12))
    return str(refusal.value)


def copy_of(team, folder):
    folder.mkdir()
    return load_config(shutil.copy(team.path, folder))


def named(folder, name, seed=1):
    team = Team(folder / name, customers=600, seed=seed, store=False)
    team.edit("", f'name = "{name}"\n')
    team.create()
    return team


def assert_shut_out(stranger, owner):
    before = contents(owner.config)
    stranger.deliver()
    for act in (
        stranger.gate,
        stranger.check,
        stranger.create,
        lambda: pause(stranger.programme, owner.at(), by="bo", reason="why"),
    ):
        with pytest.raises(NoStore, match=r"`name`|churnwatch claim"):
            act()
    assert contents(owner.config) == before


def test_no_command_but_create_makes_a_store_and_create_makes_only_one(tmp_path, no_pages, database):
    team = Team(tmp_path, customers=600, store=False)
    team.deliver()
    for act in (team.check, team.evaluate, team.status, lambda: pause(team.programme, team.at(), by="a", reason="b")):
        with pytest.raises(NoStore, match=r"volume may be missing.*churnwatch create") as refusal:
            act()
        assert refusal.value.exit_code == 1
    assert "churnwatch create" in refusal_of(team.config, team)
    assert not (tmp_path / "state").exists()
    assert create(team.config).name == "churnwatch"
    with pytest.raises(StoreError, match="already has a store"):
        create(team.config)
    assert team.check().open


def test_a_lost_folder_does_not_reopen_a_paused_gate(team):
    released(team)
    pause(team.programme, team.at(), by="ana", reason="wrong offer")
    shutil.rmtree(team.folder / "state")
    with pytest.raises(NoStore, match="volume may be missing"):
        team.check()
    assert_closed(team.config, team.at(hour=12))
    assert not (team.folder / "state").exists()


def test_a_pause_beside_a_copy_of_the_config_is_refused(team, tmp_path):
    answer = released(team)
    with pytest.raises(NoStore):
        pause(Programme(copy_of(team, tmp_path / "laptop")), team.at(), by="ana", reason="wrong offer")
    assert team.gate() == answer


def test_two_unnamed_configs_with_the_same_text_never_share_a_store(tmp_path, no_pages, database, server):
    de, fr = (Team(tmp_path / name, customers=600, seed=n, store=False) for n, name in enumerate(["de", "fr"]))
    for team in (de, fr):
        team.edit('"state"', '"../state"')
    de.create()
    answer = released(de)
    assert_shut_out(fr, de)
    fr.edit("", 'name = "fr"\n')
    if not server:
        assert_shut_out(fr, de)
        fr.edit("../state", "state")
    fr.create()
    assert released(fr).customers != answer.customers
    assert de.gate() == answer


def test_programmes_share_a_database_and_a_files_location_unseen(tmp_path, no_pages, database, monkeypatch):
    monkeypatch.setenv(FILES_URL, str(tmp_path / "shared"))
    de, fr = named(tmp_path, "de", 1), named(tmp_path, "fr", 2)
    assert released(de).customers != released(fr).customers
    for team, other in [(de, fr), (fr, de)]:
        before = contents(other.config)
        with open_store(other.config) as store, store.write():  # which is no lock of the first team's
            assert prune(team.programme, team.at(), by="ana", days=37).files == 0
        assert contents(other.config) == before
    before = contents(de.config)
    assert prune(fr.programme, fr.at(day=50), by="ana", days=37, unscored=True).files == 1
    assert contents(de.config) == before


def test_files_that_have_vanished_or_are_anothers_are_noticed(tmp_path, no_pages, monkeypatch):
    de, fr = named(tmp_path, "de", 1), named(tmp_path, "fr", 2)
    released(de), released(fr)
    for location in (fr.folder / "state", tmp_path / "unmounted"):
        before = sorted(location.rglob("*"))
        monkeypatch.setenv(FILES_URL, str(location))
        with pytest.raises(NoStore, match="files of programme 'de'"):
            prune(de.programme, de.at(), by="ana", days=37)
        assert sorted(location.rglob("*")) == before
    claim(de.config)
    assert de.check().open


def test_a_folder_can_be_moved_edited_and_then_named(tmp_path, no_pages, database):
    team = Team(tmp_path / "old", customers=600)
    answer = released(team)
    team.path = team.folder.rename(tmp_path / "new") / "churnwatch.toml"
    team.edit("retention-oncall", "bo")
    team.edit("data/scores_", "data/./scores_")
    assert team.check().open
    team.edit("", 'name = "retail"\n')
    assert team.gate() == answer
    team.edit('"retail"', '"shops"')
    assert "claim --from retail" in refusal_of(team.config, team)
    claim(team.config, "retail")
    assert team.gate() == answer


def test_a_senders_copy_reads_and_a_copy_with_another_policy_does_not(postgres, tmp_path, no_pages, monkeypatch):
    monkeypatch.setenv(DATABASE_URL, postgres.url(postgres.create()))
    team = Team(tmp_path / "de", customers=600)
    answer, sender = released(team), copy_of(team, tmp_path / "sender")
    team.edit("retention-oncall", "bo")
    team.check(hour=7)
    monkeypatch.setattr(socket, "gethostname", lambda: "elsewhere")
    assert gate(Programme(sender), team.at(hour=12)) == answer
    assert team.check(hour=8).open  # a worker on another host
    sender.file.write_text(sender.file.read_text().replace("cost = 10", "cost = 9"))
    assert "churnwatch claim" in refusal_of(load_config(sender.file), team)


def test_a_later_programme_leaves_nothing_in_the_session_and_has_readers_of_its_own(
    postgres, tmp_path, no_pages, monkeypatch
):
    database = postgres.create()
    monkeypatch.setenv(DATABASE_URL, postgres.url(database))
    de, fr = named(tmp_path, "de", 1), named(tmp_path, "fr", 2)
    released(de)
    answer = released(fr)
    with open_store(fr.config) as store:
        for _ in range(7):
            with store.write() as ledger:
                ledger.journal()
        session = store.engine.raw_connection()
        cursor = session.cursor()
        assert cursor.execute("SELECT current_schema(), count(*) FROM pg_prepared_statements").fetchall() == [
            ("public", 0)
        ]
        session.close()
    grants = f"GRANT USAGE ON SCHEMA {store.schema} TO fr; GRANT SELECT ON ALL TABLES IN SCHEMA {store.schema} TO fr"
    postgres.run(f"CREATE ROLE fr LOGIN PASSWORD '{PASSWORD}'; {grants}", database)
    monkeypatch.setenv(DATABASE_URL, postgres.url(database).replace("//churnwatch:", "//fr:"))
    assert fr.gate() == answer
    assert "no store" in refusal_of(de.config, de)


def test_a_what_if_copy_beside_the_config_replays_and_gets_no_list(team):
    first, last = team.deliver_past(2)
    answer = released(team)
    stricter = team.folder / "stricter.toml"
    stricter.write_text(team.path.read_text().replace("cap = 200", "cap = 5"))
    what_if = load_config(stricter)
    result = replay(Programme(what_if), team.at(), first, last).result
    assert [week.list_size for week in result.weeks] == [5, 5]
    with team.programme.store.read() as ledger:
        assert list(ledger.analyses(Replay).values()) == [result]

    assert "what-if copy" in refusal_of(what_if, team)
    assert team.gate() == answer
    team.pass_week()
    team.deliver()
    before = contents(team.config).rows
    for act in (
        lambda: check(Programme(what_if), team.at()),
        lambda: pause(Programme(what_if), team.at(), by="bo", reason="why"),
        lambda: prune(Programme(what_if), team.at(day=50), by="bo", days=37, unscored=True),
    ):
        with pytest.raises(NoStore, match="what-if copy"):
            act()
    assert contents(team.config).rows == before
    assert team.check().open


def test_a_renamed_config_is_a_what_if_copy_until_it_is_claimed(team):
    answer = released(team)
    team.path = team.path.rename(team.folder / "retail.toml")
    assert "claim --from churnwatch" in refusal_of(team.config, team)
    claim(team.config, "churnwatch")
    assert team.gate() == answer


def test_a_config_with_other_batches_cannot_claim_a_store_whose_own_config_is_still_there(team):
    answer = released(team)
    other = team.folder / "other" / "churnwatch.toml"
    other.parent.mkdir()
    other.write_text(team.path.read_text().replace('"state"', '"../state"'))
    with pytest.raises(NoStore, match="still there and reads other batches"):
        claim(load_config(other))
    assert team.gate() == answer


def refusal_by(old, config):
    """Why the gate refuses this config the old programme's store."""
    with pytest.raises(NoStore) as refusal:
        old.gate(config)
    return str(refusal.value)


def neighbour(old, name, *edits):
    """A config in a folder next to the old programme's, with the same text and batches of its own."""
    folder = old.folder.with_name(name)
    shutil.copytree(old.folder, folder, ignore=shutil.ignore_patterns("state"))
    other = replace(old, folder=folder)
    for edit in edits:
        other.edit(*edit)
    return other


def test_a_store_of_format_1_goes_to_its_own_config_and_to_no_other(old):
    fr = neighbour(old, "fr", ('"state"', '"../de/state"'), ("cap = 200", "cap = 50"))
    assert "format 1" in refusal_by(old, fr.config)
    old.edit("retention-oncall", "bo")
    assert old.gate().customers == old.customers
    assert "churnwatch claim" in refusal_by(old, fr.config)


def test_a_store_of_format_1_that_two_configs_fit_waits_for_a_claim(old):
    other = old.folder / "FR.toml"
    other.write_text(old.path.read_text().replace("data/scores_", "fr/scores_"))
    assert "churnwatch claim" in refusal_by(old, load_config(other))
    assert "churnwatch claim" in refusal_by(old, old.config)
    claim(old.config)
    assert old.gate().customers == old.customers
    assert "churnwatch claim" in refusal_by(old, load_config(other))


def test_a_twin_config_in_the_next_folder_does_not_adopt_a_store_of_format_1(old, tmp_path):
    (old.folder / "state").rename(tmp_path / "state")
    old.edit('"state"', '"../state"')
    fr = neighbour(old, "fr")
    assert "format 1" in refusal_by(old, fr.config)
    fr.edit("", 'name = "fr"\n')
    assert "format 1" in refusal_by(old, fr.config)
    assert old.gate().customers == old.customers


@pytest.mark.parametrize("stricter_line", ["", 'calibration = "off"'])
@pytest.mark.parametrize("owner", ["retention-oncall", "bo"])
def test_a_what_if_copy_does_not_adopt_a_store_of_format_1(old, stricter_line, owner):
    old.edit("retention-oncall", owner)
    stricter = old.folder / "stricter.toml"
    stricter.write_text(old.path.read_text().replace("[triggers]", f"[triggers]\n{stricter_line}"))
    assert "format 1" in refusal_by(old, load_config(stricter))
    assert old.gate().customers == old.customers
    assert "what-if copy" in refusal_by(old, load_config(stricter))


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_a_what_if_copy_runs_threshold_and_compare_under_its_own_policy(old, no_pages):
    old.programme.require_store()
    stricter = old.folder / "stricter.toml"
    stricter.write_text(old.path.read_text().replace("cap = 200", "cap = 50"))
    what_if = Programme(load_config(stricter))
    assert threshold(what_if, old.now).result.cap == 50
    assert compare(what_if, old.now).result.cap == 50
    assert old.gate().customers == old.customers


def test_opening_a_store_takes_at_most_four_statements(team):
    statements = []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        with open_store(team.config):
            pass
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert len(statements) <= 4, statements


def test_init_gives_each_config_in_a_folder_a_store_of_its_own(tmp_path, database):
    proposals = [init(tmp_path / file, None) for file in ("DE.toml", "FR.toml", "churnwatch.toml")]
    places = set()
    for proposal in proposals:
        proposal.path.write_text(proposal.path.read_text().replace("data/scores_", "exports/").replace("200", "90"))
        with open_store(load_config(proposal.path)) as store:
            places |= {store.ledger_place, store.files.location("")}
    assert len(places) == 6


def test_init_keeps_its_config_when_the_database_is_away(tmp_path, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv(DATABASE_URL, f"postgresql://ana@127.0.0.1:{unheard.getsockname()[1]}/ledger")
        with pytest.raises(ChurnwatchError, match=r"Wrote .*does not answer.*churnwatch create"):
            init(tmp_path / "churnwatch.toml", None)
    assert load_config(tmp_path / "churnwatch.toml").name


def test_the_gate_does_not_wait_behind_a_large_write(team, monkeypatch):
    answer = released(team)
    monkeypatch.setattr("evalcore.store.engines.WAIT_SECONDS", 1)
    with open_store(team.config) as store, store.write() as ledger:
        ledger.note(AlertChange(team.at(), "rule", True, verbatim("x" * 8_000_000)))  # four times SQLite's cache
        assert team.gate() == answer
