import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.geometry import shape

from app.demo import DEMO
from app.demo_watches import demo_watches
from rainfront.synthetic import synthetic_scan
from tests.servers import Processes

D = "/v1/domains/demo"


@settings(max_examples=25)
@given(st.integers(29_000_000, 35_000_000))
def test_whenever_the_demo_starts_its_first_rain_passes_a_threshold(minute):
    valley = demo_watches(DEMO, 60 * minute)["features"][-1]
    lon, lat = np.meshgrid(DEMO.grid.x, DEMO.grid.y)
    inside = shapely.contains_xy(shape(valley["geometry"]), lon, lat)
    scans = [synthetic_scan(DEMO.grid, end, 300) for end in DEMO.history_times(60 * minute)]
    total_mm = sum(scan.rates_mm_h for scan in scans) / 12
    assert total_mm[inside].max() > valley["properties"]["rules"][0]["thresholds_mm"]["minor"]


def test_the_demo_soon_has_an_hour_of_frames_gauges_in_each_state_and_an_alert(tmp_path):
    with Processes(tmp_path) as running:
        running.launch("demo", "demo", "--port", running.port)
        alerts = running.wait_for_reply(f"{D}/alerts", lambda reply: reply["features"])
        assert {each["properties"]["status"] for each in alerts["features"]} <= {"Test", "Exercise"}
        running.wait_for_reply(f"{D}/frames", lambda reply: len(reply["frames"]) > 60, 240)
        gauges = running.wait_for_reply(f"{D}/stations")["features"]
        assert {each["properties"]["state"] for each in gauges} == {"ok", "flagged", "silent"}
        assert f"open {running.url}/" in running.log("demo")
