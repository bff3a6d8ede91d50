"""What the API and the workers share: the database, the ring, the queue and the domains."""

import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.storage import frames
from rainfront.storage.database import Database
from rainfront.storage.domains import StoredDomain, register
from rainfront.storage.frames import FrameRef, PackedFrames
from rainfront.storage.ring import MemoryRing, RedisRing, Ring
from workers.queue import JobQueue, LocalQueue, RedisQueue

_REDIS_TIMEOUT_S = 5


@dataclass(frozen=True)
class Backend:
    database: Database
    ring: Ring
    queue: JobQueue
    domains: dict[str, StoredDomain]
    opened_at: float = field(default_factory=lambda: time.time())

    def domain_by_id(self, domain_id: int) -> StoredDomain | None:
        return next((each for each in self.domains.values() if each.id == domain_id), None)

    def remember_frame(self, domain: Domain, ref: FrameRef, packed: bytes) -> None:
        self.ring.put(domain.name, ref.digest, packed, ring_capacity(domain))

    def recall_frames(self, stored: StoredDomain, refs: list[FrameRef]) -> PackedFrames:
        """Packed frames from the ring, which is refilled from the archive where it lacks one."""
        in_ring = self.ring.get(stored.domain.name, [ref.digest for ref in refs])
        recalled = {ref: packed for ref, packed in zip(refs, in_ring, strict=True) if packed}
        if missing := [ref for ref in refs if ref not in recalled]:
            with self.database.read() as connection:
                recalled |= frames.load_packed(connection, stored.id, missing)
            for ref in missing:
                self.remember_frame(stored.domain, ref, recalled[ref])
        return recalled


def ring_capacity(domain: Domain) -> int:
    """Twice the frames in a nowcast's history, which leaves room for revisions."""
    return 2 * domain.history_steps * domain.step_min // domain.cadence_min


def open_backend(domains: dict[str, Domain], database_url: str, redis_url: str | None) -> Backend:
    """With no Redis, the ring and the queue live in this process."""
    redis = connect_redis(redis_url) if redis_url else None
    database = Database(database_url)
    database.migrate()
    stored = {name: register(database, domain) for name, domain in domains.items()}
    if redis is None:
        return Backend(database, MemoryRing(), LocalQueue(), stored)
    return Backend(database, RedisRing(redis), RedisQueue(redis), stored)


def connect_redis(url: str) -> Redis:
    try:
        if url.count("@") > urlsplit(url).netloc.count("@"):  # the password was cut at / ? or #
            raise ValueError
        return Redis.from_url(
            url,
            socket_timeout=_REDIS_TIMEOUT_S,
            socket_connect_timeout=_REDIS_TIMEOUT_S,
            retry=Retry(NoBackoff(), 1),  # once, for a connection that a restart has closed
        )
    except ValueError:
        raise InputError(
            "the Redis URL must be redis://[:password@]host:port/number, "
            "with the password percent-encoded"
        ) from None
