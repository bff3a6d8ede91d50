"""The files of an archive: what each holds, which are open, and what went wrong in them."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeVar

from rainfront.arrays import Integers
from rainfront.errors import InputError
from rainfront.grid import Grid
from rainfront.observations import Rejections, Station
from rainfront.readers.opening import open_source
from rainfront.readers.settings import UNAIDED, ReadSettings
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.times import Time

Warn: TypeAlias = Callable[[str], None]
SettingsFor: TypeAlias = Callable[[Path], ReadSettings]
Result = TypeVar("Result")

# Enough for one file per station, and under the 256 handles that macOS allows by default.
_MAX_OPEN = 200
_KEPT_FROM_SURVEY = 4
_REJECTIONS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class GaugeFile:
    path: Path
    times: Integers
    stations: tuple[Station, ...]
    day_first: bool | None


@dataclass(frozen=True, eq=False)
class GridFile:
    path: Path
    times: Integers
    grid: Grid
    period_s: int | None


InputFile: TypeAlias = GaugeFile | GridFile


class ArchiveFiles:
    """Opens files as they are needed. A bad one is reported and left out, unless it is the last."""

    def __init__(self, warn: Warn, settings_for: SettingsFor = lambda _: UNAIDED) -> None:
        self._settings_for = settings_for
        self.files: list[InputFile] = []
        self._warn = warn
        self._open: dict[InputFile, tuple[GaugeSource | GridSource, ExitStack]] = {}
        self._rejections: dict[Path, Rejections] = {}
        self._damaged: set[InputFile] = set()

    def survey(self, paths: Iterable[Path]) -> None:
        problems = []
        for path in paths:
            try:
                with ExitStack() as closing:
                    source = closing.enter_context(self._opening(path))
                    self.files.append(file := _describe(path, source))
                    self._open[file] = source, closing.pop_all()
                if len(self._open) > _KEPT_FROM_SURVEY:
                    self._close(file)
            except InputError as error:
                problems.append(f"{path}: {error}")
        if not self.files:
            others = f" (none of the {len(problems)} files loads)" if len(problems) > 1 else ""
            raise InputError(problems[0] + others)
        for problem in problems:
            self._warn(f"skipped {problem}")

    def read(self, file: InputFile, reader: Callable[..., Result]) -> Result | None:
        """What `reader` takes from the file's source; None if that part of it is damaged."""
        try:
            if file not in self._open:
                self._reopen(file)
            return reader(self._open[file][0])
        except InputError as error:
            if self._damaged | {file} >= set(self.files):
                raise InputError(f"{file.path}: {error}") from None
            if file not in self._damaged:
                self._warn(f"skipped the damaged part of {file.path}: {error}")
            self._damaged.add(file)
            return None

    def close_before(self, time: Time) -> None:
        for file in [file for file in self._open if file.times[-1] < time]:
            self._close(file)

    def close(self) -> None:
        for file in list(self._open):
            self._close(file)

    def rejection_notes(self) -> list[str]:
        """A line for each file that has been closed with rejections."""
        notes = []
        for path, rejections in self._rejections.items():
            shown = rejections.listed[:_REJECTIONS_SHOWN]
            examples = "; ".join(f"{where}: {reason}" for where, reason in shown)
            notes.append(f"{path}: rejected {rejections.count:,} of its values, such as {examples}")
        return notes

    def _opening(self, path: Path) -> AbstractContextManager[GaugeSource | GridSource]:
        return open_source(path, self._settings_for(path), file_name=path.name)

    def _reopen(self, file: InputFile) -> None:
        if len(self._open) >= _MAX_OPEN:
            self._close(next(reversed(self._open)))  # the others will be needed first
        closing = ExitStack()
        self._open[file] = closing.enter_context(self._opening(file.path)), closing

    def _close(self, file: InputFile) -> None:
        source, closing = self._open.pop(file)
        closing.close()
        if source.rejections.count > self._rejections.get(file.path, Rejections()).count:
            self._rejections[file.path] = source.rejections


def _describe(path: Path, source: GaugeSource | GridSource) -> InputFile:
    if isinstance(source, GridSource):
        return GridFile(path, source.times, source.grid, source.period_s)
    source.read(int(source.times[0]) - 1, int(source.times[0]))  # refuses what cannot be used
    return GaugeFile(path, source.times, source.stations, source.day_first)
