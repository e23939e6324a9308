"""The Alembic migrations, and all that is known about formats before the current one."""

FORMAT_WITHOUT_OWNER = "0001"
