import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.domain import VerifySettings
from rainfront.errors import InputError
from rainfront.verification import (
    EtsMap,
    Filters,
    Tally,
    fss_rows,
    map_forecast,
    reliability_rows,
    score_rows,
    spectrum_rows,
    tally_forecast,
)

SETTINGS = VerifySettings()
CHANGED = VerifySettings(
    rate_thresholds_mm_h=[1, 3], hourly_thresholds_mm=[1, 3], fss_scales_km=[3, 5]
)
ALL_ROWS = (score_rows, fss_rows, spectrum_rows, reliability_rows)


def showers(seed, leads=20):
    return np.random.default_rng(seed).gamma(0.2, 9, (2, leads, 9, 12))


@pytest.fixture(scope="module")
def tallies(case):
    chances = np.random.default_rng(0).random((2, 7, 9, 12))
    return [
        tally_forecast(*case(*showers(0), chances=chances), SETTINGS),
        tally_forecast(*case(*showers(1)), SETTINGS),
        tally_forecast(*case(*showers(2, leads=12), step_min=5), CHANGED),
        Tally(),
    ]


@given(st.permutations(range(4)))
def test_stored_tallies_pool_to_the_same_rows_in_any_order(tallies, order):
    stored = Tally()
    for n in order:
        stored = Tally.from_bytes((stored + Tally.from_bytes(tallies[n].to_bytes())).to_bytes())
    for rows in ALL_ROWS:
        assert rows(stored, group_by=[]) == rows(sum(tallies, Tally()), group_by=[])


def test_two_cases_pool_like_one_case_that_holds_both(case, tallies):
    both = tally_forecast(*case(*np.concatenate([showers(1), showers(3)], axis=2)), SETTINGS)
    pooled = tallies[1] + tally_forecast(*case(*showers(3)), SETTINGS)
    unlike = {"ssim": None, "fields": None}  # windows cross the seam
    assert [row | unlike for row in score_rows(pooled)] == [
        pytest.approx(row | unlike, abs=1e-4) for row in score_rows(both)
    ]


def test_changed_settings_pool_label_by_label(tallies):
    table = ("hits", "misses", "false_alarms", "correct_negatives")
    pooled, cells = tallies[1] + tallies[2], 9 * 12
    rows = score_rows(pooled, filters=Filters(quantity="hourly", thresholds=[1, 3, 8]))
    assert {(row["lead_min"], row["threshold"]): sum(map(row.get, table)) for row in rows} == {
        (60, 1): 2 * cells,
        (60, 3): cells,
        (60, 8): cells,
        (120, 1): cells,
        (120, 8): cells,
    }
    rows = fss_rows(pooled, filters=Filters("grid", "hourly", [60], [1]))
    assert [(row["scale_km"], row["cells"] / cells) for row in rows[:3]] == [
        (3, 1),
        (5, 2),
        (10, 1),
    ]


def test_pooling_everything_keeps_quantities_apart_and_counts_cells_once(tallies):
    rows = score_rows(tallies[1], group_by=[])
    assert [(row["unit"], row["cells"]) for row in rows] == [("mm", 2 * 108), ("mm/h", 20 * 108)]
    assert not any("hits" in row for row in rows)


def test_nothing_to_show_gives_no_rows(tallies):
    for rows in ALL_ROWS:
        assert rows(Tally()) == rows(tallies[0], filters=Filters(leads_min=[7])) == []


def test_an_unknown_grouping_lists_the_known_ones(tallies):
    with pytest.raises(InputError, match=r"'season'.*lead, threshold"):
        score_rows(tallies[0], group_by=["season"])


@pytest.mark.parametrize("kind", [Tally, EtsMap])
def test_foreign_or_damaged_bytes_are_refused(tallies, kind):
    data = tallies[0].to_bytes()
    for bad in (b"", b"\x02" + data[1:], data[:-9], data[:900] + b"damage" + data[906:]):
        with pytest.raises(InputError, match="stored scores"):
            kind.from_bytes(bad)


def test_map_counts_outgrow_their_type_and_survive_storage(case):
    hit, miss, dry = (
        map_forecast(*case([[[said]]], [[[seen]]], step_min=60), CHANGED)
        for said, seen in ((2, 2), (0, 2), (0, 0))
    )
    pooled = EtsMap(hit.grid) + hit + miss + dry + dry
    for _ in range(17):
        pooled = EtsMap.from_bytes((pooled + pooled).to_bytes())
    assert pooled.events().ravel().tolist() == [2**18, 0]
    np.testing.assert_allclose(pooled.ets().ravel(), [1 / 3, np.nan])


def test_maps_pool_across_changed_thresholds_but_not_grids(case):
    old, new, renewed = (
        map_forecast(*case(*showers(seed)), settings)
        for seed, settings in ((0, SETTINGS), (1, CHANGED), (1, SETTINGS))
    )
    assert (old + new).thresholds_mm == [0.1, 1, 2.5, 3, 8, 15, 25, 40]
    np.testing.assert_array_equal((old + new).ets()[:, 1], (old + renewed).ets()[:, 1])
    np.testing.assert_array_equal((old + new).ets()[:, 2], old.ets()[:, 2])
    with pytest.raises(InputError, match="different grids"):
        old + EtsMap(old.grid.crop(slice(2), slice(2)))


def test_the_map_of_a_dry_case_is_small(case):
    dry = np.zeros((2, 640, 710))
    assert len(map_forecast(*case(dry, dry, step_min=60), SETTINGS).to_bytes()) < 500


def test_a_horizon_under_an_hour_has_an_empty_map(case):
    assert map_forecast(*case(*showers(0, leads=5)), SETTINGS).ets().shape == (0, 0, 9, 12)
