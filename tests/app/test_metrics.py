import re
from dataclasses import replace

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy.exc import OperationalError

from app.metrics.scrape import GAUGES
from tests.harness import GRID, D, radar_file, rows
from tests.keyed import another_api
from tests.servers import free_port
from tests.support import ROOT
from workers.backend import connect_redis
from workers.queue import RedisQueue


class Scrape:
    def __init__(self, http):
        reply = http.get("/metrics")
        assert reply.status_code == 200, reply.text
        self.families = list(text_string_to_metric_families(reply.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        """The values of the samples that have these labels."""
        named = (each for each in self.samples if each.name == f"rainfront_{name}")
        return [each.value for each in named if labels.items() <= each.labels.items()]


def test_ages_queues_and_delays_follow_an_upload_to_its_nowcast(start):
    service = start(replay=False, model="persistence")
    empty = Scrape(service.http)
    assert (empty("domain_stale"), empty("nowcast_age_seconds")) == ([1], [])
    service.wall.time += 6 * 60 + 20
    service.post("radar", content=radar_file(6), work=False)
    service.wall.time += 7
    waiting = Scrape(service.http)
    assert waiting("queue_depth", kind="ingest") == [1]
    assert waiting("queue_wait_seconds", kind="ingest") == [7]
    service.work(["ingest"])
    service.wall.time += 5
    service.work()
    service.wall.time += 100
    done = Scrape(service.http)
    assert done("upload_to_nowcast_seconds", domain="test") == [12]
    assert done("observation_to_nowcast_seconds") == [32]
    assert done("nowcast_age_seconds") == done("observation_age_seconds", source="radar") == [132]
    assert (done("domain_stale"), done("queue_depth")) == ([0], [0, 0, 0])
    service.wait(60)
    service.send(rows([66], "a"))
    later = Scrape(service.http)
    assert later("domain_stale") == [1]
    assert later("observation_age_seconds") == [132, 3732]


def test_fallbacks_and_failures_count_for_an_hour(start):
    service = start(model="predrnn", step_min=30, horizon_min=60)  # a step that it does not fit
    service.send_radar(0, period_min=30)
    service.send_radar(30, period_min=30)
    service.post("radar", content=b"not a radar file")
    now = Scrape(service.http)
    assert now("nowcasts_last_hour", model="optical-flow", fallback="true") == [2]
    assert now("jobs_failed_last_hour") == [1, 0, 0]
    service.wall.time += 3601
    later = Scrape(service.http)
    assert (later("nowcasts_last_hour"), later("jobs_failed_last_hour")) == ([], [0, 0, 0])


def test_skill_is_that_of_the_last_days_nowcasts(start_sqlite):
    service = start_sqlite(model="persistence", step_min=30, horizon_min=60)
    west = [5.0] * 10 + [0.0] * 20
    for minute, rates in ((0, west), (30, [5.0] * 20 + [0.0] * 10), (60, west)):
        service.send_radar(minute, rates, period_min=30)
    service.wait(63)
    scored = {"model": "persistence", "truth": "grid", "threshold_mm": "1"}
    metrics = Scrape(service.http)
    # Of 30 columns, 10 are hits, 10 misses and 10 dry; chance gives 20 * 10 / 30 hits.
    assert metrics("skill_ets", **scored) == [pytest.approx((10 - 20 / 3) / (20 - 20 / 3))]
    assert metrics("skill_events", **scored) == [20 * GRID.rows]
    service.wall.time += 26 * 3600
    assert Scrape(service.http)("skill_ets") == []


def test_a_watch_counts_as_blind_once_its_feed_stops(start_sqlite):
    service = start_sqlite(model="persistence")
    rule = {"window_min": 30, "rain": "forecast", "thresholds_mm": {"severe": 50}}
    place = {"type": "Point", "coordinates": [106.5, 26.5]}
    watch = {"geometry": place, "properties": {"rules": [rule]}}
    service.http.put(f"{D}/watches/bridge", json=watch).raise_for_status()
    service.send_radar(6)
    assert Scrape(service.http)("watches") == [1, 0, 0]
    service.wall.time += 3600
    assert Scrape(service.http)("watches", state="blind") == [1]


def test_every_api_process_reports_the_requests_of_all(start):
    service = start()
    first, second = service.http, another_api(service)
    for _ in range(2):
        for http, path in ((first, D), (second, D), (second, "/v1/domains/x"), (second, "/x")):
            http.get(path)
            http.app.state.traffic.save()
    route = "GET /v1/domains/{domain}"
    for metrics in map(Scrape, (first, second, another_api(service))):
        assert metrics("http_requests_total", route=route) == [4, 2]
        assert metrics("http_requests_total", route="other", status="404") == [2]
        assert metrics("http_request_duration_seconds_bucket", route=route, le="+Inf") == [6]
        assert metrics("http_request_duration_seconds_sum", route=route)[0] > 0


def test_a_scrape_says_what_is_down_and_no_request_is_forgotten(start_sqlite, monkeypatch):
    def refuse():
        raise OperationalError(None, None, ConnectionError("the server is away"))

    service = start_sqlite()
    no_redis = RedisQueue(connect_redis(f"redis://127.0.0.1:{free_port()}"))
    service.backend = replace(service.backend, queue=no_redis)
    http = another_api(service)
    with monkeypatch.context() as patch:
        patch.setattr(service.backend.database, "read", refuse)
        patch.setattr(service.backend.database, "write", refuse)
        metrics = Scrape(http)
        http.get(D)
        http.app.state.traffic.save()
    assert (metrics("database_up"), metrics("queue_up")) == ([0], [0])
    http.app.state.traffic.save()
    assert Scrape(http)("http_requests_total", status="503") == [1]


def test_the_alert_rules_and_the_docs_name_the_metrics_that_exist(start_sqlite):
    families = Scrape(start_sqlite().http).families
    names = {each.name + ("_total" if each.type == "counter" else "") for each in families}
    assert len(names) == len(GAUGES) + 2
    groups = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    assert {"rainfront_domain_stale"} < set(re.findall(r"rainfront_\w+", expressions)) <= names
    table = re.findall(
        r"^\| `(rainfront_\w+)", (ROOT / "docs/operations/monitoring.md").read_text(), re.M
    )
    assert set(table) == names
