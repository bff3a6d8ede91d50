import sys

import numpy as np
import pytest

from rainfront.errors import InputError
from rainfront.times import parse_time

NOON = parse_time("2020-06-01T12:00")
# WMO number, date, time, position; then a total over hours, and one over minutes.
DESCRIPTORS = [301001, 301011, 301012, 301021, 4024, 13011, 4025, 13011]
RAIN = "totalPrecipitationOrTotalWaterEquivalent"


def message(*, compressed):
    """Station 10001 has both totals; 10002 has only the hour's, a trace."""
    eccodes = pytest.importorskip("eccodes")
    handle = eccodes.codes_bufr_new_from_samples("BUFR4")
    eccodes.codes_set(handle, "numberOfSubsets", 2)
    eccodes.codes_set(handle, "compressedData", int(compressed))
    eccodes.codes_set_array(handle, "unexpandedDescriptors", DESCRIPTORS)
    same = {"blockNumber": 10, "year": 2020, "month": 6, "day": 1, "hour": 12, "minute": 0}
    values = {name: [value] * 2 for name, value in same.items()}
    values |= {"stationNumber": [1, 2], "latitude": [50.0, 51.0], "longitude": [8.0, 9.0]}
    gap = eccodes.CODES_MISSING_DOUBLE
    if compressed:
        values |= {"#1#timePeriod": [-1, -1], "#2#timePeriod": [-10, -10]}
        values |= {f"#1#{RAIN}": [4.0, -0.1], f"#2#{RAIN}": [1.5, gap]}
    else:
        values |= {"timePeriod": [-1, -10, -1, -10], RAIN: [4.0, 1.5, -0.1, gap]}
    for name, pair in values.items():
        eccodes.codes_set_array(handle, name, pair)
    eccodes.codes_set(handle, "pack", 1)
    content = eccodes.codes_get_message(handle)
    eccodes.codes_release(handle)
    return content


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(
    ("period_min", "periods_min", "amounts_mm"),
    [(None, [10, 60], [1.5, 0]), (60, [60, 60], [4, 0])],
)
def test_each_station_gives_one_period(opened, compressed, period_min, periods_min, amounts_mm):
    source = opened(message(compressed=compressed), period_min=period_min)
    readings = source.read(NOON - 1, NOON)
    assert source.stations == (("10001", 50, 8), ("10002", 51, 9))
    assert readings.period_min.tolist() == periods_min
    np.testing.assert_allclose(readings.amount_mm, amounts_mm)


def test_a_truncated_message_costs_only_itself(opened):
    content = message(compressed=False)
    source = opened(content + content[:-20])
    assert (source.reading_count, source.rejections.listed[0].where) == (2, "message 2")
    with pytest.raises(InputError, match="damaged BUFR"):
        opened(content[:-20])


def test_without_eccodes_the_message_names_the_extra(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "eccodes", None)
    with pytest.raises(InputError, match=r"\.\[formats\]"):
        opened(b"BUFR\0\0\x40\x04")
