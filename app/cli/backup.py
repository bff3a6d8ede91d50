"""The commands that copy the service's database into one file, and back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import progress
from app.cli.service import DataDirOption
from rainfront.errors import InputError

if TYPE_CHECKING:
    from app.settings import Settings
    from rainfront.storage.database import Database


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, such as monday.zip.")],
    data_dir: DataDirOption = None,
) -> None:
    """Copy the whole database into one file. The service may go on running."""
    from app.settings import read_settings
    from rainfront.storage.backup import back_up

    settings = read_settings(data_dir=data_dir)
    if not (settings.database_url or settings.sqlite_file.exists()):
        raise InputError(f"{settings.sqlite_file}: no such file; give the service's --data-dir")
    with _opened(settings) as database, progress("Backing up") as show:
        manifest = back_up(database, file, show)
    print(f"{file}: {manifest.rows:,} rows, {file.stat().st_size / 1e6:,.1f} MB")


def restore(
    file: Annotated[Path, typer.Argument(help="From `rainfront backup`.")],
    data_dir: DataDirOption = None,
) -> None:
    """Fill an empty database, SQLite or Postgres, from a backup. Start the service afterwards."""
    from app.settings import read_settings
    from rainfront.storage import backup

    settings, manifest = read_settings(data_dir=data_dir), backup.check(file)
    with _opened(settings) as database, progress("Restoring") as show:
        backup.restore(database, file, manifest, show)
    place = "Postgres" if database.engine.name != "sqlite" else database.engine.url.database
    print(f"restored {manifest.rows:,} rows into {place}")


@contextmanager
def _opened(settings: "Settings") -> Iterator["Database"]:
    from app.service import database_url_of
    from rainfront.storage.database import Database

    database = Database(database_url_of(settings))
    try:
        yield database
    finally:
        database.engine.dispose()
