"""A cheap way to tell that nothing was committed, by any process, since something was read."""

import asyncio
import sqlite3

from sqlalchemy import PoolProxiedConnection, text
from sqlalchemy.exc import SQLAlchemyError

from rainfront.storage.database import Database


class Changes:
    """What was read after `mark` gave a value still holds whenever it gives that value again."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_sqlite = database.engine.dialect.name == "sqlite"
        self._sqlite: PoolProxiedConnection | None = None
        self._turn = asyncio.Lock()
        self._begun = self._answered = 0
        self._snapshot: str | None = None

    async def mark(self) -> object:
        """None while the database does not answer."""
        if self._is_sqlite:
            return self._data_version()
        # Callers share a query, but only one that began after they asked.
        begun_before = self._begun
        async with self._turn:
            if self._answered <= begun_before:
                self._begun += 1
                self._snapshot = await asyncio.to_thread(self._read_snapshot)
                self._answered = self._begun
            return self._snapshot

    def close(self) -> None:
        if self._sqlite:
            self._sqlite.close()

    def _data_version(self) -> int | None:
        """Takes microseconds and never waits. Versions compare only within one connection."""
        try:
            if self._sqlite is None:
                self._sqlite = self._database.engine.raw_connection()
                self._sqlite.detach()
                self._sqlite.cursor().execute("PRAGMA busy_timeout=0")
            cursor = self._sqlite.cursor()
            cursor.execute("PRAGMA data_version")
            return cursor.fetchall()[0][0]
        except (sqlite3.Error, SQLAlchemyError):
            return None

    def _read_snapshot(self) -> str | None:
        try:
            with self._database.read() as connection:
                return connection.scalar(text("SELECT pg_current_snapshot()::text"))
        except SQLAlchemyError:
            return None
