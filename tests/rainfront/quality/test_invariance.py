"""The service keeps no state, so results must not depend on how the data are cut or listed."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rainfront.observations import Station
from rainfront.quality import FILL_CONTEXT_MIN, LOOKBACK_MIN, Flag, check, fill_gaps

MINUTES = 600
seeds = given(st.integers(0, 2**32))
quick = settings(max_examples=20, deadline=None, derandomize=True)


def faulty_network(random, count=50):
    """Gauges on few places, so that many distances tie, with every kind of fault."""
    places = random.integers(0, 5, (count, 2)) * random.choice([0.01, 0.2])
    stations = tuple(Station(f"s{i}", *place) for i, place in enumerate(places))
    wet = (np.arange(MINUTES) // 150 == random.integers(4))[:, None]
    real_mm = (wet * random.gamma(0.5, random.uniform(0, 0.3, count), (MINUTES, count))).round(1)
    amounts_mm = real_mm.astype(np.float32)
    for station in range(count // 2):
        start = random.integers(MINUTES)
        span = amounts_mm[start : start + random.integers(400), station]
        span[:] = [0, np.nan, 0.7, random.random(len(span)), np.nan][station % 5]
    amounts_mm[random.random(amounts_mm.shape) < 0.04] = np.nan
    amounts_mm[random.random(amounts_mm.shape) < 0.001] = random.choice([20, 1e9])
    amounts_mm[:, count // 2 :][:, random.random(count // 2) < random.random()] = np.nan
    by_hour = random.random((2, MINUTES // 60, count)).repeat(60, axis=1)
    return stations, {
        "amounts_mm": amounts_mm,
        "period_min": np.tile(random.choice([1, 1, 5, 60], count), (MINUTES, 1)),
        "radar_mm": np.where(random.random(count) < 0.3, real_mm[:, ::-1], np.nan),
        "trusted": by_hour[0] < 0.03,
        "blocked": by_hour[1] < 0.03,
    }


def checked(stations, arrays, minutes, rows=slice(None), columns=None):
    columns = np.arange(len(stations)) if columns is None else columns
    cut = {name: values[rows, columns] for name, values in arrays.items()}
    return check(stations=tuple(stations[i] for i in columns), minutes=minutes, **cut)


def test_the_networks_raise_every_flag():
    networks = [faulty_network(np.random.default_rng(seed)) for seed in range(6)]
    assert set(np.unique([checked(*each, MINUTES) for each in networks])) == set(Flag)


@quick
@seeds
def test_a_minute_checked_live_among_its_reporting_stations_gets_the_same_flags(seed):
    random = np.random.default_rng(seed)
    stations, arrays = faulty_network(random)
    flags = checked(stations, arrays, MINUTES)
    for minute in random.integers(MINUTES, size=12):
        rows = slice(max(0, minute + 1 - LOOKBACK_MIN), minute + 1)
        heard = np.flatnonzero(~np.isnan(arrays["amounts_mm"][rows]).all(axis=0))
        heard = random.permutation(heard)
        assert (checked(stations, arrays, 1, rows, heard)[0] == flags[minute, heard]).all()


def test_a_large_network_checked_in_parts_gets_the_flags_of_each_half():
    stations, arrays = faulty_network(np.random.default_rng(0), count=1200)
    halves = [checked(stations, arrays, 300, slice(end)) for end in (300, 600)]
    assert (np.concatenate(halves) == checked(stations, arrays, MINUTES)).all()


@quick
@seeds
def test_a_minute_filled_from_its_context_alone_gets_the_same_values(seed):
    random = np.random.default_rng(seed)
    stations, arrays = faulty_network(random)
    amounts_mm = arrays["amounts_mm"]
    for start, station in np.argwhere(random.random(amounts_mm.shape) < 0.02):
        amounts_mm[start : start + random.integers(9), station] = np.nan
    filled_mm, _ = fill_gaps(amounts_mm, stations)
    for minute in random.integers(FILL_CONTEXT_MIN, MINUTES, size=20):
        context_mm = amounts_mm[minute - FILL_CONTEXT_MIN : minute + FILL_CONTEXT_MIN + 1]
        heard = random.permutation(np.flatnonzero(~np.isnan(context_mm).all(axis=0)))
        alone_mm, _ = fill_gaps(context_mm[:, heard], tuple(stations[i] for i in heard))
        np.testing.assert_array_equal(alone_mm[FILL_CONTEXT_MIN], filled_mm[minute, heard])
