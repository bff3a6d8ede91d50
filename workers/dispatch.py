"""The API's dispatcher: calls a worker for each domain that SQL says has a job ready.

Whatever call is due and not on the queue is put there, so a wiped Redis or a dead worker needs no
special handling, and several dispatchers can run together. With one call each on the queue, domains
take turns, and a backlog in one holds up no other.
"""

import threading
import time

from rainfront.storage import domains, jobs
from workers.backend import Backend
from workers.upkeep import succeeds
from workers.watches.blindness import check_blindness

_LOOK_EVERY_S = 0.5
_PAUSE_AFTER_ERROR_S = 1


def dispatch_until(backend: Backend, stop: threading.Event) -> None:
    while not stop.is_set():
        if not succeeds("dispatch jobs", _dispatch, backend):
            stop.wait(_PAUSE_AFTER_ERROR_S)


def keep_time_until(backend: Backend, stop: threading.Event) -> None:
    """Apart from dispatching, so that neither waits or fails with the other."""
    while not stop.is_set():
        timers = succeeds("check the timers", check_timers, backend)
        watches = succeeds("check the watches", check_blindness, backend)
        stop.wait(_LOOK_EVERY_S if timers and watches else _PAUSE_AFTER_ERROR_S)


def _dispatch(backend: Backend) -> None:
    enqueue_ready(backend)
    backend.queue.wait_for_signal(_LOOK_EVERY_S)


def check_timers(backend: Backend) -> None:
    """Take back jobs whose lease ran out, and wake domains with a frame to close or settle.

    Uploads that were acknowledged before a domain's grid changed go to its present version.
    """
    now, ids = time.time(), [each.id for each in backend.domains.values()]
    with backend.database.read() as connection:
        abandoned = jobs.any_abandoned(connection)
        due = domains.due_to_wake(connection, ids, now)
        stranded = jobs.stranded(connection, list(backend.domains), ids)
    if not (abandoned or due or stranded):
        return
    with backend.database.write() as connection:
        jobs.recover_abandoned(connection)
        for job_id, name in stranded.items():
            jobs.move(connection, job_id, backend.domains[name].id)
        for domain_id in due:
            if domains.clear_wake(connection, domain_id, now):
                jobs.add(connection, domain_id, "ingest", {})
    backend.queue.signal()


def enqueue_ready(backend: Backend) -> None:
    with backend.database.read() as connection:
        ready = [
            (kind, each.id)
            for kind in jobs.KINDS
            for each in backend.domains.values()
            if jobs.startable(
                connection, each.id, kind, jobs.LOOK_AHEAD, live=not each.domain.replay
            )
        ]
    waiting = {kind: backend.queue.waiting(kind) for kind in dict(ready)}
    for kind, domain_id in ready:
        if domain_id not in waiting[kind]:
            backend.queue.put(kind, domain_id)
