"""The API's dispatcher: keeps the queue supplied with the jobs that SQL says are ready.

Whatever is ready and not on the queue is put there, so a wiped Redis or a
dead worker needs no special handling, and several dispatchers can run together.
"""

import logging
import threading
import time
from collections.abc import Set

from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from rainfront.storage import domains, jobs
from workers.backend import Backend
from workers.watching import check_blindness

logger = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.5
_QUEUED_PER_DOMAIN = 4  # so that a backlog holds up neither a new nowcast nor other domains


def dispatch_until(backend: Backend, stop: threading.Event) -> None:
    timers_checked_at = 0.0
    # Between leaving the queue and being claimed a job looks lost, so it is given a moment.
    just_queued: set[int] = set()
    while not stop.is_set():
        try:
            if time.monotonic() - timers_checked_at >= _LOOK_EVERY_S:
                timers_checked_at = time.monotonic()
                just_queued.clear()
                check_timers(backend)
                check_blindness(backend)
            just_queued |= enqueue_ready(backend, just_queued)
            backend.queue.wait_for_signal(_LOOK_EVERY_S)
        except Exception as error:
            expected = isinstance(error, RedisError | SQLAlchemyError)
            logger.error("cannot dispatch jobs: %s", error, exc_info=not expected)
            stop.wait(1)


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


def enqueue_ready(backend: Backend, just_queued: Set[int] = frozenset()) -> set[int]:
    """Gives the ids that are now known to be on the queue."""
    with backend.database.read() as connection:
        ready = {
            kind: [
                job_id
                for each in backend.domains.values()
                for job_id in jobs.startable(
                    connection, each.id, kind, _QUEUED_PER_DOMAIN, live=not each.domain.replay
                )
                if job_id not in just_queued
            ]
            for kind in jobs.KINDS
        }
    for kind, job_ids in ready.items():
        waiting = backend.queue.waiting(kind) if job_ids else ()
        for job_id in job_ids:
            if job_id not in waiting:
                backend.queue.put(kind, job_id)
    return set().union(*ready.values())
