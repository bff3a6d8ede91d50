"""Every route of the OpenAPI document, asked by every kind of caller."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from app.api.access.permissions import SCOPES_BY_ROUTE
from tests.harness import D, at, radar_file
from tests.keyed import add_domain, another_api, bearer, new_key

SCOPES = ("read", "ingest", "forecast", "admin")
READERS = {"public", "read", "forecast", "admin"}
# What docs/operations/access.md promises, said another way than in the code. The first match holds.
PROMISES = {
    r"GET /(healthz|readyz)": {"nobody", "public", *SCOPES},
    r"GET /v1/jobs/.*": set(SCOPES),
    r"GET /v1/domains/\{domain}": READERS | {"ingest"},
    r"GET /metrics": READERS - {"public"},
    r"GET .*|POST .*/nowcasts/\{nowcast}/.*": READERS,
    r"POST .*/(observations|radar)": {"ingest", "admin"},
    r"POST .*/nowcasts|.*/override|.*/acknowledge.*": {"forecast", "admin"},
    r".*": {"admin"},
}


def operations(http):
    paths = http.get("/openapi.json").json()["paths"]
    return [(method.upper(), path, paths[path][method]) for path in paths for method in paths[path]]


def filled(path, domain, **values):
    values |= {"domain": domain, "nowcast": "latest", "time": at(6)}
    return re.sub(r"\{(\w+)}", lambda name: str(values.get(name[1], 1)), path)


def test_each_route_opens_to_the_scopes_promised_and_documents_them(start_sqlite):
    service = start_sqlite({"public_read": True})
    callers = {scope: (service.http, new_key(service, scope)) for scope in SCOPES}
    callers |= {"public": (service.http, {}), "nobody": (another_api(service), {})}
    found = operations(service.http)
    assert len(found) > 20
    for method, path, operation in found:
        route = f"{method} {path}"
        promised = next(who for each, who in PROMISES.items() if re.fullmatch(each, route))
        admitted = {
            name
            for name, (http, headers) in callers.items()
            if http.request(method, filled(path, "absent"), headers=headers).status_code
            not in (401, 403)
        }
        assert admitted == promised, route
        assert set(operation.get("x-scopes", callers)) == promised, route


def test_the_table_lists_every_route_and_nothing_else(start_sqlite):
    routes = {
        f"{method} {route.path}"
        for route in iter_route_contexts(start_sqlite().http.app.routes)
        for method in (route.methods or {"GET"}) - {"HEAD"}
    }
    assert {re.sub(r":\w+}", "}", route) for route in routes} == SCOPES_BY_ROUTE.keys()


@pytest.mark.parametrize("path", ["/forgotten", f"{D}/forgotten"])
def test_a_route_that_nobody_listed_opens_only_to_an_admin_of_every_domain(start_sqlite, path):
    service = start_sqlite({"public_read": True})
    service.http.app.get(path)(lambda: "reached")
    callers = [
        {},
        new_key(service, "read", "ingest", "forecast"),
        new_key(service, "admin", name="local", domains=["test"]),
        new_key(service, "admin"),
    ]
    statuses = [service.http.get(path, headers=headers).status_code for headers in callers]
    assert statuses == [401, 403, 403, 200]


def test_pages_need_no_key_and_a_mistyped_path_is_not_found(start_sqlite):
    service = start_sqlite()
    key = new_key(service, "read")
    assert service.http.get(f"{D}/nowcast", headers=key).status_code == 404
    for path in ("/", "/docs", "/openapi.json"):
        assert service.http.get(path, headers=bearer("outdated")).status_code == 200
    assert service.http.head(D).status_code == 401


def test_a_key_of_one_domain_learns_nothing_of_another(start_sqlite):
    service = start_sqlite(model="persistence")
    add_domain(service, "zanzibar")
    hidden_job = service.http.post("/v1/domains/zanzibar/radar", content=radar_file(6)).json()["id"]
    for name in ("zanzibar", "test"):
        service.stored = service.backend.domains[name]  # whose jobs the harness runs
        service.send_radar(6)
    assert service.get("/v1/domains/zanzibar/nowcasts/latest")["domain"] == "zanzibar"
    own, full = new_key(service, "admin", domains=["test"]), new_key(service, "read")
    for path in ("/v1/domains", "/edr/collections", "/metrics", f"/v1/jobs/{hidden_job}", f"{D}x"):
        assert "zanzibar" in service.http.get(path, headers=full).text
    service.http.app.state.traffic.save()

    def ask(method, path, domain):
        reply = service.http.request(method, filled(path, domain, id=hidden_job), headers=own)
        return reply.status_code, reply.text

    for method, path, _ in operations(service.http):
        assert "zanzibar" not in ask(method, path, "test")[1], path
        if "{domain}" in path:
            status, text = ask(method, path, "zanzibar")
            assert status in (400, 404, 422)
            assert (status, text.replace("zanzibar", "absent")) == ask(method, path, "absent"), path
    assert ask("GET", "/v1/jobs/{id}", "test")[0] == 404
    assert ask("GET", f"{D}/nowcasts/latest", "test")[0] == 200
    assert "rainfront_http" not in ask("GET", "/metrics", "test")[1]
