"""The dashboard in Chromium, against a service that needs a key."""

import re
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browsing import (
    BLIND_FROM_ROW,
    HOSTILE_NAMES,
    KEY,
    PACIFIC,
    STORM_COLUMN,
    STORM_ROW,
    Dashboard,
    StormService,
    behind_prefix,
    hostile_readings,
    hourly_readings,
    place,
    storm_scan,
    watch,
)
from tests.keyed import new_key
from tests.loopback import on_loopback
from tests.servers import MissingProgramError, find_program, wait_for

PATIENCE_MS = 60_000
ZONE = "Asia/Kolkata"
CLEAR = {"#00000000"}


@pytest.fixture(scope="module")
def browser():
    try:
        chromium = find_program("chromium")
    except MissingProgramError as error:
        pytest.skip(str(error))
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def service(browser, tmp_path_factory):
    service = StormService(tmp_path_factory.mktemp("dashboard"))
    service.feed("storm", *map(storm_scan, range(-9, 1)))
    with on_loopback(service.http.app) as service.url:
        yield service


@pytest.fixture
def tab(browser, service):
    """Each test also checks that no script fails, and that no request leaves or shows the key."""
    size = {"width": 780, "height": 480}
    with browser.new_context(viewport=size, timezone_id=ZONE, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        tab = Dashboard(context.new_page(), service.url)
        yield tab
        assert not tab.errors
        fetched = [url for url in tab.requests if not url.startswith(("blob:", "data:"))]
        assert [url for url in fetched if not url.startswith(f"{tab.url}/")] == []
        assert [url for url in [*fetched, tab.page.url] if KEY in url] == []


def centred(row, column):
    return "{},{},11".format(*place(row, column))


def legend_colour(service, layer, value):
    classes = service.http.get("/v1/legends").json()["layers"][layer]["classes"]
    return [each["colour"] for each in classes if each["from"] <= value][-1] + "ff"


def point(service, row, column):
    lat, lon = place(row, column)
    return service.get("storm/nowcasts/latest/point", lat=lat, lon=lon)


def test_each_picture_is_stamped_and_coloured_as_the_api_has_it(tab, service):
    page = tab.open(centre=centred(STORM_ROW, STORM_COLUMN), zone="utc")
    stamp = page.locator(".stamp")
    expect(stamp).to_contain_text("Observed12:00 UTC")
    expect(page.locator("#status")).to_contain_text(re.compile("Replay.*12:00.*ago.*optical-flow"))
    expect(page.locator("#trouble")).to_be_hidden()
    assert tab.rain_at_centre() == {legend_colour(service, "rate", 30)}

    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect(stamp).to_contain_text("Forecast +50 min12:50 UTC")
    step = point(service, STORM_ROW, STORM_COLUMN)["series"][4]
    assert 0.1 < step["rate_mm_h"] < 25
    assert tab.rain_at_centre() == {legend_colour(service, "rate", step["rate_mm_h"])}

    page.keyboard.press("3")
    expect(page.locator(".legend")).to_contain_text("Chance of ≥ 1 mm/h, %")
    assert tab.rain_at_centre() == {
        legend_colour(service, "rate-probability", step["probabilities"][1])
    }

    page.keyboard.press("2")
    page.keyboard.press("ArrowRight")
    expect(stamp).to_contain_text("+60 min")
    total_mm = point(service, STORM_ROW, STORM_COLUMN)["hourly_totals"][0]["amount_mm"]
    assert tab.rain_at_centre() == {legend_colour(service, "total", total_mm)}

    page.keyboard.press("u")
    expect(stamp).to_contain_text("18:30")


def test_unknown_rain_and_tiles_that_fail_are_hatched_and_never_look_dry(tab):
    page = tab.open(centre=centred(5, 50))
    expect(page.locator(".stamp")).to_contain_text("Observed")
    assert tab.rain_at_centre() == CLEAR

    page.route("**/tiles/**layer=total*", lambda route: route.abort())
    page.keyboard.press("2")
    expect(page.locator(".stamp")).to_contain_text("Could not be loaded")
    assert not tab.rain_at_centre() & CLEAR

    page.goto(f"{tab.url}/#playing=false&centre={centred(BLIND_FROM_ROW + 4, 50)}")
    expect(page.locator(".legend")).to_contain_text("Rain rate")
    wait_for(lambda: len(tab.rain_at_centre() - CLEAR) > 1)
    page.keyboard.press("p")
    expect(page.locator("#detail .headline")).to_have_text("Unknown here")


def test_the_loop_runs_in_order_and_never_shows_a_blank(tab):
    page = tab.open(speed=2, minute=-60)
    expect(page.locator(".stamp")).to_contain_text("Observed")
    page.keyboard.press(" ")
    seen = page.evaluate("""async () => {
        const canvas = document.querySelector(".leaflet-rain-pane canvas"), seen = [];
        const small = new OffscreenCanvas(64, 64).getContext("2d", { willReadFrequently: true });
        while (seen.length < 14) {
            await new Promise(requestAnimationFrame);
            small.reset();
            small.drawImage(canvas, 0, 0, 64, 64);
            const pixels = new Int32Array(small.getImageData(0, 0, 64, 64).data.buffer);
            const hash = pixels.reduce((hash, pixel) => (31 * hash + pixel) | 0);
            const look = [document.querySelector(".stamp time").textContent, hash];
            if (`${look}` !== `${seen.at(-1)}`) seen.push(look);
        }
        return seen;
    }""")
    times, pictures = zip(*seen, strict=True)
    minutes = [int(time[:2]) * 60 + int(time[3:]) for time in times]
    # Each change of the picture is one of the time, by a step or back to the start.
    assert {(b - a) % 130 for a, b in pairwise(minutes)} == {10}
    assert len(set(pictures)) == 13
    assert 0 not in pictures
    assert pictures[0] == pictures[-1]


def test_a_click_charts_the_rain_and_a_link_restores_the_view(tab, service):
    ahead = STORM_ROW, STORM_COLUMN + 12
    page = tab.open(centre=centred(*ahead))
    expect(page.locator(".stamp")).to_contain_text("Observed")
    page.mouse.click(*tab.centre_of_map())
    start = datetime.fromisoformat(point(service, *ahead)["rain"]["start"])
    headline = f"Rain from {start.astimezone(ZoneInfo(ZONE)):%H:%M}"
    expect(page.locator("#detail .headline")).to_contain_text(headline)
    expect(page.locator("#detail rect.forecast")).to_have_count(6)

    page.get_by_role("button", name="Total").click()
    page.get_by_label("Period or threshold").select_option("to-come")
    page.get_by_role("button", name="Zoom out").click()
    page.wait_for_url(re.compile(r"to-come.*centre=[^&]*,10&"))
    link = page.url
    page.goto("about:blank")
    page.goto(link)
    expect(page.locator(".legend")).to_contain_text("Rain since issue")
    expect(page.locator(".stamp")).to_contain_text("+10 min")
    expect(page.locator("#detail .headline")).to_contain_text(headline)
    expect(page.locator(".leaflet-control-scale")).to_have_text("5 km")


def test_a_nowcast_is_compared_with_what_fell_and_with_another_model(tab, service):
    page = tab.open(centre=centred(STORM_ROW, STORM_COLUMN), zone="utc", minute=0)
    left, right = page.locator(".stamp").nth(0), page.locator(".stamp").nth(1)
    page.get_by_label("Compare").select_option("earlier:30")
    expect(right).to_contain_text("Forecast +30 min12:00 UTCoptical-flow, issued 11:30")
    expect(left).to_contain_text("Observed12:00")

    with page.expect_response("**/nowcasts"):
        page.get_by_label("Compare").select_option("model:persistence")
    service.work("storm")
    page.get_by_label("Time", exact=True).fill("60")
    expect(right).to_contain_text("Forecast +60 min13:00 UTCpersistence, issued 12:00")
    expect(left).to_contain_text("optical-flow")
    assert tab.rain_at_centre(1) == {legend_colour(service, "rate", 30)} != tab.rain_at_centre(0)


def test_a_stale_nowcast_gives_way_without_waiting_for_its_rival(tab, service):
    def endlessly_patient(route):
        script, found = re.subn(r"(PATIENCE_MS =) \d+", r"\1 1e9", route.fetch().text())
        route.fulfill(body=script if found else "", content_type="text/javascript")

    tab.page.route("**/compare.js*", endlessly_patient)
    for rival in ("**/resumed/nowcasts", "**/jobs/1"):
        tab.page.route(rival, lambda route: route.fulfill(json={"id": 1, "state": "pending"}))
    service.feed("resumed", storm_scan(0))
    left = tab.open("resumed", zone="utc", minute=10, compare="model:persistence").locator(".stamp")
    expect(left.first).to_contain_text("issued 12:00")
    service.feed("resumed", replace(storm_scan(0), time=storm_scan(66).time))
    tab.poll_now()
    expect(left.first).to_contain_text("issued 23:00")


def test_a_new_alert_arrives_by_itself_and_calls_until_it_is_acknowledged(tab, service):
    valley = watch("valley", "Valley", STORM_ROW, STORM_COLUMN, severe=2)
    service.feed("growing", storm_scan(-12), watches=[valley])
    page = tab.open("growing", new_key(service.harness, "read")["Authorization"].split()[1])
    expect(page.locator("#watches")).to_contain_text("Valleyclear")
    expect(page.locator("#alarm")).to_be_hidden()

    service.feed("growing", storm_scan(0))
    expect(page.locator("#alarm")).to_contain_text(re.compile("Severe.*Valley"))
    expect(page).to_have_title(re.compile("1 new alert"))
    expect(page.locator(".watch-mark.unacknowledged")).to_be_visible()
    expect(page.locator(".stamp")).to_contain_text("17:30")

    service.feed("growing", replace(storm_scan(30), time=storm_scan(1).time))
    tab.poll_now()
    expect(page.locator(".alert")).to_contain_text(re.compile("Observed5.0 mm.*Latest0 mm"))

    held = "new KeyboardEvent('keydown', {key: 'A', shiftKey: true, repeat: true, bubbles: true})"
    page.evaluate(f"document.body.dispatchEvent({held})")
    page.keyboard.press("Shift+A")
    expect(page.locator("#notice")).to_contain_text("Forget my key")
    page.keyboard.press("?")
    page.get_by_role("button", name="Forget my key").click()
    tab.enter_key(KEY)
    expect(page.locator("#alarm")).to_be_visible()
    page.keyboard.press("Shift+A")
    expect(page.locator("#alarm")).to_be_hidden()
    expect(page.locator(".alert")).to_contain_text("acknowledged")
    assert service.get("growing/alerts")["features"][0]["properties"]["acknowledged"]
    assert sum("/acknowledge" in url for url in tab.requests) == 2  # none for the held key


def test_names_stay_text_and_a_gauge_can_be_blocked(tab, service):
    watches = [
        watch(f"w{n}", name, 8, 10 + 12 * n, minor=0.5) for n, name in enumerate(HOSTILE_NAMES)
    ]
    service.feed("gauged", hostile_readings(), watches=watches)
    page = tab.open("gauged", centre=centred(8, 46), showWatches="false")
    expect(page.locator("#gauges")).to_contain_text("3 ok1 flagged")
    page.mouse.move(*tab.centre_of_map())
    expect(page.locator(".leaflet-tooltip b")).to_have_text(HOSTILE_NAMES[3])
    for name in HOSTILE_NAMES:
        page.locator("#watches").get_by_text(name, exact=True).click()
        expect(page.locator("#detail h2 span")).to_have_text(name)
        expect(page.locator(".watch-mark").filter(has_text=name)).to_have_count(1)
        page.locator("#gauges").get_by_text(name, exact=True).click()
        expect(page.locator("#detail h2 span")).to_have_text(f"Gauge {name}")
    expect(page.locator("main script, main img, .banner script, .banner img")).to_have_count(0)

    page.get_by_role("button", name="Block", exact=True).click()
    expect(page.locator("#detail .headline")).to_have_text("Blocked")
    assert service.get("gauged/overrides")["overrides"][0]["station"] == HOSTILE_NAMES[3]


def test_a_sound_gauge_with_no_amount_in_the_last_hour_does_not_look_dry(tab, service):
    service.feed("hourly", hourly_readings(), storm_scan(0))
    page = tab.open("hourly")
    expect(page.locator("#gauges")).to_contain_text("2 ok")
    for column, hint, is_white in ((10, "dry 0 mm", True), (40, "due unknown", False)):
        page.goto(f"{tab.url}/#centre={centred(8, column)}")
        page.mouse.move(0, 0)
        page.mouse.move(*tab.centre_of_map())
        expect(page.locator(".leaflet-tooltip").last).to_contain_text(hint)
        assert any(each[:7] == "#ffffff" for each in tab.colours_at_centre("overlay")) == is_white


def test_where_names_would_overlap_the_severest_keeps_its_own(tab, service):
    severities = ("minor", "extreme", "moderate")
    watches = [
        watch(each, each, STORM_ROW, STORM_COLUMN - 1 + 2 * n, **{each: 1})
        for n, each in enumerate(severities)
    ]
    service.feed("crowded", storm_scan(0), watches=watches)
    tab.page.set_viewport_size({"width": 360, "height": 700})
    page = tab.open("crowded")
    page.mouse.move(0, 0)
    names = page.locator(".watch-mark span:visible")
    expect(names).to_have_text(["extreme"])
    page.goto(f"{tab.url}/#centre={centred(STORM_ROW, STORM_COLUMN + 1)}")
    expect(names).to_have_count(3)


def test_old_data_turn_stale_even_while_the_service_is_out_of_reach(tab, service):
    page = tab.open("empty")
    banner = page.locator("#trouble")
    expect(banner).to_contain_text("No forecast")

    page.get_by_label("Domain").select_option("storm")
    expect(page.locator(".stamp")).to_contain_text("Observed")
    expect(banner).to_be_hidden()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("p")
    expect(page.locator("#detail .headline")).to_be_visible()

    page.context.set_offline(True)
    expect(banner).to_contain_text("Disconnected")
    expect(page).to_have_title(re.compile("Disconnected"))
    page.clock.set_system_time(datetime.now().timestamp() + 11 * 3600)
    expect(page.locator(".stamp")).to_contain_text("Old forecast")
    expect(page.locator("#status")).to_contain_text("11 h")
    expect(page.locator("#detail")).to_contain_text("No chart")

    # The browser's clock is now wrong by hours, and the service's is the one that counts.
    page.context.set_offline(False)
    expect(banner).to_be_hidden()
    expect(page.locator(".stamp b")).to_have_text("Forecast +10 min")


def test_a_dead_feed_shows_as_stale_and_its_watch_as_blind(tab, service):
    service.feed("dead", storm_scan(0), watches=[watch("hill", "Hill", 5, 5, minor=1)])
    page = tab.open("dead", minute=10)
    expect(page.locator("#trouble")).to_contain_text("StaleThe last nowcast is from 1 Jun 2024")
    expect(page.locator(".stamp")).to_contain_text("Old forecast")
    expect(page.locator("#watches")).to_contain_text("Hillblind")
    page.keyboard.press("p")
    expect(page.locator("#detail .headline")).to_have_text("No current forecast")
    expect(page.locator(".leaflet-rain-pane")).to_have_css("filter", "grayscale(1)")


def test_rain_beyond_the_antimeridian_lies_on_the_operators_base_map(tab, service):
    service.feed("pacific", storm_scan(10, PACIFIC))
    tiles = {"url": "assets/icon.svg?{z}/{x}/{y}", "credit": HOSTILE_NAMES[3]}
    basemap = service.get("pacific/basemap.geojson") | {"tiles": tiles}
    tab.page.route("**/basemap.geojson", lambda route: route.fulfill(json=basemap))
    page = tab.open("pacific", centre="52,180.36,11")
    expect(page.locator(".stamp")).to_contain_text("Observed")
    assert tab.rain_at_centre() == {legend_colour(service, "rate", 30)}
    expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
    expect(page.locator(".leaflet-control-attribution")).to_contain_text(tiles["credit"])
    page.keyboard.press("p")
    expect(page.locator("#detail")).to_contain_text("52.00°N 179.64°W")


def test_the_skill_page_sets_the_model_beside_the_baselines(tab, service):
    path = "storm/scores?truth=grid&quantity=hourly&threshold=1&model=persistence"
    (row,) = service.get(path)["rows"]
    page = tab.open(page="skill")
    expect(page.locator("#skill-page")).to_contain_text("Serving optical-flow")
    expect(page.locator("#skill-page .key")).to_contain_text("persistence")
    expect(page.locator(".curves .chart")).to_have_count(3)
    cells = "".join(f"{row[score]:.2f}" for score in ("ets", "pod", "far"))
    expect(page.locator("table")).to_contain_text(f"persistence{cells}")
    page.keyboard.press("s")
    expect(page.locator(".stamp")).to_contain_text("Observed")


def test_a_phone_behind_a_path_prefix_gets_the_map_and_the_docs_with_the_right_key(tab, service):
    with behind_prefix(service.url, "/weather/rain") as tab.url:
        page = tab.page
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(f"{tab.url}/#playing=false&minute=nonsense&centre=x&layer=y&selected=point:z")
        tab.enter_key("wrong")
        expect(page.get_by_text("refused that key")).to_be_visible()
        tab.enter_key(KEY)
        expect(page.locator(".stamp")).to_contain_text("Observed")
        expect(page.locator("#detail")).to_contain_text("No chart")
        page.locator("#detail").get_by_role("button", name="Close").click()
        expect(page.locator(".town").filter(has_text="Amsterdam").first).to_be_visible()
        for part in ("#status", ".stamp", ".legend", "#timeline", "#compare"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

        page.goto(f"{tab.url}/docs#/health/")
        page.get_by_text("/healthz", exact=True).click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{tab.url}/healthz") as reply:
            page.get_by_role("button", name="Execute").click()
        assert reply.value.ok
