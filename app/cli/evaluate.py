"""`rainfront evaluate`: models compared on archive files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.console import progress, tell
from app.cli.inputs import Setup, issue_times_for, tell_notes, wanted_times
from app.cli.options import (
    ConfigOption,
    DomainOption,
    Inputs,
    ResolutionOption,
    SourceOption,
    StepOption,
    TimesOption,
)
from app.cli.paths import expand_inputs
from rainfront.errors import InputError
from rainfront.times import Time, format_time, parse_time

if TYPE_CHECKING:
    from rainfront.report.results import Evaluation


def evaluate(
    inputs: Inputs,
    out: Annotated[Path, typer.Option(help="The folder for the tables and report.html.")],
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model's name or folder; may be repeated. Default: the domain's."),
    ] = None,
    times: TimesOption = None,
    every: Annotated[
        int | None,
        typer.Option(metavar="MIN", help="Minutes between issue times. Default: the cadence."),
    ] = None,
    start: Annotated[str | None, typer.Option(help="The earliest issue time to score.")] = None,
    end: Annotated[str | None, typer.Option(help="The latest issue time to score.")] = None,
    config: ConfigOption = None,
    domain: DomainOption = None,
    source: SourceOption = None,
    resolution: ResolutionOption = None,
    step: StepOption = None,
) -> None:
    """Score models beside persistence and optical flow, and write tables and a report."""
    from models import evaluation
    from models.catalog import check_model_name
    from rainfront.archive.cases import ArchiveCases
    from rainfront.report.folder import REPORT, check_folder, write_folder

    paths = expand_inputs(inputs)
    check_folder(out, [*paths, *filter(None, [config, times])])
    for name in model or []:
        check_model_name(name)
    period = [None if text is None else parse_time(text) for text in (start, end)]
    wanted = wanted_times(times, every)
    with Setup(config, domain, source, resolution, step).on_domain(paths) as opened:
        archive = ArchiveCases(*opened)
        if wanted or every:
            issue_times = issue_times_for(archive, wanted, every or 0)
        else:
            issue_times = archive.live_issue_times()
        issue_times = _within(issue_times, *period)
        with progress("Evaluating") as show:
            result = evaluation.evaluate(
                model or [archive.domain.model], archive, issue_times, show
            )
    tell_notes(archive)
    if wanted and (left_out := len(issue_times) - result.cases):
        tell(f"left out {left_out:,} of the times, which have no frame or none after them")
    write_folder(result, [path.name for path in paths], out)
    _print_summary(result)
    print(f"Report: {out / REPORT}")


def _within(issue_times: list[Time], start: Time | None, end: Time | None) -> list[Time]:
    kept = [t for t in issue_times if (start is None or start <= t) and (end is None or t <= end)]
    if not kept:
        raise InputError(
            "no issue time lies between --start and --end; they run from "
            f"{format_time(issue_times[0])} to {format_time(issue_times[-1])}"
        )
    return kept


def _print_summary(result: "Evaluation") -> None:
    from rainfront.report.results import shown

    for reason, cases in result.fallbacks.most_common(10):
        tell(f"in {cases:,} cases, {reason}; they are missing from its scores")
    rows = result.summary_rows()
    if all(row["rmse"] is None for row in rows):
        tell(
            "the summary scores hourly totals, and no issue time is followed by a whole observed "
            "hour; see scores.csv for the rates, or give a longer input"
        )
    elif 0 < result.hourly_cases < result.cases / 2:
        tell(
            "the summary scores hourly totals, and a whole observed hour follows only "
            f"{result.hourly_cases:,} of the {result.cases:,} cases; give a longer input"
        )
    width = max(map(len, result.models))
    line = f"{{:8}}{{:{width}}}{{:>9}}{{:>10}}{{:>11}}{{:>8}}{{:>10}}".format
    print(
        line(
            "against", "model", "cases", "mean ETS", f"RMSE {rows[0]['unit']}", "volume", "coverage"
        )
    )
    for row in rows:
        scores = (
            ("cases", ","),
            ("mean_ets", ".3f"),
            ("rmse", ".3f"),
            ("volume_bias", ".2f"),
            ("coverage", ".1%"),
        )
        print(line(row["truth"], row["model"], *(shown(row[name], form) for name, form in scores)))
