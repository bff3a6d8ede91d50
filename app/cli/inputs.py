"""From a command's options to its opened input: the files, their domain and the issue times."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from app.cli.console import progress, tell, tracked
from rainfront.errors import InputError
from rainfront.times import DAY_S, MINUTE_S, Time, format_time, parse_time

if TYPE_CHECKING:
    from rainfront.archive.frames import ArchiveFrames
    from rainfront.archive.grid_fitting import Resolution
    from rainfront.archive.stream import Archive
    from rainfront.config import Config
    from rainfront.domain import Domain
    from rainfront.readers.settings import ReadSettings, Source


@dataclass(frozen=True)
class Setup:
    """The options that say how files are read and which domain they are put on."""

    config: Path | None = None
    domain: str | None = None
    source: str | None = None
    resolution: str | None = None
    step_min: int | None = None

    @cached_property
    def named_domain(self) -> "Domain | None":
        """None where the domain is to fit the input."""
        from rainfront.domain import PRESETS, make_domain

        domains = self._config.domains
        if self.domain is None and len(domains) > 1:
            raise InputError(f"{self.config}: choose a --domain from {', '.join(domains)}")
        if self.domain is None:
            return next(iter(domains.values()), None)
        if self.domain in domains:
            return domains[self.domain]
        if self.domain in PRESETS:
            return make_domain(self.domain, preset=self.domain, sources=self._config.sources)
        known, hint = ", ".join({**domains, **PRESETS}), "" if self.config else ", or give --config"
        raise InputError(f"no domain {self.domain[:64]!r}; choose from {known}{hint}")

    @property
    def sources(self) -> dict[str, "Source"]:
        return self.named_domain.sources if self.named_domain else self._config.sources

    def read_settings(self, path: Path) -> "ReadSettings":
        from rainfront.readers.settings import choose_settings

        return choose_settings(self.sources, name=self.source, file_name=path.name)

    @contextmanager
    def archive(self, paths: list[Path]) -> Iterator["Archive"]:
        """The files as one stream, with progress and problems on stderr."""
        from rainfront.archive.stream import open_archive

        self.read_settings(paths[0])  # a wrong option is not the fault of a file
        with ExitStack() as closing:
            with progress("Opening files") as show:
                opening = open_archive(tracked(paths, show), tell, self.read_settings)
                archive = closing.enter_context(opening)
            yield archive

    @contextmanager
    def on_domain(self, paths: list[Path]) -> Iterator[tuple["Archive", "Domain"]]:
        """The files, with the named domain or else one that fits them."""
        from rainfront.archive.fitting import adjust_domain, fit_domain

        check_step(self.step_min)
        cells = self._cells()
        with self.archive(paths) as archive:
            if named := self.named_domain:
                yield archive, adjust_domain(named, resolution=cells, step_min=self.step_min)
            else:
                yield archive, fit_domain(archive, resolution=cells, step_min=self.step_min)

    def new_domain(self, paths: list[Path], name: str) -> "Domain":
        """One that fits the files, with the sections that read them."""
        from rainfront.archive.fitting import fit_domain, fit_sources

        check_step(self.step_min)
        cells = self._cells()
        with self.archive(paths) as archive:
            domain = fit_domain(archive, name, resolution=cells, step_min=self.step_min)
            sources = fit_sources(archive, self.sources, self.read_settings)
        return domain.model_copy(update={"sources": sources})

    @contextmanager
    def frames(self, paths: list[Path]) -> Iterator["ArchiveFrames"]:
        from rainfront.archive.frames import ArchiveFrames

        with self.on_domain(paths) as opened:
            yield (observed := ArchiveFrames(*opened))
        tell_notes(observed)

    def _cells(self) -> "Resolution | None":
        from rainfront.archive.grid_fitting import parse_resolution

        return None if self.resolution is None else parse_resolution(self.resolution)

    @cached_property
    def _config(self) -> "Config":
        from rainfront.config import Config, load_config

        return load_config(self.config) if self.config else Config({}, {})


def tell_notes(observed: "ArchiveFrames") -> None:
    for line in observed.notes.lines():
        tell(line)


def check_step(step_min: int | None) -> None:
    from rainfront.archive.fitting import STEPS_MIN

    if step_min is not None and step_min not in STEPS_MIN:
        raise InputError(f"--step must divide an hour: {', '.join(map(str, STEPS_MIN))}")


def wanted_times(path: Path | None, every_min: int | None) -> list[Time] | None:
    """The times of `--times`, if that was given; `--every` is checked too."""
    if path and every_min is not None:
        raise InputError("give --times or --every, not both")
    if every_min is not None and not 0 < every_min * MINUTE_S <= DAY_S:
        raise InputError("--every must be from 1 to 1440 minutes")
    if path is None:
        return None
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


def issue_times_for(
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
            "those are issued at the end of the last whole step, or at the last scan"
        )
    return issue_times
