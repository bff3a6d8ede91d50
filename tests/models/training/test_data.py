import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.card import View
from models.training.buckets import Buckets, bucket_frames
from models.training.inputs import Recorder
from models.training.recordings import record
from models.training.samples import Sampler
from models.training.selection import all_windows, apart_from, cases_among, latest, thinned
from models.training.settings import Recipe, parse_months
from rainfront.archive.grid_fitting import parse_resolution
from rainfront.domain import make_domain
from rainfront.errors import InputError
from rainfront.frames import Frame
from rainfront.times import parse_time
from tests.moving_rain import flat_grid
from tests.rain_files import NOON, drifting_shower, gauge_file, radar_file, steady_rows
from tests.training import quiet, recording_of

VIEW = View(past_steps=4)
STEP_S = 900


def uniform(rates_mm_h, size=4):
    return np.asarray(rates_mm_h, np.float32)[:, None, None] * np.ones((size, size))


def test_a_missing_frame_comes_back_unknown_and_a_repeated_one_as_it_was(tmp_path):
    times = NOON + STEP_S * np.array([1, 2, 4, 5])
    frames = recording_of(tmp_path, uniform([0, 0, 2.5, 0]), times).frames(NOON, 6)
    np.testing.assert_array_equal(frames.rates_mm_h[:, 0, 0], [0, 0, np.nan, 2.5, 0, np.nan])


def test_long_dry_spells_take_neither_memory_nor_disk(tmp_path):
    domain = make_domain("test", grid=flat_grid(50, 50), step_min=15)

    def frames():
        for n in range(5000):  # 50 MB
            yield Frame(n * STEP_S, np.full((50, 50), n % 500 == 0, np.float32), "gauges")

    tracemalloc.start()
    recording = record(tmp_path, "long", 0, domain, frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(recording.times) == 5000
    assert peak < 2e6
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 1e6


def test_frames_that_fail_half_way_leave_no_cache(tmp_path):
    def frames():
        yield Frame(0, np.ones((4, 4), np.float32), "radar")
        raise InputError("damaged")

    with pytest.raises(InputError, match="damaged"):
        record(tmp_path, "test", 0, make_domain("test", grid=flat_grid(4, 4)), frames)
    assert not list(tmp_path.iterdir())


def test_the_cache_is_reused_until_a_file_changes(tmp_path):
    gridded, cache = [], tmp_path / "cache"
    cache.mkdir()
    recorder = Recorder(cache, pytest.fail, lambda text: quiet(gridded.append(text)))
    rates = []
    for amount_mm in (0.1, None, 0.25):
        if amount_mm:
            gauge_file(tmp_path / "g.csv", steady_rows(range(1, 13), amount_mm))
        (recording,) = recorder.of_files([tmp_path / "g.csv"])
        rates.append(np.nanmax(recording.rates_mm_h(0)))
    assert rates == pytest.approx([6, 6, 15])
    assert len(gridded) == 2


def test_radars_of_other_places_and_steps_stay_apart_though_their_times_overlap(tmp_path):
    shower = drifting_shower(6)
    paths = [
        radar_file(tmp_path / "a.nc", NOON + 300 * np.arange(3), shower[:3]),
        radar_file(tmp_path / "b.nc", NOON + 600 * np.arange(6), shower, x_first=700_000.0),
        radar_file(tmp_path / "c.nc", NOON + 300 * np.arange(3, 6), shower[3:]),
    ]
    recordings = Recorder(tmp_path, pytest.fail, quiet).of_files(paths)
    assert [each.step_min for each in recordings] == [5, 10]
    for each in recordings:
        np.testing.assert_allclose(each.rates_mm_h(np.arange(6)), shower, atol=1e-5)


def test_buckets_report_whole_tips_and_keep_the_total(tmp_path):
    radar = recording_of(tmp_path, uniform([0.6] * 40, size=1))
    domain = make_domain("test", grid=radar.grid, step_min=15)
    amounts_mm = np.array(
        [each.rates_mm_h[0, 0] / 4 for each in bucket_frames(radar, domain, Buckets(0.5))]
    )
    assert set(amounts_mm) == {0, 0.5}
    assert amounts_mm.sum() == pytest.approx(6, abs=0.5)


def test_tips_turn_radar_into_gauges_at_each_resolution(tmp_path):
    path = radar_file(tmp_path / "a.nc", NOON + 300 * np.arange(3), drifting_shower(3))
    cells = [parse_resolution(each) for each in ("2km", "4km")]
    recorder = Recorder(tmp_path, pytest.fail, quiet, resolutions=cells, tips_mm=[0.1, 1])
    found = [(each.observed_by, each.grid.rows) for each in recorder.of_files([path])]
    assert found == [("gauges", 16)] * 2 + [("gauges", 8)] * 2


@given(missing=st.sets(st.integers(0, 79), max_size=6), dry=st.sets(st.integers(0, 79)))
def test_windows_span_no_gap_and_training_shares_no_frame_with_validation(
    tmp_path_factory, missing, dry
):
    kept = [n for n in range(80) if n not in missing]
    fields = uniform([n not in dry for n in kept], size=1)
    recording = recording_of(tmp_path_factory.mktemp("c"), fields, STEP_S * np.array(kept))
    windows = all_windows(recording, VIEW, 120)
    expected = [n for n in range(80) if set(range(n - 3, n + 3)) <= set(kept)]
    assert (windows.times // STEP_S).tolist() == expected

    (held_out,) = latest([cases_among(windows)])
    training = apart_from(windows, [held_out])
    trained, validated = (
        {n + k for n in each.times // STEP_S for k in range(-3, 9)} for each in (training, held_out)
    )
    assert not trained & validated
    assert validated <= set(kept)
    assert not dry & set(held_out.times // STEP_S)


def test_hea_p_keeps_the_rain_of_the_wet_months(tmp_path):
    times = parse_time("2019-04-30T22:00Z") + STEP_S * np.arange(14)  # May begins at the ninth
    recording = recording_of(tmp_path, uniform([1] * 10 + [0] + [1] * 3), times)
    pre_p = all_windows(recording, VIEW, 120)
    assert pre_p.issues.tolist() == list(range(3, 12))
    assert pre_p.in_months(parse_months("5-9")).wet().issues.tolist() == [8, 9, 11]
    assert thinned([pre_p], most=3)[0].issues.tolist() == [3, 6, 9]


@pytest.mark.parametrize("moving", [False, True])
def test_samples_keep_unknown_truth_unknown_and_hide_it_from_the_input(tmp_path, moving):
    fields = uniform([3] * 12, size=6)
    fields[:, 0, :2] = np.nan
    view = VIEW.model_copy(update={"moving": moving})
    windows = cases_among(all_windows(recording_of(tmp_path, fields), view, 120))
    first, again = (
        Sampler([windows], view, Recipe(crop=8), tmp_path).batch(64, np.random.default_rng(0))
        for _ in range(2)
    )
    assert np.isfinite(first.past).all()
    assert (first.guide is not None) == moving
    assert (np.isfinite(first.target).sum(axis=(2, 3)) == 34).all()
    assert len({np.isnan(sample[0]).tobytes() for sample in first.target}) == 8  # flips and turns
    np.testing.assert_allclose(
        np.nanmax(first.target, axis=(1, 2, 3)), first.past.max(axis=(1, 2, 3)), rtol=1e-3
    )
    np.testing.assert_array_equal(first.target, again.target)
