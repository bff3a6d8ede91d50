import pytest

from tests.harness import D, radar_file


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


def test_with_a_key_every_route_with_data_needs_it(start_sqlite):
    http = start_sqlite({"api_key": "sesame"}).http
    paths = http.get("/openapi.json").json()["paths"]
    open_paths = {
        path
        for path, methods in paths.items()
        for method in methods
        if http.request(method, path).status_code != 401
    }
    assert open_paths == {"/healthz", "/readyz"}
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
