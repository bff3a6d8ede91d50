"""A cheap way to tell that nothing was committed, by any process, since something was read."""

import asyncio

from sqlalchemy import PoolProxiedConnection
from sqlalchemy.exc import SQLAlchemyError

from rainfront.storage.database import Database


class Changes:
    """What was read after `mark` gave a value still holds whenever it gives that value again."""

    def __init__(self, database: Database) -> None:
        self._engine = database.engine
        self._is_sqlite = database.engine.dialect.name == "sqlite"
        self._failures = SQLAlchemyError, database.engine.dialect.loaded_dbapi.Error
        # Its own: SQLite's versions compare only within one connection, and on Postgres the
        # pool's check and a transaction would add three round trips to the one that is needed.
        self._connection: PoolProxiedConnection | None = None
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[object] | None = None

    async def mark(self) -> object:
        """None while the database does not answer."""
        if self._is_sqlite:
            return self._ask("PRAGMA data_version")  # takes microseconds and never waits
        # Callers share a query, but only one that begins after they asked.
        self._next = self._next or asyncio.create_task(self._snapshot_in_turn())
        return await asyncio.shield(self._next)

    def close(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.invalidate()

    async def _snapshot_in_turn(self) -> object:
        async with self._turn:
            self._next = None
            snapshot = await asyncio.to_thread(self._ask, "SELECT pg_current_snapshot()::text")
            if snapshot is None:
                self.close()
            return snapshot

    def _ask(self, query: str) -> object:
        try:
            self._connection = self._connection or self._connect()
            cursor = self._connection.cursor()
            cursor.execute(query)
            return cursor.fetchall()[0][0]
        except self._failures:
            return None

    def _connect(self) -> PoolProxiedConnection:
        connection = self._engine.raw_connection()
        connection.detach()
        if self._is_sqlite:
            connection.cursor().execute("PRAGMA busy_timeout=0")
        else:  # or it would hold a transaction open for good
            connection.set_autocommit(True)
        return connection
