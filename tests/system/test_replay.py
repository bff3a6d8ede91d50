"""Real rain, replayed into both modes by the commands that a user types."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import xarray as xr
from sqlalchemy import select

from rainfront.storage.database import Database
from rainfront.storage.tables import nowcast_chunks, nowcasts
from rainfront.times import format_time, parse_time
from tests.servers import Service, clean_environment
from tests.support import real_data, run_rainfront

pytestmark = pytest.mark.timeout(1200)

NOWCASTS = "/v1/domains/default/nowcasts"
# Of the radar, the wettest part, which is still several stored blocks.
KEPT = {"time": slice(200), "y": slice(280, 540), "x": slice(330, 600)}


def succeed(*arguments):
    outcome = run_rainfront(*arguments, env=clean_environment())
    assert outcome.returncode == 0, outcome.stderr


def served_nowcasts(service):
    found, path = [], f"{NOWCASTS}?role=served&limit=1000"
    while path:
        page = service.http.get(path).json()
        found, path = found + page["nowcasts"], page["next"]
    return found[::-1]


def stored_grids(database_url):
    database = Database(database_url)
    chunk = nowcast_chunks.c
    columns = nowcasts.c.issue_time, nowcasts.c.revision, chunk.row_start, chunk.column_start
    with database.read() as connection:
        rows = connection.execute(select(*columns, chunk.packed).join(nowcast_chunks))
        grids = {tuple(key): hash(packed) for *key, packed in rows}
    database.engine.dispose()
    return grids


@pytest.mark.parametrize(
    ("name", "model", "cadence_min", "start", "first_whole_step", "end", "stormy_time"),
    [
        pytest.param(
            "gauges/phoenix/test/phoenix_2013.nc",
            "optical-flow",  # a network would take minutes over so many ticks
            1,
            *("2013-09-09T15:01Z", "2013-09-09T15:06Z", "2013-09-09T17:30Z", "2013-09-09T17:03Z"),
            id="gauges",
        ),
        pytest.param(
            "radar/test/switzerland_20150515.nc",
            "auto",
            5,
            *("2015-05-15T15:45Z", "2015-05-15T15:45Z", "2015-05-15T17:15Z", "2015-05-15T17:00Z"),
            id="radar",
        ),
    ],
)
def test_every_tick_has_the_same_nowcast_in_both_modes_and_offline(
    rainfront,
    tmp_path,
    postgres_url,
    redis_url,
    name,
    model,
    cadence_min,
    start,
    first_whole_step,
    end,
    stormy_time,
):
    source, config = tmp_path / "source.nc", tmp_path / "domains.toml"
    with xr.open_dataset(real_data(name)) as whole:  # it runs on past `end`, where a replay stops
        part = whole.sel(time=slice(start.removesuffix("Z"), None))
        part.isel(KEPT, missing_dims="ignore").drop_encoding().to_netcdf(source)
    rainfront("init source.nc --replay --out domains.toml")
    config.write_text(re.sub(r"(?<=cadence_min = )\d+", str(cadence_min), config.read_text()))
    config.write_text(config.read_text().replace('"auto"', f'"{model}"'))
    rainfront(f"forecast source.nc --config domains.toml --at {stormy_time} --out offline.nc")
    expected = xr.load_dataset("offline.nc").precipitation_rate
    assert expected.max() > 5
    ticks = range(parse_time(first_whole_step), parse_time(end) + 1, 60 * cadence_min)

    def replay_and_check(service):
        succeed("replay", source, "--url", service.url, "--start", start, "--end", end)
        served = served_nowcasts(service)
        assert [each["issue_time"] for each in served][-len(ticks) :] == [*map(format_time, ticks)]
        assert service.http.get(f"{NOWCASTS}/latest").json()["id"] == served[-1]["id"]
        (stormy,) = (each for each in served if each["issue_time"] == stormy_stamp)
        assert (stormy["model"] == "optical-flow") == (model == "optical-flow")
        download = service.folder / "served.nc"
        download.write_bytes(service.http.get(stormy["links"]["grid"]).content)
        return download

    stormy_stamp = format_time(parse_time(stormy_time))
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        services = []
        for mode, urls in {"embedded": (), "production": (postgres_url, redis_url)}.items():
            (tmp_path / mode).mkdir()
            services.append(stack.enter_context(Service(tmp_path / mode, config, *urls)))
        downloads = list(pool.map(replay_and_check, services))

    for download in downloads:
        served = xr.load_dataset(download).precipitation_rate
        np.testing.assert_array_equal(served.time, expected.time)
        np.testing.assert_array_equal(served, expected)
    embedded = stored_grids(f"sqlite:///{tmp_path}/embedded/rainfront-data/rainfront.sqlite")
    assert {key[0] for key in embedded} >= set(ticks)
    assert embedded == stored_grids(postgres_url)
