import time
from functools import partial
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from app.api.access import guard, rate_limit
from app.api.routes import jobs as job_routes
from tests.harness import D, radar_file
from tests.keyed import another_api, bearer, new_key


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 202),
        ({"Host": "127.0.0.1:8000"}, 202),
        ({"Host": "[::1]:8000"}, 202),
        ({"Origin": "http://localhost:8000", "Sec-Fetch-Site": "same-origin"}, 202),
        ({"Host": "rain.example"}, 403),
        ({"Host": "localhost.rain.example:8000"}, 403),
        ({"Origin": "https://rain.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
    ],
)
def test_with_no_key_only_this_machine_and_our_own_pages_may_send(start_sqlite, headers, status):
    reply = start_sqlite().http.post(f"{D}/radar", content=radar_file(6), headers=headers)
    assert reply.status_code == status


def test_a_link_on_another_site_may_be_followed_but_not_embedded(start_sqlite):
    http = start_sqlite().http
    for destination, status in (("document", 200), ("script", 403), ("iframe", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert http.get(D, headers=headers).status_code == status


def test_the_key_of_the_settings_opens_the_service_to_any_host(start_sqlite):
    http = start_sqlite({"api_key": "sesame"}).http
    for given, status in (("Bearer sesame", 200), ("Bearer sesam", 401), ("sesame", 401)):
        headers = {"Authorization": given, "Host": "rain.example"}
        assert http.get(D, headers=headers).status_code == status


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(("route", "size"), [("radar", 1_000_001), ("nowcasts", 100_001)])
def test_a_body_past_the_limit_is_refused_and_not_stored(start_sqlite, declared, route, size):
    service = start_sqlite({"max_body_mb": 1})
    body = b" " * size
    reply = service.http.post(f"{D}/{route}", content=body if declared else iter([body]))
    assert (reply.status_code, "limit" in reply.json()["detail"]) == (413, True)
    assert service.get(D)["jobs"]["ingest"] == 0


def test_json_that_is_nested_too_deeply_is_too_large(start_sqlite):
    reply = start_sqlite().http.post(
        f"{D}/nowcasts", content=b"[" * 50_000, headers={"Content-Type": "application/json"}
    )
    assert (reply.status_code, "nested" in reply.json()["detail"]) == (413, True)


@pytest.fixture
def frozen(monkeypatch):
    """Stops the clock of the rate limit; gives a function that moves it on."""
    clock = SimpleNamespace(monotonic=lambda: clock.now, now=time.monotonic())
    monkeypatch.setattr(rate_limit, "time", clock)
    return lambda seconds: setattr(clock, "now", clock.now + seconds)


def test_a_key_past_its_rate_waits_as_told_and_holds_up_nobody_else(start_sqlite, frozen):
    service = start_sqlite({"rate_limit": 0.25})
    busy, other = new_key(service, "read"), new_key(service, "admin")
    service.http.app.state.keyring.refresh()
    replies = [service.http.get(D, headers=busy) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 429, 429]
    assert service.http.get(D, headers=other).status_code == 200
    assert service.http.get("/healthz", headers=busy).status_code == 200
    frozen(int(replies[-1].headers["Retry-After"]))
    assert service.http.get(D, headers=busy).status_code == 200


def test_wrong_keys_are_limited_by_address_and_lock_out_no_right_one(start_sqlite, frozen):
    http = start_sqlite({"rate_limit": 0.25, "api_key": "sesame"}).http
    statuses = [http.get(D, headers=bearer(f"rf_{number}")).status_code for number in range(3)]
    assert statuses == [401, 401, 429]
    assert http.get(D, headers=bearer("sesame")).status_code == 200
    elsewhere = TestClient(http.app, client=("192.0.2.7", 1))
    assert elsewhere.get(D).status_code == 401


@pytest.mark.parametrize(("settings", "last"), [({}, 200), ({"rate_limit": 0.1}, 429)])
def test_the_operator_has_a_rate_limit_only_by_choice(start_sqlite, monkeypatch, settings, last):
    monkeypatch.setattr(guard, "DEFAULT_PER_S", 0.1)
    http = start_sqlite(settings).http
    assert [http.get(D).status_code for _ in range(2)] == [200, last]


def test_the_default_rate_lets_a_dashboard_load_its_tiles_at_once(frozen):
    limit = rate_limit.RateLimit(rate_limit.DEFAULT_PER_S)
    allowed = sum(not limit.take("dashboard") for _ in range(5000))
    assert allowed == pytest.approx(2000, abs=1)
    frozen(1)
    assert sum(not limit.take("dashboard") for _ in range(5000)) == pytest.approx(200, abs=1)


def test_a_full_queue_keeps_nothing_and_takes_the_upload_later(start):
    service = start({"max_queue": 2}, model="persistence")
    replies = [service.http.post(f"{D}/radar", content=radar_file(each)) for each in (6, 12, 18)]
    assert [reply.status_code for reply in replies] == [202, 202, 429]
    assert int(replies[-1].headers["Retry-After"]) > 0
    service.work()
    assert list(service.frames()) == [6, 12]
    service.send_radar(18)
    assert list(service.frames()) == [6, 12, 18]


def test_nowcasts_on_demand_cannot_bury_the_served_ones(start_sqlite, monkeypatch):
    service = start_sqlite(model="persistence")
    service.send_radar(6)
    monkeypatch.setattr(job_routes, "MAX_QUEUED_NOWCASTS", 1)
    post = partial(service.http.post, f"{D}/nowcasts")
    assert [post(json={"model": m}).status_code for m in ("auto", "optical-flow")] == [202, 429]
    service.send_radar(12)
    assert service.issued(role="served") == [6, 12]


MAPS = "https://maps.example.org"


def test_only_listed_origins_may_read_replies_and_refusals(start_sqlite):
    http = start_sqlite(
        {"api_key": "sesame", "cors_origins": f"{MAPS.upper()}:443/, http://b"}
    ).http
    asks = {
        "Access-Control-Request-Method": "PUT",
        "Access-Control-Request-Headers": "authorization",
    }
    for origin, allowed in ((MAPS, MAPS), (f"{MAPS}.example.com", None)):
        replies = [
            http.options(D, headers={"Origin": origin, **asks}),
            http.get(D, headers={"Origin": origin}),
            http.get(D, headers={"Origin": origin, **bearer("sesame")}),
        ]
        assert [reply.status_code for reply in replies] == [200 if allowed else 400, 401, 200]
        assert {reply.headers.get("Access-Control-Allow-Origin") for reply in replies} == {allowed}


def test_with_no_key_a_listed_origin_is_trusted_but_a_star_is_not(start_sqlite):
    service = start_sqlite()
    headers = {"Origin": MAPS, "Sec-Fetch-Site": "cross-site"}
    for listed, status in ((MAPS, 200), ("*", 403)):
        assert (
            another_api(service, cors_origins=listed).get(D, headers=headers).status_code == status
        )


@pytest.mark.parametrize(
    ("route", "limit"), [("nowcasts/latest/area", 4_000_000), ("watches", 16_000_000)]
)
def test_routes_that_take_polygons_take_larger_bodies(start_sqlite, route, limit):
    post = partial(start_sqlite().http.post, f"{D}/{route}")
    sizes = (limit, limit + 1)
    assert [post(content=b" " * size).status_code == 413 for size in sizes] == [False, True]


def test_a_reply_kept_for_one_caller_gives_the_next_no_rights(start_sqlite):
    service = start_sqlite({"cors_origins": MAPS}, model="persistence")
    service.send_radar(6)
    reader, stranger = new_key(service, "read"), new_key(service, "admin", domains=["other"])
    callers = [{"Origin": MAPS, **reader}, {"Origin": "http://b", **reader}, stranger, {}]
    replies = [service.http.get(f"{D}/nowcasts/latest", headers=each) for each in callers]
    assert [reply.status_code for reply in replies] == [200, 200, 404, 401]
    assert ["Access-Control-Allow-Origin" in reply.headers for reply in replies[:2]] == [
        True,
        False,
    ]
