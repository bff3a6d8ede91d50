"""One contract, for both queues."""

import threading
from contextlib import contextmanager

import pytest

from rainfront.errors import InputError
from tests.servers import free_port, wait_for
from workers.backend import connect_redis
from workers.queue import LocalQueue, RedisQueue


@pytest.fixture(params=["local", "redis"])
def queue(request):
    if request.param == "local":
        return LocalQueue()
    return RedisQueue(connect_redis(request.getfixturevalue("redis_url")))


@contextmanager
def consuming(queue, run, consumers=1):
    stop = threading.Event()
    threads = [
        threading.Thread(target=queue.consume, args=("ingest", run, stop), daemon=True)
        for _ in range(consumers)
    ]
    for thread in threads:
        thread.start()
    try:
        yield stop
    finally:
        stop.set()
        for thread in threads:
            thread.join(30)
    assert not any(thread.is_alive() for thread in threads)


def test_calls_of_one_kind_are_answered_oldest_first(queue):
    for domain_id in (3, 10, 2):
        queue.put("ingest", domain_id)
    queue.put("verify", 7)
    assert queue.waiting("ingest") == {2, 3, 10}
    ran = []
    with consuming(queue, ran.append):
        wait_for(lambda: len(ran) == 3)
    assert ran == [3, 10, 2]
    assert (queue.waiting("ingest"), queue.waiting("verify")) == (set(), {7})


def test_an_id_can_be_queued_again_after_it_has_run(queue):
    ran = []
    with consuming(queue, ran.append):
        queue.put("ingest", 1)
        wait_for(lambda: ran)
        queue.put("ingest", 1)
        wait_for(lambda: len(ran) == 2)
    assert ran == [1, 1]


def test_consumers_share_the_calls_and_run_each_once(queue):
    ran, both_busy = [], threading.Barrier(2, timeout=30)

    def run(domain_id):
        both_busy.wait()
        ran.append(domain_id)

    with consuming(queue, run, consumers=2):
        for domain_id in range(20):
            queue.put("ingest", domain_id)
        wait_for(lambda: len(ran) >= 20)
    assert sorted(ran) == list(range(20))


def test_stopping_finishes_the_job_in_hand_and_leaves_the_rest(queue):
    ran, started = [], threading.Event()

    def run(domain_id):
        started.set()
        ran.append((domain_id, stop.wait(30)))

    with consuming(queue, run) as stop:
        queue.put("ingest", 1)
        queue.put("ingest", 2)
        assert started.wait(30)
    assert ran == [(1, True)]
    assert queue.waiting("ingest") == {2}


def test_signals_are_kept_until_waited_for_and_count_as_one(queue):
    queue.signal()
    queue.signal()
    assert queue.wait_for_signal(5)
    assert not queue.wait_for_signal(0.05)


def test_a_worker_is_present_only_for_a_while_after_it_says_so(queue, monkeypatch):
    monkeypatch.setattr("workers.queue.PRESENCE_S", 2)
    queue.announce("ingest")
    assert (queue.has_worker("ingest"), queue.has_worker("verify")) == (True, False)
    wait_for(lambda: not queue.has_worker("ingest"), 20)


def test_failure_is_reported_until_it_is_withdrawn(queue):
    queue.report_failing("ingest", True)
    assert (queue.is_failing("ingest"), queue.is_failing("verify")) == (True, False)
    queue.report_failing("ingest", False)
    assert not queue.is_failing("ingest")


def test_redis_keeps_nothing_of_finished_jobs(redis_url):
    redis = connect_redis(redis_url)
    queue, ran = RedisQueue(redis), []
    with consuming(queue, ran.append):
        for domain_id in range(30):
            queue.put("ingest", domain_id)
        wait_for(lambda: len(ran) == 30)
    assert redis.dbsize() < 10


def test_signalling_a_redis_that_is_down_does_not_raise():
    assert RedisQueue(connect_redis(f"redis://127.0.0.1:{free_port()}")).signal() is None


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "redis://:1/se@127.0.0.1", "redis://:se#x@127.0.0.1"]
)
def test_a_redis_url_that_would_be_misread_is_refused(url):
    with pytest.raises(InputError, match="percent-encoded"):
        connect_redis(url)
