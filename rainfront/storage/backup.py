"""A whole database in one file, which is the same for SQLite and Postgres.

The file is a ZIP archive: a manifest, and for each table its rows as a stream of MessagePack
arrays. It holds the schema's revision, so a later release builds that schema and migrates it.
"""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

import msgpack
from alembic.migration import MigrationContext
from pydantic import BaseModel
from sqlalchemy import (
    JSON,
    Connection,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    column,
    create_engine,
    func,
    inspect,
    select,
    table,
    text,
)
from sqlalchemy.exc import DBAPIError

from rainfront.errors import InputError, RainfrontError
from rainfront.publishing import published
from rainfront.storage.database import Database, upgrade
from rainfront.storage.tables import metadata

_MANIFEST = "manifest.json"
_VERSION_TABLE = "alembic_version"
_BYTES_AT_ONCE = 16_000_000
_ROWS_AT_ONCE = 1000

Progress = Callable[[float], None]


class SavedTable(BaseModel):
    columns: list[str]
    rows: int
    last_id: int | None  # that was handed out, so that a deleted row's id never comes again


class Manifest(BaseModel):
    rainfront_backup: Literal[1]
    revision: str
    tables: dict[str, SavedTable]

    @property
    def rows(self) -> int:
        return sum(each.rows for each in self.tables.values())


def back_up(database: Database, path: Path, show: Progress) -> Manifest:
    """The database as it is at one moment. Writers go on meanwhile, and nothing is migrated."""
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already; a backup overwrites nothing")
    try:
        with published(path) as draft, draft.open("wb") as file, database.read() as connection:
            draft.chmod(0o600)
            _hold_snapshot(connection)
            with ZipFile(file, "w") as archive:
                manifest = _save(connection, archive, show)
            file.flush()
            os.fsync(file.fileno())
    except DBAPIError as error:
        raise RainfrontError(f"cannot read the database: {error.orig}") from None
    return manifest


def _hold_snapshot(connection: Connection) -> None:
    is_sqlite = connection.dialect.name == "sqlite"
    repeatable = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    connection.exec_driver_sql("BEGIN" if is_sqlite else repeatable)


def _save(connection: Connection, archive: ZipFile, show: Progress) -> Manifest:
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is None:
        raise InputError("the database holds nothing of Rainfront's")
    ours = _tables_at(connection, revision)
    counts = [connection.scalar(select(func.count()).select_from(each)) or 0 for each in ours]
    saved, done, packer = {}, 0, msgpack.Packer()
    for each, count in zip(ours, counts, strict=True):
        with archive.open(f"{each.name}.msgpack", "w", force_zip64=True) as member:
            for rows in _read_rows(connection, each):
                member.writelines(packer.pack(tuple(row)) for row in rows)
                show((done := done + len(rows)) / sum(counts))
        last_id = _last_id(connection, each)
        saved[each.name] = SavedTable(columns=each.columns.keys(), rows=count, last_id=last_id)
    manifest = Manifest(rainfront_backup=1, revision=revision, tables=saved)
    archive.writestr(_MANIFEST, manifest.model_dump_json(indent=1))
    return manifest


def _tables_at(connection: Connection, revision: str) -> list[Table]:
    """Those that the migrations make, parents first. Others may share the database."""
    scratch = create_engine("sqlite://")
    with scratch.begin() as empty:
        upgrade(empty, revision)
        names = set(inspect(empty).get_table_names()) - {_VERSION_TABLE}
    scratch.dispose()
    found = MetaData()
    found.reflect(connection, only=list(names))
    return found.sorted_tables


def _read_rows(connection: Connection, source: Table) -> Iterator[Any]:
    """In batches. JSON goes as its text, which keeps its null apart from SQL's."""
    blobs = (each for each in source.c if isinstance(each.type, LargeBinary))
    widest = sum(connection.scalar(select(func.max(func.length(each)))) or 0 for each in blobs)
    at_once = min(_ROWS_AT_ONCE, 1 + _BYTES_AT_ONCE // (1 + widest))
    values = (cast(each, Text) if isinstance(each.type, JSON) else each for each in source.c)
    query = select(*values).order_by(*source.primary_key).execution_options(yield_per=at_once)
    return connection.execute(query).partitions()


def _last_id(connection: Connection, counted: Table) -> int | None:
    if connection.dialect.name == "sqlite":
        query = text("SELECT seq FROM sqlite_sequence WHERE name = :name")
        return connection.scalar(query, {"name": counted.name})
    if sequence := _sequence(connection, counted):
        return connection.scalar(text(f"SELECT last_value - (NOT is_called)::int FROM {sequence}"))
    return None


def _sequence(connection: Connection, counted: Table) -> str | None:
    key = counted.autoincrement_column
    if key is None:
        return None
    return connection.scalar(select(func.pg_get_serial_sequence(counted.name, key.name)))


def check(path: Path) -> Manifest:
    """Reads the whole file against its checksums."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        with file, ZipFile(file) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["rainfront_backup"] > 1:
                raise InputError(f"{path}: is from a newer Rainfront")
            expected = {_MANIFEST, *(f"{name}.msgpack" for name in manifest["tables"])}
            if set(archive.namelist()) == expected and archive.testzip() is None:
                return Manifest.model_validate(manifest)
    except InputError:
        raise
    except Exception:  # a damaged archive can raise nearly anything
        pass
    raise InputError(f"{path}: is cut off, damaged, or no Rainfront backup")


def restore(database: Database, path: Path, manifest: Manifest, show: Progress) -> None:
    """Into an empty database, in one transaction. `manifest` is from `check`."""
    try:
        with ZipFile(path) as archive, database.write() as connection:
            _make_room(connection)
            try:
                upgrade(connection, manifest.revision)
            except RainfrontError:
                raise InputError(f"{path}: is from a newer Rainfront") from None
            done = 0
            for each in _tables_at(connection, manifest.revision):
                saved = manifest.tables[each.name]
                for count in _load_rows(connection, archive, each, saved):
                    show((done := done + count) / manifest.rows)
                _count_on(connection, each, saved.last_id or 0)
            upgrade(connection)
    except DBAPIError as error:
        raise RainfrontError(f"nothing was restored: {error.orig}") from None


def _make_room(connection: Connection) -> None:
    """A schema without rows, as `rainfront migrate` leaves it, gives way to the backup's."""
    upgrade(connection)
    for each in metadata.sorted_tables:
        if connection.scalar(select(1).select_from(each).limit(1)):
            raise InputError(
                "the database is not empty, and restore overwrites nothing; "
                "give a new --data-dir or database, on which no service has started"
            )
    metadata.drop_all(connection)
    connection.execute(text(f"DROP TABLE {_VERSION_TABLE}"))


def _load_rows(
    connection: Connection, archive: ZipFile, target: Table, saved: SavedTable
) -> Iterator[int]:
    """Gives the size of each batch."""
    statement = table(target.name, *map(column, saved.columns)).insert()  # values go as they are
    with archive.open(f"{target.name}.msgpack") as member:
        unpacker = msgpack.Unpacker(member, max_buffer_size=0)
        rows, batch_start = [], 0
        for number, row in enumerate(unpacker, 1):
            rows.append(dict(zip(saved.columns, map(_storable, row), strict=True)))
            is_full = len(rows) == _ROWS_AT_ONCE or unpacker.tell() - batch_start > _BYTES_AT_ONCE
            if is_full or number == saved.rows:
                connection.execute(statement, rows)
                yield len(rows)
                rows, batch_start = [], unpacker.tell()


def _storable(value: object) -> object:
    """SQLite took a NUL in a job's error, which Postgres refuses."""
    return value.replace("\0", "?") if isinstance(value, str) else value


def _count_on(connection: Connection, counted: Table, last_id: int) -> None:
    if connection.dialect.name == "sqlite":
        values = {"name": counted.name, "seq": max(last_id, _last_id(connection, counted) or 0)}
        if values["seq"]:
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), values)
    elif sequence := _sequence(connection, counted):
        highest = connection.scalar(select(func.max(counted.autoincrement_column))) or 0
        values = {"name": sequence, "next": max(last_id, highest) + 1}
        connection.execute(text("SELECT setval(:name, :next, false)"), values)
