"""`rainfront candidates`. The commands work on the service's database, while it runs or not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import ConfigOption
from app.cli.service import DataDirOption
from rainfront.errors import InputError
from rainfront.times import format_time

if TYPE_CHECKING:
    from rainfront.domain import Domain
    from rainfront.storage.database import Database
    from rainfront.storage.domains import StoredDomain

cli = typer.Typer(help="See and steer which model the service trusts.", no_args_is_help=True)

DomainOption = Annotated[
    str | None, typer.Option("--domain", help="Needed if --config has several.")
]
Model = Annotated[str, typer.Argument(help="As `rainfront candidates list` names it.")]

_HISTORY_SHOWN = 10


@cli.command("list")
def list_models(
    config: ConfigOption = None, domain: DomainOption = None, data_dir: DataDirOption = None
) -> None:
    """Show what is served and why, how each candidate stands, and the last changes."""
    from workers.trust.overview import overview

    with _service(config, domain, data_dir) as (database, stored), database.read() as connection:
        found = overview(connection, stored)
    served = found.served
    since = f" since {format_time(served.since)}" if served.since else ""
    print(f"{found.domain} serves {served.model}{since}. {served.reason}.\n")
    width = max(len(each.model) for each in found.candidates)
    for each in found.candidates:
        print(f"{'*' if each.served else ' '} {each.model:{width}}  {each.verdict}")
        if each.last_failure:
            print(f"  {'':{width}}  Last failure: {each.last_failure}")
    if found.history:
        print()
    for entry in found.history[:_HISTORY_SHOWN]:
        print(f"{format_time(entry.time) if entry.time else 'from the start':20}  {entry.reason}")


@cli.command()
def add(
    model: Annotated[str, typer.Argument(help="One of `rainfront models`, or a model folder.")],
    config: ConfigOption = None,
    domain: DomainOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Run a model in the shadow of the served one. A folder is copied into the database."""
    print(enter(model, config, domain, data_dir))


@cli.command()
def remove(
    model: Model,
    config: ConfigOption = None,
    domain: DomainOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Stop running a model that was added. Its scores stay."""
    from workers.trust import candidates

    with _service(config, domain, data_dir) as (database, stored), database.write() as connection:
        candidates.remove(connection, stored, model)
    print(f"{model} is no longer a candidate for {stored.domain.name}")


@cli.command()
def pin(
    model: Model,
    note: Annotated[str, typer.Option(help="Why; kept in the history.")] = "",
    config: ConfigOption = None,
    domain: DomainOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Serve this model from the next nowcast on, whatever the scores say."""
    from workers.trust import candidates

    with _service(config, domain, data_dir) as (database, stored), database.write() as connection:
        candidates.pin(connection, stored, model, note)
    print(f"{stored.domain.name} serves {model} until it is unpinned")


@cli.command()
def unpin(
    config: ConfigOption = None, domain: DomainOption = None, data_dir: DataDirOption = None
) -> None:
    """Hand the choice back to the scores, or to the domain's `model` setting."""
    from workers.trust import candidates
    from workers.trust.overview import overview

    with _service(config, domain, data_dir) as (database, stored), database.write() as connection:
        candidates.unpin(connection, stored)
        served = overview(connection, stored).served
    print(f"{stored.domain.name} serves {served.model}. {served.reason}.")


def enter(model: str | Path, config: Path | None, domain: str | None, data_dir: Path | None) -> str:
    """Add a candidate, and give the line that says so. A `Path` is a folder, whatever its name."""
    from workers.trust import candidates
    from workers.trust.lineup import built_in_names

    with _service(config, domain, data_dir) as (database, stored):
        if model in built_in_names():
            entry = candidates.entry_named(stored.domain, str(model))
        elif Path(model).is_dir():
            entry = candidates.entry_of_folder(stored.domain, Path(model))
        else:
            raise InputError(f"{model}: no such folder, nor one of {', '.join(built_in_names())}")
        with database.write() as connection:
            is_new = candidates.add(connection, stored, entry)
    return f"{entry.name} is {'now' if is_new else 'already'} a candidate for {stored.domain.name}"


@contextmanager
def _service(
    config: Path | None, name: str | None, data_dir: Path | None
) -> Iterator[tuple["Database", "StoredDomain"]]:
    """Makes neither a database nor a domain, since the service would never see them."""
    from app.database import opened_database
    from app.settings import read_settings
    from rainfront.config import load_domains
    from rainfront.storage.domains import find

    settings = read_settings(config=config, data_dir=data_dir)
    domain = _choose_domain(load_domains(settings.config), name)
    with opened_database(settings) as database:
        database.migrate()
        with database.read() as connection:
            stored = find(connection, domain)
        yield database, stored


def _choose_domain(domains: dict[str, "Domain"], name: str | None) -> "Domain":
    if name is None and len(domains) == 1:
        return next(iter(domains.values()))
    if name not in domains:
        raise InputError(f"choose a --domain from {', '.join(domains)}, or give another --config")
    return domains[name]
