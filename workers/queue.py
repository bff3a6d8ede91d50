"""Calls workers to the domains that have jobs for them. Losing it loses no work: see `dispatch`.

It carries no job: SQL says which is next when a worker comes, however long the call has waited.
"""

import contextlib
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from typing import Protocol, cast

import rq
from redis import Redis, RedisError

from rainfront.storage.jobs import KINDS, Kind

PRESENCE_S = 10

_POLL_S = 1
_SIGNALS_AT_ONCE = 4


class JobQueue(Protocol):
    def put(self, kind: Kind, domain_id: int) -> None: ...

    def waiting(self, kind: Kind) -> set[int]:
        """The domains whose call no worker has taken yet."""

    def consume(self, kind: Kind, run: Callable[[int], None], stop: threading.Event) -> None:
        """Answer calls, oldest first, until `stop` is set."""

    def signal(self) -> None:
        """Tell the dispatcher that there may be new work. Never raises."""

    def wait_for_signal(self, timeout_s: float) -> bool: ...

    def announce(self, kind: Kind) -> None:
        """Say that a worker of this kind is alive, for the next `PRESENCE_S` seconds."""

    def has_worker(self, kind: Kind) -> bool: ...

    def report_failing(self, kind: Kind, failing: bool) -> None:
        """Say that such jobs cannot be done for now, which also holds for `PRESENCE_S` seconds."""

    def is_failing(self, kind: Kind) -> bool: ...

    def check_writable(self) -> None:
        """Raises where calls cannot be added."""


class LocalQueue:
    """For workers that are threads of the API process."""

    def __init__(self) -> None:
        self._ids: dict[Kind, deque[int]] = {kind: deque() for kind in KINDS}
        self._filled = {kind: threading.Semaphore(0) for kind in KINDS}
        self._signalled = threading.Event()
        self._present_until: dict[Kind, float] = {}
        self._failing_until: dict[Kind, float] = {}

    def put(self, kind: Kind, domain_id: int) -> None:
        self._ids[kind].append(domain_id)
        self._filled[kind].release()

    def waiting(self, kind: Kind) -> set[int]:
        return set(self._ids[kind].copy())

    def consume(self, kind: Kind, run: Callable[[int], None], stop: threading.Event) -> None:
        while not stop.is_set():
            if self._filled[kind].acquire(timeout=_POLL_S / 5):
                run(self._ids[kind].popleft())

    def signal(self) -> None:
        self._signalled.set()

    def wait_for_signal(self, timeout_s: float) -> bool:
        signalled = self._signalled.wait(timeout_s)
        self._signalled.clear()
        return signalled

    def announce(self, kind: Kind) -> None:
        self._present_until[kind] = time.monotonic() + PRESENCE_S

    def has_worker(self, kind: Kind) -> bool:
        return time.monotonic() < self._present_until.get(kind, 0)

    def report_failing(self, kind: Kind, failing: bool) -> None:
        self._failing_until[kind] = time.monotonic() + PRESENCE_S if failing else 0

    def is_failing(self, kind: Kind) -> bool:
        return time.monotonic() < self._failing_until.get(kind, 0)

    def check_writable(self) -> None:
        pass


class RedisQueue:
    """RQ, with JSON payloads. Retries and results are kept in SQL, so RQ keeps neither."""

    _SIGNAL_KEY = "rainfront:signal"

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._signalling = threading.Semaphore(_SIGNALS_AT_ONCE)
        self._queues = {
            kind: rq.Queue(f"rainfront-{kind}", connection=redis, serializer="json")
            for kind in KINDS
        }

    def put(self, kind: Kind, domain_id: int) -> None:
        self._queues[kind].enqueue(
            _run_in_worker,
            domain_id,
            # Never reused, so that a call cannot inherit the state of an earlier one.
            job_id=f"{domain_id}-{uuid.uuid4().hex}",
            job_timeout=-1,  # child processes have their own deadlines
            result_ttl=0,
            failure_ttl=60,
        )

    def waiting(self, kind: Kind) -> set[int]:
        return {int(ticket.partition("-")[0]) for ticket in self._queues[kind].job_ids}

    def consume(self, kind: Kind, run: Callable[[int], None], stop: threading.Event) -> None:
        _consumer.run = run
        while not stop.is_set():  # RQ's loop ends at some of the errors of a Redis restart
            with contextlib.suppress(RedisError):
                _Worker(self._queues[kind], self._redis, stop).work(logging_level="WARNING")
            stop.wait(_POLL_S)

    def signal(self) -> None:
        # The dispatcher also looks unprompted. A Redis that hangs must not hold all our threads.
        if not self._signalling.acquire(blocking=False):
            return
        try:
            with contextlib.suppress(RedisError):
                together = self._redis.pipeline()
                together.lpush(self._SIGNAL_KEY, 1)
                together.ltrim(self._SIGNAL_KEY, 0, 0)
                together.execute()
        finally:
            self._signalling.release()

    def wait_for_signal(self, timeout_s: float) -> bool:
        return self._redis.blpop([self._SIGNAL_KEY], timeout_s) is not None

    def announce(self, kind: Kind) -> None:
        self._redis.set(f"rainfront:worker:{kind}", 1, ex=PRESENCE_S)

    def has_worker(self, kind: Kind) -> bool:
        return bool(cast(int, self._redis.exists(f"rainfront:worker:{kind}")))

    def report_failing(self, kind: Kind, failing: bool) -> None:
        self._redis.set(f"rainfront:failing:{kind}", int(failing), ex=PRESENCE_S)

    def is_failing(self, kind: Kind) -> bool:
        return self._redis.get(f"rainfront:failing:{kind}") == b"1"

    def check_writable(self) -> None:
        self._redis.set("rainfront:probe", 1, ex=PRESENCE_S)


_consumer = threading.local()


def _run_in_worker(domain_id: int) -> None:
    _consumer.run(domain_id)


class _Worker(rq.SimpleWorker):
    """Does not fork, so child processes stay warm, and stops on an event instead of a signal."""

    death_penalty_class = rq.timeouts.TimerDeathPenalty
    max_connection_wait_time = float(_POLL_S)

    def __init__(self, queue: rq.Queue, redis: Redis, stop: threading.Event) -> None:
        self._stop_event = stop
        self._next_beat_at = 0.0
        super().__init__([queue], connection=redis, serializer="json")

    @property
    def dequeue_timeout(self) -> int:
        return _POLL_S

    def heartbeat(self, *arguments: object, **options: object) -> None:
        if self._stop_event.is_set():  # RQ beats before every wait for a job
            self._stop_requested = True
            if self.get_state() == rq.worker.WorkerStatus.IDLE:
                raise rq.exceptions.StopRequested
        if time.monotonic() >= self._next_beat_at:  # RQ would beat five times for each job
            super().heartbeat(*arguments, **options)  # type: ignore[arg-type]
            self._next_beat_at = time.monotonic() + _POLL_S

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        """RQ's remote commands are not used, and ending their thread can take a minute."""
