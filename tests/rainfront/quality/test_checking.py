import numpy as np
import pytest

from rainfront.quality import LOOKBACK_MIN, Flag, check

MINUTES = 360


@pytest.fixture
def flags_of(row_of):
    def run(amounts_mm, apart_km=3, period_min=1, **options):
        stations = row_of(amounts_mm.shape[1], apart_km)
        return check(amounts_mm, stations, len(amounts_mm), period_min=period_min, **options)

    return run


def dry(stations=7):
    return np.zeros((MINUTES, stations), np.float32)


def showers(stations=7, mm_per_min=0.3):
    tips = np.random.default_rng(0).poisson(10 * mm_per_min, (MINUTES, stations))
    return (tips / 10).astype(np.float32)


def test_every_flag_has_its_own_sentence():
    assert len({flag.sentence for flag in Flag}) == len(Flag)


@pytest.mark.parametrize("amount_mm", [-3276.8, -999, 9999, np.inf, -np.inf])
@pytest.mark.parametrize("trusted", [False, True])
def test_impossible_amounts_are_flagged_even_at_a_trusted_gauge(flags_of, amount_mm, trusted):
    amounts_mm = dry()
    amounts_mm[100, 2] = amount_mm
    flags = flags_of(amounts_mm, trusted=trusted)
    assert flags[100, 2] == Flag.OUT_OF_RANGE
    assert np.count_nonzero(flags) == 1


@pytest.mark.parametrize(
    ("period_min", "believed_mm", "spike_mm"), [(1, 13, 15.1), (5, 40, 50), (60, 200, 250)]
)
def test_the_spike_limit_grows_with_the_period(flags_of, period_min, believed_mm, spike_mm):
    amounts_mm = dry()
    amounts_mm[60 : 60 + period_min, [0, 6]] = np.array([believed_mm, spike_mm]) / period_min
    flags = flags_of(amounts_mm, period_min=period_min)
    assert (flags[60 : 60 + period_min, 6] == Flag.SPIKE).all()
    assert np.count_nonzero(flags) == period_min


def test_a_cloudburst_at_one_gauge_survives(flags_of):
    amounts_mm = dry()
    amounts_mm[30, 0] = 10
    amounts_mm[200:320, 3] = showers(mm_per_min=1.5)[:120, 0].round()
    assert not flags_of(amounts_mm).any()


def test_a_storm_across_two_hourly_readings_survives(flags_of):
    amounts_mm = dry()
    amounts_mm[120:240, 3] = 0.5
    assert not flags_of(amounts_mm, period_min=60).any()


@pytest.mark.parametrize("apart_km", [3, 200])
@pytest.mark.parametrize("stations", [1, 2, 5])
def test_constant_rain_everywhere_is_believed(flags_of, stations, apart_km):
    amounts_mm = dry(stations) + np.linspace(1, 0.2, stations, dtype=np.float32)
    assert not flags_of(amounts_mm, apart_km).any()


@pytest.mark.parametrize("apart_km", [3, 200])
@pytest.mark.parametrize("around", [dry, showers])
@pytest.mark.parametrize("pattern_mm", [[1], [3, 0, 0], [4, 0, 0, 0, 0]])
def test_a_stuck_gauge_is_flagged_in_its_first_hour_until_it_recovers(
    flags_of, around, apart_km, pattern_mm
):
    amounts_mm = around(5)
    amounts_mm[:120, 2] = np.resize(pattern_mm, 120)
    amounts_mm[120:, 2] = showers()[120:, 6] * amounts_mm[120:, 0].any()
    flags = flags_of(amounts_mm, apart_km)
    assert not flags[:30].any()
    assert (flags[50:120, 2] == Flag.STUCK).all()
    assert np.count_nonzero(flags) == np.count_nonzero(flags[30:125, 2])


def test_lost_messages_do_not_hide_a_stuck_gauge(flags_of):
    amounts_mm = dry()
    amounts_mm[:, 2] = 1
    amounts_mm[::7, 2] = np.nan
    flags = flags_of(amounts_mm)[50:, 2]
    assert (flags == np.isfinite(amounts_mm[50:, 2]) * Flag.STUCK).all()


def test_an_hourly_gauge_is_stuck_from_its_fourth_equal_reading(flags_of):
    amounts_mm = dry()
    amounts_mm[60:, 2] = 0.5
    flags = flags_of(amounts_mm, period_min=60)[:, 2]
    assert not flags[:240].any()
    assert (flags[240:] == Flag.STUCK).all()


def readings(period_min, *gauges_mm):
    """Each gauge's readings, spread over their minutes."""
    return (np.array(gauges_mm, np.float32).T / period_min).repeat(period_min, axis=0)


ORDINARY_RAIN_MM = {
    "steady, twice to three times the neighbours": [
        [3] * 8,
        [1, 1.2, 0.8, 1, 1.4, 1, 0.6, 1],
        [1.6, 1.2, 1.8, 1.4, 2, 1.6, 1.2, 1.4],
    ],
    "one tip of a large bucket in each reading": [
        [1] * 12,
        [0, 1, 0, 1, 1, 0, 0, 1, 0, 1, 1, 0],
        [1, 0, 0, 1, 0, 1, 0, 1, 1, 0, 0, 1],
        [0, 1, 1, 0, 0, 1, 0, 0, 1, 0, 1, 0],
    ],
    "runs of equal readings by chance": [
        [1, 1.2, 1, 1, 1, 1, 1.2, 1.4, 1.2, 1.2, 1.2, 1.2, 1, 1.4, 1, 1.2],
        [0.8, 1, 0.6, 0.2, 1.4, 0.6, 0.6, 0.2, 1, 0.4, 0.6, 0.4, 0.4, 0.2, 0.4, 0.2],
        [0.2, 0.2, 0.4, 0.2, 1, 0.2, 0.2, 0.4, 0.6, 0.2, 0.6, 0.4, 0.2, 0.2, 0.8, 0.6],
        [0.8, 1.2, 0.8, 0, 0.4, 0.4, 0.6, 0.8, 0.8, 1, 0.2, 0.8, 1.2, 0.4, 0.2, 0.2],
        [0.4, 0.4, 0.4, 0.6, 0.6, 0.2, 0.6, 0.2, 0.6, 0.2, 0, 1, 0.4, 0.6, 1, 1],
    ],
}


@pytest.mark.parametrize("period_min", [5, 15, 30, 60])
@pytest.mark.parametrize("rain", ORDINARY_RAIN_MM)
def test_ordinary_rain_in_coarse_readings_is_kept(flags_of, rain, period_min):
    amounts_mm = readings(period_min, *ORDINARY_RAIN_MM[rain])
    assert not flags_of(amounts_mm, period_min=period_min).any()


@pytest.mark.parametrize(
    ("period_min", "reading_mm", "believed"), [(15, 1, 7), (15, 10, 3), (30, 1, 7), (60, 1, 3)]
)
def test_light_readings_must_repeat_more_often_than_heavy_ones(
    flags_of, period_min, reading_mm, believed
):
    amounts_mm = readings(period_min, [0] + [reading_mm] * 9, [0] * 10, [0] * 10)
    flags = flags_of(amounts_mm, 200, period_min=period_min)[period_min:, 0]
    assert not flags[: believed * period_min].any()
    assert (flags[believed * period_min :] == Flag.STUCK).all()


@pytest.mark.parametrize("period_min", [15, 60])
def test_the_first_three_readings_of_a_record_are_never_stuck(flags_of, period_min):
    amounts_mm = readings(period_min, [40] * 4, [0] * 4, [0] * 4)
    flags = flags_of(amounts_mm, period_min=period_min)[:, 0]
    assert flags.tolist() == [Flag.OK] * 3 * period_min + [Flag.STUCK] * period_min


def test_it_takes_two_witnesses_to_call_a_gauge_stuck(flags_of):
    amounts_mm = dry(3)[:120]
    amounts_mm[:, 0] = 0.5
    assert not flags_of(amounts_mm[:, :2]).any()
    assert flags_of(amounts_mm)[-1, 0] == Flag.STUCK
    assert flags_of(amounts_mm[:, :2], radar_mm=dry(2)[:120])[-1, 0] == Flag.STUCK


@pytest.mark.parametrize(
    ("period_min", "mm_per_min", "flag"), [(1, 0.2, Flag.OK), (5, 1, Flag.OK), (1, 1, Flag.STUCK)]
)
def test_half_as_much_rain_around_clears_all_but_heavy_and_even_minutes(
    flags_of, period_min, mm_per_min, flag
):
    around_mm = showers(4, period_min * mm_per_min / 2)[:60].T
    amounts_mm = readings(period_min, [period_min * mm_per_min] * 60, *around_mm)
    assert flags_of(amounts_mm, period_min=period_min).max() == flag


def test_rain_that_builds_to_a_downpour_is_kept_but_leaves_no_lasting_spot(flags_of):
    amounts_mm = readings(60, [2, 3, 5, 8, 6, 4, 3, 2, 1, 1], *np.zeros((4, 10)))
    flags = flags_of(amounts_mm, period_min=60)[:, 0]
    assert not flags[:240].any()
    assert (flags[300:] == Flag.FALSE_RAIN).all()


def test_a_cloudburst_survives_at_a_gauge_that_has_dripped_for_hours(flags_of):
    amounts_mm = dry()
    amounts_mm[:, 3] = showers(mm_per_min=0.02)[:, 0]
    amounts_mm[300:330, 3] += 3 + showers()[:30, 0]
    flags = flags_of(amounts_mm)[:, 3]
    assert flags[299] == Flag.FALSE_RAIN
    assert not flags[300:330].any()


@pytest.mark.parametrize("mm_per_min", [0.015, 0.1, 2])
def test_irregular_rain_for_hours_among_dry_gauges_is_false(flags_of, mm_per_min):
    amounts_mm = dry()
    amounts_mm[:, 3] = showers(mm_per_min=mm_per_min)[:, 0]
    flags = flags_of(amounts_mm)
    assert not flags[:150].any()
    assert (flags[180:, 3][amounts_mm[180:, 3] > 0] == Flag.FALSE_RAIN).all()
    assert not np.delete(flags, 3, axis=1).any()


def test_two_faulty_gauges_cannot_vouch_for_each_other_for_long(flags_of):
    amounts_mm = dry()
    amounts_mm[:, 2:4] = showers(2)
    assert (flags_of(amounts_mm)[LOOKBACK_MIN:, 2:4] == Flag.FALSE_RAIN).all()


@pytest.mark.parametrize("others", ["silent", "blocked", "far"])
def test_a_gauge_without_witnesses_keeps_its_rain(flags_of, others):
    amounts_mm = dry() + (np.nan if others == "silent" else 0)
    amounts_mm[:, 0] = showers()[:, 0]
    blocked = (np.arange(7) > 0) & (others == "blocked")
    flags = flags_of(amounts_mm, 40 if others == "far" else 3, blocked=blocked)
    assert (flags == blocked * Flag.BLOCKED).all()


def test_a_clogged_gauge_is_flagged_while_it_rains_around(flags_of):
    amounts_mm = showers()
    amounts_mm[100:, 3] = 0
    amounts_mm[200:] = 0
    flags = flags_of(amounts_mm)
    assert (flags[120:200, 3] == Flag.FALSE_ZERO).all()
    assert np.count_nonzero(flags) == np.count_nonzero(flags[100:220, 3])


def test_rain_during_an_outage_is_not_held_against_a_gauge(flags_of):
    amounts_mm = dry()
    amounts_mm[300:310] = showers(mm_per_min=2)[:10]
    amounts_mm[300:310, 3] = np.nan
    assert not flags_of(amounts_mm).any()


def test_witnesses_are_found_behind_many_silent_gauges(flags_of):
    amounts_mm = showers(90)
    amounts_mm[:, 0], amounts_mm[:, 1:80] = 0, np.nan
    assert (flags_of(amounts_mm, 0.1)[30:, 0] == Flag.FALSE_ZERO).all()


@pytest.mark.parametrize("fault", ["stuck", "false rain", "false zero"])
def test_radar_that_agrees_with_a_gauge_clears_it(flags_of, fault):
    amounts_mm = showers() if fault == "false zero" else dry()
    amounts_mm[:, 3] = {"stuck": 1, "false rain": showers()[:, 0], "false zero": 0}[fault]
    assert flags_of(amounts_mm, radar_mm=dry() + np.nan)[-1, 3]
    assert not flags_of(amounts_mm, radar_mm=0.8 * amounts_mm).any()


def test_radar_judges_a_gauge_without_neighbours(flags_of):
    assert flags_of(showers(1), radar_mm=dry(1))[-1, 0] == Flag.FALSE_RAIN
    assert flags_of(dry(1), radar_mm=showers(1))[-1, 0] == Flag.FALSE_ZERO


def test_radar_does_not_overrule_gauges_that_agree(flags_of):
    assert not flags_of(showers(), radar_mm=dry()).any()
    assert not flags_of(dry(), radar_mm=showers()).any()


def test_trust_and_blocks_hold_for_their_minutes(flags_of):
    amounts_mm = dry()
    amounts_mm[:, 2], amounts_mm[10, 2], amounts_mm[:, 5] = 1, 20, np.nan
    trusted, blocked = np.zeros((2, MINUTES, 7), bool)
    trusted[:200, 2] = blocked[150:160, 2] = blocked[:, 5] = True
    flags = flags_of(amounts_mm, trusted=trusted, blocked=blocked)
    assert (flags[:200] == blocked[:200] * Flag.BLOCKED).all()
    assert (flags[220:, 2] == Flag.STUCK).all()


def test_no_stations_give_no_flags(flags_of):
    assert flags_of(dry(0), radar_mm=dry(0)).shape == (MINUTES, 0)
