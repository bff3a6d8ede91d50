"""The report as one HTML file that needs no network and no scripts."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from rainfront.products.drawing import day_and_clock, house_style
from rainfront.report import maps
from rainfront.report.charts import Charts
from rainfront.report.results import Evaluation, shown
from rainfront.verification import Filters, fss_rows, score_rows, spectrum_rows
from rainfront.verification.intervals import CONFIDENCE, MIN_RAINY_DAYS, RESAMPLES
from rainfront.verification.rows import Row


def report_html(evaluation: Evaluation, input_names: Sequence[str]) -> str:
    templates = Environment(
        loader=PackageLoader("rainfront.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"shown": shown, "utc": day_and_clock, "grouped": _grouped}
    with house_style():
        pictures = _pictures(evaluation)
    return templates.get_template("report.html").render(
        pictures,
        evaluation=evaluation,
        domain=evaluation.domain,
        input_names=input_names,
        summary=evaluation.summary_rows(),
        hourly=evaluation.rows(score_rows, filters=Filters(quantity="hourly")),
        differences=evaluation.difference_rows(),
        has_probabilities=bool(evaluation.reliability_rows()),
        confidence=CONFIDENCE,
        min_rainy_days=MIN_RAINY_DAYS,
        resamples=RESAMPLES,
    )


def _pictures(evaluation: Evaluation) -> dict[str, Any]:
    def by_truth(draw: Callable[[list[Row]], Figure | None], rows: list[Row]) -> dict[str, str]:
        figures = {truth: draw(group) for (truth,), group in _grouped(rows, "truth")}
        return {truth: _data_url(figure, "svg") for truth, figure in figures.items() if figure}

    charts = Charts(evaluation.models)
    rate, hourly = Filters(quantity="rate"), Filters(quantity="hourly")
    ets, case = maps.ets_maps(evaluation), evaluation.heaviest
    return {
        "skill": by_truth(charts.skill_by_lead, evaluation.rows(score_rows, filters=rate)),
        "performance": by_truth(charts.performance, evaluation.rows(score_rows, filters=hourly)),
        "fss": by_truth(charts.fractions, evaluation.rows(fss_rows, filters=hourly)),
        "spectra": by_truth(charts.spectra, evaluation.rows(spectrum_rows, filters=rate)),
        "reliability": by_truth(charts.reliability, evaluation.reliability_rows()),
        "ets_maps": ets and {"url": _data_url(ets[0], "png"), "threshold_mm": ets[1]},
        "heaviest": case and _data_url(maps.heaviest_case(case), "png"),
    }


def _data_url(figure: Figure, kind: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format=kind, dpi=maps.DPI, metadata={"Date": None})
    media_type = {"svg": "image/svg+xml", "png": "image/png"}[kind]
    return f"data:{media_type};base64,{base64.b64encode(image.getvalue()).decode()}"


def _grouped(rows: list[Row], *names: str) -> list[tuple[tuple[Any, ...], list[Row]]]:
    """By their values of `names`, as these first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in names)].append(row)
    return list(groups.items())
