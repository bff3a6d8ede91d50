"""A worker: takes jobs of one kind from the queue and runs each under a lease."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from redis import RedisError
from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from rainfront.errors import RainfrontError
from rainfront.storage import jobs
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job, Kind, LeaseLostError
from workers import inference, ingest, verify
from workers.backend import Backend
from workers.child import Child, start_child

logger = logging.getLogger(__name__)

_HEARTBEAT_S = jobs.LEASE_S / 5
_RETRY_DELAY_S = 1.0
_SERIES_S = 0.5  # then the other domains have their turn


# Each ends by finishing its job, in the transaction that stores its work.
_WORK: dict[Kind, Callable[[Backend, Child, StoredDomain, Job], None]] = {
    "ingest": ingest.run,
    "inference": inference.run,
    "verify": verify.run,
}


class Worker:
    def __init__(self, backend: Backend, kind: Kind, child: Child | None = None) -> None:
        self._backend = backend
        self._kind = kind
        self._child = child or start_child(kind)
        self._job: Job | None = None

    def run_until(self, stop: threading.Event) -> None:
        """The job in hand is finished first."""
        stopped = threading.Event()
        threading.Thread(target=self._beat_until, args=(stopped,), daemon=True).start()
        try:
            self._backend.queue.consume(self._kind, partial(self._run_series, stop), stop)
        finally:
            stopped.set()
            self.close()

    def close(self) -> None:
        self._child.close()

    def run_job(self, job_id: int) -> None:
        self._run(partial(jobs.claim, job_id=job_id))

    def _run_series(self, stop: threading.Event, job_id: int) -> None:
        """A domain's uploads and verifications start one at a time, so a backlog of them would
        wait for the dispatcher and the queue at every step. The worker goes straight on instead.
        """
        deadline = time.monotonic() + _SERIES_S
        job = self._run(partial(jobs.claim, job_id=job_id))
        while job and job.kind != "inference" and time.monotonic() < deadline and not stop.is_set():
            job = self._run(partial(_claim_successor, job))

    def _run(self, claim: Callable[[Connection], Job | None]) -> Job | None:
        """Gives the job, if there was one to attempt."""
        try:
            with self._backend.database.write() as connection:
                self._job = claim(connection)
            if self._job:
                self._attempt(self._job)
                self._backend.queue.signal()
            return self._job
        except LeaseLostError:
            logger.warning("a %s job has gone to another worker", self._kind)
        except SQLAlchemyError as error:  # its lease will run out, and it will be tried again
            logger.error("%s job: %s", self._kind, error)
        finally:
            self._job = None
        return None

    def _attempt(self, job: Job) -> None:
        try:
            stored = self._backend.domain_by_id(job.domain_id)
            if stored is None:
                raise _MisconfiguredError("the worker's domain settings differ from the API's")
            _WORK[self._kind](self._backend, self._child, stored, job)
        except LeaseLostError:
            raise
        except RainfrontError as error:  # bad input: another attempt would end the same way
            with self._backend.database.write() as connection:
                jobs.finish(connection, job, None, str(error))
        except Exception as error:
            logger.exception("job %d failed in attempt %d", job.id, job.attempts)
            our_fault = isinstance(error, OperationalError | _MisconfiguredError)
            reason = "the database failed" if isinstance(error, SQLAlchemyError) else str(error)
            with self._backend.database.write() as connection:
                jobs.retry(connection, job, reason, counts=not our_fault, delay_s=_RETRY_DELAY_S)

    def _beat_until(self, stopped: threading.Event) -> None:
        while True:
            if job := self._job:
                with contextlib.suppress(SQLAlchemyError), self._backend.database.write() as sql:
                    jobs.renew(sql, job)
            with contextlib.suppress(RedisError):
                self._backend.queue.announce(self._kind)
            if stopped.wait(_HEARTBEAT_S):
                return


def _claim_successor(done: Job, connection: Connection) -> Job | None:
    ready = jobs.startable(connection, done.domain_id, done.kind, 1)
    return jobs.claim(connection, ready[0]) if ready else None


class _MisconfiguredError(Exception):
    pass
