import pytest
from hypothesis import given
from hypothesis import strategies as st

from rainfront.watches.alerts import Alert, Evidence, Occasion, advance
from rainfront.watches.definitions import Watch
from rainfront.watches.rules import Finding, Rule

RULE = Rule(window_min=60, thresholds_mm={"moderate": 30, "severe": 50})
WATCH = Watch(id="w", name="W", rules=(RULE,), gauges=None, min_known_fraction=1, place="p")


def finding(total_mm, now=0, gauges=()):
    return Finding(total_mm, 0, 1, 3600 if total_mm >= 30 else None, now, total_mm, gauges)


def nowcast(
    alert, minute, total_mm, *, blind=False, gap=False, gauge_mm=None, unsure=(), rule=RULE
):
    now = 60 * minute
    at_gauges = gauge_mm and finding(gauge_mm, now, ("g",))
    reason = "gaps" if blind else None
    evidence = Evidence(WATCH, rule, finding(total_mm, now), at_gauges, reason, frozenset(unsure))
    return advance(alert, evidence, Occasion(now, "Test", "me", 900, f"n{minute}", now, gap))


def gauges_alone(alert, minute, total_mm):
    evidence = Evidence(WATCH, RULE, None, finding(total_mm, 60 * minute, ("g",)), None)
    return advance(alert, evidence, Occasion(60 * minute, "Test", "me", 900))


def life(totals_mm, blind=()):
    """(minute, change, severity) of each publication, with a nowcast every five minutes."""
    alert, published = None, []
    for step, total_mm in enumerate(totals_mm):
        new = nowcast(alert, 5 * step, total_mm, blind=step in blind)
        if new and (alert is None or new.version > alert.version):
            published.append((5 * step, new.change, new.severity))
        alert = new if new and new.standing else None
    return published


def test_a_total_that_wavers_about_the_threshold_gives_one_message():
    assert life([29, 30, 29, 31, 25, 10, 23, 31, 26]) == [(5, "raised", "moderate")]


def test_it_rises_at_once_and_falls_after_the_hold():
    assert life([30, 50, 39, 39, 39, 39, 23, 23, 23, 23]) == [
        (0, "raised", "moderate"),
        (5, "updated", "severe"),
        (25, "updated", "moderate"),
        (45, "ended", "moderate"),
    ]


def test_rain_that_stops_ends_it_with_no_step_between():
    assert life([60, 30, 0, 0, 0, 0]) == [(0, "raised", "severe"), (25, "ended", "severe")]


@given(st.lists(st.tuples(st.sampled_from([0, 23, 24, 30, 45, 60]), st.booleans()), max_size=40))
def test_it_ends_exactly_when_a_whole_hold_was_known_and_low(steps):
    steps = [(30, False), *steps, *[(0, False)] * 4]
    blind = {step for step, (total, flag) in enumerate(steps) if flag and step % 3 == 0}
    low = [total < 24 and step not in blind for step, (total, _) in enumerate(steps)]
    expected = next(step for step in range(3, len(steps)) if all(low[step - 3 : step + 1]))
    ends = [minute for minute, change, _ in life([t for t, _ in steps], blind) if change == "ended"]
    assert ends[0] == 5 * expected


def test_low_rain_on_both_sides_of_an_outage_is_no_hold():
    alert = nowcast(nowcast(None, 0, 30), 5, 0)
    assert nowcast(alert, 60, 0, gap=True).standing
    assert not nowcast(alert, 20, 0).standing


def test_revisions_of_one_nowcast_are_no_hold():
    alert = nowcast(None, 0, 30)
    for _ in range(10):
        alert = nowcast(alert, 5, 0)
    assert (alert.standing, alert.version) == (True, 1)


def test_blind_evidence_raises_and_escalates_but_lowers_no_figure():
    alert = nowcast(None, 0, 45, blind=True)
    assert nowcast(alert, 5, 25, blind=True).total_mm == 45
    assert nowcast(alert, 5, 25).total_mm == 25
    assert nowcast(alert, 5, 50, blind=True).severity == "severe"


def test_another_cause_of_blindness_shows_but_is_no_news():
    alert = nowcast(None, 0, 30).published("updated", 60, blind_reason="stale")
    later = nowcast(alert, 5, 30, blind=True)
    assert (later.version, later.blind_reason) == (alert.version, "gaps")


def test_only_a_rise_of_severity_needs_a_new_acknowledgement():
    seen = nowcast(None, 0, 30).published("acknowledged", 60, acknowledged=True)
    wetter = nowcast(seen, 5, 45)
    assert (wetter.version, wetter.acknowledged) == (3, True)
    assert not nowcast(wetter, 10, 50).acknowledged


def test_a_gauge_that_raised_it_must_see_the_rain_end():
    alert = gauges_alone(None, 1, 35)
    assert (alert.basis, alert.gauge, alert.nowcast_id) == ("gauges", "g", None)
    for minute in range(5, 100, 5):
        alert = nowcast(alert, minute, 0, unsure={"g", "other"})
    assert alert.standing
    assert "Gauge g" in alert.blind_reason
    for minute in range(100, 120, 5):
        alert = nowcast(alert, minute, 0, unsure={"other"})
    assert alert.change == "ended"


def test_gauges_between_nowcasts_break_the_hold():
    alert = nowcast(nowcast(None, 0, 30), 5, 0)
    assert nowcast(gauges_alone(alert, 17, 25), 20, 0).standing


@pytest.mark.parametrize("thresholds_mm", [{"severe": 90}, {"minor": 90}])
def test_an_edited_rule_ends_it_only_after_the_hold(thresholds_mm):
    edited = Rule(window_min=60, thresholds_mm=thresholds_mm)
    alert = nowcast(nowcast(None, 0, 30), 5, 30, rule=edited)
    assert (alert.change, alert.rule) == ("updated", edited)
    assert nowcast(alert, 20, 30, rule=edited).change == "ended"


def test_an_alert_as_released_versions_stored_it_reads_the_same():
    stored = (
        '{"id":"a","version":2,"change":"updated","time":9,"raised_time":8,"status":"Test",'
        '"sender":"me","watch_id":"w","watch_name":"W","place":"p","rule":{"window_min":60,'
        '"thresholds_mm":{"moderate":30.0,"severe":50.0},"rain":"both","statistic":"mean",'
        '"probability":null,"ahead_min":60,"id":"both-mean-60min"},"severity":"severe",'
        '"threshold_mm":50.0,"escalated_version":2,"basis":"gauges","gauge":"g","total_mm":51.5,'
        '"onset_time":7,"peak_time":6,"peak_mm_h":90.0,"nowcast_id":null,"issue_time":null,'
        '"blind_reason":null,"acknowledged":false,"acknowledged_by":null,"witnesses":["g"],'
        '"low_since":{"severe":5}}'
    )
    alert = Alert.model_validate_json(stored)
    assert (alert.rule, alert.witnesses, alert.low_since) == (RULE, ("g",), {"severe": 5})


def test_a_watch_as_released_versions_stored_it_reads_the_same():
    stored = (
        '{"id":"w","name":"W","rules":[{"window_min":60,"thresholds_mm":{"moderate":30.0,'
        '"severe":50.0},"rain":"both","statistic":"mean","probability":null,"ahead_min":60,'
        '"id":"both-mean-60min"}],"gauges":null,"min_known_fraction":1.0,"place":"p"}'
    )
    assert Watch.model_validate_json(stored) == WATCH
