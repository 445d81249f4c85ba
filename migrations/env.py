"""Runs inside the transaction that `breakeven migrate` or `breakeven serve` has opened."""

from alembic import context

from breakeven.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
