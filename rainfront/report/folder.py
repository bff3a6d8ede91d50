"""The folder of an evaluation: CSV tables, ETS maps and the report."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rainfront.errors import InputError
from rainfront.products.netcdf.ets_map import write_ets_map
from rainfront.products.tables import csv_text
from rainfront.report.results import Evaluation
from rainfront.times import format_time
from rainfront.verification import fss_rows, score_rows, spectrum_rows

REPORT = "report.html"
_SUMMARY = "summary.csv"
_SIGNATURE = b'<meta name="generator" content="rainfront evaluate">'
_TABLES = {
    _SUMMARY: Evaluation.summary_rows,
    "scores.csv": lambda evaluation: evaluation.rows(score_rows),
    "fss.csv": lambda evaluation: evaluation.rows(fss_rows),
    "spectra.csv": lambda evaluation: evaluation.rows(spectrum_rows),
    "reliability.csv": Evaluation.reliability_rows,
    "differences.csv": Evaluation.difference_rows,
    "mode.csv": Evaluation.mode_rows,
}


def check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, a folder that cannot be written or would lose a user's file."""
    try:
        _check_folder(folder, inputs)
    except InputError as error:
        raise InputError(f"--out {folder}: {error}") from None
    except OSError as error:
        raise InputError(f"--out {folder}: {error.strerror}") from None


def write_folder(evaluation: Evaluation, input_names: Sequence[str], folder: Path) -> None:
    """Nothing appears until all is written. Files of an earlier evaluation are replaced."""
    try:
        beside = folder if folder.is_dir() else folder.parent
        with TemporaryDirectory(dir=beside, prefix=".rainfront-") as scratch:
            (draft := Path(scratch) / "draft").mkdir()
            _write_files(evaluation, input_names, draft)
            if folder.is_dir():
                _replace_files(draft, folder)
            else:
                draft.rename(folder)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror}") from None


def _check_folder(folder: Path, inputs: Iterable[Path]) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError("is not a folder")
    if not folder.parent.is_dir():
        raise InputError(f"there is no folder {folder.parent}")
    if not os.access(folder if folder.exists() else folder.parent, os.W_OK | os.X_OK):
        raise InputError("cannot be written")
    ours, report = _our_names_in(folder), folder / REPORT
    if ours and not (report.is_file() and _SIGNATURE in report.read_bytes()):
        raise InputError(f"holds a {ours[0].name} but no earlier report; write somewhere else")
    if {path.resolve() for path in ours} & {path.resolve() for path in inputs}:
        raise InputError("its files are also inputs; write outside the input's folder")


def _our_names_in(folder: Path) -> list[Path]:
    names = [*_TABLES, "ets_map_*.nc", REPORT]
    return [path for name in names for path in folder.glob(name)]


def _write_files(evaluation: Evaluation, input_names: Sequence[str], folder: Path) -> None:
    from rainfront.report.page import report_html  # matplotlib is slow to import

    for name, rows_of in _TABLES.items():
        if rows := rows_of(evaluation):
            (folder / name).write_text(csv_text(rows), "utf-8", newline="")
    for model, scored in evaluation.models.items():
        if scored.ets_map.layers:
            about = {
                "model": model,
                "cases": str(scored.cases),
                "first_issue_time": format_time(evaluation.first_issue_time),
                "last_issue_time": format_time(evaluation.last_issue_time),
            }
            write_ets_map(scored.ets_map, folder / _map_name(model), about)
    # A file's name need not be valid Unicode.
    (folder / REPORT).write_text(report_html(evaluation, input_names), "utf-8", "replace")


def _map_name(model: str) -> str:
    return re.sub(r"[^\w.-]", "_", f"ets_map_{model}.nc")


def _earlier_maps(folder: Path) -> list[str]:
    """Those of the models in the summary. Any other is one that the user has put aside."""
    if not (summary := folder / _SUMMARY).is_file():
        return []
    with summary.open(encoding="utf-8", errors="replace", newline="") as file:
        return [_map_name(row.get("model", "")) for row in csv.DictReader(file)]


def _replace_files(draft: Path, folder: Path) -> None:
    for name in {*_TABLES, *_earlier_maps(folder)}:
        if not (draft / name).exists():
            (folder / name).unlink(missing_ok=True)
    for new in _our_names_in(draft):
        new.replace(folder / new.name)
