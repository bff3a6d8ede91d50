import numpy as np
import pytest

from rainfront.products.point import Spell, first_spell, hourly_totals


@pytest.mark.parametrize(
    ("rates_mm_h", "spell"),
    [
        ([0, 0.09, 0], Spell("dry")),
        ([0, 0, np.nan], Spell("unknown")),
        ([0, 0.1, 3, 0, 5], Spell("rain", 600, 1800)),
        ([0, 1, 1], Spell("rain", 600, None)),
        ([1, np.nan, 0], Spell("rain", 0, None)),
    ],
)
def test_rain_ends_only_where_a_dry_step_is_known_to_follow(rates_mm_h, spell):
    assert first_spell(0, 10, np.array(rates_mm_h, np.float32)) == spell


def test_a_total_with_unknown_steps_is_at_least_the_sum_of_the_known():
    first, second = hourly_totals(0, 15, np.array([4, 4, 8, np.nan, 2, 2]))
    assert (first.amount_mm, first.known_fraction, first.at_least) == (4, 0.75, True)
    assert (second.start, second.end, second.amount_mm, second.at_least) == (3600, 5400, 1, False)
