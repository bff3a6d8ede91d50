"""Bytes as released versions stored them. They must always read the same: never edit them."""

import numpy as np

from rainfront.grid import Grid
from rainfront.observations import Station
from rainfront.storage.packing import unpack_chances, unpack_flags, unpack_frame, unpack_minute
from rainfront.verification import EtsMap, Tally
from rainfront.verification.tally import SUMS

STATIONS = (Station("a", 1, 2), Station("b", 3, 4))

GRID_1 = bytes.fromhex("5246473101000000020000000200000028b52ffd20084100000000010029ebffff")
CHANCES_1 = bytes.fromhex(
    "5246433101000000020000000000000000000000010000000100000002000000"
    "28b52ffd2016b10000647f5a7f467f327f1e7f0a7f007f507f3c7f287f017f"
)
READINGS_1 = bytes.fromhex("5246523128b52ffd200a510000010000000000003f0500")
READINGS_2 = bytes.fromhex(
    "5246523228b52ffd201bd90000000000000000c07f00000000000000205e400000000000408f40f9"
)
FLAGS_1 = bytes.fromhex("5246463128b52ffd20021100000004")
TALLY_1 = bytes.fromhex(
    "0128b52ffd24586d020004045b5b226576656e7473222c2267726964222c22686f75726c79222c5b36305d2c"
    "5b312e305d2c5b6e756c6c5d5d5d200a00594000081410400000000000000840040020cb4a5ed04608000a41"
    "8899b9"
)
MAP_1 = bytes.fromhex(
    "0128b52ffd247a3d03006206171c608b732b37d05ed3af52ab8ec8a04326086c86de642f2a876405663f8024"
    "a09472ce392388ef70653b2af7424ed368dcda23a95ec7f37ca65e87112d9e65627c5ca99698c9c7856a689f"
    "2281907c2b4c30d0c2c140b07adfe2470b02002c99671cf30961fa6316"
)


def test_grids():
    np.testing.assert_array_equal(unpack_frame(GRID_1), np.float32([[0, 0.01], [700.5, np.nan]]))


def test_probabilities():
    grid = Grid(x_first=0, y_first=0, dx=1, dy=1, rows=1, columns=4)
    chances = unpack_chances([CHANCES_1], grid, [0], slice(0, 1), slice(0, 4))
    totals = [chances.of_total(mm)[0, 0, 0] for mm in (0.1, 1, 2.5, 8, 15, 25, 40)]
    rates = [chances.of_rate(mm_h)[0, 0, 0] for mm_h in (0.1, 1, 5, 15)]
    assert totals + rates == list(np.float32([1, 0.9, 0.7, 0.5, 0.3, 0.1, 0, 0.8, 0.6, 0.4, 0.01]))
    assert np.isnan(chances.spread(chances.of_rate(1), grid)).ravel().tolist() == [0, 0, 1, 1]


def test_readings_and_flags():
    plain, counted = (unpack_minute(each, 60, STATIONS) for each in (READINGS_1, READINGS_2))
    assert (plain.station[0], plain.amount_mm[0], plain.period_min[0]) == (1, 0.5, 5)
    assert counted.raw[["counter_mm", "rollover_mm", "offset_s"]].tolist() == [(120.5, 1000, -7)]
    assert unpack_flags(FLAGS_1).tolist() == [0, 4]


def test_scores():
    ((table, sums),) = Tally.from_bytes(TALLY_1).tables.items()
    assert table[:5] == ("events", "grid", "hourly", (60,), (1.0,))
    named = dict(zip(SUMS["events"], sums.ravel(), strict=True))
    assert named == {"cells": 100, "hits": 3, "forecast_events": 5, "events": 4, "brier": 3}
    assert EtsMap.from_bytes(MAP_1).events().ravel().tolist() == [0, 3]
