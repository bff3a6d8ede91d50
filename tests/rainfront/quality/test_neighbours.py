import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from rainfront.earth import earth_centred_km
from rainfront.observations import Station
from rainfront.quality.neighbours import NOBODY, REACH_KM, WITNESSES, Network


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 120), st.sampled_from([REACH_KM, np.inf]))
def test_witnesses_are_those_that_sorting_all_stations_gives(seed, count, reach_km):
    random = np.random.default_rng(seed)
    places = random.uniform(0, 0.5, (random.integers(1, 60), 2))
    lat, lon = random.choice(places, count).T
    stations = tuple(map(Station, map(str, random.permutation(count)), lat, lon))
    fit = random.random(count) < random.random()
    found = Network(stations).witnesses(np.arange(count), lambda _, others: fit[others], reach_km)
    points_km = earth_centred_km(lon, lat)
    for subject in range(count):
        apart_km = np.linalg.norm(points_km - points_km[subject], axis=1)
        others = [i for i in np.flatnonzero(fit & (apart_km <= reach_km)) if i != subject]
        expected = sorted((apart_km[i], stations[i], i) for i in others)[:WITNESSES]
        assert [i for i in found[:, subject] if i != NOBODY] == [i for *_, i in expected]
