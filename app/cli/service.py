"""The commands that run the service or feed it."""

import math
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.inputs import Setup
from app.cli.options import ConfigOption, Inputs, SourceOption, expand_inputs, progress, tell
from rainfront.errors import InputError
from rainfront.times import format_time, parse_time

if TYPE_CHECKING:
    from app.client import Feed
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
    from app import service
    from app.settings import read_settings

    service.connect(read_settings(data_dir=data_dir), {})
    print("the schema is up to date")


def replay(
    inputs: Inputs,
    url: Annotated[str, typer.Option(help="The service.")] = "http://127.0.0.1:8000",
    domain: Annotated[str, typer.Option(help="One of the service's domains.")] = "default",
    start: Annotated[str | None, typer.Option(help="ISO 8601; UTC unless it says.")] = None,
    end: Annotated[str | None, typer.Option(help="The last time to send.")] = None,
    speed: Annotated[str, typer.Option(help="Times real time, or max.")] = "max",
    config: Annotated[
        Path | None, typer.Option(help="A TOML file whose sources describe the files.")
    ] = None,
    source: SourceOption = None,
) -> None:
    """Send files to a running service, one time at a time, and wait for their nowcasts."""
    from app.client import Feed
    from app.settings import read_settings, reveal
    from rainfront.config import load_config
    from rainfront.observations import Scan

    times_real_time = _read_speed(speed)
    first, last = (None if text is None else parse_time(text) for text in (start, end))
    paths = expand_inputs(inputs)
    feed = Feed(url, domain, reveal(read_settings().api_key))
    setup = Setup(config, domain if config and load_config(config).domains else None, source)
    with setup.archive(paths) as archive, progress("Replaying") as show:
        times = archive.times[archive.times >= (-math.inf if first is None else first)]
        times = times[times <= (math.inf if last is None else last)]
        if not times.size:
            span = f"{format_time(archive.times[0])} to {format_time(archive.times[-1])}"
            raise InputError(f"{archive.name}: nothing from --start to --end; it runs from {span}")
        about = feed.describe()
        if about["now"] and times[-1] < parse_time(about["now"]) - about["stale_after_min"] * 60:
            fix = "start it on an empty --data-dir" if about["replay"] else "set replay = true"
            tell(f"the domain's clock is at {about['now']}, so these nowcasts will be stale; {fix}")
        began = time.monotonic()
        for observed in archive.observations(first, last, default_min=about["gauge_period_min"]):
            elapsed_s = (observed.time if isinstance(observed, Scan) else observed.time[0]) - times[
                0
            ]
            time.sleep(max(0, began + elapsed_s / times_real_time - time.monotonic()))
            feed.send(observed)
            show(elapsed_s / max(1, times[-1] - times[0]))
        feed.finish()
    _report(feed)


def _read_speed(text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text)
    except ValueError:
        speed = 0
    if not speed >= 0.01:
        raise InputError(f"--speed {text}: must be a number of at least 0.01, or max")
    return speed


def _report(feed: "Feed") -> None:
    outcome = feed.outcome
    if outcome.failures:
        failed = f"{len(outcome.failures):,} of {outcome.uploads:,} uploads failed"
        raise InputError(f"{failed}; the first: {outcome.failures[0]}")
    if outcome.first_remark:
        rejected = f"rejected {outcome.rejected:,} values, and " if outcome.rejected else ""
        tell(f"the service {rejected}says: {outcome.first_remark}")
    print(f"{outcome.uploads:,} uploads made {outcome.frames:,} new frames: {feed.latest_url}")
