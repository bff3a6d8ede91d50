"""Schemathesis asks every documented route, and no reply may be a 500 or break the document.

RAINFRONT_TEST_EXAMPLES sets the most requests to a route, for a wider search.
"""

import os

import numpy as np
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.harness import GRID, D, at, rows

EXAMPLES = int(os.environ.get("RAINFRONT_TEST_EXAMPLES", "20"))
KEY = "a-key-for-this-test-only"
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
SELDOM = st.sampled_from([False] * 5 + [True])
AREA = {
    "type": "Polygon",
    "coordinates": [[[106.3, 26.3], [107, 26.3], [107, 26.6], [106.3, 26.3]]],
}
RULE = {"window_min": 30, "thresholds_mm": {"moderate": 5}}
IN_BODIES = {"geometry": [AREA], "lat": [26.5], "lon": [106.5], "model": ["persistence"]}

schemathesis.serializer.alias("application/x-netcdf", "application/octet-stream")


def fill(service):
    """With frames, gauges, scored nowcasts, a watch and its alert. Gives values that name them."""
    service.http.put(f"{D}/watches/river", json={"geometry": AREA}).raise_for_status()
    service.send(rows(range(1, 7)))
    for minute in range(6, 79, 6):
        send_storm(service, minute)
    (alert,) = service.get("alerts")["features"]
    assert service.get("scores")["rows"]
    return {
        "domain": ["test"],
        "nowcast": [service.get("nowcasts")["nowcasts"][-1]["id"], "latest"],
        "watch": ["river"],
        "alert": [alert["properties"]["alert_id"]],
        "version": [1],
        "cursor": ["0", service.get("alerts")["cursor"]],
        "id": range(1, 60),
        "station": ["a"],
        "model": ["persistence", "optical-flow"],
        "time": [at(12)],
        "start": [at(0), at(78)],
        "end": [at(90), at(12)],
        "lead": [60, 6],
        "leads": ["60", "6,30"],
        "minutes": [60, 120],
        "threshold": [1, 8.5],
        "lat": [26.5],
        "lon": [106.5],
        "bbox": ["106,26,107,27"],
        "z": [6],
        "x": [50],
        "y": [27],
    }


def send_storm(service, minute):
    rates_mm_h = np.zeros(GRID.shape)
    rates_mm_h[4:16, 4:22], rates_mm_h[-2:] = 40, np.nan
    service.send_radar(minute, rates_mm_h)


def blend(draw, values, real, required):
    """Random values alone would end at a 404, so most give way to real ones or are left out."""
    for name in list(values):
        if draw(SELDOM):
            continue
        if name in real and (name in required or draw(st.booleans())):
            values[name] = draw(st.sampled_from(real[name]))
        elif name not in required:
            del values[name]


def blend_body(draw, body):
    if isinstance(body, dict):
        blend_body(draw, list(body.values()))
        blend(draw, body, IN_BODIES, required=set(body))
    elif isinstance(body, list):
        for part in body:
            blend_body(draw, part)


@st.composite
def requests_to(draw, operation, real):
    """The first that Hypothesis tries is the plainest, with only real values."""
    modes = GenerationMode.POSITIVE, GenerationMode.NEGATIVE
    case = draw(st.one_of(operation.as_strategy(mode) for mode in modes))
    required = {
        each.name: each.definition["schema"] for each in operation.query if each.is_required
    }
    documented = {name: schema["examples"] for name, schema in required.items()}
    candidate = {"model": ["predrnn"]}  # a baseline cannot be added or removed
    blend(draw, case.path_parameters, real | candidate, required=set(case.path_parameters))
    blend(draw, case.query, documented | real, required)
    blend_body(draw, case.body)
    return case


def statuses_of(service, operation, real):
    statuses = set()
    inputs = len(operation.path_parameters) + len(operation.query)
    examples = EXAMPLES if operation.body else min(EXAMPLES, 1 + inputs * EXAMPLES // 10)

    @settings(
        max_examples=examples, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(requests_to(operation, real))
    def ask(case):
        request = case.as_transport_kwargs(str(service.http.base_url))
        del request["cookies"]
        request["content"] = request.pop("data", None)
        request["headers"]["Authorization"] = f"Bearer {KEY}"
        reply = service.http.request(**request)
        statuses.add(reply.status_code)
        case.validate_response(reply, checks=CHECKS)

    ask()
    return statuses


def test_no_request_gets_a_500_or_a_reply_that_breaks_the_schema(start_sqlite, subtests):
    domain = {"model": "persistence", "horizon_min": 60, "settle_min": 0}
    service = start_sqlite({"api_key": KEY}, alerts={"rules": [RULE]}, **domain)
    service.http.headers["Authorization"] = f"Bearer {KEY}"
    real = fill(service)
    schema = schemathesis.openapi.from_dict(service.get("/openapi.json"))
    operations = [each.ok() for each in schema.get_all_operations()]
    # Writes first, so that whatever they store is also worked on and read back.
    methods = ["post", "put", "get", "delete"]
    assert {each.method for each in operations} == set(methods)
    for method in methods:
        if method == "get":
            send_storm(service, 84)
        for operation in (each for each in operations if each.method == method):
            with subtests.test(operation.label):
                statuses = statuses_of(service, operation, real)
                assert min(statuses) < 300, "no request got far enough to test the route"
