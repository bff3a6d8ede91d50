"""The service's database, for the commands that work on it directly."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from app.settings import Settings, reveal
from rainfront.errors import InputError, RainfrontError

# `serve` imports this before it starts its children, so SQLAlchemy is loaded only when needed.
if TYPE_CHECKING:
    from sqlalchemy import Connection

    from rainfront.domain import Domain
    from rainfront.storage.database import Database
    from rainfront.storage.keys import Key


def database_url_of(settings: Settings) -> str:
    """Makes the folder of an SQLite file."""
    if url := reveal(settings.database_url):
        return url
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{settings.data_dir}: {error.strerror}") from None
    return f"sqlite:///{settings.sqlite_file}"


@contextmanager
def opened_database(settings: Settings, *, create: bool = False) -> Iterator["Database"]:
    """Without `create`, a missing SQLite file is refused: the service would never see a new one."""
    from sqlalchemy.exc import DatabaseError

    from rainfront.storage.database import Database

    if not (create or _exists(settings)):
        raise InputError(f"{settings.sqlite_file}: no such file; give the service's --data-dir")
    database = Database(database_url_of(settings))
    try:
        yield database
    except DatabaseError as error:
        raise RainfrontError(f"cannot use the database: {error.orig}") from None
    finally:
        database.engine.dispose()


@contextmanager
def reading_if_any(settings: Settings) -> Iterator["Connection | None"]:
    """None if the SQLite file has not been made. The schema may be of any age, or absent."""
    if _exists(settings):
        with opened_database(settings) as database, database.read() as connection:
            yield connection
    else:
        yield None


def stored_keys(settings: Settings) -> list["Key"]:
    from sqlalchemy import inspect

    from rainfront.storage import keys
    from rainfront.storage.tables import api_keys

    with reading_if_any(settings) as connection:
        has_table = connection is not None and inspect(connection).has_table(api_keys.name)
        return keys.every(connection) if connection and has_table else []


def data_left_out(connection: "Connection", configured: Mapping[str, "Domain"]) -> list[str]:
    """Warnings where a slip in the configuration may be hiding a domain's stored rain."""
    from sqlalchemy import exists, select

    from rainfront.storage.tables import domains, frames

    has_frames = exists().where(frames.c.domain_id == domains.c.id)
    query = select(domains.c.name, domains.c.version).where(has_frames)
    stored = {(name, version) for name, version in connection.execute(query)}
    names = {name for name, _ in stored}
    if names and names.isdisjoint(configured):
        return [
            f"the stored frames are of other domains ({', '.join(sorted(names))}); check --config"
        ]
    return [
        f"domain {name} starts empty, as its grid, step_min, offset_s, replay or synthetic has "
        "changed; if that is not meant, put the setting back"
        for name, domain in configured.items()
        if name in names and (name, domain.version) not in stored
    ]


def _exists(settings: Settings) -> bool:
    return bool(settings.database_url) or settings.sqlite_file.exists()
