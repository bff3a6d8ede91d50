import json
import os
import runpy
import subprocess
import sys

import pandas as pd
import pytest
import xarray as xr
from PIL import Image
from typer.testing import CliRunner

from app.cli.main import cli
from rainfront.config import domain_toml
from rainfront.errors import InputError
from tests.evaluating import shower, small_domain, write_gauges, write_radar
from tests.support import COMMAND, real_data


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def radar(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_radar(tmp_path / "radar.nc", {n: 0 * shower(n) for n in range(13)})


@pytest.mark.parametrize(
    ("options", "cases"),
    [
        ([], 12),
        (["--every", 60], 3),
        (["--start", "2024-06-01T00:30Z", "--end", "2024-06-01T09:00+08:00"], 3),
    ],
)
def test_options_choose_the_issue_times(radar, options, cases):
    lines = run(
        "evaluate", radar, "--model", "optical-flow", "--out", "out", *options
    ).stdout.splitlines()
    assert [line.split()[:4] for line in lines[1:3]] == [
        ["grid", model, str(cases), "-"] for model in ("persistence", "optical-flow")
    ]
    assert set(pd.read_csv("out/scores.csv").cases) == {cases}


@pytest.mark.parametrize(("scans", "said"), [(5, "only 1 of the 4 cases"), (13, "")])
def test_a_summary_that_rests_on_few_of_the_cases_says_so(tmp_path, scans, said):
    path = write_radar(tmp_path / "radar.nc", {n: shower(n) for n in range(scans)})
    told = run("evaluate", path, "--model", "persistence", "--out", tmp_path / "out").stderr
    assert said in told and ("whole observed hour" in told) == bool(said)


def test_gauges_are_scored_against_both_truths_at_the_domains_cadence(tmp_path):
    path = write_gauges(tmp_path / "gauges.csv", [[0, 0, 0]] * 24, period_min=5)
    config = tmp_path / "domain.toml"
    config.write_text(domain_toml(small_domain(cadence_min=5, gauges={"period_min": 5})))
    run("evaluate", path, "--config", config, "--model", "optical-flow", "--out", tmp_path / "out")
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert summary.truth.tolist() == ["grid", "grid", "gauges", "gauges"]
    assert set(summary.cases) == {19}  # every 5 minutes from 00:15 to 01:45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "magic"], "no model 'magic'"),
        (["--every", 0], "--every must"),
        (["--every", 5, "--times", "t.txt"], "not both"),
        (["--start", "soon"], "not an ISO 8601"),
        (["--start", "2030-01-01"], "no issue time lies between"),
        (["--out", "radar.nc"], "is not a folder"),
        (["--out", "no/such"], "there is no folder"),
    ],
)
def test_bad_options_are_named_and_write_nothing(radar, options, message):
    with pytest.raises(InputError, match=message):
        run("evaluate", radar, "--out", "out", *options)
    assert list(radar.parent.iterdir()) == [radar]


@pytest.mark.parametrize(("name", "frames"), [("f.PNG", 1), ("f.gif", 8)])
def test_forecast_draws_pictures(radar, name, frames):
    run("forecast", radar, "--out", name)
    with Image.open(name) as picture:
        assert (picture.format, picture.n_frames) == (name[2:].upper(), frames)


def test_mean_ets_agrees_with_the_referee(tmp_path):
    script, path = real_data("../referee.py"), real_data("radar/validation/gothenburg_20150722.nc")
    rain = xr.load_dataset(path).precipitation_rate
    chosen = runpy.run_path(str(script))["issue_indices"](rain, 20)
    times = tmp_path / "times.txt"
    times.write_text("".join(f"{t}Z\n" for t in rain.time.values[chosen].astype("datetime64[s]")))
    run("evaluate", path, "--times", times, "--out", tmp_path / "out")
    scores = pd.read_csv(tmp_path / "out" / "scores.csv")
    ours = scores.query("quantity == 'hourly' and threshold <= 15 and events > 0")

    refereed = subprocess.run(
        [sys.executable, script, path, "--model", "optical-flow", "--most", "20"],
        env=os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
        check=True,
    )
    theirs = json.loads(refereed.stdout.splitlines()[-1])["grid"]
    assert set(ours.cases) == {len(chosen)}
    for model in ("persistence", "optical-flow"):
        mean_ets = ours[ours.model == model].ets.mean()
        assert mean_ets == pytest.approx(theirs[model]["mean_ets"], abs=5e-4)
        assert mean_ets > 0.05
