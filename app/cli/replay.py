"""The command that sends files to a running service."""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import progress, tell
from app.cli.inputs import Setup
from app.cli.options import Inputs, SourceOption
from app.cli.paths import expand_inputs
from rainfront.errors import InputError
from rainfront.times import format_time, parse_time

if TYPE_CHECKING:
    from app.client import Feed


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
            end_time = observed.time if isinstance(observed, Scan) else observed.time[0]
            elapsed_s = end_time - times[0]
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
