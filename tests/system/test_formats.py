"""A newcomer's way from a file that needs a section to a forecast, offline and served."""

import json
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import xarray as xr

from rainfront.config import load_config, load_domains
from tests.harness import NOON, open_netcdf
from tests.support import ROOT, real_data


def examples(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def write_logger(path):
    """An hour of 6 mm/h that ends at noon UTC, on a clock two hours ahead."""
    head = (
        '"TOA5","Hill","CR1000"\n"TIMESTAMP","RECORD","Rain_mm_Tot"\n"TS","RN","mm"\n"","","Tot"\n'
    )
    rows = (f'"2026-06-06 {13 + m // 60}:{m % 60:02}:00",{m},0.5\n' for m in range(5, 61, 5))
    Path(path).write_text(head + "".join(rows))


def rates(path):
    return xr.load_dataset(path).precipitation_rate


def served_frames(service):
    links = (frame["links"]["grid"] for frame in service.frames().values())
    return xr.concat(
        [open_netcdf(service.http.get(each)).precipitation_rate for each in links], "time"
    )


@pytest.fixture
def serve(start_sqlite):
    def serve(config):
        domain = load_domains(Path(config))["default"]
        return start_sqlite(**{k: v for k, v in domain if k not in ("name", "replay")})

    return serve


def test_a_logger_goes_the_manuals_way(rainfront, serve):
    write_logger("logger.dat")
    assert "time_zone" in rainfront("inspect logger.dat", status=2)
    Path("sources.toml").write_text(examples("data/README.md", "toml")[0])
    commands, upload = examples("data/README.md", "sh")
    inspected, *_ = (rainfront(line.removeprefix("rainfront ")) for line in commands.splitlines())
    assert "6.0 mm" in inspected and "needs" not in inspected
    forecast = rates("forecast.nc")
    assert forecast.forecast_reference_time == np.datetime64(NOON, "s")
    assert forecast[0].max() == pytest.approx(6, rel=0.2)

    service, route = serve("domains.toml"), re.search(r'/default/(.*)"', upload)[1]
    body = Path("logger.dat").read_bytes()
    assert "time_zone" in service.post(f"{route}&source=standard", content=body)["error"]
    assert service.post(route, content=body)["result"]["accepted"] == 12
    assert service.frames()[0]["max_mm_h"] == pytest.approx(6)
    assert service.issued()[-1] == 0


def test_a_station_table_is_found_wherever_the_domain_is_written(rainfront, monkeypatch):
    for folder in "in", "out":
        Path(folder).mkdir()
    write_logger("out/logger.dat")
    Path("in/places.csv").write_text("station,lat,lon\nHill,-27.1,32.6\n")
    Path("in/sources.toml").write_text(
        '[sources.x]\nkind = "stations"\ntime_zone = "UTC+2"\nstation_table = "places.csv"\n'
        'columns = { rain = "Rain_mm_Tot", time = [1] }\nmissing = [-99, "NAN"]'
    )
    rainfront("init out/logger.dat --config in/sources.toml --out out/domains.toml")
    sections = load_config(Path("in/sources.toml")).sources
    monkeypatch.chdir("out")
    assert load_domains(Path("domains.toml"))["default"].sources == sections
    rainfront("grid logger.dat --config domains.toml --out frames.nc")
    assert rates("frames.nc").sel(lat=-27.1, lon=32.6, method="nearest")[-1] == pytest.approx(6)


def test_a_cinrad_volume_is_forecast_and_uploaded_with_its_section(rainfront, serve):
    name = Path(shutil.copy(next(real_data("formats/radar/cinrad").glob("*Z9577*")), ".")).name
    assert "site_lon" in rainfront(f"init {name} --out domains.toml", status=2)
    Path("sources.toml").write_text(examples("data/radar.md", "toml")[0])
    facts = json.loads(rainfront(f"inspect {name} --json --config sources.toml"))
    assert facts["site"] == {"lon": 120.74, "lat": 27.9}
    rainfront(f"init {name} --config sources.toml --resolution 4km --out domains.toml")
    rainfront(f"forecast {name} --config domains.toml --out forecast.nc")
    forecast = rates("forecast.nc")
    assert forecast.max() > 5

    service, body = serve("domains.toml"), Path(name).read_bytes()
    assert "site_lon" in service.post("radar", content=body)["error"]
    for choice in f"name={name}", "source=wenzhou":
        assert service.post(f"radar?{choice}", content=body)["result"]["accepted"] == 1
    latest = service.get("nowcasts/latest")
    assert latest["issue_time"] == facts["end"]
    served = open_netcdf(service.http.get(latest["links"]["grid"])).precipitation_rate
    np.testing.assert_array_equal(served, forecast)


def write_raw_radar(path, seed, lon_first):
    """Forty minutes in dBZ: a shower, a tower that always echoes, and speckle."""
    y, x = np.indices((30, 30))
    dbz = np.array([40 - ((x - 5 - n) ** 2 + (y - 8) ** 2) for n in range(8)], np.float32)
    dbz[:, 22:24, 14:16] = 45
    dbz[np.arange(8), 27, np.random.default_rng(seed).integers(30, size=8)] = 45
    times = np.datetime64(NOON, "s") + np.timedelta64(300, "s") * np.arange(8)
    axes = {"time": times, "lat": 26 + np.arange(30) / 100, "lon": lon_first + np.arange(30) / 100}
    xr.Dataset({"DBZH": (tuple(axes), dbz, {"units": "dBZ"})}, axes).to_netcdf(path)


def test_replayed_raw_radar_gives_the_offline_frames(rainfront, serve, monkeypatch):
    write_raw_radar("a.nc", 0, 106)
    write_raw_radar("b.nc", 1, 106.1)
    rainfront("init a.nc b.nc --replay --out domains.toml")
    rainfront("grid a.nc b.nc --config domains.toml --out frames.nc")
    service = serve("domains.toml")

    def request(method, url, **options):
        service.wait(1 / 60)
        return service.http.request(method, url, **options)

    monkeypatch.setattr(httpx, "Client", lambda **_: SimpleNamespace(request=request))
    rainfront("replay a.nc b.nc --url http://localhost:8000 --domain test")
    offline = xr.load_dataset("frames.nc")
    np.testing.assert_array_equal(served_frames(service), offline.precipitation_rate)
    tower = offline.precipitation_rate.sel(lat=26.22, lon=106.14, method="nearest")
    assert tower[0] > 5 and tower[-1] < 0.1
    assert len(service.frames()[35]["radars"]) == 2
    assert not any(name.startswith("rainfront_") for name in offline.attrs)
