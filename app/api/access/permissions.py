"""Which scopes open which route. A new route must be listed here, or only a full admin gets in."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from fastapi.routing import iter_route_contexts
from starlette.routing import BaseRoute

# Beside the scopes of keys: that of a caller with no key under RAINFRONT_PUBLIC_READ, and that of
# an admin of every domain.
PUBLIC, FULL_ADMIN = "public", "full admin"

# Any one of a route's scopes opens it.
OPEN: frozenset[str] = frozenset()
UNLISTED = frozenset({FULL_ADMIN})
_ADMIN = frozenset({"admin"})
_INGEST = _ADMIN | {"ingest"}
_FORECAST = _ADMIN | {"forecast"}
_READ_WITH_KEY = _FORECAST | {"read"}
_READ = _READ_WITH_KEY | {PUBLIC}

SMALL_BODY_BYTES = 100_000
GEOMETRY_BODY_BYTES = 4_000_000
WATCH_IMPORT_BYTES = 16_000_000

_D = "/v1/domains/{domain}"
_N = _D + "/nowcasts/{nowcast}"
_C = "/edr/collections/{domain}"
_TILE = "{z}/{x}/{y}.png"

_UPLOADS = [f"POST {_D}/observations", f"POST {_D}/radar"]
_GEOMETRY_QUERIES = [f"POST {_N}/points", f"POST {_N}/area"]
_PUT_WATCH, _IMPORT_WATCHES = f"PUT {_D}/watches/{{watch}}", f"POST {_D}/watches"

_ROUTES = {
    # They hold no data, and neither a probe nor a browser's address bar can send a key.
    OPEN: [
        "GET /",
        "GET /docs",
        "GET /openapi.json",
        "GET /edr/api",
        "GET /assets",
        "GET /assets/leaflet",
        "GET /assets/swagger",
        "GET /healthz",
        "GET /readyz",
    ],
    _READ: [
        "GET /v1/domains",
        f"GET {_D}/frames",
        f"GET {_D}/frames/{{time}}/grid.nc",
        f"GET {_D}/nowcasts",
        f"GET {_N}",
        f"GET {_N}/grid.nc",
        f"GET {_N}/contours.geojson",
        f"GET {_N}/point",
        f"GET {_N}/total.nc",
        f"GET {_N}/objects.geojson",
        f"GET {_D}/scores",
        f"GET {_D}/scores/ets-map.nc",
        f"GET {_D}/stations",
        f"GET {_D}/stations/{{station}}/readings",
        f"GET {_D}/overrides",
        f"GET {_D}/models",
        f"GET {_D}/basemap.geojson",
        f"GET {_D}/frames/{{time}}/grid.tif",
        f"GET {_D}/frames/{{time}}/tiles/{_TILE}",
        f"GET {_N}/grid.tif",
        f"GET {_N}/tiles/{{lead}}/{_TILE}",
        f"GET {_D}/watches",
        f"GET {_D}/watches/{{watch}}",
        f"GET {_D}/alerts",
        f"GET {_D}/alerts.atom",
        f"GET {_D}/alerts/{{alert}}",
        f"GET {_D}/alerts/{{alert}}/cap/{{version}}.xml",
        f"GET {_D}/alert-scores",
        "GET /v1/legends",
        "GET /edr",
        "GET /edr/",
        "GET /edr/conformance",
        "GET /edr/collections",
        f"GET {_C}",
        f"GET {_C}/position",
        f"GET {_C}/area",
        f"GET {_C}/instances",
        f"GET {_C}/instances/{{nowcast}}",
        f"GET {_C}/instances/{{nowcast}}/position",
        f"GET {_C}/instances/{{nowcast}}/area",
        *_GEOMETRY_QUERIES,
    ],
    _READ_WITH_KEY: ["GET /metrics"],
    # Whoever sends rain must be able to follow it.
    _READ | _INGEST: [f"GET {_D}"],
    _READ_WITH_KEY | _INGEST: ["GET /v1/jobs/{id}"],
    _INGEST: _UPLOADS,
    _FORECAST: [
        f"POST {_D}/nowcasts",
        f"PUT {_D}/stations/{{station}}/override",
        f"POST {_D}/alerts/{{alert}}/acknowledge",
    ],
    _ADMIN: [
        f"PUT {_D}/models/pin",
        f"DELETE {_D}/models/pin",
        f"PUT {_D}/models/candidates/{{model}}",
        f"DELETE {_D}/models/candidates/{{model}}",
        _PUT_WATCH,
        _IMPORT_WATCHES,
        f"DELETE {_D}/watches/{{watch}}",
    ],
}
SCOPES_BY_ROUTE = {route: scopes for scopes, routes in _ROUTES.items() for route in routes}


class Rule(NamedTuple):
    route: str
    scopes: frozenset[str]
    max_body_bytes: int


NO_ROUTE = Rule("other", UNLISTED, SMALL_BODY_BYTES)


class Rules:
    """Finds the route that the router will choose, in a fraction of the router's time."""

    def __init__(self, routes: Sequence[BaseRoute], max_upload_bytes: int) -> None:
        body_bytes = dict.fromkeys(_UPLOADS, max_upload_bytes)
        body_bytes |= dict.fromkeys([*_GEOMETRY_QUERIES, _PUT_WATCH], GEOMETRY_BODY_BYTES)
        body_bytes[_IMPORT_WATCHES] = WATCH_IMPORT_BYTES
        by_method: dict[str, dict[str, Rule]] = {}
        for route in iter_route_contexts(routes):
            pattern = re.sub(r"\(\?P<\w+>|\((?!\?)", "(?:", route.path_regex.pattern)
            for method in (route.methods or {"GET"}) - {"HEAD"}:  # a mount states no methods
                name = f"{method} {route.path_format if route.methods else route.path}"
                scopes = SCOPES_BY_ROUTE.get(name, UNLISTED)
                rule = Rule(name, scopes, body_bytes.get(name, SMALL_BODY_BYTES))
                by_method.setdefault(method, {}).setdefault(pattern, rule)
        # Each pattern ends in an empty group, whose number tells which of them matched.
        self._by_method = {
            method: (re.compile("|".join(f"{each}()" for each in rules)), list(rules.values()))
            for method, rules in by_method.items()
        }
        self._by_method["HEAD"] = self._by_method["GET"]

    def find(self, method: str, path: str) -> Rule:
        if method not in self._by_method:
            return NO_ROUTE
        pattern, rules = self._by_method[method]
        match = pattern.match(path)
        return rules[match.lastindex - 1] if match and match.lastindex else NO_ROUTE


def document_scopes(schema: dict[str, Any], keyless: frozenset[str]) -> dict[str, Any]:
    """Put each route's scopes in an OpenAPI document. Callers with no key have `keyless`."""
    bearer = {"type": "http", "scheme": "bearer", "description": "From `rainfront keys create`"}
    schema.setdefault("components", {})["securitySchemes"] = {"key": bearer}
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            if scopes := SCOPES_BY_ROUTE.get(f"{method.upper()} {path}", UNLISTED):
                operation["x-scopes"] = sorted(scopes)
                operation["security"] = [{"key": []}, {}] if scopes & keyless else [{"key": []}]
    return schema
