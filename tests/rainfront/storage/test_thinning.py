from rainfront.times import parse_time
from tests.harness import GRID, at, rows
from workers import pruning


def test_thinned_scores_stay_exact_and_say_which_period_they_cover(start_sqlite):
    retention = {"score_detail_days": 1}
    grid = GRID.crop(slice(0, 8), slice(0, 10))
    settings = {"step_min": 30, "horizon_min": 30, "settle_min": 0, "model": "persistence"}
    service = start_sqlite(grid=grid, retention=retention, **settings)

    def send(minutes):
        service.send(rows(minutes, rain_mm=lambda _, minute: minute % 7, period_min=30))

    def scores(first, last, **more):
        return service.get("scores", start=at(first), end=at(last), **more)["rows"]

    send(range(30, 301, 30))
    send([3000])
    send(range(1500, 2900, 60))  # a day of frames, too late for nowcasts
    send([3030])
    service.wait(10)
    asked = {
        "all": (0, 4000),
        "hours": (120, 239.99),
        "first hour": (10, 45),
        "recent": (2990, 3010),
    }
    before = {name: scores(*minutes) for name, minutes in asked.items()}
    by_hour, cut = scores(0, 4000, period="hour"), scores(150, 190)
    assert all(before.values()) and cut[0]["cases"] == 2

    def count_sums():
        with service.backend.database.read() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM scores").scalar()

    sums = count_sums()
    for _ in range(2):
        list(pruning.prune(service.backend.database, service.stored))

    assert count_sums() < sums - 20
    assert {name: scores(*minutes) for name, minutes in asked.items()} == before
    assert scores(0, 4000, period="hour") == by_hour
    widened = scores(150, 190)
    assert (widened[0]["start"], widened[0]["cases"]) == (at(120), 4)
    assert parse_time(widened[0]["end"]) == parse_time(at(240)) - 1
    assert widened == service.get("scores", start=at(120), end=widened[0]["end"])["rows"]
