import pytest

from rainfront.watches.scoring import Score, Spell, Stand, extended

ALWAYS = range(10**9)


def spells(*runs):
    return [Spell(60 * start, 60 * end, reached) for start, end, reached in runs]


def stand(raised, ended=None, withdrawn=False):
    return Stand(60 * raised, ended and 60 * ended, withdrawn)


def summary(stands, truth, period=ALWAYS):
    score = Score()
    score.add_rule(stands, truth, 360, period)
    return {name: value for name, value in score.summary().items() if value}


STORM = spells(
    (6, 96, False), (102, 120, True), (126, 132, False), (138, 150, True), (156, 400, False)
)


@pytest.mark.parametrize(
    ("stands", "expected"),
    [
        ([], {"misses": 1}),
        ([stand(72, 170)], {"hits": 1, "hits_ahead": 1, "median_warning_min": 30}),
        ([stand(104)], {"hits": 1}),
        ([stand(30, 60)], {"misses": 1, "false_alarms": 1}),
        ([stand(30, 60, withdrawn=True)], {"misses": 1, "unverified": 1}),
        ([stand(300)], {"misses": 1, "unverified": 1}),
        ([stand(300, 450)], {"misses": 1, "unverified": 1}),
    ],
)
def test_each_outcome(stands, expected):
    assert summary(stands, STORM) == expected


def test_an_alert_over_unknown_rain_is_no_false_alarm():
    assert summary([stand(30, 90)], spells((6, 48, False), (66, 400, False))) == {"unverified": 1}


def test_a_period_counts_what_began_in_it():
    assert summary([stand(30, 60)], STORM, range(60 * 90, 10**9)) == {"misses": 1}


def test_a_spell_grows_only_by_the_next_step_of_its_kind():
    low = Spell(0, 360, False)
    assert extended(low, Spell(720, 720, False), 360) == (0, 720, False)
    assert extended(low, Spell(1080, 1080, False), 360) == (1080, 1080, False)
    assert extended(low, Spell(0, 720, True), 360) == (361, 720, True)
