"""Format 2: a store records whose it is, and its records have explicit kinds and hold facts in place of sentences.

It also has the console's tokens, views for people's own SQL, and packed tables that spare commands the old lists.
"""

import json
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import op

from evalcore.digest import digest
from evalcore.store.engines import damaged
from evalcore.store.migrations import format1_lists
from evalcore.store.migrations import format1_records as records
from evalcore.store.migrations.format1_messages import Outbox
from evalcore.store.migrations.format1_records import Body, Rewrite
from evalcore.store.migrations.report_views import create_views

revision = "0002"
down_revision = "0001"

_READERS_OF_CHECKS = sa.text(
    "SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END, privilege_type"
    " FROM pg_class, aclexplode(relacl)"
    " WHERE oid = CAST('checks' AS regclass) AND privilege_type IN ('SELECT', 'INSERT')"
)


def upgrade() -> None:
    """Runs in the caller's transaction, so a refusal or a kill leaves format 1 as it was."""
    entries = _sealed_journal()
    _add_owners()
    for table in ("checks", "permits", "releases", "customer_rows"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN sunday TO batch_date")
    checks = _rewrite_bodies("checks", records.check)
    releases = _rewrite_bodies("releases", records.dated)
    _rewrite_bodies("permits", records.dated)
    _rewrite_bodies("feed_readings", records.feed_reading)
    _rewrite_bodies("measurements", records.unchanged, column="curves")
    _rewrite_bodies("outbox", Outbox().message)
    _add_newcomers()
    _add_list_outcomes()
    _rewrite_kinds("measurements", records.MEASUREMENTS)
    _rewrite_kinds("analyses", records.ANALYSES)
    with _reading("journal"):
        journal = records.journal([(kind, records.parsed(body)) for kind, body in entries], checks, releases)
    _replace_journal([(kind, _as_json(body)) for kind, body in journal])
    _add_tokens()
    _grant_as_on_checks(["tokens", *create_views(op.get_bind())], privileges=["SELECT"])


def _sealed_journal() -> list[tuple[str, str]]:
    """The kind and body of each entry. Refuses a damaged journal, which new seals would otherwise vouch for."""
    connection = op.get_bind()
    entries = connection.execute(sa.text("SELECT id, kind, body FROM journal ORDER BY id")).all()
    seals = connection.execute(sa.text("SELECT id, digest FROM journal_seals ORDER BY id")).all()
    numbered = [entry.id for entry in entries] == list(range(1, len(entries) + 1))
    if not numbered or seals != [(entry.id, digest(entry.kind, entry.body)) for entry in entries]:
        raise damaged("the journal is not what was written")
    return [(entry.kind, entry.body) for entry in entries]


def _replace_journal(entries: list[tuple[str, str]]) -> None:
    """Numbers and seals the entries anew. No other table refers to their numbers."""
    rows = [
        {"id": number, "kind": kind, "body": body, "digest": digest(kind, body)}
        for number, (kind, body) in enumerate(entries, 1)
    ]
    with _changeable("journal"), _changeable("journal_seals"):
        op.execute("DELETE FROM journal")
        op.execute("DELETE FROM journal_seals")
    _for_rows("INSERT INTO journal (id, kind, body) VALUES (:id, :kind, :body)", rows)
    _for_rows("INSERT INTO journal_seals (id, digest) VALUES (:id, :digest)", rows)


def _rewrite_bodies(table: str, rewrite: Rewrite, *, column: str = "body") -> list[Body]:
    """Rewrites a column that holds one kind of record. Returns the new bodies, in the order recorded."""
    query = f"SELECT id, {column} AS body FROM {table} WHERE {column} IS NOT NULL ORDER BY id"
    rows = op.get_bind().execute(sa.text(query)).all()
    with _reading(table):
        bodies = {row.id: rewrite(records.parsed(row.body)) for row in rows}
    changes: list[Body] = [{"id": row_id, "body": _as_json(body)} for row_id, body in bodies.items()]
    with _changeable(table):
        _for_rows(f"UPDATE {table} SET {column} = :body WHERE id = :id", changes)
    return list(bodies.values())


def _rewrite_kinds(table: str, kinds: Mapping[str, tuple[str, Rewrite]]) -> None:
    """Rewrites a table that holds several kinds of record."""
    changes = []
    for row in op.get_bind().execute(sa.text(f"SELECT id, kind, body FROM {table}")).all():
        with _reading(table):
            kind, rewrite = kinds[row.kind]
            changes.append({"id": row.id, "kind": kind, "body": _as_json(rewrite(records.parsed(row.body)))})
    with _changeable(table):
        _for_rows(f"UPDATE {table} SET kind = :kind, body = :body WHERE id = :id", changes)


def _for_rows(statement: str, rows: list[Body]) -> None:
    if rows:
        op.get_bind().execute(sa.text(statement), rows)


def _as_json(body: Body) -> str:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


@contextmanager
def _reading(table: str) -> Iterator[None]:
    """Calls a body that lacks the shape of format 1 damage, without quoting it."""
    try:
        yield
    except (ValueError, LookupError, TypeError, struct.error):
        raise damaged(f"a record in the table {table} is unreadable") from None


@contextmanager
def _changeable(table: str) -> Iterator[None]:
    """Lifts the table's append-only triggers. After an error, the rollback puts them back."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"ALTER TABLE {table} DISABLE TRIGGER append_only")
        yield
        op.execute(f"ALTER TABLE {table} ENABLE TRIGGER append_only")
    else:
        for change in ("update", "delete"):
            op.execute(f"DROP TRIGGER IF EXISTS {table}_no_{change}")
        yield
        _refuse_changes_on_sqlite(table)


def _refuse_changes_on_sqlite(table: str) -> None:
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} "
            "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
        )


def _add_owners() -> None:
    texts = ["store_id", "subfolder", "name", "host", "config_file", "from_state_dir", "source", "data"]
    op.create_table(
        "owners",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("named", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
    )
    _guard("owners")


def _guard(table: str) -> None:
    """Makes a new table append-only, for the roles that may use the old ones."""
    if op.get_bind().dialect.name == "sqlite":
        _refuse_changes_on_sqlite(table)
        return
    op.execute(
        f"CREATE TRIGGER append_only BEFORE update OR delete OR truncate ON {table} EXECUTE FUNCTION refuse_change()"
    )
    _grant_as_on_checks([table], privileges=["SELECT", "INSERT"])


def _add_packed_table(name: str, parent: str) -> sa.Table:
    table = op.create_table(
        name,
        sa.Column("id", sa.Integer, sa.ForeignKey(f"{parent}.id"), primary_key=True, autoincrement=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.Column("crc32", sa.BigInteger, nullable=False),
    )
    _guard(name)
    return table


def _add_packed(table: sa.Table, row_id: int, packed: bytes) -> None:
    op.get_bind().execute(table.insert(), {"id": row_id, "packed": packed, "crc32": zlib.crc32(packed)})


def _add_newcomers() -> None:
    """Reads one list at a time, since all of them may not fit in memory."""
    connection, table = op.get_bind(), _add_packed_table("newcomers", "releases")
    newcomers = format1_lists.Newcomers()
    for release in connection.execute(sa.text("SELECT id, check_id, body FROM releases ORDER BY id")).all():
        listing = connection.scalar(sa.text("SELECT listing FROM checks WHERE id = :id"), {"id": release.check_id})
        with _reading("checks"):
            packed = newcomers.of(json.loads(release.body), json.loads(listing))
        _add_packed(table, release.id, packed)


def _add_list_outcomes() -> None:
    """Moves the rows of each scorecard's list out of its body, one scorecard at a time."""
    connection, table = op.get_bind(), _add_packed_table("list_outcomes", "measurements")
    with _changeable("measurements"):
        for row_id in connection.scalars(sa.text("SELECT id FROM measurements WHERE kind = 'Scorecard'")).all():
            body = connection.scalar(sa.text("SELECT body FROM measurements WHERE id = :id"), {"id": row_id})
            with _reading("measurements"):
                card, packed = format1_lists.list_outcomes(json.loads(body))
            _for_rows("UPDATE measurements SET body = :body WHERE id = :id", [{"id": row_id, "body": _as_json(card)}])
            _add_packed(table, row_id, packed)


def _add_tokens() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("name", "role", "digest", "created_at")),
        *(sa.Column(name, sa.Text) for name in ("expires_at", "revoked_at")),
        sa.UniqueConstraint("digest"),
    )


def _grant_as_on_checks(tables: list[str], *, privileges: list[str]) -> None:
    """A PostgreSQL role's grant covers only the tables that existed then, and senders and backups need the new ones."""
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    for role, privilege in connection.execute(_READERS_OF_CHECKS).all():
        if privilege in privileges:
            connection.exec_driver_sql(f"GRANT {privilege} ON {', '.join(tables)} TO {role}".replace("%", "%%"))
