"""Recordings of files, or of the service's frame archive."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy.exc import NoResultFound

from models.training.buckets import Buckets, bucket_frames
from models.training.recordings import Recording, record
from rainfront.archive.files import ArchiveFiles, GridFile, Warn
from rainfront.archive.fitting import adjust_domain, fit_domain
from rainfront.archive.frames import ArchiveFrames
from rainfront.archive.grid_fitting import Resolution, with_resolution
from rainfront.archive.stream import open_archive
from rainfront.domain import Domain, make_domain
from rainfront.errors import InputError
from rainfront.frames import Frame
from rainfront.grid import Grid
from rainfront.storage import domains as stored_domains
from rainfront.storage import frames as stored_frames
from rainfront.storage.database import Database
from rainfront.storage.packing import unpack_frame

Progress = Callable[[str], AbstractContextManager[Callable[[float], None]]]

_LARGEST_TIP_MM = 10
_TROPICAL_GAIN, _FINENESS = 3, 2.5


@dataclass(frozen=True)
class Recorder:
    """Makes one recording for each place and each of `resolutions`."""

    cache: Path
    warn: Warn
    progress: Progress
    domain: Domain | None = None
    resolutions: Sequence[Resolution | None] = ()  # None is the input's own
    step_min: int | None = None
    # If there are any, radar is turned into gauge frames, with each of these tips.
    tips_mm: Sequence[float] = ()
    # Adds heavier rain and finer cells, with the first tip.
    more_buckets: bool = False

    def of_files(self, paths: Sequence[Path]) -> list[Recording]:
        if not all(0 < tip_mm <= _LARGEST_TIP_MM for tip_mm in self.tips_mm):
            raise InputError(f"--tip must be above 0 and at most {_LARGEST_TIP_MM} mm")
        recordings: list[Recording] = []
        for grid, group in self._by_place(paths).items():
            if grid and self.tips_mm:
                own = self._record(group, None)
                recordings += [own] if own.observed_by == "gauges" else self._through_buckets(own)
            elif self.resolutions:
                recordings += [self._record(group, cells) for cells in self.resolutions]
            else:
                recordings.append(self._record(group, None))
        return recordings

    def _by_place(self, paths: Sequence[Path]) -> dict[Grid | None, list[Path]]:
        """Radar files by grid. Gauges, and radar that is to be merged with them, go under None."""
        with closing(ArchiveFiles(self.warn)) as files:
            files.survey(paths)
        has_gauges = not all(isinstance(file, GridFile) for file in files.files)
        merged = (has_gauges or self.domain) and not self.tips_mm
        groups = defaultdict(list)
        for file in files.files:
            grid = file.grid if isinstance(file, GridFile) and not merged else None
            groups[grid].append(file.path)
        return groups

    def _record(self, paths: list[Path], cells: Resolution | None) -> Recording:
        with open_archive(paths, self.warn) as archive:
            if self.domain:
                domain = adjust_domain(self.domain, resolution=cells, step_min=self.step_min)
            else:
                domain = fit_domain(archive, resolution=cells, step_min=self.step_min)
            name = paths[0].name + (f" to {paths[-1].name}" if len(paths) > 1 else "")

            def frames() -> Iterator[Frame]:
                observed = ArchiveFrames(archive, domain)
                with self.progress(f"Gridding {name}") as show:
                    for frame in observed.frames():
                        show(observed.times.searchsorted(frame.time) / len(observed.times))
                        yield frame

            stamps = [(str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns) for p in paths]
            return record(self.cache, name, (stamps, not self.domain), domain, frames, paths)

    def _through_buckets(self, radar: Recording) -> Iterator[Recording]:
        if not self.resolutions:
            raise InputError("--tip needs a --resolution, which sets how far apart the gauges lie")
        for n, cells in enumerate(self.resolutions):
            usual = with_resolution(radar.grid, cells) if cells else radar.grid
            kinds = [Buckets(tip_mm) for tip_mm in self.tips_mm]
            if self.more_buckets:
                kinds += [kinds[0]._replace(gain=_TROPICAL_GAIN)]
                kinds += [kinds[i]._replace(fineness=_FINENESS) for i in (0, -1)] * (n == 0)
            for buckets in kinds:
                finer = (round(side * buckets.fineness) for side in usual.shape)
                grid = usual.remeshed(*finer) if buckets.fineness > 1 else usual
                domain = make_domain("buckets", grid=grid, step_min=radar.step_min)
                heavier = f", {buckets.gain:g} times as heavy," * (buckets.gain > 1)
                name = f"{radar.name}{heavier} through {buckets.tip_mm:g} mm buckets"
                frames = partial(bucket_frames, radar, domain, buckets)
                yield record(self.cache, name, (radar.key, buckets), domain, frames)

    def of_service(self, database: Database) -> Recording:
        """The settled frames, one step apart, that the service holds of the domain."""
        domain = self.domain
        assert domain is not None
        with database.read() as connection:
            domain_id = stored_domains.find(connection, domain).id
            refs = [
                frame.ref
                for frame in stored_frames.between(connection, domain_id, None, None)[::-1]
                if frame.settled and (frame.time - domain.offset_s) % domain.step_s == 0
            ]

            def frames() -> Iterator[Frame]:
                for ref in refs:
                    with suppress(NoResultFound):  # retention has deleted it meanwhile
                        packed = stored_frames.load_packed(connection, domain_id, [ref])[ref]
                        yield Frame(ref.time, unpack_frame(packed), ref.observed_by)

            return record(self.cache, f"the archive of {domain.name}", refs, domain, frames)
