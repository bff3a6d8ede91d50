import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import delete

from rainfront.domain import make_domain
from rainfront.gauges.periods import resolve_readings
from rainfront.observations import Readings, Station
from rainfront.storage import domains, readings, tables
from rainfront.storage.database import Database

# The last is the first after a move.
STATIONS = (Station("a", 1, 1), Station("b", 2, 2), Station("c", 3, 3), Station("a", 4, 4))
WAITS_MIN = st.lists(st.sampled_from([1, 1, 1, 2, 5, 5, 10, 130]), min_size=1, max_size=7)


def as_rows(found):
    return sorted(zip(found.time, found.station, found.amount_mm, found.period_min, strict=True))


def test_minutes_sent_one_by_one_are_stored_as_if_resolved_together(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/test.sqlite")
    database.migrate()
    stored = domains.register(database, make_domain("test", preset="guizhou"))

    @settings(max_examples=60)
    @given(st.tuples(WAITS_MIN, WAITS_MIN, WAITS_MIN), st.booleans())
    def check(waits_min, gauges_send_apart):
        time = 60 * np.concatenate([np.cumsum(each) for each in waits_min])
        station = np.repeat(range(3), list(map(len, waits_min)))
        station[(station == 0) & (time > 600)] = 3
        amounts_mm = np.arange(len(time), dtype=np.float32)
        sent = Readings(STATIONS, station, time, amounts_mm, np.zeros(len(time), np.int16))
        uploads = time + gauges_send_apart * station
        with database.write() as connection:
            connection.execute(delete(tables.gauge_minutes))
            for upload in np.unique(uploads):
                readings.save(connection, stored, sent.select(uploads == upload))
            found = readings.load(connection, stored.id, STATIONS, 0, int(time.max()))
        assert as_rows(found) == as_rows(resolve_readings(sent, None))

    check()
    database.engine.dispose()
