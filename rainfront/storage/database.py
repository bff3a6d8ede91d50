"""Connections to SQLite or Postgres, and the schema's migration."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, create_engine, event, make_url, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError

from rainfront.errors import InputError, RainfrontError

_MIGRATION_LOCK = 0x5241494E  # any number that all of our processes agree on


class Database:
    def __init__(self, url: str) -> None:
        try:
            parsed = make_url(url)
        except (ArgumentError, ValueError):
            parsed = make_url("invalid://")
        self._is_sqlite = parsed.get_backend_name() == "sqlite"
        is_postgres = parsed.get_backend_name() in ("postgres", "postgresql")
        # A second @ would put part of the password into the host's name, and so into the log.
        if not (self._is_sqlite or (is_postgres and url.count("@") <= 1)):
            raise InputError(
                "the database URL must be postgresql://user:password@host/name; "
                "percent-encode the password, or leave it out and set PGPASSWORD"
            )
        self.engine = create_engine(
            parsed if self._is_sqlite else parsed.set(drivername="postgresql+psycopg"),
            connect_args={"timeout": 60} if self._is_sqlite else {"connect_timeout": 5},
            pool_pre_ping=not self._is_sqlite,  # a restarted server leaves dead connections
            pool_size=10,
            max_overflow=40,
            hide_parameters=True,
            json_serializer=partial(json.dumps, allow_nan=False),
        )
        # SQLite has one writer, and those who wait for it poll; a lock hands over at once.
        self._writer: AbstractContextManager[Any] = (
            threading.Lock() if self._is_sqlite else nullcontext()
        )
        if self._is_sqlite:
            event.listen(self.engine, "connect", _set_up_sqlite)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed durably at the end of the block."""
        with self._writer, self.engine.begin() as connection:
            if self._is_sqlite:  # else a read that turns into a write fails instead of waiting
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start together."""
        from alembic import command, config, util  # slow to import, and needed once

        settings = config.Config()
        settings.set_main_option("script_location", "migrations:")
        try:
            with self.write() as connection:
                if not self._is_sqlite:
                    connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
                settings.attributes["connection"] = connection
                command.upgrade(settings, "head")
        except DatabaseError as error:
            raise RainfrontError(f"cannot open the database: {error.orig}") from None
        except util.CommandError as error:
            raise RainfrontError(f"the database is from a newer Rainfront: {error}") from None


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # This one statement does not wait for a lock. The process that holds it is making the
        # same switch, which then holds for every connection.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    for pragma in ("synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def upsert(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    """Insert rows, replacing those with the same primary key."""
    if not rows:
        return
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    statement = dialect.insert(table)
    key = [column.name for column in table.primary_key]
    rest = {name: statement.excluded[name] for name in rows[0] if name not in key}
    connection.execute(
        statement.on_conflict_do_update(index_elements=key, set_=rest)
        if rest
        else statement.on_conflict_do_nothing(),
        rows,
    )
