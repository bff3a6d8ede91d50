"""Alerts on replayed Phoenix storms, against a direct calculation from the stored nowcasts."""

import numpy as np
import pytest
import shapely
import xarray as xr
from shapely.geometry import mapping

from rainfront.grid import Grid
from rainfront.storage import frames, nowcasts
from rainfront.times import format_time
from tests.harness import D
from tests.support import real_data
from tests.watching import changes, feature, standing

GRID = Grid(x_first=-113.2, y_first=32.9, dx=0.05, dy=0.05, columns=37, rows=29)
AREAS = {
    f"area-{column}-{row}": shapely.Point(-112.6 + 0.22 * column, 33.3 + 0.21 * row).buffer(0.11, 3)
    for column in range(5)
    for row in range(4)
}
RULES = [
    {"id": "mean", "window_min": 60, "thresholds_mm": {"minor": 4, "severe": 10}, "ahead_min": 30},
    {"id": "max", "window_min": 30, "thresholds_mm": {"minor": 6}, "ahead_min": 30},
]


def hourly_csv(name, start, end):
    with xr.open_dataset(real_data(f"gauges/phoenix/test/{name}")) as year:
        table = year.rainfall_amount.sel(time=slice(start, end)).to_dataframe("rain_mm")
    table = table.dropna(subset="rain_mm").reset_index().rename(columns={"id": "station"})
    for _, hour in table.groupby(table.time.dt.ceil("h")):
        yield hour[["station", "time", "lat", "lon", "rain_mm"]].to_csv(index=False)


def stored_rain(service):
    """Each nowcast, with the mm of its last ten input steps and its forecast ones."""
    domain = service.domain
    with service.backend.database.read() as connection:
        for listed in service.get("nowcasts", role="served", limit=1000)["nowcasts"][::-1]:
            nowcast = nowcasts.get(connection, service.stored.id, listed["id"])
            packed = frames.load_packed(connection, service.stored.id, nowcast.inputs)
            past = frames.unpack_frames(domain, domain.history_times(nowcast.issue_time), packed)
            chunks = nowcasts.load_chunks(connection, nowcast.id)
            future = nowcasts.unpack_forecast(domain, nowcast, chunks).frames
            yield nowcast, np.r_[past.rates_mm_h[-10:], future.rates_mm_h].astype(float) / 10


def direct_totals(stored, area, rule):
    x, y = np.meshgrid(GRID.x, GRID.y)
    shares = shapely.area(area & shapely.box(x - 0.025, y - 0.025, x + 0.025, y + 0.025))
    inside, steps = shares > 1e-9, rule["window_min"] // 6
    weights = (shares * np.cos(np.radians(y)))[inside]
    for nowcast, amounts_mm in stored:
        cells_mm = amounts_mm[10 - steps : 15, inside]
        known, filled = np.isfinite(cells_mm), np.nan_to_num(cells_mm)
        if rule["id"] == "mean":
            filled = (filled @ weights / np.maximum(known @ weights, 1e-12))[:, None]
        total_mm = max(filled[start : start + steps].sum(axis=0).max() for start in range(6))
        yield nowcast, round(total_mm, 2), known.all()


def direct_alerts(totals, thresholds_mm):
    """When each is raised, by which nowcast, and when it ends: after four low, known nowcasts."""
    alerts, low = [], 0
    for nowcast, total_mm, known in totals:
        time, stands = format_time(nowcast.issue_time), alerts and alerts[-1]["ended"] is None
        low = low + 1 if known and total_mm < round(0.8 * thresholds_mm["minor"], 6) else 0
        if not stands and total_mm >= thresholds_mm["minor"]:
            alerts.append({"raised": time, "by": nowcast.id, "ended": None, "severe": None})
            alerts[-1]["total_mm"] = pytest.approx(total_mm, abs=0.011)
        if stands and low >= 4:
            alerts[-1]["ended"] = time
        if total_mm >= thresholds_mm.get("severe", np.inf):
            alerts[-1]["severe"] = alerts[-1]["severe"] or time
    return alerts


def served_alerts(feed, key):
    alerts = []
    for each in (each for each in feed if (each["watch_id"], each["rule"]["id"]) == key):
        if each["change"] == "raised":
            alerts.append({"raised": each["time"], "by": each["nowcast_id"], "ended": None})
            alerts[-1] |= {"severe": None, "total_mm": each["total_mm"]}
        if each["change"] == "ended":
            alerts[-1]["ended"] = each["time"]
        if each["severity"] == "severe":
            alerts[-1]["severe"] = alerts[-1]["severe"] or each["time"]
    return alerts


@pytest.mark.parametrize(
    "storm",
    [
        ("phoenix_2013.nc", "2013-09-09T16:01", "2013-09-09T20:00"),
        ("phoenix_2012.nc", "2012-07-31T22:01", "2012-08-01T01:30"),
    ],
    ids=["2013", "2012"],
)
def test_twenty_areas_get_the_alerts_of_a_direct_calculation(start_sqlite, storm):
    service = start_sqlite(grid=GRID, model="optical-flow", gauges={"period_min": 1})
    rules = [{**rule, "statistic": rule["id"]} for rule in RULES]
    drawn = [
        {**feature(*rules, geometry=mapping(area), gauges=[]), "id": name}
        for name, area in AREAS.items()
    ]
    assert service.http.post(f"{D}/watches", json={"features": drawn}).status_code == 200
    for body in hourly_csv(*storm):
        service.post("observations", content=body, work=False)
        service.work(["ingest", "inference"])
    service.wall.time += 180  # for the last frame's grace
    service.work(["ingest", "inference"])

    stored, feed, expected = list(stored_rain(service)), changes(service), []
    for name, area in AREAS.items():
        for rule in RULES:
            direct = direct_alerts(direct_totals(stored, area, rule), rule["thresholds_mm"])
            assert served_alerts(feed, (name, rule["id"])) == direct
            expected += direct
    left = sum(each["ended"] is None for each in expected)
    assert 0 < left < len(expected)

    service.wall.time += 3 * 3600  # the feed has stopped in mid-storm
    service.work(["ingest", "inference"])
    assert [each["blind"] for each in standing(service)] == [True] * left
    assert service.get("alerts")["blind_watches"] == sorted(AREAS)
