"""What commands need to know of a service's database and keys, found without changing either."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from app.settings import Settings, is_loopback, reveal
from rainfront.errors import InputError, RainfrontError

# `serve` imports this before it starts its children, so SQLAlchemy is loaded only when needed.
if TYPE_CHECKING:
    from sqlalchemy import Connection

    from rainfront.storage.keys import Key


@contextmanager
def existing_database(settings: Settings) -> Iterator["Connection | None"]:
    """For reading. None if the SQLite file has not been made."""
    from sqlalchemy.exc import DatabaseError

    from rainfront.storage.database import Database

    if not (settings.database_url or settings.sqlite_file.exists()):
        yield None
        return
    database = Database(reveal(settings.database_url) or f"sqlite:///{settings.sqlite_file}")
    try:
        with database.read() as connection:
            yield connection
    except DatabaseError as error:
        raise RainfrontError(f"cannot open the database: {error.orig}") from None
    finally:
        database.engine.dispose()


def stored_keys(settings: Settings) -> list["Key"]:
    from sqlalchemy import inspect

    from rainfront.storage import keys
    from rainfront.storage.tables import api_keys

    with existing_database(settings) as connection:
        has_table = connection is not None and inspect(connection).has_table(api_keys.name)
        return keys.every(connection) if connection and has_table else []


def check_host(settings: Settings) -> None:
    """Only a loopback address may go without a key."""
    if not (settings.api_key or is_loopback(settings.host) or stored_keys(settings)):
        raise InputError(
            f"serving on {settings.host or 'every address'} needs an API key: "
            "set RAINFRONT_API_KEY, run `rainfront keys create`, or serve on 127.0.0.1"
        )
