"""`rainfront inspect`: what files hold, or what reading them needs."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from app.cli.console import tell
from app.cli.inputs import Setup
from app.cli.options import ConfigOption, DomainOption, Inputs, SourceOption
from app.cli.paths import expand_inputs
from rainfront.errors import InputError

_Lines: TypeAlias = Iterator[tuple[str, str]]  # each a label and its text
_ALL_UNKNOWN = "unknown: every value is missing"


def inspect(
    inputs: Inputs,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object for each file.")
    ] = False,
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
) -> None:
    """Say what files hold, as read before any cap or cleaning, or what reading them needs."""
    from rainfront.readers.inspection import facts_of
    from rainfront.readers.opening import open_source

    setup, paths = Setup(config, domain, source), expand_inputs(inputs)
    is_one = list(map(Path, inputs)) == paths[:1]  # a folder's output has one shape at any size
    show = partial(_print_json if as_json else _print_lines, is_one=is_one)
    unread = 0
    for path in paths:
        settings = setup.read_settings(path)
        try:
            with open_source(path, settings, file_name=path.name) as opened:
                show(path, facts_of(opened))
        except InputError as error:
            tell(f"{path}: {error}")
            unread += 1
    if unread:
        raise typer.Exit(2)


def _print_json(path: Path, facts: dict[str, Any], *, is_one: bool) -> None:
    print(json.dumps({"file": str(path), **facts}, indent=2 if is_one else None, allow_nan=False))


def _print_lines(path: Path, facts: dict[str, Any], *, is_one: bool) -> None:
    of_kind = _gauge_lines(facts) if facts["kind"] == "stations" else _radar_lines(facts)
    lines = [*_common_lines(facts), *of_kind, *_trouble_lines(facts)]
    for label, text in lines if is_one else [("file", str(path)), *lines]:
        # A file's own text must not steer the terminal.
        print(f"{label:10}{text if text.isprintable() else repr(text)}")
    if not is_one:
        print()


def _common_lines(facts: dict[str, Any]) -> _Lines:
    yield "kind", "{kind} ({format})".format_map(facts)
    yield "time", " to ".join(sorted({facts["start"], facts["end"]}))


def _gauge_lines(facts: dict[str, Any]) -> _Lines:
    periods = ", ".join(map(str, facts["periods_min"]))
    yield "period", f"{periods} min" if periods else "not stated"
    yield "stations", "{stations:,}; {readings:,} readings kept".format_map(facts)
    yield "quantity", "{quantity} in {unit}".format_map(facts)
    yield (
        "total",
        _ALL_UNKNOWN if facts["total_mm"] is None else "{total_mm:,} mm".format_map(facts),
    )


def _radar_lines(facts: dict[str, Any]) -> _Lines:
    yield "period", "{period_min:g} min".format_map(facts) if facts["period_min"] else "not stated"
    yield "scans", "{scans:,}".format_map(facts)
    if facts["site"]:
        yield "site", "lon {site[lon]}, lat {site[lat]}".format_map(facts)
        yield "sweep", "{elevation_deg} degrees".format_map(facts)
    yield "grid", "{} x {} cells of {:.3g} x {:.3g} km".format(*facts["shape"], *facts["cell_km"])
    yield "area", "lon {0:g} to {2:g}, lat {1:g} to {3:g}".format(*facts["bbox"])
    yield "quantity", "{quantity} in {unit}".format_map(facts)
    yield "no data", "{nodata_share:.1%}".format_map(facts)
    peak = "{max_rate_mm_h} mm/h ({max_value} {unit}) at lon {max_lon}, lat {max_lat}, {max_time}"
    no_peak = _ALL_UNKNOWN if facts["max_rate_mm_h"] is None else "no rain seen"
    yield "maximum", peak.format_map(facts) if facts["max_time"] else no_peak


def _trouble_lines(facts: dict[str, Any]) -> _Lines:
    if facts["rejected_count"]:
        yield "rejected", "{rejected_count:,}, such as".format_map(facts)
        yield from (("", "{where}: {reason}".format_map(each)) for each in facts["rejected"])
    yield from (("needs", need) for need in facts.get("needs", []))
