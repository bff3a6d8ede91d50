import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.chances import RATES_MM_H, TOTALS_MM, Chances
from rainfront.frames import Forecast, Frames
from rainfront.grid import Grid
from rainfront.watches.areas import Footprint
from rainfront.watches.rules import Rule
from rainfront.watches.totals import Panel, Past

GRID = Grid(x_first=106, y_first=26, dx=0.05, dy=0.05, columns=3, rows=2)
WHOLE = slice(0, 2), slice(0, 3)
AREA = Footprint(np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([0.5, 0.3, 0.2]))
STEP_MIN, STEP_S = 6, 360


def rule(window_min=60, threshold_mm=10, **more):
    return Rule(window_min=window_min, thresholds_mm={"minor": threshold_mm}, **more)


def forecast_of(fields, chances=None):
    frames = Frames(GRID, STEP_MIN, np.arange(len(fields)), np.float32(fields), "radar")
    return Forecast(frames, 0, "made up", chances=chances)


def past_of(fields, now=0, reads=None):
    """Oldest first; a frame's key is its place and its content."""

    def load(key):
        if reads is not None:
            reads.append(key)
        return np.frombuffer(key[1], np.float32).reshape(GRID.shape)

    keys = [
        None if each is None else (place, np.float32(each).tobytes())
        for place, each in enumerate(fields)
    ]
    return Past(now, keys[::-1] + [None] * 800, load)


def find(checked, observed, expected, chances=None, area=AREA):
    panel = Panel([checked], [area], WHOLE, STEP_MIN)
    return panel.findings(past_of(observed), forecast_of(expected, chances))[0]


def by_the_minute(checked, observed, expected):
    """The total and the known share of each window, from one row for each minute."""
    fields = [np.full(GRID.shape, np.nan) if each is None else each for each in observed]
    rates = np.array([*fields, *expected], float)[:, AREA.rows, AREA.columns]
    minutes_mm, now = np.repeat(rates, STEP_MIN, axis=0) / 60, len(observed) * STEP_MIN
    for step in range(math.ceil(checked.ahead_min / STEP_MIN) + 1):
        end = now + step * STEP_MIN
        window = minutes_mm[max(end - checked.window_min, now * (checked.rain == "forecast")) : end]
        known = np.isfinite(window) @ AREA.weights
        if checked.statistic == "max":
            total_mm = np.nansum(window, axis=0).max()
        else:
            total_mm = (np.nan_to_num(window) @ AREA.weights / np.maximum(known, 1e-9)).sum()
        yield total_mm, known.mean() if len(known) else 1


@given(
    window_min=st.integers(1, 150),
    ahead_min=st.integers(1, 120),
    rain=st.sampled_from(["both", "observed", "forecast"]),
    statistic=st.sampled_from(["mean", "max"]),
    unknown=st.sampled_from([0, 0.02]),
    seed=st.integers(0, 1000),
)
def test_totals_are_those_of_a_direct_sum_as_frames_come_and_are_revised(
    window_min, ahead_min, rain, statistic, unknown, seed
):
    window_min = min(window_min, ahead_min) if rain == "forecast" else window_min
    checked = rule(
        window_min, rain=rain, statistic=statistic, ahead_min=ahead_min * (rain != "observed")
    )
    random = np.random.default_rng(seed)

    def field():
        return np.where(
            random.random(GRID.shape) < unknown, np.nan, random.gamma(0.5, 30, GRID.shape)
        )

    panel, observed = Panel([checked], [AREA], WHOLE, STEP_MIN), [field() for _ in range(30)]
    for tick in range(6):
        observed.append(None if random.random() < 5 * unknown else field())
        observed[random.integers(len(observed))] = field()
        expected = [field() for _ in range(20)]
        (found,) = panel.findings(past_of(observed, tick * STEP_S), forecast_of(expected))
        totals_mm, known = np.array(list(by_the_minute(checked, observed, expected))).T
        assert found.total_mm == pytest.approx(totals_mm.max(), abs=0.011)
        assert found.observed_mm == pytest.approx(totals_mm[0], abs=0.011)
        assert found.known_fraction == pytest.approx(known.min(), abs=0.0011)
        assert (found.known_fraction == 1) == (known.min() > 1 - 1e-9)


def test_onset_and_peak_are_those_of_observed_and_forecast_rain_together():
    rates = [0] * 9 + [40] + [20, 30, 90, 10] + [0] * 16
    fields = [np.full(GRID.shape, rate) for rate in rates]
    found = find(rule(30, threshold_mm=9), fields[:10], fields[10:])
    assert found[:6] == (19, 4, 1, 2 * STEP_S, 3 * STEP_S, 90)


def test_a_shower_that_crosses_an_area_is_not_summed_as_if_it_stood_still():
    fields = np.zeros((10, *GRID.shape))
    fields[7, 0, 0], fields[8, 0, 1], fields[9, 1, 1] = 100, 101, 102
    assert find(rule(statistic="max", rain="observed"), list(fields), fields).total_mm == 10.2


def test_one_unknown_cell_in_three_days_shows():
    fields = [np.full(GRID.shape, number / 1000) for number in range(720)]
    fields[5][1, 1] = np.nan
    assert find(rule(4320, rain="observed"), fields, fields[:20]).known_fraction == 0.999


def test_area_beyond_the_grid_and_time_beyond_the_horizon_are_unknown():
    dry = [np.zeros(GRID.shape)] * 20
    poking_out = Footprint(AREA.rows, AREA.columns, AREA.weights * 0.88)
    assert find(rule(), dry, dry, area=poking_out).known_fraction == 0.88
    assert find(rule(), dry, dry[:7]).known_fraction == 0.7


@pytest.mark.parametrize("statistic", ["mean", "max"])
def test_three_days_cost_a_few_frames_a_nowcast(statistic):
    fields = [np.full(GRID.shape, number) for number in range(730)]
    panel = Panel([rule(4320, statistic=statistic)], [AREA], WHOLE, STEP_MIN)
    panel.findings(past_of(fields[:-1]), forecast_of(fields[:20]))
    reads = []
    panel.findings(past_of(fields, STEP_S, reads), forecast_of(fields[:20]))
    assert len(set(reads)) <= 2


def chances_of(*hours):
    totals = np.broadcast_to(np.float32(hours)[..., None, None], (len(hours), len(TOTALS_MM), 2, 3))
    return Chances(GRID, totals, np.zeros((20, len(RATES_MM_H), 2, 3), np.float32))


@pytest.mark.parametrize("statistic", ["mean", "max"])
@pytest.mark.parametrize(("probability", "reached_mm"), [(0.2, 25), (0.4, 15), (0.9, 1)])
def test_a_probability_rule_adds_the_rain_reached_with_that_probability(
    statistic, probability, reached_mm
):
    chances = chances_of([0.95, 0.9, 0.8, 0.6, 0.4, 0.2, 0.1], [0] * 7)
    observed, expected = [np.full(GRID.shape, 3)] * 20, [np.full(GRID.shape, 8)] * 20
    found = find(
        rule(180, probability=probability, statistic=statistic), observed, expected, chances
    )
    assert (found.total_mm, found.known_fraction) == (6 + reached_mm, 0.666)


def test_a_likely_total_does_not_turn_a_trace_into_a_cloudburst():
    expected = np.zeros((20, *GRID.shape))
    expected[3] = 0.1
    chances = chances_of([1, 1, 1, 1, 0.4, 0, 0], [0] * 7)
    found = find(rule(6, probability=0.4, rain="forecast"), [], expected, chances)
    assert found.total_mm == pytest.approx(1.5, abs=0.02)


@pytest.mark.parametrize("chances", [None, chances_of([np.nan] * 7, [np.nan] * 7)])
def test_without_probabilities_the_forecast_can_raise_but_is_not_known(chances):
    found = find(rule(probability=0.4, rain="forecast"), [], np.full((20, 2, 3), 12), chances)
    assert (found.total_mm, found.known_fraction) == (12, 0)
