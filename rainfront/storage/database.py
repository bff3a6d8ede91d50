"""Connections to SQLite or Postgres, and the schema's migration."""

import json
import math
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from sqlalchemy import Connection, Table, create_engine, event, func, make_url, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from rainfront.errors import InputError, RainfrontError

_MIGRATION_LOCK = 0x5241494E  # any number that all of our processes agree on
_REFUSAL_SHOWN_S = 10
# A full disk, a failing one, and the read-only mode in which hosted servers meet a full one.
_POSTGRES_REFUSALS = ("53100", "58030", "25006")
_SQLITE_REFUSALS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY)
# A machine that loses power closes no connection. Without these, either side would wait for
# hours, and the server would hold the dead worker's locks.
_KEEPALIVE = {"keepalives_idle": 5, "keepalives_interval": 2, "keepalives_count": 3}
_POSTGRES_OPTIONS = {"connect_timeout": 5, "tcp_user_timeout": 30_000, **_KEEPALIVE}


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
            connect_args={"timeout": 60} if self._is_sqlite else _POSTGRES_OPTIONS,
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
        self._written_at = self._refused_at = -math.inf
        event.listen(
            self.engine, "connect", _set_up_sqlite if self._is_sqlite else _set_up_postgres
        )

    @property
    def refuses_writes(self) -> bool:
        """Whether this process's last write was refused, or a recent one: a small one may fit."""
        return self._refused_at > min(self._written_at, time.monotonic() - _REFUSAL_SHOWN_S)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed durably at the end of the block."""
        try:
            with self._writer, self.engine.begin() as connection:
                if self._is_sqlite:  # else a read that turns into a write fails instead of waiting
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except DatabaseError as error:
            if not (error.orig and _is_refusal(error.orig)):
                raise
            self._refused_at = time.monotonic()
            raise OperationalError(None, None, error.orig) from None
        self._written_at = time.monotonic()

    def migrate(self) -> None:
        """Bring the schema up to date. Safe when several processes start together."""
        try:
            with self.write() as connection:
                upgrade(connection)
        except DatabaseError as error:
            raise RainfrontError(f"cannot open the database: {error.orig}") from None


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command, config, util  # slow to import, and needed once

    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    settings = config.Config()
    settings.set_main_option("script_location", "migrations:")
    settings.attributes["connection"] = connection
    try:
        command.upgrade(settings, revision)
    except util.CommandError as error:
        raise RainfrontError(f"the database is from a newer Rainfront: {error}") from None


def is_outage(error: BaseException) -> bool:
    """Whether the database failed, as opposed to a statement that it will never take."""
    if not isinstance(error, OperationalError):
        return isinstance(error, InterfaceError | PoolTimeoutError)
    past_a_limit = (getattr(error.orig, "sqlstate", None) or "").startswith("54")
    return not past_a_limit and getattr(error.orig, "sqlite_errorcode", 0) != sqlite3.SQLITE_ERROR


def _is_refusal(error: BaseException) -> bool:
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE_REFUSALS
    return getattr(error, "sqlstate", None) in _POSTGRES_REFUSALS


def _set_up_postgres(connection: Any, _: object) -> None:
    connection.execute("".join(f"SET tcp_{name} = {value};" for name, value in _KEEPALIVE.items()))
    connection.commit()


def _set_up_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `write` begins transactions itself
    try:
        connection.execute("PRAGMA journal_mode=WAL")
    except sqlite3.OperationalError as error:
        # This one statement does not wait for a lock. The process that holds it is making the
        # same switch, which then holds for every connection.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    # The limit shrinks the write-ahead log again after a long read, such as a backup.
    for pragma in ("synchronous=FULL", "foreign_keys=ON", f"journal_size_limit={2**26}"):
        connection.execute(f"PRAGMA {pragma}")


def take_turns(connection: Connection, name: str) -> None:
    """Writers that give the same name wait for this transaction to end. In SQLite all do."""
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(name.encode()))))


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
