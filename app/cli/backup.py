"""The commands that copy the service's database into one file, and back."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.console import progress
from app.cli.service import DataDirOption


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, such as monday.zip.")],
    data_dir: DataDirOption = None,
) -> None:
    """Copy the whole database into one file. The service may go on running."""
    from app.database import opened_database
    from app.settings import read_settings
    from rainfront.storage.backup import back_up

    settings = read_settings(data_dir=data_dir)
    with opened_database(settings) as database, progress("Backing up") as show:
        manifest = back_up(database, file, show)
    print(f"{file}: {manifest.rows:,} rows, {file.stat().st_size / 1e6:,.1f} MB")


def restore(
    file: Annotated[Path, typer.Argument(help="From `rainfront backup`.")],
    data_dir: DataDirOption = None,
) -> None:
    """Fill an empty database, SQLite or Postgres, from a backup. Start the service afterwards."""
    from app.database import opened_database
    from app.settings import read_settings
    from rainfront.storage import backup

    settings, manifest = read_settings(data_dir=data_dir), backup.check(file)
    with opened_database(settings, create=True) as database, progress("Restoring") as show:
        backup.restore(database, file, manifest, show)
    place = "Postgres" if database.engine.name != "sqlite" else database.engine.url.database
    print(f"restored {manifest.rows:,} rows into {place}")
