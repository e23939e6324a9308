"""Format 1: the ledger's tables, and the triggers that keep them append-only."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _column(name: str, kind: Any = sa.Text, refers: str | None = None) -> sa.Column[Any]:
    return sa.Column(name, kind, *([sa.ForeignKey(refers)] if refers else []), nullable=False)


def _append_only(name: str, *parts: sa.schema.SchemaItem) -> None:
    op.create_table(name, sa.Column("id", sa.Integer, primary_key=True, autoincrement=False), *parts)
    _refuse(name, "update", "delete")


def _refuse(name: str, *changes: str) -> None:
    if op.get_bind().dialect.name == "postgresql":
        events = " OR ".join([*changes, "truncate"])
        op.execute(f"CREATE TRIGGER append_only BEFORE {events} ON {name} EXECUTE FUNCTION refuse_change()")
        return
    for change in changes:
        op.execute(
            f"CREATE TRIGGER {name}_no_{change} BEFORE {change} ON {name} "
            "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
        )


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE EXCEPTION 'the ledger is append-only'; END $$"
        )
    _append_only(
        "checks",
        _column("sunday", sa.Date),
        _column("supersedes", sa.Integer),
        *map(_column, ["body", "listing", "profile"]),
        sa.UniqueConstraint("sunday", "supersedes"),
    )
    for name, parent, unique in [("permits", "checks.id", "check_id"), ("releases", "permits.check_id", "sunday")]:
        _append_only(
            name,
            _column("check_id", sa.Integer, parent),
            _column("sunday", sa.Date),
            _column("body"),
            sa.UniqueConstraint(unique),
        )
    _append_only(
        "measurements",
        _column("check_id", sa.Integer, "checks.id"),
        _column("kind"),
        _column("revision", sa.Integer),
        _column("body"),
        sa.Column("curves", sa.Text),
        sa.UniqueConstraint("check_id", "kind", "revision"),
    )
    _append_only("feed_readings", _column("at"), _column("furthest", sa.Date), _column("body"))
    for name in ("journal", "analyses"):
        _append_only(name, _column("kind"), _column("body"))
    _append_only("journal_seals", _column("digest"))
    _append_only("outbox", _column("body"))
    _append_only(
        "deliveries",
        _column("message_id", sa.Integer, "outbox.id"),
        *map(_column, ["target", "at"]),
        sa.UniqueConstraint("message_id", "target"),
    )
    op.create_table(
        "customer_rows",
        sa.Column("check_id", sa.Integer, sa.ForeignKey("checks.id"), primary_key=True),
        sa.Column("revision", sa.Integer, primary_key=True),
        _column("sunday", sa.Date),
        _column("body"),
        _column("digest"),
    )
    _refuse("customer_rows", "update")
