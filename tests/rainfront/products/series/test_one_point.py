import numpy as np
import pytest

from rainfront.precision import to_codes
from rainfront.products.series.one_point import point_rain
from rainfront.products.series.steps import Span
from rainfront.times import format_time


def rain_of(rates_mm_h, step_min):
    series = to_codes(np.float32(rates_mm_h)), np.empty(0, np.uint8)
    return point_rain(series, Span(0, step_min, 0, len(rates_mm_h)))


@pytest.mark.parametrize(
    ("rates_mm_h", "outlook", "start", "end"),
    [
        ([0, 0.09, 0], "dry", None, None),
        ([0, 0, np.nan], "unknown", None, None),
        ([0, 0.1, 3, 0, 5], "rain", format_time(600), format_time(1800)),
        ([0, 1, 1], "rain", format_time(600), None),
        ([1, np.nan, 0], "rain", format_time(0), None),
    ],
)
def test_rain_ends_only_where_a_dry_step_is_known_to_follow(rates_mm_h, outlook, start, end):
    assert rain_of(rates_mm_h, 10)["rain"] == {"outlook": outlook, "start": start, "end": end}


def test_a_total_with_unknown_steps_is_at_least_the_sum_of_the_known():
    first, second = rain_of([4, 4, 8, np.nan, 2, 2], 15)["hourly_totals"]
    assert (first["amount_mm"], first["known_fraction"], first["at_least"]) == (4, 0.75, True)
    assert (second["start"], second["end"]) == (format_time(3600), format_time(5400))
    assert (second["amount_mm"], second["at_least"]) == (1, False)
