"""The commands that work on files and need no service."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import (
    ConfigOption,
    DomainOption,
    Inputs,
    ModelOption,
    ResolutionOption,
    StepOption,
    check_output,
    expand_inputs,
    progress,
    tell,
    tracked,
)
from rainfront.errors import InputError
from rainfront.times import DAY_S, MINUTE_S, Time, format_time, parse_time

if TYPE_CHECKING:
    from rainfront.archive import Archive
    from rainfront.archive_frames import ArchiveFrames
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
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Write a domain that fits some sample files."""
    from rainfront.domain import domain_toml
    from rainfront.fitting import fit_domain
    from rainfront.grid_fitting import parse_resolution
    from rainfront.products.publishing import published

    check_output(out, [".toml"], [])
    if out.exists():
        raise InputError(f"--out {out}: exists already; remove it or write somewhere else")
    _check_step(step)
    cells = None if resolution is None else parse_resolution(resolution)
    with open_inputs(expand_inputs(samples)) as archive:
        domain = fit_domain(archive, name, resolution=cells, step_min=step)
    with published(out) as draft:
        draft.write_text(domain_toml(domain.model_copy(update={"replay": replay})), "utf-8")
    print(f"{out}: domain {name}, {_describe(domain)}")


def grid(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The .nc file to write.")],
    config: ConfigOption = None,
    domain: DomainOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Turn gauges or radar into frames of rain rate."""
    from rainfront.products.netcdf import write_frames

    paths = expand_inputs(inputs)
    check_output(out, [".nc"], [*paths, config])
    with open_frames(paths, config, domain, resolution, step) as observed:
        fitted = observed.domain
        with progress("Gridding") as show:
            count = write_frames(fitted.grid, fitted.step_min, _all_frames(observed, show), out)
    print(f"{out}: {count:,} frames, {_describe(fitted)}")


def forecast(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help=f"The {' or '.join(FORECAST_WRITERS)} file to write.")],
    model: ModelOption = None,
    at: Annotated[
        str | None, typer.Option(help="The issue time, in ISO 8601. Default: the last frame's.")
    ] = None,
    config: ConfigOption = None,
    domain: DomainOption = None,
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
    with open_frames(paths, config, domain, resolution, step) as observed:
        fitted = observed.domain
        time = observed.latest_issue_time() if wanted is None else observed.issue_time_for(wanted)
        result = make_forecast(model or fitted.model, observed.past(time), fitted.lead_steps)
    resolve_name(FORECAST_WRITERS[out.suffix.lower()])(result, out)
    if result.fallback_reason:
        tell(result.fallback_reason)
    print(f"{out}: {result.model}, issued at {format_time(time)}, {_describe(fitted)}")


def hindcast(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The .nc file to write.")],
    model: ModelOption = None,
    times: Annotated[
        Path | None, typer.Option(help="A text file with one ISO 8601 issue time on each line.")
    ] = None,
    every: Annotated[
        int | None,
        typer.Option(
            metavar="MIN", help=f"Minutes between issue times. Default: {_DEFAULT_EVERY_MIN}."
        ),
    ] = None,
    config: ConfigOption = None,
    domain: DomainOption = None,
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
    if times and every is not None:
        raise InputError("give --times or --every, not both")
    if every is not None and not 0 < every * MINUTE_S <= DAY_S:
        raise InputError("--every must be from 1 to 1440 minutes")
    wanted = _read_times(times) if times else None
    with open_frames(paths, config, domain, resolution, step) as observed:
        fitted = observed.domain
        issue_times = _issue_times(observed, wanted, every or _DEFAULT_EVERY_MIN)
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


@contextmanager
def open_inputs(paths: list[Path]) -> Iterator["Archive"]:
    """The files as an archive, with progress and problems on stderr."""
    from rainfront.archive import open_archive

    with ExitStack() as closing:
        with progress("Opening files") as show:
            archive = closing.enter_context(open_archive(tracked(paths, show), tell))
        yield archive


@contextmanager
def open_frames(
    paths: list[Path],
    config: Path | None,
    name: str | None,
    resolution: str | None,
    step_min: int | None,
) -> Iterator["ArchiveFrames"]:
    """The files' frames on the named domain, or else on one that fits them."""
    from rainfront.archive_frames import ArchiveFrames
    from rainfront.fitting import adjust_domain, fit_domain
    from rainfront.grid_fitting import parse_resolution

    _check_step(step_min)
    cells = None if resolution is None else parse_resolution(resolution)
    named = _named_domain(config, name) if config or name else None
    with open_inputs(paths) as archive:
        if named:
            domain = adjust_domain(named, resolution=cells, step_min=step_min)
        else:
            domain = fit_domain(archive, resolution=cells, step_min=step_min)
        yield ArchiveFrames(archive, domain, file_periods=not named)


def _named_domain(config: Path | None, name: str | None) -> "Domain":
    from rainfront.domain import load_domains

    domains = load_domains(config)
    if name is None and len(domains) == 1:
        return domains.popitem()[1]
    if name is None:
        raise InputError(f"{config}: choose a --domain from {', '.join(domains)}")
    domains = load_domains(None) | domains
    if name not in domains:
        hint = "" if config else ", or give --config"
        raise InputError(f"no domain {name[:64]!r}; choose from {', '.join(domains)}{hint}")
    return domains[name]


def _check_step(step_min: int | None) -> None:
    from rainfront.fitting import STEPS_MIN

    if step_min is not None and step_min not in STEPS_MIN:
        raise InputError(f"--step must divide an hour: {', '.join(map(str, STEPS_MIN))}")


def _all_frames(observed: "ArchiveFrames", show: Callable[[float], None]) -> Iterator["Frame"]:
    frame = None
    for frame in observed.frames():
        show(observed.times.searchsorted(frame.time) / len(observed.times))
        yield frame
    if frame is None:
        raise observed.nothing_observed()


def _read_times(path: Path) -> list[Time]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        times = [parse_time(line) for line in lines if line.strip()]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not times:
        raise InputError(f"{path}: holds no times")
    return times


def _issue_times(
    observed: "ArchiveFrames", wanted: list[Time] | None, every_min: int
) -> list[Time]:
    from models.hindcast import regular_issue_times

    if wanted is None:
        if issue_times := regular_issue_times(observed, every_min):
            return issue_times
        raise InputError(
            f"{observed.archive.name}: holds no issue time at --every {every_min}; try a lower one"
        )
    issue_times = sorted({observed.issue_time_for(time) for time in wanted})
    if moved := set(wanted) - set(issue_times):
        tell(
            f"no observation ends at {len(moved)} of the times, such as {format_time(min(moved))}; "
            "those are issued at the end of the last whole step"
        )
    return issue_times


def _describe(domain: "Domain") -> str:
    height_km, width_km = domain.grid.cell_km
    return (
        f"{domain.grid.rows} x {domain.grid.columns} cells of {height_km:.3g} x {width_km:.3g} km, "
        f"step {domain.step_min} min"
    )
