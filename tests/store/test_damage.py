import random

import pytest
import sqlalchemy as sa

from evalcore.errors import StoreError
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact.decisions import pause
from evalcore.jobs.monitor.backfill import backfill
from evalcore.rules.schedule import WEEK
from evalcore.store.database import open_store
from evalcore.store.frozen import batch_file, lost_marker, outcomes_file
from tests.store.runs import assert_closed, assert_sound, contents
from tests.support.team import Team


def tamper(team, table, change):
    with open_store(team.config) as store, store.engine.begin() as connection:
        trigger = f"{table}_no_update" if store.engine.dialect.name == "sqlite" else f"append_only ON {table}"
        connection.execute(sa.text(f"DROP TRIGGER {trigger}"))
        connection.execute(sa.text(change))


def frozen(team, sunday, name=batch_file):
    return team.folder / "state" / name(team.history().batches[sunday].data_digest)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("checks", "UPDATE checks SET body = substr(body, 1, 80)"),
        ("journal", "UPDATE journal SET kind = 'incident/1' WHERE kind = 'approval/1'"),
        ("journal", "UPDATE journal SET body = replace(body, '0.25', '0.35') WHERE kind = 'approval/1'"),
        ("customer_rows", "UPDATE customer_rows SET body = replace(body, '1', '2')"),
        ("customer_rows", "DELETE FROM customer_rows"),
    ],
)
def test_a_damaged_record_closes_the_gate_and_is_not_quoted(team, table, change):
    team.deliver()
    team.check()
    customers = team.gate().customers
    tamper(team, table, change)
    answer = team.gate()
    assert (answer.open, answer.customers) == (False, ())
    assert "The ledger is damaged" in answer.reasons[0]
    assert not any(customer in answer.reasons[0] for customer in customers)
    if table != "customer_rows":
        for job in (team.check, team.status):
            with pytest.raises(StoreError, match=r"damaged.*Restore it from a backup"):
                job()


def test_a_sqlite_row_that_is_no_longer_text_is_not_quoted(tmp_path, no_pages):
    team = Team(tmp_path, customers=600)
    team.deliver()
    team.check()
    tamper(team, "customer_rows", "UPDATE customer_rows SET body = body || CAST(x'ff' AS TEXT)")
    assert team.gate().reasons[0].startswith("The ledger is damaged: a record is not text. Restore")


@pytest.mark.parametrize("ruin", [halve, lambda path: path.write_bytes(b"not a database" * 100)])
def test_a_ruined_sqlite_file_is_a_clear_error_and_a_closed_gate(tmp_path, no_pages, ruin):
    team = Team(tmp_path, customers=600)
    team.deliver()
    team.check()
    ruin(tmp_path / "state/ledger.sqlite")
    with pytest.raises(StoreError, match=r"damaged.*Restore it from a backup") as failure:
        team.check()
    assert (team.gate().open, team.gate().reasons) == (False, (str(failure.value),))


def test_no_damaged_byte_of_a_sqlite_ledger_opens_a_paused_gate(tmp_path, no_pages):
    team, rng = Team(tmp_path, customers=600), random.Random(0)
    team.deliver()
    team.check()
    pause(team.programme, team.at(), by="ana", reason="wrong offer")
    file, config, now = tmp_path / "state/ledger.sqlite", team.config, team.at()
    whole = file.read_bytes()
    page = whole.index(b"wrong offer") // 4096 * 4096
    for at in [*range(page, page + 16), *rng.sample([n for n, byte in enumerate(whole) if byte], 60)]:
        for value in {0, whole[at] ^ 1} - {whole[at]}:
            file.write_bytes(whole[:at] + bytes([value]) + whole[at + 1 :])
            assert_closed(config, now)


@pytest.mark.parametrize("ruin", [halve, lambda path: path.unlink()])
def test_last_weeks_damaged_batch_stops_the_check_until_it_is_delivered_again(team, ruin):
    team.run_weeks(1)
    last = team.sunday - WEEK
    before = contents(team.config)
    ruin(frozen(team, last))
    team.deliver()
    with pytest.raises(StoreError, match=rf"batch of {last} cannot be read.*deliver the same batch again"):
        team.check()
    assert not team.gate().open
    assert backfill(team.programme, team.at(), last, last).unchanged == (last,)
    assert before <= contents(team.config)
    assert team.check().check.rank_correlation.value > 0.5
    assert assert_sound(team.config, team.at()).open


def test_this_weeks_damaged_batch_is_mended_by_checking_again(team):
    team.deliver()
    team.check()
    before, file = contents(team.config), frozen(team, team.sunday)
    halve(file)
    assert team.check(hour=8).open
    written = file.stat().st_mtime_ns
    assert contents(team.config) == before
    assert_sound(team.config, team.at())
    team.check(hour=9)
    assert file.stat().st_mtime_ns == written


def test_a_batch_marked_as_lost_lets_the_programme_go_on_with_a_review(team):
    team.run_weeks(1)  # an earlier batch to hold the ids against
    team.deliver()
    team.check()
    frozen(team, team.sunday).rename(frozen(team, team.sunday, lost_marker))
    team.pass_week()
    team.deliver()
    result = team.check()
    assert result.open
    assert [(finding.code, finding.action) for finding in result.check.findings if "lost" in finding.code] == [
        ("previous_batch_lost", "review")
    ]
    assert team.sunday - WEEK not in team.evaluate().labels.early


def test_one_damaged_batch_holds_up_neither_the_others_nor_the_triggers(team):
    first = team.sunday
    for _ in range(6):
        team.deliver()
        team.check()
        team.pass_week()
    file = frozen(team, first)
    whole = file.read_bytes()
    halve(file)
    team.edit("cost = 10", "cost = 100")
    with pytest.raises(StoreError, match=f"batch of {first} cannot be read"):
        team.evaluate()
    assert [card.batch_date for card in team.history().scorecards.values()] == [first + WEEK]
    assert "economics" in [incident.rule for incident in team.history().open_incidents]
    file.write_bytes(whole)
    assert team.evaluate().labels.scored == (first,)


def test_damaged_outcomes_are_made_again_by_a_backfill(team):
    first, last = team.deliver_past(5)
    backfill(team.programme, team.at(), first, last)
    advice = threshold(team.programme, team.at()).result
    (card,) = team.history().scorecards.values()
    halve(team.folder / "state" / outcomes_file(card.outcomes_digest))
    with pytest.raises(StoreError, match=r"outcomes/.* is damaged"):
        threshold(team.programme, team.at())
    backfill(team.programme, team.at(), first, first)
    assert threshold(team.programme, team.at()).result == advice
