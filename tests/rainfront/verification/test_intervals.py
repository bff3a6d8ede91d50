import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.verification.intervals import DaySums, difference_rows

CELLS = 10_000


def day(hits, said, seen):
    return DaySums(((60, 1.0),), np.array([[CELLS, hits, said, seen, said + seen - 2 * hits]]))


def made_up_days(rng, count):
    """Two models whose share of hits varies from day to day."""
    seen = rng.integers(100, 1000, count)
    return [[day(int(n * rng.uniform(*share)), n, n) for n in seen] for share in SHARES]


SHARES = (0.4, 0.8), (0.3, 0.6)


def by_score(model, baseline):
    return {row["score"]: row for row in difference_rows(model, baseline)}


def test_the_difference_is_that_of_the_pooled_counts():
    rows = by_score([day(30, 50, 40), day(20, 50, 60)], [day(10, 50, 40), day(10, 50, 60)])
    assert rows["ets"]["difference"] == pytest.approx(49.5 / 149.5 - 19.5 / 179.5)
    assert rows["mean_ets"]["difference"] == rows["ets"]["difference"]
    assert rows["rmse"]["difference"] == pytest.approx((100 / 2e4) ** 0.5 - (160 / 2e4) ** 0.5)


@pytest.mark.parametrize("days", [6, 30])
def test_about_95_in_100_intervals_hold_the_true_difference(days):
    rng = np.random.default_rng(3)
    true = by_score(*made_up_days(rng, 3000))["ets"]["difference"]
    rows = [by_score(*made_up_days(rng, days))["ets"] for _ in range(150)]
    assert 0.88 <= np.mean([row["low"] <= true <= row["high"] for row in rows]) <= 0.99


@pytest.mark.parametrize(("rainy_days", "has_interval"), [(0, False), (4, False), (5, True)])
def test_dry_days_do_not_count_towards_an_interval(rainy_days, has_interval):
    model, baseline = made_up_days(np.random.default_rng(1), rainy_days)
    dry = [day(0, 0, 0)] * 50
    row = by_score(model + dry, baseline + dry)["ets"]
    assert (row["rainy_days"], row["low"] is not None) == (rainy_days, has_interval)
    assert (row["difference"] is None) == (rainy_days == 0)


@given(st.integers(0, 1000), st.integers(5, 20))
def test_swapping_the_models_mirrors_the_interval(seed, days):
    model, baseline = made_up_days(np.random.default_rng(seed), days)
    row, swapped = by_score(model, baseline)["ets"], by_score(baseline, model)["ets"]
    assert (row["low"], row["high"]) == pytest.approx((-swapped["high"], -swapped["low"]))
    same = by_score(model, model)["ets"]
    assert same["low"] == same["high"] == 0
