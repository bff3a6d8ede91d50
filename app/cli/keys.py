"""The commands that make, list and revoke API keys. They work on the database, not through HTTP."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import tell
from app.cli.options import ConfigOption
from app.cli.service import DataDirOption
from rainfront.errors import InputError
from rainfront.times import format_time

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from app.settings import Settings
    from rainfront.storage.keys import Key

cli = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


class KeyScope(StrEnum):
    READ = "read"
    INGEST = "ingest"
    FORECAST = "forecast"
    ADMIN = "admin"


@cli.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what holds the key.")],
    scope: Annotated[list[KeyScope], typer.Option(help="What it may do. Repeat for several.")],
    domain: Annotated[
        list[str] | None, typer.Option(help="Limit it to this domain. Repeat for several.")
    ] = None,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Print a new key, this once. From the first key on, every caller needs one."""
    from app.settings import read_settings
    from rainfront.storage import keys

    settings = read_settings(config=config, data_dir=data_dir)
    if domain:
        _check_domains(settings, domain)
    with _writing(settings) as connection:
        secret = keys.create(connection, name, {each.value for each in scope}, set(domain or ()))
    print(secret)
    tell(f"made key {name} in {_place(settings)}; it cannot be shown again")


@cli.command("list")
def list_keys(config: ConfigOption = None, data_dir: DataDirOption = None) -> None:
    """Show every key's name, scopes and domains."""
    from app.database import stored_keys
    from app.settings import read_settings

    settings = read_settings(config=config, data_dir=data_dir)
    rows = [_row(key) for key in stored_keys(settings)]
    if not rows:
        tell(f"there are no keys in {_place(settings)}")
        return
    rows.insert(0, ("NAME", "SCOPES", "DOMAINS", "MADE", "REVOKED"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@cli.command()
def revoke(
    name: Annotated[str, typer.Argument(help="The key's name, or the key itself.")],
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """End a key. Every API process refuses it within 2 seconds."""
    from app.database import stored_keys
    from app.settings import read_settings
    from rainfront.storage import keys

    settings = read_settings(config=config, data_dir=data_dir)
    if not stored_keys(settings):
        raise InputError(f"there are no keys in {_place(settings)}")
    with _writing(settings) as connection:
        revoked = keys.revoke(connection, name)
    print(f"revoked {revoked}")


@contextmanager
def _writing(settings: "Settings") -> Iterator["Connection"]:
    from app.database import opened_database

    with opened_database(settings, create=True) as database:
        database.migrate()
        with database.write() as connection:
            yield connection


def _place(settings: "Settings") -> str:
    """Said aloud, because a command run in another folder means another SQLite file."""
    return (
        "RAINFRONT_DATABASE_URL's database" if settings.database_url else str(settings.sqlite_file)
    )


def _check_domains(settings: "Settings", names: list[str]) -> None:
    from sqlalchemy import inspect, select

    from app.database import reading_if_any
    from rainfront.config import load_domains
    from rainfront.storage.tables import domains

    known = set(load_domains(settings.config))
    with reading_if_any(settings) as connection:
        if connection and inspect(connection).has_table(domains.name):
            known.update(connection.scalars(select(domains.c.name)))
    if unknown := set(names) - known:
        raise InputError(
            f"no domain {min(unknown)!r}; there is {', '.join(sorted(known))}, or give --config"
        )


def _row(key: "Key") -> tuple[str, ...]:
    revoked = "" if key.revoked_at is None else format_time(key.revoked_at)
    domains = ",".join(key.domains) or "(all)"
    return key.name, ",".join(key.scopes), domains, format_time(key.created_at), revoked
