"""A domain's clock, seen through the API."""

import pytest

from tests.harness import D, at, rows


@pytest.mark.parametrize("offset_min", [5, 180, 5_000_000, -180])
@pytest.mark.parametrize("apart", [False, True])
def test_one_station_with_a_wrong_clock_does_not_move_the_time(start_sqlite, offset_min, apart):
    service = start_sqlite()
    for minute in range(1, 13):
        right, wrong = rows([minute], "abc"), rows([minute + offset_min], "d")
        for upload in (right, wrong) if apart else (right + wrong,):
            service.send(upload)
        assert service.get(D)["now"] == at(minute)
    service.wait(3)
    assert service.get("nowcasts/latest")["issue_time"] == at(12)


def test_nor_does_it_when_the_feed_stops_and_real_time_reaches_its_readings(start_sqlite):
    service = start_sqlite()
    service.send(rows(range(1, 7), "abc") + rows(range(61, 67), "d"))
    service.wait(65)
    latest = service.get("nowcasts/latest")
    assert (latest["issue_time"], latest["stale"]) == (at(6), True)


def test_nor_does_it_by_reporting_first(start):
    service = start()
    service.send(rows(range(100_001, 100_013), "d"))
    for minute in range(1, 7):
        service.send(rows([minute], "abc"))
    latest = service.get("nowcasts/latest")
    assert (service.get(D)["now"], latest["issue_time"], latest["stale"]) == (at(6), at(6), False)


@pytest.mark.parametrize("first", ["a", "ab", "abcd"])
def test_a_lone_station_that_carries_on_is_followed(start_sqlite, first):
    service = start_sqlite()
    service.send(rows(range(1, 7), first))
    for minute in range(7, 19):
        service.send(rows([minute], "a"))
    assert service.issued() == [6, 12, 18]


def test_a_replay_has_no_time_before_its_data_and_runs_on_after_them(start_sqlite):
    service = start_sqlite()
    assert service.get(D)["now"] is None
    service.send_radar(-600)
    service.wait(7)
    assert service.get(D)["now"] == at(-593)
    service.send_radar(-594)
    assert service.get(D)["now"] == at(-594)


def test_a_live_domain_refuses_the_future_and_keeps_the_rest(start_sqlite):
    service = start_sqlite(replay=False)
    job = service.send(rows([0], "abc") + rows([480], "d"))
    assert (job["state"], job["result"]["accepted"]) == ("succeeded", 3)
    assert job["result"]["rejected"][0]["where"] == f"station d at {at(480)}"
    assert "future" in job["result"]["rejected"][0]["reason"]
    scan = service.send_radar(6)
    assert scan["state"] == "failed"
    assert "future" in scan["error"]


def test_old_data_in_a_live_domain_give_a_nowcast_that_is_stale(start_sqlite):
    service = start_sqlite(replay=False)
    service.send_radar(-1440)
    latest = service.get("nowcasts/latest")
    assert (latest["stale"], latest["replay"]) == (True, False)
