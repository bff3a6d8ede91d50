"""A worker: goes where the queue calls it, and runs jobs of one kind, each under a lease."""

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from redis import RedisError
from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from rainfront.errors import RainfrontError
from rainfront.storage import jobs
from rainfront.storage.database import is_outage
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job, Kind, LeaseLostError
from rainfront.times import format_time
from workers.backend import Backend
from workers.child import Child, MachineError, comes_of_a_full_disk, start_child
from workers.inference import job as inference
from workers.ingest import job as ingest
from workers.tracing import note, tracing
from workers.verify import job as verify
from workers.watches import job as watching

logger = logging.getLogger(__name__)

_HEARTBEAT_S = jobs.LEASE_S / 5
_RETRY_DELAY_S = 1.0
_SERIES_S = 0.5  # then the other domains have their turn
_LOGGED_RESULTS = ("accepted", "rejected_count", "nowcast_jobs", "nowcast_id", "scored_models")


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
        self._cut_off = self._failing = False
        # Jobs to hand back, each with the reason, as soon as the database lets us.
        self._owed: deque[tuple[Job, str]] = deque()

    def run_until(self, stop: threading.Event) -> None:
        """The job in hand is finished first."""
        stopped = threading.Event()
        # Apart, because the one may wait for the database and the other for Redis.
        for beat in (self._keep_leases, partial(self._backend.queue.announce, self._kind)):
            threading.Thread(target=_beat_until, args=(beat, stopped), daemon=True).start()
        try:
            self._backend.queue.consume(self._kind, partial(self.run_series, stop=stop), stop)
        finally:
            stopped.set()
            self.close()

    def close(self) -> None:
        self._child.close()

    def cut_off(self) -> None:
        """From another thread, when the process must end: another worker can start at once."""
        self._cut_off = True
        with contextlib.suppress(SQLAlchemyError):
            if job := self._job:
                with self._backend.database.write() as connection:
                    jobs.hand_back(connection, job, "its worker was stopped", 0)
                logger.warning("job %d was handed back unfinished", job.id)

    def run_job(self, job_id: int) -> None:
        self._run(partial(jobs.claim, job_id=job_id))

    def run_series(self, domain_id: int, stop: threading.Event) -> None:
        """Goes straight on in a backlog, which would else wait for the queue at every step."""
        stored = self._backend.domain_by_id(domain_id)
        live = bool(stored and not stored.domain.replay)
        claim = partial(jobs.claim_next, domain_id=domain_id, kind=self._kind, live=live)
        deadline = time.monotonic() + _SERIES_S
        while time.monotonic() < deadline and not stop.is_set() and self._run(claim):
            self._backend.queue.signal()

    def _run(self, claim: Callable[[Connection], Job | None]) -> bool:
        """Whether there was a job to attempt."""
        try:
            self._hand_back_owed()
            with self._backend.database.write() as connection:
                job = claim(connection)
        except SQLAlchemyError as error:
            self._note_outage(error)
            return False
        if job is None:
            return False
        self._job = job
        with tracing(job=job.id, kind=job.kind, after=job.after_job_id, attempt=job.attempts):
            try:
                self._see_through(job)
            finally:
                self._job = None
        return True

    def _see_through(self, job: Job) -> None:
        began = time.monotonic()
        try:
            self._attempt(job)
        except LeaseLostError:
            logger.warning("the job has gone to another worker")
        except Exception as error:
            if _is_our_fault(error):
                self._note_outage(error)
                self._owed.append((job, _reason(error)))
                with contextlib.suppress(SQLAlchemyError):
                    self._hand_back_owed()
            else:  # its lease will run out
                logger.exception("the job's failure could not be stored")
        else:
            note(took_s=round(time.monotonic() - began, 3))
            self._log_outcome(job)
            self._report(failing=False)

    def _attempt(self, job: Job) -> None:
        stored = self._backend.domain_by_id(job.domain_id)
        if stored is None:
            raise _MisconfiguredError("the worker's domain settings differ from the API's")
        note(domain=stored.domain.name)
        if "issue_time" in job.payload:
            note(issue_time=format_time(job.payload["issue_time"]))
        if job.kind == "inference":
            self._backend.queue.signal()  # another worker may take the domain's next
        work = watching.run if "watching" in job.payload else _WORK[self._kind]
        try:
            work(self._backend, self._child, stored, job)
        except Exception as error:
            if isinstance(error, LeaseLostError) or _is_our_fault(error):
                raise
            if not self._cut_off:
                self._fail(job, error)

    def _fail(self, job: Job, error: Exception) -> None:
        with self._backend.database.write() as connection:
            if isinstance(error, RainfrontError):  # bad input: another attempt would end the same
                jobs.finish(connection, job, None, str(error))
            else:
                logger.error("the attempt failed", exc_info=error)
                jobs.retry(connection, job, _reason(error), _RETRY_DELAY_S)

    def _log_outcome(self, job: Job) -> None:
        with contextlib.suppress(SQLAlchemyError), self._backend.database.read() as connection:
            if (ended := jobs.get(connection, job.id)) and ended.finished_at:
                result = ended.result or {}
                note(error=ended.error, **{name: result.get(name) for name in _LOGGED_RESULTS})
                level = logging.WARNING if ended.error else logging.INFO
                logger.log(level, "job %s", ended.state)

    def _note_outage(self, error: Exception) -> None:
        logger.error("%s jobs must wait: %s", self._kind, getattr(error, "orig", error))
        self._report(failing=True)

    def _report(self, *, failing: bool) -> None:
        if failing or self._failing:
            self._failing = failing
            with contextlib.suppress(RedisError):
                self._backend.queue.report_failing(self._kind, failing)

    def _hand_back_owed(self) -> None:
        try:
            job, reason = self._owed.popleft()
        except IndexError:  # the heartbeat's thread takes them too
            return
        try:
            with self._backend.database.write() as connection:
                jobs.hand_back(connection, job, reason, _RETRY_DELAY_S)
        except SQLAlchemyError:
            self._owed.append((job, reason))
            raise

    def _keep_leases(self) -> None:
        self._hand_back_owed()
        if job := self._job:
            with self._backend.database.write() as connection:
                jobs.renew(connection, job)


def _beat_until(beat: Callable[[], None], stopped: threading.Event) -> None:
    while True:
        with contextlib.suppress(SQLAlchemyError, RedisError):
            beat()
        if stopped.wait(_HEARTBEAT_S):
            return


def _is_our_fault(error: Exception) -> bool:
    ours = isinstance(error, MachineError | _MisconfiguredError)
    return ours or is_outage(error) or comes_of_a_full_disk(error)


def _reason(error: Exception) -> str:
    """For the job's sender, who is not told about the database."""
    return "the database failed" if isinstance(error, SQLAlchemyError) else str(error)


class _MisconfiguredError(Exception):
    pass
