"""The ledger's tables. A `body` is one record from `rules.records`, as JSON; the other columns find it."""

from datetime import date

import sqlalchemy as sa

REVISION = "0002"  # the newest migration
MARKER_ENDING = ".store"

metadata = sa.MetaData()


def marker_file(store_id: str) -> str:
    """The file that says whose the files around it are."""
    return f"batches/{store_id}{MARKER_ENDING}"


def _table(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    return sa.Table(name, metadata, sa.Column("id", sa.Integer, primary_key=True, autoincrement=False), *parts)


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False)


def _batch_date() -> sa.Column[date]:
    return sa.Column("batch_date", sa.Date, nullable=False)


def _number(name: str, *parts: sa.schema.SchemaItem) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, *parts, nullable=False)


def _check_id() -> sa.Column[int]:
    return _number("check_id", sa.ForeignKey("checks.id"))


def _packed(name: str, parent: str) -> sa.Table:
    """Bytes that belong to the row of `parent` with the same id. Any bytes read as numbers, hence the checksum."""
    return _table(
        name,
        sa.Column("packed", sa.LargeBinary, nullable=False),
        sa.Column("crc32", sa.BigInteger, nullable=False),
        sa.ForeignKeyConstraint(["id"], [f"{parent}.id"]),
    )


# Whose store this is: the columns of `identity.Owner`. The newest row holds.
owners = _table(
    "owners",
    sa.Column("named", sa.Boolean, nullable=False),
    *map(_text, ["store_id", "subfolder", "name", "host", "config_file", "from_state_dir", "source", "data"]),
)
checks = _table(
    "checks",
    _batch_date(),
    _number("supersedes"),  # that date's previous check, or 0: two runs cannot both follow the same one
    _text("body"),
    _text("listing"),
    _text("profile"),
    sa.UniqueConstraint("batch_date", "supersedes"),
)
permits = _table("permits", _check_id(), _batch_date(), _text("body"), sa.UniqueConstraint("check_id"))
releases = _table(
    "releases",
    _number("check_id", sa.ForeignKey("permits.check_id")),
    _batch_date(),
    _text("body"),
    sa.UniqueConstraint("batch_date"),
)
measurements = _table(
    "measurements",
    _check_id(),
    _text("kind"),
    _number("revision"),
    _text("body"),
    sa.Column("curves", sa.Text),
    sa.UniqueConstraint("check_id", "kind", "revision"),
)
newcomers = _packed("newcomers", "releases")
list_outcomes = _packed("list_outcomes", "measurements")
feed_readings = _table("feed_readings", _text("at"), sa.Column("furthest", sa.Date, nullable=False), _text("body"))
journal = _table("journal", _text("kind"), _text("body"))
# A digest of each journal entry. Damage that dropped or altered an incident would otherwise open the gate.
journal_seals = _table("journal_seals", _text("digest"))
analyses = _table("analyses", _text("kind"), _text("body"))
outbox = _table("outbox", _text("body"))
deliveries = _table(
    "deliveries",
    _number("message_id", sa.ForeignKey("outbox.id")),
    _text("target"),
    _text("at"),
    sa.UniqueConstraint("message_id", "target"),
)
# Who may use the console. It is no record of the programme, and so the one table whose rows change.
tokens = _table(
    "tokens",
    *map(_text, ["name", "role", "digest", "created_at"]),
    sa.Column("expires_at", sa.Text),
    sa.Column("revoked_at", sa.Text),
    sa.UniqueConstraint("digest"),
)
# The only table with customer ids, and the only one that rows ever leave.
customer_rows = sa.Table(
    "customer_rows",
    metadata,
    sa.Column("check_id", sa.Integer, sa.ForeignKey("checks.id"), primary_key=True),
    sa.Column("revision", sa.Integer, primary_key=True),  # 0: the list's ids; else that scorecard's error samples
    _batch_date(),
    _text("body"),
    _text("digest"),  # of the body: a damaged id is still an id, so nothing else would notice
)
