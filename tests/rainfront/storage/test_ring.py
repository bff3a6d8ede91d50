"""One contract, for both rings."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rainfront.storage.ring import MemoryRing, RedisRing
from tests.servers import free_port
from workers.backend import connect_redis


@pytest.fixture(params=["memory", "redis"])
def ring(request):
    if request.param == "memory":
        return MemoryRing()
    return RedisRing(connect_redis(request.getfixturevalue("redis_url")))


def test_frames_come_back_in_the_order_asked_for(ring):
    ring.put("north", "a", bytes(range(256)), 4)
    ring.put("north", "b", b"second", 4)
    assert ring.get("north", ["b", "absent", "a"]) == [b"second", None, bytes(range(256))]


def test_asking_for_no_frames_is_no_fault(ring, caplog):
    assert ring.get("north", []) == []
    assert not caplog.records


def test_domains_share_neither_frames_nor_room(ring):
    ring.put("north", "a", b"north", 1)
    ring.put("south", "b", b"south", 1)
    assert ring.get("north", ["a", "b"]) == [b"north", None]
    assert ring.get("south", ["a", "b"]) == [None, b"south"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(digests=st.text("abcdef", max_size=15), capacity=st.integers(1, 4))
def test_it_holds_exactly_the_frames_put_last(ring, digests, capacity):
    domain = uuid.uuid4().hex
    for digest in digests:
        ring.put(domain, digest, digest.encode(), capacity)
    newest = sorted(set(digests), key=digests.rindex)[-capacity:]
    expected = [digest.encode() if digest in newest else None for digest in "abcdef"]
    assert ring.get(domain, list("abcdef")) == expected


def test_a_smaller_capacity_drops_all_the_excess(ring):
    for digest in "abcd":
        ring.put("north", digest, b"frame", 4)
    ring.put("north", "e", b"frame", 2)
    assert ring.get("north", list("abcde")) == [None, None, None, b"frame", b"frame"]


def test_writers_at_once_keep_to_the_capacity(ring):
    digests = list(map(str, range(200)))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda digest: ring.put("north", digest, b"frame", 7), digests))
    assert ring.get("north", digests).count(b"frame") == 7


def test_a_redis_that_is_down_is_an_empty_ring():
    ring = RedisRing(connect_redis(f"redis://127.0.0.1:{free_port()}"))
    ring.put("north", "a", b"frame", 4)
    assert ring.get("north", ["a"]) == [None]
