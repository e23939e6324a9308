import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from evalcore.errors import StoreError
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.contact.decisions import pause
from evalcore.rules.records.checks import Permit, Release
from evalcore.rules.records.facts import verbatim
from evalcore.rules.records.journal import AlertChange, ContactAudit
from evalcore.rules.schedule import WEEK
from evalcore.store import ledger as ledger_module
from evalcore.store import schema
from evalcore.store.database import open_store
from tests.store.runs import contents
from tests.support.team import Team

NOW = datetime(2026, 1, 4, 1, 2, 3, 456789, UTC)


def execute(team, *statements):
    with open_store(team.config) as store, store.engine.begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement) if isinstance(statement, str) else statement)


def test_the_migration_builds_exactly_the_declared_schema(team):
    with open_store(team.config) as store, store.engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "churnwatch_format"})
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
        for table in schema.metadata.tables.values():  # Alembic passes over unnamed constraints and primary keys
            found = sa.inspect(connection)
            unique = [each.columns.keys() for each in table.constraints if isinstance(each, sa.UniqueConstraint)]
            assert [each["column_names"] for each in found.get_unique_constraints(table.name)] == unique
            assert found.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.columns.keys()


def test_no_row_can_be_changed_and_only_customer_rows_can_leave(team, server):
    team.run_weeks(5)
    pause(team.programme, team.at(), by="ana", reason="to have a message")
    effect(team.programme, team.at())
    ledger_tables = {name: table for name, table in schema.metadata.tables.items() if table is not schema.tokens}
    with open_store(team.config) as store:
        with store.write() as ledger:
            ledger.add_delivery(ledger.last_message(), "pager", NOW)
        before = contents(team.config)
        assert {row[0] for row in before.rows} == set(ledger_tables)
        for name, table in ledger_tables.items():
            column = list(table.columns)[-1]
            changes = [table.update().values({column: column})]
            changes += [table.delete()] if name != "customer_rows" else []
            changes += [sa.text(f"TRUNCATE {name} CASCADE")] if server else []
            for change in changes:
                with pytest.raises(sa.exc.DBAPIError, match="append-only"), store.engine.begin() as connection:
                    connection.execute(change)
    assert contents(team.config) == before


def test_the_keys_refuse_a_second_list_a_second_permit_and_a_release_without_a_permit(team):
    team.run_weeks(1)
    before, sunday = contents(team.config), team.sunday - WEEK
    with open_store(team.config) as store:
        with store.read() as ledger:
            check, early = ledger.history().checks[0], ledger.history().early_scores[1]
            parts = ledger.profiles([1])[1], ledger.listings([1])[1], ledger.list_ids(1)

        def second_list(ledger):
            other = ledger.add_check(check, *parts)
            ledger.add_grant(Permit(other.id, sunday, NOW, NOW))
            ledger.add_grant(Release(other.id, sunday, NOW))

        def no_permit(ledger):
            other = ledger.add_check(replace(check, batch_date=team.sunday), *parts)
            ledger.add_grant(Release(other.id, team.sunday, NOW))

        for breach, key in [
            (second_list, "unique"),
            (lambda ledger: ledger.add_grant(Permit(1, sunday, NOW, NOW)), "unique"),
            (lambda ledger: ledger.add_measurement(early), "unique"),
            (no_permit, "foreign key"),
        ]:
            with pytest.raises(StoreError, match=f"(?i){key}"), store.write() as ledger:
                breach(ledger)
    assert contents(team.config) == before


def test_text_and_instants_come_back_as_they_went_in(team):
    entry = AlertChange(NOW, "套餐 '; --", True, verbatim("a NUL \0, a % and an emoji 📉"))
    with open_store(team.config) as store:
        with store.write() as ledger:
            ledger.note(entry)
        with store.read() as ledger:
            assert ledger.journal().journal == (entry,)


def test_a_reader_sees_nothing_of_a_transaction_until_it_commits(team):
    with open_store(team.config) as store:
        with store.write() as ledger:
            ledger.note(AlertChange(NOW, "rule", True, verbatim("")))
            with store.read() as reader:
                assert reader.journal().journal == ()
        with store.read() as reader:
            assert len(reader.journal().journal) == 1


@pytest.mark.parametrize(("number", "said"), [("0003", "newer .* Upgrade churnwatch"), ("junk", "damaged")])
def test_an_unknown_format_is_refused_and_closes_the_gate(team, number, said):
    team.deliver()
    assert team.check().open
    execute(team, f"UPDATE churnwatch_format SET version_num = '{number}'")
    with pytest.raises(StoreError, match=said) as refusal:
        team.check()
    assert (team.gate().open, team.gate().reasons) == (False, (str(refusal.value),))


def test_the_gate_reads_no_more_lists_or_checks_after_104_weeks_than_after_10(team, monkeypatch):
    team.deliver()
    check = team.check().check
    decoded, decode = [], ledger_module.decode
    monkeypatch.setattr(ledger_module, "decode", lambda kind, text: decoded.append(kind) or decode(kind, text))

    def records_read_with(weeks):
        with open_store(team.config) as store, store.write() as ledger:
            parts = ledger.profiles([1])[1], ledger.listings([1])[1], ledger.list_ids(1)
            for week in weeks:
                old = ledger.add_check(replace(check, batch_date=team.sunday - WEEK * week), *parts)
                ledger.add_grant(Permit(old.id, old.batch_date, NOW, NOW))
                ledger.add_grant(Release(old.id, old.batch_date, NOW))
                ledger.note(
                    ContactAudit(NOW, week, 0, 0, None), AlertChange(NOW, "drift", bool(week % 2), verbatim(""))
                )
        decoded.clear()
        assert team.gate().open
        return [kind for kind in decoded if kind is not Release]  # the cooldown needs each small release record

    assert records_read_with(range(1, 10)) == records_read_with(range(10, 104)) != []


def test_the_gate_imports_no_heavy_library(tmp_path, no_pages, database):
    team = Team.ending_today(tmp_path, 0, customers=600)
    team.add('[triggers]\nrecall = "off"')
    team.deliver()
    team.check(hour=0)
    heavy = "{'pandas', 'pyarrow', 'numpy', 'alembic', 'prefect', 'evidently'} & set(sys.modules)"
    code = f"import sys, evalcore; print(len(evalcore.contact_list()), {heavy})"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == [str(len(team.gate().customers)), "set()"]
