"""Runs the migrations inside the caller's transaction, so that an upgrade is all or nothing."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], transactional_ddl=True, version_table="churnwatch_format"
)
context.run_migrations()
