"""The commands that work on files and need no service."""

from collections.abc import Callable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import progress, tell, tracked
from app.cli.inputs import Setup, issue_times_for, wanted_times
from app.cli.options import (
    ConfigOption,
    DomainOption,
    Inputs,
    ModelOption,
    ResolutionOption,
    SourceOption,
    StepOption,
    TimesOption,
)
from app.cli.paths import check_output, expand_inputs
from rainfront.errors import InputError
from rainfront.times import Time, format_time, parse_time

if TYPE_CHECKING:
    from rainfront.archive.frames import ArchiveFrames
    from rainfront.domain import Domain
    from rainfront.frames import Frame

# By name, so that only the one in use is imported. Each takes a Forecast and a Path.
FORECAST_WRITERS = {
    ".nc": "rainfront.products.netcdf:write_forecast",
    ".geojson": "rainfront.products.geojson:write_geojson",
    ".png": "rainfront.products.pictures:write_png",
    ".gif": "rainfront.products.pictures:write_gif",
}
_DEFAULT_EVERY_MIN = 60


def init(
    samples: Inputs,
    out: Annotated[Path, typer.Option(help="The .toml file to write; it must not exist.")],
    name: Annotated[str, typer.Option(help="The domain's name, as used in URLs.")] = "default",
    replay: Annotated[
        bool, typer.Option("--replay", help="Follow the data's clock, to replay past rain.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(help="A TOML file of [sources.NAME] sections, to read them by.")
    ] = None,
    domain: Annotated[
        str | None, typer.Option(help="Whose sections to use, if --config has several domains.")
    ] = None,
    source: SourceOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Write a domain that fits some sample files."""
    from rainfront.config import domain_toml
    from rainfront.publishing import published

    check_output(out, [".toml"], [])
    if out.exists():
        raise InputError(f"--out {out}: exists already; remove it or write somewhere else")
    setup = Setup(config, domain, source, resolution, step)
    fitted = setup.new_domain(expand_inputs(samples), name).model_copy(update={"replay": replay})
    with published(out) as draft:
        draft.write_text(domain_toml(fitted), "utf-8")
    print(f"{out}: domain {name}, {_describe(fitted)}")


def grid(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The .nc file to write.")],
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Turn gauges or radar into frames of rain rate."""
    from rainfront.products.netcdf import write_frames

    paths = expand_inputs(inputs)
    check_output(out, [".nc"], [*paths, config])
    with Setup(config, domain, source, resolution, step).frames(paths) as observed:
        fitted = observed.domain
        with progress("Gridding") as show:
            count = write_frames(fitted.grid, fitted.step_min, _all_frames(observed, show), out)
    print(f"{out}: {count:,} frames, {_describe(fitted)}")


def forecast(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help=f"The file to write: {', '.join(FORECAST_WRITERS)}.")],
    model: ModelOption = None,
    at: Annotated[
        str | None, typer.Option(help="The issue time, in ISO 8601. Default: the latest.")
    ] = None,
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Forecast the next two hours from the end of the input."""
    from models.catalog import AUTO, check_model_name
    from models.run import make_forecast

    paths = expand_inputs(inputs)
    check_output(out, FORECAST_WRITERS, [*paths, config])
    check_model_name(model or AUTO)
    wanted = None if at is None else parse_time(at)
    with Setup(config, domain, source, resolution, step).frames(paths) as observed:
        fitted = observed.domain
        time = observed.latest_issue_time() if wanted is None else observed.issue_time_for(wanted)
        past = observed.past(time)
        result = make_forecast(model or fitted.model, past, fitted.lead_steps)
        if not len(result.frames.observed_indices()):
            raise _nothing_known(observed, time)
    resolve_name(FORECAST_WRITERS[out.suffix.lower()])(result, out)
    last = int(observed.times[observed.times <= (wanted or observed.times[-1])].max(initial=time))
    if last - time > fitted.step_s:
        tell(f"the data run until {format_time(last)}, but make no frame after {format_time(time)}")
    if len(past.observed_indices()) == 1:
        tell("only one frame is known, so the forecast has no motion")
    if result.fallback_reason:
        tell(result.fallback_reason)
    print(f"{out}: {result.model}, issued at {format_time(time)}, {_describe(fitted)}")


def hindcast(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The .nc file to write.")],
    model: ModelOption = None,
    times: TimesOption = None,
    every: Annotated[
        int | None,
        typer.Option(
            metavar="MIN", help=f"Minutes between issue times. Default: {_DEFAULT_EVERY_MIN}."
        ),
    ] = None,
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Make the hourly totals of nowcasts for past times, each from its own past alone."""
    from models.catalog import AUTO, check_model_name
    from models.hindcast import hindcasts
    from rainfront.products.netcdf import HINDCAST_HOURS, write_hindcast

    paths = expand_inputs(inputs)
    check_output(out, [".nc"], [*paths, config, times])
    check_model_name(model or AUTO)
    wanted = wanted_times(times, every)
    with Setup(config, domain, source, resolution, step).frames(paths) as observed:
        fitted = observed.domain
        issue_times = issue_times_for(observed, wanted, every or _DEFAULT_EVERY_MIN)
        lead_steps = 60 * len(HINDCAST_HOURS) // fitted.step_min
        with progress("Hindcasting") as show:
            made = hindcasts(
                model or fitted.model, observed, tracked(issue_times, show), lead_steps, tell
            )
            write_hindcast(fitted.grid, issue_times, made, out)
    print(f"{out}: {len(issue_times):,} issue times, {_describe(fitted)}")


def models() -> None:
    """List the forecast models."""
    from models.catalog import describe_models

    descriptions = describe_models()
    width = max(map(len, descriptions)) + 2
    for name, description in descriptions.items():
        print(name.ljust(width) + description.replace("\n", "\n  " + " " * width))


def _all_frames(observed: "ArchiveFrames", show: Callable[[float], None]) -> Iterator["Frame"]:
    frame = None
    for frame in observed.frames():
        show(observed.times.searchsorted(frame.time) / len(observed.times))
        yield frame
    if frame is None:
        raise observed.nothing_observed()


def _nothing_known(observed: "ArchiveFrames", time: Time) -> InputError:
    return InputError(
        f"{observed.archive.name}: too little is observed just before {format_time(time)} to "
        f"forecast from; choose another --at, such as {format_time(observed.latest_issue_time())}"
    )


def _describe(domain: "Domain") -> str:
    height_km, width_km = domain.grid.cell_km
    return (
        f"{domain.grid.rows} x {domain.grid.columns} cells of {height_km:.3g} x {width_km:.3g} km, "
        f"step {domain.step_min} min"
    )
