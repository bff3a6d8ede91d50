"""When frames are made, revised and settled, seen through the API."""

import random

import numpy as np
import pytest

from tests.harness import GRID, PLACES, at, rows


def at_station(rates, name):
    lat, lon = PLACES[name]
    return float(rates.sel(lat=lat, lon=lon, method="nearest"))


def test_a_frame_closes_as_soon_as_every_station_has_reported(start):
    service = start()
    service.send(rows(range(1, 6)))
    service.send(rows([6], "abc"))
    assert service.frames() == {}
    job = service.send(rows([6], "d"))
    assert job["result"]["frames_made"] == 1
    assert service.issued() == [6]
    assert at_station(service.frame_rates(6), "a") == pytest.approx(6)


@pytest.mark.parametrize("replay", [True, False])
def test_a_silent_station_holds_a_frame_for_the_grace_period_and_then_drops_out(start, replay):
    service = start(replay=replay)
    service.wait(6)
    service.send(rows([1, 2], "d") + rows(range(1, 7), "abc"))
    service.wait(1.9)
    assert service.frames() == {}
    service.wait(0.2)
    assert service.issued() == [6]
    assert np.isnan(at_station(service.frame_rates(6), "d"))
    assert at_station(service.frame_rates(6), "a") == pytest.approx(6)


def test_a_station_that_stays_silent_is_no_longer_waited_for(start_sqlite):
    service = start_sqlite()
    service.send(rows(range(1, 7)))
    for minute in range(7, 19):
        service.send(rows([minute], "abc"))
    assert service.issued() == [6, 12, 18]


def test_every_minute_has_a_nowcast_at_a_cadence_of_one_minute(start):
    service = start(cadence_min=1)
    for minute in range(1, 14):
        service.send(rows([minute]))
    assert service.issued() == list(range(5, 14))
    inputs = service.get("nowcasts/latest")["input_frames"]
    assert [frame["time"] for frame in inputs] == [at(7), at(13)]


@pytest.mark.parametrize("seed", range(6))
def test_repeated_late_corrected_and_shuffled_rows_settle_to_the_clean_frames(start_sqlite, seed):
    chance = random.Random(seed)
    clean = rows(range(1, 25), rain_mm=lambda *_: chance.choice([0, 0, 0.1, 0.3, 1.2, None]))
    wrong = [row | {"rain_mm": 7} for row in chance.sample(clean, 15)]
    messy = clean + chance.sample(clean, 30)
    chance.shuffle(messy)
    messy = wrong + messy

    tidy, untidy = (start_sqlite(cadence_min=(6, 2)[seed % 2]) for _ in range(2))
    tidy.send(clean)
    while messy:
        size = chance.randint(1, 20)
        untidy.send(messy[:size])
        messy = messy[size:]
    for service in (tidy, untidy):
        service.wait(70)

    def known(service):
        return [minute for minute, frame in service.frames().items() if frame["known_fraction"]]

    assert known(untidy) == known(tidy) != []
    assert all(frame["settled"] for frame in untidy.frames().values())
    for minute in known(tidy):
        np.testing.assert_array_equal(untidy.frame_rates(minute), tidy.frame_rates(minute))


def test_stations_that_each_send_hours_at_once_settle_to_the_clean_frames(start_sqlite):
    tidy, by_station = start_sqlite(), start_sqlite()
    rain = {"rain_mm": lambda name, minute: (ord(name) * minute) % 3 / 10}
    tidy.send(rows(range(1, 121), **rain))
    for name in PLACES:
        by_station.send(rows(range(1, 121), name, **rain))
    for minute in (6, 60, 120):
        np.testing.assert_array_equal(by_station.frame_rates(minute), tidy.frame_rates(minute))


def test_a_repeated_upload_changes_nothing(start):
    service = start()
    service.send(rows(range(1, 7)))
    again = service.send(rows(range(1, 7)))["result"]
    assert (again["frames_made"], again["frames_revised"], again["nowcast_jobs"]) == (0, 0, [])
    assert service.frames()[6]["revision"] == 1


def test_a_correction_revises_the_frame_and_the_latest_nowcast_but_not_the_first_issue(start):
    service = start(model="persistence")
    service.send(rows(range(1, 7)))
    first = service.get("nowcasts/latest")
    service.send(rows(range(1, 7), rain_mm=0.2))
    service.wait(0.1)
    latest = service.get("nowcasts/latest")
    assert (latest["revision"], latest["input_frames"]) == (2, [{"time": at(6), "revision": 2}])
    for nowcast, rate_mm_h in ((first, 6), (latest, 12)):
        point = service.get(f"nowcasts/{nowcast['id']}/point", lat=26.2, lon=106.2)
        assert point["series"][0]["rate_mm_h"] == rate_mm_h


def test_a_burst_of_late_uploads_is_issued_again_once(start):
    service = start()
    service.send(rows(range(1, 7)))
    for name in PLACES:
        service.send(rows([6], name, rain_mm=0.5))
    service.wait(0.1)
    assert service.issued() == [6, 6]
    assert service.get("nowcasts/latest")["input_frames"][0]["revision"] == 5


def test_a_correction_to_unknown_withdraws_the_rain(start_sqlite):
    service = start_sqlite()
    service.send(rows(range(1, 13)))
    service.send(rows(range(1, 7), rain_mm=None))
    assert service.frame_rates(6).isnull().all()


def test_a_settled_frame_is_left_alone_and_the_job_says_so(start):
    service = start()
    service.send(rows(range(1, 7)))
    service.wait(59)
    assert not service.frames()[6]["settled"]
    service.wait(2)
    assert service.frames()[6]["settled"]
    job = service.send(rows([6], rain_mm=1))
    assert "settled" in job["result"]["notes"][0]
    assert service.frames()[6]["revision"] == 1


def test_uploads_that_wait_out_a_worker_outage_are_judged_by_when_they_came(start):
    service = start(replay=False)
    service.wait(6)
    service.send(rows(range(1, 7)))
    service.wall.time += 60
    service.send(rows(range(1, 7), rain_mm=0.2), work=False)
    service.wait(180)
    assert at_station(service.frame_rates(6), "a") == pytest.approx(12)
    assert service.frames()[6]["settled"]


def test_a_late_frame_does_not_move_latest_back(start):
    service = start()
    for minute in (6, 18, 12):
        service.send_radar(minute)
    assert set(service.issued()) == {6, 12, 18}
    assert service.get("nowcasts/latest")["issue_time"] == at(18)


def test_frames_that_fill_in_the_distant_past_get_no_nowcast(start_sqlite):
    service = start_sqlite()
    service.send_radar(600)
    service.send_radar(6)
    assert list(service.frames()) == [6, 600]
    assert service.issued() == [600]


@pytest.mark.parametrize("pause_min", [0, 1, 5])
def test_a_replay_gives_the_same_nowcasts_at_any_speed(start_sqlite, pause_min):
    def replayed(pause_min):
        service = start_sqlite(cadence_min=2)
        for minute in range(1, 21):
            stations = "abc" if 8 < minute < 15 else "abcd"
            service.send(rows([minute], stations, lambda name, m: (ord(name) + m) % 4 / 10))
            service.wait(pause_min)
        listed = service.get("nowcasts")["nowcasts"]
        points = (service.get(f"nowcasts/{n['id']}/point", lat=26.3, lon=106.3) for n in listed)
        return [(point["issue_time"], point["series"]) for point in points]

    assert replayed(pause_min) == replayed(0.01) != []


def test_five_minute_scans_keep_their_rain_in_six_minute_frames(start_sqlite):
    service = start_sqlite()
    rates_mm_h = [1, 4, 2, 8, 0, 3]
    for number, rate_mm_h in enumerate(rates_mm_h, 1):
        service.send_radar(5 * number, rate_mm_h, period_min=5)
    assert service.issued() == [6, 12, 18, 24, 30]
    total_mm = sum(float(service.frame_rates(minute)[5, 5]) for minute in service.frames()) / 10
    assert total_mm == pytest.approx(sum(rates_mm_h) / 12, abs=0.003)


def test_a_gauge_that_is_not_due_holds_up_no_nowcast(start_sqlite):
    service = start_sqlite(cadence_min=1)
    service.send(rows([0], "d", period_min=15))
    for minute in range(1, 11):
        service.send(rows([minute], "abc"))
    assert service.issued()[-1] == 10


def test_a_position_that_wobbles_is_one_station(start_sqlite):
    service, chance = start_sqlite(), random.Random(1)
    for minute in range(1, 7):
        service.send(
            [row | {"lat": row["lat"] + chance.uniform(0, 5e-4)} for row in rows([minute])]
        )
    assert (service.frames()[6]["gauge_count"], service.frames()[6]["max_mm_h"]) == (4, 6)


def test_a_gauge_with_a_slow_clock_is_named(start_sqlite):
    service = start_sqlite(replay=False)
    (note,) = service.send(rows([0], "abc") + rows([-480], "d"))["result"]["notes"]
    assert "station d ends 480 min behind" in note


def test_dry_gauges_that_are_ahead_of_the_radar_do_not_wipe_out_its_storm(start_sqlite):
    service = start_sqlite(model="optical-flow")
    storm = np.zeros(GRID.shape)
    storm[6:9, 2:5] = 50
    for minute in range(6, 49, 6):
        service.send(rows([minute], rain_mm=0, period_min=6))
        if minute <= 18:
            service.send_radar(minute, storm)
        service.wait(3)
        point = service.get("nowcasts/latest/point", lat=26.35, lon=106.15)
        assert point["issue_time"] == at(minute)
        # After 18 minutes without radar, the gauges carry on alone.
        assert minute > 36 or point["series"][0]["rate_mm_h"] > 40
    assert service.get("nowcasts/latest")["observed_by"] == "gauges"
