"""The ring: each domain's most recent frames, packed, for the inference worker.

It is only a cache of the frame archive. Frames are keyed by the digest of their bytes, so a ring
that is empty, behind or left from another database can cost time but never give a wrong frame.
"""

import logging
import threading
from collections import defaultdict
from typing import Protocol, cast

from redis import Redis, RedisError

logger = logging.getLogger(__name__)


class Ring(Protocol):
    def put(self, domain: str, digest: str, packed: bytes, capacity: int) -> None:
        """Add a frame, and drop the ones put longest ago until `capacity` are left."""

    def get(self, domain: str, digests: list[str]) -> list[bytes | None]:
        """The frames in the order asked for; None for those that are not there."""


class MemoryRing:
    def __init__(self) -> None:
        self._frames: dict[str, dict[str, bytes]] = defaultdict(dict)
        self._lock = threading.Lock()

    def put(self, domain: str, digest: str, packed: bytes, capacity: int) -> None:
        with self._lock:
            frames = self._frames[domain]
            frames.pop(digest, None)
            frames[digest] = packed
            for oldest in list(frames)[:-capacity]:
                del frames[oldest]

    def get(self, domain: str, digests: list[str]) -> list[bytes | None]:
        with self._lock:
            return [self._frames[domain].get(digest) for digest in digests]


class RedisRing:
    """A hash of frames and a list of their order, changed together by a script."""

    _PUT = """
        redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
        redis.call('LREM', KEYS[2], 0, ARGV[1])
        redis.call('LPUSH', KEYS[2], ARGV[1])
        while redis.call('LLEN', KEYS[2]) > tonumber(ARGV[3]) do
            redis.call('HDEL', KEYS[1], redis.call('RPOP', KEYS[2]))
        end
    """

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._put = redis.register_script(self._PUT)

    def put(self, domain: str, digest: str, packed: bytes, capacity: int) -> None:
        keys = [f"rainfront:ring:{domain}", f"rainfront:ring-order:{domain}"]
        try:
            self._put(keys, [digest, packed, capacity])
        except RedisError as error:
            logger.warning("cannot write to the ring: %s", error)

    def get(self, domain: str, digests: list[str]) -> list[bytes | None]:
        if not digests:  # which Redis would refuse
            return []
        try:
            return cast(list[bytes | None], self._redis.hmget(f"rainfront:ring:{domain}", digests))
        except RedisError as error:
            logger.warning("cannot read the ring: %s", error)
            return [None] * len(digests)
