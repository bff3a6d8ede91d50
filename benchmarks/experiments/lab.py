"""What the experiments share: runs that are made once, and tables with intervals."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from app.cli.console import progress, tell
from models.training.run import Run
from models.training.settings import Budget, Design, Recipe
from rainfront.publishing import published
from rainfront.verification.intervals import DaySums, difference_rows


class Lab:
    def __init__(self, work: Path, steps: int) -> None:
        self.cache, self.folder = work / "cache", work / f"{steps}-steps"
        for folder in (self.cache, self.folder):
            folder.mkdir(parents=True, exist_ok=True)
        self._budget = Budget(steps=steps, patience=steps)  # no run may stop before another

    def run(self, name: str, design: Design, recipe: Recipe) -> Run:
        return Run(design, recipe, self._budget, self._path(name), self.cache, progress)

    def once(self, name: str, measure: Callable[[], Any]) -> Any:
        path = self._path(name).with_suffix(".json")
        if not path.exists():
            tell(name)
            with published(path) as draft:
                draft.write_text(json.dumps(measure(), default=np.ndarray.tolist), "utf-8")
        return json.loads(path.read_bytes())

    def _path(self, name: str) -> Path:
        return self.folder / name.lower().replace(",", "").replace(" ", "-")


def difference(
    days: Sequence[Any],
    other_days: Sequence[Any],
    labels: tuple[tuple[int, float], ...],
    score: str,
) -> str:
    """Of two forecasts' (day, label, sum) sums, with its 95% interval."""
    mine, theirs = (
        [DaySums(labels, np.reshape(day, (len(labels), -1))) for day in each]
        for each in (days, other_days)
    )
    row = next(row for row in difference_rows(mine, theirs) if row["score"] == score)
    interval = "too few days" if row["low"] is None else f"{row['low']:+.3f} to {row['high']:+.3f}"
    return f"{row['difference']:+.3f} ({interval})"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
