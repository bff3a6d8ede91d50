"""From an upload's bytes to observations on a domain. Runs in the ingest worker's child process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from rainfront.analysis.observed import fit_scan
from rainfront.domain import Domain
from rainfront.errors import InputError, TooLargeError
from rainfront.gauges.screening import screen_readings
from rainfront.observations import Readings, Rejections
from rainfront.readers.opening import open_source
from rainfront.readers.settings import choose_settings
from rainfront.readers.sources import GaugeSource, GridSource
from rainfront.storage.jobs import UploadLabel
from rainfront.storage.scans import PackedScan, pack
from rainfront.times import Time
from workers.child import MachineError

MAX_READINGS = 5_000_000
MAX_TIMES = 20_000
MAX_RADAR_CELLS = 500_000_000

_ADVICE = "send it in pieces, as `rainfront replay` does"


@dataclass
class Upload:
    rejections: Rejections = field(default_factory=Rejections)
    readings: Readings | None = None
    scans: list[PackedScan] = field(default_factory=list)
    blanked: set[tuple[str, Time]] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def unpack(domain: Domain, body: bytes, label: UploadLabel) -> Upload:
    settings = choose_settings(domain.sources, name=label.source, file_name=label.file_name)
    with _as_file(body) as path, open_source(path, settings, file_name=label.file_name) as source:
        if len(source.times) > MAX_TIMES:
            raise TooLargeError(f"the file has over {MAX_TIMES:,} times; {_ADVICE}")
        if isinstance(source, GaugeSource) and label.route != "radar":
            return _unpack_gauges(domain, source)
        if isinstance(source, GridSource) and label.route != "observations":
            return _unpack_radar(domain, source)
        other = "observations" if label.route == "radar" else "radar"
        raise InputError(f"this file is for /v1/domains/{domain.name}/{other}; POST it there")


@contextmanager
def _as_file(body: bytes) -> Iterator[Path]:
    with ExitStack() as stack:
        try:
            path = Path(stack.enter_context(TemporaryDirectory(prefix="rainfront-")), "upload")
            path.write_bytes(body)
        except OSError as error:
            raise MachineError(f"cannot write a temporary file: {error.strerror}") from None
        yield path


def _unpack_gauges(domain: Domain, source: GaugeSource) -> Upload:
    if source.reading_count > MAX_READINGS:
        raise TooLargeError(f"the file has over {MAX_READINGS:,} readings; {_ADVICE}")
    readings = source.read(int(source.times[0]) - 1, int(source.times[-1]))
    readings = screen_readings(domain, readings, source.rejections)
    return Upload(source.rejections, readings, blanked=source.blanked)


def _unpack_radar(domain: Domain, source: GridSource) -> Upload:
    cells = max(grid.rows * grid.columns for grid in (source.grid, domain.grid))
    if cells * len(source.times) > MAX_RADAR_CELLS:
        raise TooLargeError(f"the file's scans have over {MAX_RADAR_CELLS:,} cells; {_ADVICE}")
    fitted = (fit_scan(domain, source.read(index)) for index in range(len(source.times)))
    return Upload(source.rejections, scans=list(map(pack, fitted)))
