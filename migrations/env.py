"""Run by Alembic on the connection that `Database.migrate` hands it."""

from alembic import context

from rainfront.storage.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,  # SQLite alters a table by copying it
)
with context.begin_transaction():
    context.run_migrations()
