"""Shipped and added networks in production: an API process, RQ workers, Redis and Postgres."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.products.netcdf import scan_bytes
from rainfront.synthetic import synthetic_scan
from rainfront.times import format_time, parse_time
from tests.candidates import SHOWER, copy_of_network
from tests.harness import GRID, D, at, open_netcdf, radar_file
from tests.moving_rain import flat_grid
from tests.servers import Service

START = parse_time("2024-06-01T12:00Z")
HOUR_LATER = format_time(START + 3600)
GUIZHOU = make_domain("guizhou", preset="guizhou", replay=True, model="predrnn")
MERGED = make_domain("merged", grid=flat_grid(75, 91, km=2), replay=True, model="samm-mim")


def gauge_csv(grid, stations, minutes):
    """Buckets of 0.1 mm under the made-up storms."""
    random = np.random.default_rng(0)
    rows, columns = random.uniform(0, np.subtract(grid.shape, 1), (stations, 2)).T
    lon, lat = grid.lon_lat(rows, columns)
    cells = np.rint(rows).astype(int), np.rint(columns).astype(int)
    times = START + 60 * np.arange(minutes + 1)
    rates_mm_h = np.array([synthetic_scan(grid, int(time), 60).rates_mm_h[cells] for time in times])
    tips = np.diff(np.floor(rates_mm_h.cumsum(0) / 6 + random.random(stations)), axis=0)
    place = {"station": np.arange(stations), "lat": lat, "lon": lon}
    return pd.concat(
        pd.DataFrame(place | {"time": format_time(time), "rain_mm": count / 10})
        for time, count in zip(times[1:], tips, strict=True)
    ).to_csv(index=False)


def run_job(service, path, **body):
    reply = service.http.post(path, **body)
    assert reply.status_code == 202, reply.text
    job = service.wait_for_reply(
        reply.headers["Location"], lambda job: job["state"] in ("succeeded", "failed")
    )
    assert job["state"] == "succeeded", job
    return job


def libraries(pid):
    """What the process and its children have mapped."""
    children = Path(f"/proc/{pid}/task").glob("*/children")
    pids = [pid, *" ".join(each.read_text() for each in children).split()]
    return "".join(Path(f"/proc/{each}/maps").read_text() for each in pids)


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres_server, redis_server):
    folder = tmp_path_factory.mktemp("networks")
    quick = {"step_min": 15, "horizon_min": 15, "settle_min": 0, "grace_min": 0}
    contested = make_domain(
        "test", grid=GRID, replay=True, model="persistence", trust={"folder": folder}, **quick
    )
    config = folder / "domains.toml"
    config.write_text("".join(map(domain_toml, (GUIZHOU, MERGED, contested))))
    redis_server.flush()
    with Service(folder, config, postgres_server.create_database(), redis_server.url) as service:
        yield service


def test_a_folder_that_is_added_meanwhile_reaches_the_workers_through_the_database(service):
    def rain(*minutes):
        for minute in minutes:
            run_job(service, f"{D}/radar", content=radar_file(minute, SHOWER, period_min=15))
        return service.wait_for_reply(
            f"{D}/nowcasts/latest", lambda latest: latest["issue_time"] == at(minutes[-1])
        )

    rain(0, 15, 30, 45)
    folder = copy_of_network(service.folder / "tuned")
    name = service.http.put(f"{D}/models/candidates/tuned").json()["history"][0]["model"]
    shutil.rmtree(folder)
    assert rain(60, 75, 90)["model"] == "persistence"
    service.wait_for_reply(D, lambda domain: not any(domain["jobs"].values()))
    *_, added = service.http.get(f"{D}/models").json()["candidates"]
    assert (added["model"], added["cases"], added["failed_cases"]) == (name, 2, 0)

    service.http.put(f"{D}/models/pin", json={"model": name}).raise_for_status()
    served = rain(105)
    assert (served["model"], served["weights"]) == (name, added["weights"])


def test_predrnn_and_samm_mim_serve_gauges_and_merged_radar(service):
    for domain, stations in ((GUIZHOU, 1835), (MERGED, 60)):
        rows = gauge_csv(domain.grid, stations, minutes=66)
        path, csv = f"/v1/domains/{domain.name}/observations", {"Content-Type": "text/csv"}
        run_job(service, path, content=rows, headers=csv)
    for step in range(1, 12):
        scan = scan_bytes(synthetic_scan(MERGED.grid, START + 360 * step, 360))
        run_job(service, "/v1/domains/merged/radar", content=scan)

    for name, observed_by in (("guizhou", "gauges"), ("merged", "both")):
        nowcasts = f"/v1/domains/{name}/nowcasts"
        for model in ("predrnn", "samm-mim"):
            job = run_job(service, nowcasts, json={"model": model, "issue_time": HOUR_LATER})
            path = f"{nowcasts}/{job['result']['nowcast_id']}"
            file = open_netcdf(service.http.get(f"{path}/grid.nc"))
            assert service.http.get(path).json()["fallback_reason"] is None
            assert (file.model, file.observed_by) == (model, observed_by)
            assert file.precipitation_rate.sizes["time"] == 20
            assert file.precipitation_rate[0].max() > 1
            assert file.precipitation_rate.min() == 0
    served = service.wait_for_reply(
        "/v1/domains/guizhou/nowcasts/latest", lambda latest: latest["issue_time"] >= HOUR_LATER
    )
    assert (served["model"], served["fallback_reason"]) == ("predrnn", None)

    api, worker = (libraries(service.processes[name].pid) for name in ("api", "inference"))
    assert "onnxruntime" in worker
    assert "onnxruntime" not in api
    assert "libtorch" not in api + worker
