"""Format 2: a store records whose it is."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_READERS_OF_CHECKS = sa.text(
    "SELECT CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END, privilege_type"
    " FROM pg_class, aclexplode(relacl)"
    " WHERE oid = CAST('checks' AS regclass) AND privilege_type IN ('SELECT', 'INSERT')"
)


def upgrade() -> None:
    _add_owners()
    for table in ("checks", "permits", "releases", "customer_rows"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN sunday TO batch_date")


def _add_owners() -> None:
    texts = ["store_id", "subfolder", "name", "host", "config_file", "from_state_dir", "source", "data"]
    op.create_table(
        "owners",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("named", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
    )
    connection = op.get_bind()
    if connection.dialect.name == "sqlite":
        for change in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER owners_no_{change} BEFORE {change} ON owners "
                "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
            )
        return
    op.execute(
        "CREATE TRIGGER append_only BEFORE update OR delete OR truncate ON owners EXECUTE FUNCTION refuse_change()"
    )
    # A role's grant covers only the tables that existed then, and every sender must read this one.
    for role, privilege in connection.execute(_READERS_OF_CHECKS).all():
        connection.exec_driver_sql(f"GRANT {privilege} ON owners TO {role}".replace("%", "%%"))
