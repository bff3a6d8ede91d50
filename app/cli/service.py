"""The commands that run the service."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import ConfigOption

if TYPE_CHECKING:
    from app.settings import Settings

HostOption = Annotated[
    str | None,
    typer.Option(help="Default: 127.0.0.1. Any address but loopback needs an API key."),
]
PortOption = Annotated[int | None, typer.Option(help="Default: 8000.")]
DataDirOption = Annotated[
    Path | None, typer.Option(help="Where SQLite keeps its file. Default: ./rainfront-data.")
]


class WorkerKind(StrEnum):
    INGEST = "ingest"
    INFERENCE = "inference"
    VERIFY = "verify"


def _begin(**options: object) -> "Settings":
    """Read the settings of a long-running process, and start its log."""
    from app.logs import start_logging
    from app.settings import read_settings

    settings = read_settings(**options)
    start_logging(settings)
    return settings


def demo(
    host: HostOption = None,
    port: PortOption = None,
    url: Annotated[
        str | None, typer.Option(help="Feed the `demo` domain of this service; start none.")
    ] = None,
) -> None:
    """Run the service on synthetic storms. Nothing is kept."""
    from app import demo

    settings = _begin(host=host, port=port)
    if url:
        demo.feed_storms(url, settings)
    else:
        demo.serve_storms(settings)


def serve(
    config: ConfigOption = None,
    host: HostOption = None,
    port: PortOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Run the HTTP API. Without RAINFRONT_REDIS_URL it runs the workers too."""
    from app import service
    from rainfront.config import load_domains

    settings = _begin(config=config, host=host, port=port, data_dir=data_dir)
    domains = load_domains(settings.config)
    service.serve(settings, domains, service.listen(settings))


def worker(kind: WorkerKind, config: ConfigOption = None, data_dir: DataDirOption = None) -> None:
    """Run one kind of job from the Redis queue."""
    from app import service
    from rainfront.config import load_domains

    settings = _begin(config=config, data_dir=data_dir)
    service.work(settings, load_domains(settings.config), kind.value)


def migrate(data_dir: DataDirOption = None) -> None:
    """Bring the database's schema up to date. `serve` and `worker` do so too."""
    from app.database import opened_database
    from app.settings import read_settings

    with opened_database(read_settings(data_dir=data_dir), create=True) as database:
        database.migrate()
    print("the schema is up to date")
