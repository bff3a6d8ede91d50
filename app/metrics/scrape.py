"""The route that Prometheus scrapes, and the list of what it gives."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from types import SimpleNamespace

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from app.api.access.callers import Caller, TheCaller
from app.metrics.domains import Sample, domain_samples
from rainfront.storage import jobs, request_counts
from rainfront.storage.request_counts import BUCKETS_S, Count
from workers.backend import Backend

router = APIRouter(tags=["health"])

# Counts "in the last hour" are gauges: retention deletes the rows that a counter would rest on.
GAUGES = {
    "database_up": "1 if the database answered this scrape",
    "database_refuses_writes": "1 if this API process was refused a write, as by a full disk",
    "queue_up": "1 if Redis answers, or none is used",
    "worker_up": "1 if a worker of this kind is alive",
    "worker_failing": "1 if a worker of this kind cannot store its work, as on a full disk",
    "queue_limit": "The depth of a domain's ingest queue at which uploads get 429",
    "domain_live": "0 for a replay or a demo, which nobody need feed",
    "domain_stale": "1 if the latest nowcast is stale, or there is none",
    "domain_stale_after_seconds": "The age at which a nowcast is stale",
    "observation_age_seconds": "Age of the newest observation, on the domain's clock",
    "nowcast_age_seconds": "Age of the latest nowcast's issue time, on the domain's clock",
    "observation_to_nowcast_seconds": "From the end of the latest frame to its first nowcast",
    "upload_to_nowcast_seconds": "From the upload that completed that frame to its first nowcast",
    "nowcasts_last_hour": "Served nowcasts issued in the last hour, by the model that ran",
    "watches": "Watches that are clear, in alert or blind; a blind one may be in alert too",
    "queue_depth": "Jobs that are pending or running",
    "queue_wait_seconds": "How long the oldest pending job has waited",
    "jobs_failed_last_hour": "Jobs that failed for good in the last hour",
    "skill_ets": "Equitable threat score of the first hour's total, over the last day's nowcasts",
    "skill_events": "Observed events behind that score",
}


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request, caller: TheCaller) -> PlainTextResponse:
    """For Prometheus. It answers while the database or Redis is down, and says so."""
    families = _collect(caller, request.app.state.settings.max_queue)
    text = generate_latest(SimpleNamespace(collect=lambda: families))
    return PlainTextResponse(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _collect(caller: Caller, max_queue: int) -> list[Metric]:
    backend, traffic = caller.backend, []
    samples: list[Sample] = [("queue_limit", {}, max_queue), *_workers(backend)]
    samples += [("database_refuses_writes", {}, backend.database.refuses_writes)]
    try:
        for domain, stored in backend.domains.items():
            found = domain_samples(backend, stored)
            samples += [(name, {"domain": domain, **rest}, value) for name, rest, value in found]
        with backend.database.read() as connection:
            counts = request_counts.totals(connection)
        traffic = _traffic(counts) if caller.all_domains else []
        samples += [("database_up", {}, 1)]
    except SQLAlchemyError:
        samples += [("database_up", {}, 0)]
    gauges = {name: Metric(f"rainfront_{name}", text, "gauge") for name, text in GAUGES.items()}
    for name, labels, value in samples:
        gauges[name].add_sample(gauges[name].name, labels, value)
    return [*gauges.values(), *traffic]


def _workers(backend: Backend) -> Iterator[Sample]:
    try:
        for kind in jobs.KINDS:
            yield "worker_up", {"kind": kind}, backend.queue.has_worker(kind)
            yield "worker_failing", {"kind": kind}, backend.queue.is_failing(kind)
        yield "queue_up", {}, 1
    except RedisError:
        yield "queue_up", {}, 0


def _traffic(counts: list[Count]) -> list[Metric]:
    by_status: dict[tuple[str, str], int] = defaultdict(int)
    by_bucket: dict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKETS_S) + 1))
    seconds: dict[str, float] = defaultdict(float)
    for count in counts:
        by_status[count.route, str(count.status)] += count.requests
        by_bucket[count.route][count.bucket] += count.requests
        seconds[count.route] += count.seconds
    requests = CounterMetricFamily(
        "rainfront_http_requests", "Requests to all API processes", labels=["route", "status"]
    )
    for labels, total in sorted(by_status.items()):
        requests.add_metric(labels, total)
    durations = HistogramMetricFamily(
        "rainfront_http_request_duration_seconds", "Time taken to answer", labels=["route"]
    )
    for route, totals in sorted(by_bucket.items()):
        edges = (*map(str, BUCKETS_S), "+Inf")
        buckets = list(zip(edges, accumulate(totals), strict=True))
        durations.add_metric([route], buckets, seconds[route])
    return [requests, durations]
