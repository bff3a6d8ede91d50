"""What the soak sends and asks: storms that never stop, from a network with the usual faults."""

from collections.abc import Iterator

import numpy as np

from rainfront.domain import Domain
from rainfront.products.netcdf import scan_bytes
from rainfront.synthetic import synthetic_scan
from rainfront.times import MINUTE_S, Time, format_time, parse_time

START = parse_time("2026-06-01T00:00Z")

_HEADER = "station,lat,lon,time,rain_mm\n"
_TIP_MM = 0.1
_AMOUNTS = np.array([f"{tips * _TIP_MM:.1f}\n" for tips in range(100)], object)
_SILENT_SHARE = 0.03  # for six hours in twelve
_LOST_SHARE = 0.002
_STUCK_GAUGES = 5
_LATE_GAUGES = 20

Upload = tuple[str, bytes]  # the route and the body


class GaugeFeed:
    """One upload each minute. Each hour a few gauges report late, and one upload is unreadable."""

    def __init__(self, domain: Domain, stations: int) -> None:
        self._domain, self._random = domain, np.random.default_rng(0)
        grid = domain.grid
        rows, columns = (self._random.uniform(0, cells - 1, stations) for cells in grid.shape)
        self._cells = rows.round().astype(int), columns.round().astype(int)
        places = zip(grid.y_first + rows * grid.dy, grid.x_first + columns * grid.dx, strict=True)
        self._names = np.array(
            [f"g{number},{lat:.4f},{lon:.4f}," for number, (lat, lon) in enumerate(places)], object
        )
        self._tips_per_min = np.zeros(stations)
        self._late = b""

    def uploads(self, minute: int) -> Iterator[Upload]:
        time, domain = START + minute * MINUTE_S, self._domain
        if minute % domain.step_min == 1:
            scan = synthetic_scan(domain.grid, time - MINUTE_S + domain.step_s, domain.step_s)
            self._tips_per_min = scan.rates_mm_h[self._cells] / 60 / _TIP_MM
        tips = self._random.poisson(self._tips_per_min).clip(max=len(_AMOUNTS) - 1)
        tips[:_STUCK_GAUGES] = 7
        working = round(len(tips) * (1 - _SILENT_SHARE * (minute // 360 % 2)))
        sent = np.flatnonzero(self._random.random(working) >= _LOST_SHARE)
        if minute % 60 == 20:
            self._late, sent = self._table(time, tips, sent[-_LATE_GAUGES:]), sent[:-_LATE_GAUGES]
        yield "observations", self._table(time, tips, sent)
        if minute % 60 == 27:
            yield "observations", self._late
        if minute % 60 == 40:
            yield "observations", b"<html>502 Bad Gateway</html>\n"

    def _table(self, time: Time, tips: np.ndarray, sent: np.ndarray) -> bytes:
        lines = self._names[sent] + f"{format_time(time)}," + _AMOUNTS[tips[sent]]
        return (_HEADER + "".join(lines)).encode()


class RadarFeed:
    """One composite each step. Its storms are repeated, so that a larger one is as wet."""

    def __init__(self, domain: Domain, tile: tuple[int, int]) -> None:
        self._domain = domain
        self._tile = domain.grid.crop(*map(slice, (0, 0), tile))

    def uploads(self, minute: int) -> Iterator[Upload]:
        domain = self._domain
        if minute % domain.step_min == 0:
            scan = synthetic_scan(self._tile, START + minute * MINUTE_S, domain.step_s)
            rows, columns = (np.arange(cells) for cells in domain.grid.shape)
            rates = scan.rates_mm_h.take(rows, 0, mode="wrap").take(columns, 1, mode="wrap")
            yield "radar", scan_bytes(type(scan)(domain.grid, scan.time, domain.step_s, rates))


def polls(domain: Domain, minute: int) -> Iterator[str]:
    """What warning systems and a forecaster ask for in one minute, as paths below the domain's."""
    west, south, east, north = domain.grid.bbox()
    across, up = np.random.default_rng(minute).uniform(0.3, 0.7, 2)
    yield "nowcasts/latest"
    place = f"lat={south + up * (north - south):.4f}&lon={west + across * (east - west):.4f}"
    yield f"nowcasts/latest/point?{place}"
    if minute % 30 == 0:
        yield "nowcasts/latest/contours.geojson?lead=30"
    if minute % 60 == 0:
        yield from ("nowcasts/latest/grid.nc?leads=60", "stations", "frames", "nowcasts")
        yield "scores?quantity=hourly&truth=grid"
