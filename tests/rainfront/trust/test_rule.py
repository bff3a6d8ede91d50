"""The rule that switches models, on made-up evidence."""

import numpy as np
import pytest

from rainfront.times import DAY_S
from rainfront.trust.evidence import BLOCK_S, Block, split_into_events
from rainfront.trust.settings import RECENT_EVENTS, TrustSettings
from tests.contests import contest_of, counts, days_of, switches, trial, weather

EQUAL, BETTER, WORSE = ({"a": 0.4, "b": pod} for pod in (0.4, 0.5, 0.32))


def verdict_on_b(blocks, **options):
    contest = contest_of(blocks, **options)
    verdict = contest.verdict(contest.standing("b"))
    assert (contest.review() is not None) == ("Clearly better" in verdict)
    return verdict


def test_two_equal_models_do_not_flap():
    made = [len(switches(weather(seed, [EQUAL] * 60))) for seed in range(12)]
    assert max(made) <= 1
    assert sum(made) <= 4


def test_a_better_model_is_found_and_kept():
    made = [switches(weather(seed, [BETTER] * 40)) for seed in range(10)]
    assert all([model for _, model in each] == ["b"] for each in made)
    assert 5 <= np.median([each[0][0] for each in made]) <= 12


def test_a_worse_model_is_never_served():
    assert not any(switches(weather(seed, [WORSE] * 40)) for seed in range(10))


def test_old_merits_are_forgotten():
    (_, first), (events, second) = switches(weather(0, [BETTER] * 100 + [WORSE] * 40))
    assert (first, second) == ("b", "a")
    assert 100 < events <= 100 + RECENT_EVENTS


def test_the_best_of_several_wins_and_the_reason_has_the_figures():
    pods = {"a": 0.4, "b": 0.5, "c": 0.6}
    model, reason = contest_of(days_of(*[trial(pods)] * 5), "abc").review()

    def mean_ets(pod):
        cells, hits, said, seen = np.transpose(counts(0.1, pod))
        misses, false_alarms = seen - hits, said - hits
        luck = (hits + misses) * (hits + false_alarms) / cells
        return np.mean((hits - luck) / (hits + misses + false_alarms - luck))

    assert model == "c"
    assert reason == (
        f"c did better: mean ETS {mean_ets(0.6):.3f} against {mean_ets(0.4):.3f} for a, "
        "on the same 150 cases in 5 rain events"
    )


@pytest.mark.parametrize(
    ("days", "verdict"),
    [
        ([trial(BETTER)] * 5, "Clearly better"),
        ([trial(BETTER)] * 4, "Needs 5 rain events"),
        ([trial(BETTER, wet_share=0.01)] * 20, "Needs 5 rain events"),
        ([trial(EQUAL)] * 9, "No better"),
        ([trial({"a": 0.4, "b": 0.41})] * 9, "Better by less than the margin"),
        ([trial(EQUAL)] * 9 + [trial({"a": 0.2, "b": 0.9}, 0.5)], "Better, but it may be chance"),
        ([trial({"a": 0.3, "b": 1}, biases={"b": 2})] * 9, "Better, but forecasts rain 2.0 times"),
        ([[trial(BETTER), trial({"a": 0.4}, failed="b")]] * 9, "No forecast in 270 of 540"),
        ([trial(BETTER, yardstick="old")] * 9 + [trial(BETTER)], "Needs 5 rain events"),
    ],
)
def test_each_condition_holds_a_challenger_back(days, verdict):
    assert verdict_on_b(days_of(*days)).startswith(verdict)


def test_models_are_compared_only_on_cases_that_both_have():
    hard = trial({"a": 0.1}, failed="b", cases=1)
    standing = contest_of(days_of(*[[trial(EQUAL), hard]] * 9)).standing("b")
    assert standing.mean_ets == standing.reference_mean_ets
    assert (standing.cases, standing.failed_cases) == (270, 9)


def test_false_alarms_in_dry_weather_count():
    dry = trial(BETTER, wet_share=0)
    dry.counts["b"][0][2] = 40_000
    blocks = days_of(*[trial(BETTER), dry] * 9)
    assert verdict_on_b(blocks).startswith("No better")


def test_a_choice_is_held_and_a_displaced_model_starts_afresh():
    blocks = days_of(*[trial(BETTER)] * 9)
    assert "is held" in verdict_on_b(blocks, switched_at=8 * DAY_S)
    assert "is held" in verdict_on_b(blocks, settings=TrustSettings(dwell_hours=240))
    assert "Needs 5" in verdict_on_b(blocks, displaced_at={"b": 5 * DAY_S})
    assert "Clearly better" in verdict_on_b(blocks, displaced_at={"b": 4 * DAY_S})


def test_an_incumbent_that_keeps_failing_gives_way_to_the_default_at_once():
    good, broken = trial(BETTER), trial({"a": 0.4}, failed="b")
    options = {"incumbent": "b", "switched_at": 9 * DAY_S}
    assert contest_of(days_of(good, good, broken), **options).review() is None
    switch = contest_of(days_of(good, broken, broken), **options).review()
    assert switch == ("a", "b gave no forecast in 60 of the last 60 cases (it broke)")


def test_rain_events_end_at_a_dry_or_missing_block_or_after_a_day():
    marks = "ww.w w..wwwwwwwwww"
    blocks = [
        Block(BLOCK_S * number, [trial(EQUAL, 0.1 * (mark == "w"))])
        for number, mark in enumerate(marks)
        if mark != " "
    ]
    assert [event[0].start // BLOCK_S for event in split_into_events(blocks)] == [0, 3, 5, 8, 16]
