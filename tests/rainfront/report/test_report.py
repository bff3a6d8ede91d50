from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from models.run import make_forecast
from rainfront.chances import Chances
from rainfront.errors import InputError
from rainfront.frames import Frames
from rainfront.report import page
from rainfront.report.charts import Charts
from rainfront.report.folder import check_folder, write_folder
from rainfront.verification import Truth, tally_forecast
from tests.evaluating import GRID, evaluated, shower, small_domain, write_radar

NAME = "<script>alert(1)</script>&.nc"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        return [attributes["alt"] for tag, attributes in self.tags if tag == "img"]


@pytest.fixture(scope="module")
def showery(tmp_path_factory):
    fields = {96 * day + n: shower(2 + n, 4 + day) for day in range(5) for n in range(9)}
    path = write_radar(tmp_path_factory.mktemp("radar") / "radar.nc", fields)
    return evaluated(path, small_domain(verify={"hourly_thresholds_mm": [1, 25]}))


@pytest.fixture(scope="module")
def written(showery, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "results"
    write_folder(showery, [NAME], folder)
    return folder


@pytest.fixture
def dry(tmp_path):
    fields = dict.fromkeys(range(12), np.zeros(GRID.shape, np.float32))
    return evaluated(write_radar(tmp_path / "dry.nc", fields), small_domain())


def test_the_page_stands_alone_and_file_names_stay_text(written):
    report = Page((written / "report.html").read_text("utf-8"))
    assert NAME in report.text
    assert not {"script", "link", "iframe"} & {tag for tag, _ in report.tags}
    links = [a[name] for _, a in report.tags for name in ("src", "href") if name in a]
    assert all(link.startswith(("data:image/", "#")) for link in links)
    assert len(report.pictures) == 7


def test_the_page_shows_the_numbers_of_the_tables(written):
    text = Page((written / "report.html").read_text("utf-8")).text
    for score in pd.read_csv(written / "summary.csv").mean_ets:
        assert f"{score:.3f}" in text
    mean = pd.read_csv(written / "differences.csv").iloc[0]
    assert f"{mean.low:+.3f} to {mean.high:+.3f}" in text
    assert "too few rainy days" not in text


def test_the_tables_and_maps_agree(written):
    tables = {path.stem: pd.read_csv(path) for path in written.glob("*.csv")}
    assert set(tables) == {
        "summary",
        "scores",
        "fss",
        "spectra",
        "reliability",
        "differences",
        "mode",
    }
    assert all({"model", "cases"} <= set(table) for table in tables.values())
    persistence, flow = tables["summary"].mean_ets
    assert tables["differences"].difference[0] == pytest.approx(flow - persistence)
    events = xr.load_dataset(written / "ets_map_persistence.nc").events.sum(["lat", "lon"])
    hourly = tables["scores"].query("model == 'persistence' and quantity == 'hourly'")
    assert events.values.ravel().tolist() == hourly.events.tolist()


def test_a_dry_archive_says_that_there_is_nothing_to_measure(dry):
    report = Page(page.report_html(dry, ["dry.nc"]))
    assert "No rain was observed" in report.text
    assert "too few rainy days" in report.text
    assert not report.pictures
    assert not {"nan", "None"} & set(report.text.split())


def test_half_an_hour_of_rain_is_not_called_dry(tmp_path):
    path = write_radar(tmp_path / "radar.nc", {n: shower(n) for n in range(3)})
    report = Page(page.report_html(evaluated(path, small_domain()), []))
    assert "only rates are scored" in report.text
    assert "No rain was observed" not in report.text


def test_the_ets_axis_does_not_magnify_noise():
    row = {"model": "m", "threshold": 1, "events": 5, "rmse": 1, "volume_bias": 1, "coverage": 1}
    rows = [row | {"lead_min": lead, "ets": lead * 1e-16} for lead in (6, 12)]
    low, high = Charts(["m"]).skill_by_lead(rows).axes[0].get_ylim()
    assert low < 0 and high > 1


def test_a_horizon_under_an_hour_is_reported_in_rates(tmp_path):
    path = write_radar(tmp_path / "radar.nc", {n: shower(n) for n in range(5)})
    write_folder(evaluated(path, small_domain(horizon_min=30)), [], tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out" / "summary.csv").unit) == {"mm/h"}
    assert "horizon is under an hour" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_probabilities_get_a_reliability_diagram(dry, tmp_path):
    times = 900 * np.arange(9)
    rain = np.repeat(np.where(np.indices(GRID.shape)[0] < 3, 2, 0)[None], 9, 0).astype(np.float32)
    past, fell = (Frames(GRID, 15, times[s], rain[s], "radar") for s in (np.s_[:1], np.s_[1:]))
    chances = np.full((2, 7, *GRID.shape), 0.65)
    forecast = make_forecast("persistence", past, 8)
    forecast = replace(forecast, chances=Chances(GRID, chances, np.zeros((8, 4, *GRID.shape))))
    tally = tally_forecast(forecast, Truth(fell), dry.domain.verify)
    dry.models["$made_up^"] = replace(dry.models["persistence"], tally=tally)

    curve = Charts(dry.models).reliability(dry.reliability_rows()).axes[0].lines[-1]
    np.testing.assert_allclose(curve.get_xydata(), [[0.65, 0.25]], rtol=1e-6)
    write_folder(dry, [], tmp_path / "out")
    report = Page((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert any("forecast probability" in picture for picture in report.pictures)
    assert set(pd.read_csv(tmp_path / "out" / "reliability.csv").model) == set(dry.models)


def test_a_second_run_replaces_only_the_files_of_the_first(dry, tmp_path):
    out = tmp_path / "out"
    write_folder(dry, ["first.nc"], out)
    for name in ("notes.txt", "mode.csv", "ets_map_june.nc"):
        (out / name).write_text("x")
    check_folder(out, [])
    assert (out / "ets_map_persistence.nc").exists()
    write_folder(replace(dry, models={"flow": dry.models["optical-flow"]}), ["second.nc"], out)
    assert {path.name for path in out.glob("ets_map_*")} == {"ets_map_flow.nc", "ets_map_june.nc"}
    assert ((out / "notes.txt").exists(), (out / "mode.csv").exists()) == (True, False)
    assert "second.nc" in (out / "report.html").read_text("utf-8")
    with pytest.raises(InputError, match="also inputs"):
        check_folder(out, [out / "scores.csv"])


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_a_file_of_the_user_is_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        check_folder(tmp_path, [])


@pytest.mark.parametrize("exists", [False, True])
def test_a_failure_leaves_nothing_behind(dry, tmp_path, monkeypatch, exists):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    if exists:
        write_folder(dry, [], tmp_path / "out")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")}
    monkeypatch.setattr(page, "report_html", full_disk)
    with pytest.raises(InputError, match="No space"):
        write_folder(dry, [], tmp_path / "out")
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.*")} == before
    assert (tmp_path / "out").exists() == exists
