"""Many callers at once must not use up what the others need."""

import asyncio
import threading

import httpx
import pytest

from app.api.probes import Probes
from app.api.rain_maps import RainMap
from app.api.routes import geotiffs
from app.api.served import Served
from tests.harness import D, radar_file
from tests.servers import wait_for

N = f"{D}/nowcasts/latest"
SLOW = ("grid.nc", "contours.geojson", "grid.tif", "tiles/6/6/50/27.png?layer=total&minutes=18")


@pytest.mark.parametrize("product", SLOW)
def test_a_crowd_that_waits_for_maps_holds_up_no_upload_or_alert(
    start_sqlite, monkeypatch, product
):
    service = start_sqlite(model="persistence", horizon_min=12)
    service.send_radar(6)
    loading, released = threading.Event(), threading.Event()

    def held(load):
        def load_when_released(*arguments):
            loading.set()
            released.wait()
            return load(*arguments)

        return load_when_released

    for owner, name in ((Served, "load"), (RainMap, "load"), (geotiffs, "load_maps")):
        monkeypatch.setattr(owner, name, held(getattr(owner, name)))

    async def ask(http):
        crowd = asyncio.gather(*(http.get(f"{N}/{product}") for _ in range(45)))
        try:
            assert await asyncio.to_thread(loading.wait, 60)
            async with asyncio.timeout(60):
                upload = await http.post(f"{D}/radar", content=radar_file(12))
                alerts = await http.get(f"{D}/alerts")
            assert not crowd.done()
        finally:
            released.set()
        return upload.status_code, alerts.status_code, {each.status_code for each in await crowd}

    http = httpx.AsyncClient(
        transport=httpx.ASGITransport(service.http.app), base_url="http://localhost"
    )
    assert asyncio.run(ask(http)) == (202, 200, {200})


def test_probes_share_a_check_that_hangs_until_it_is_overdue():
    probes, released, calls = Probes(None), threading.Event(), []

    def check(_):
        calls.append(threading.get_ident())
        released.wait()
        return ["slow"]

    async def ask():
        crowd = asyncio.gather(*(probes.ask(check, 60) for _ in range(50)))
        await asyncio.sleep(0)
        assert await probes.ask(check, 0) is None
        released.set()
        return await crowd

    found = asyncio.run(ask())
    assert found == [["slow"]] * 50
    assert found[0] is not found[1]
    wait_for(lambda: len(calls) >= 2)
    assert len(calls) == 2
