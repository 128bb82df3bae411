"""Alembic's entry point. The caller holds the connection, the transaction and the write lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
