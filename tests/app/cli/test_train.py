import json

import numpy as np
import pytest
import xarray as xr

from app.cli import train
from models.card import read_card
from models.training import fitting
from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.frames import Frame
from rainfront.storage import candidates, domains, frames
from rainfront.storage.database import Database
from tests.commands import run_main
from tests.moving_rain import flat_grid
from tests.rain_files import NOON, SITES, gauge_file, radar_file
from tests.training import dying_showers

SHORT = "--steps 2 --batch 2 --crop 8"
TINY = f"--arch convlstm --layers 1 --channels 4 {SHORT}"
SHOWERS = dying_showers(4)
TIMES = NOON + 900 * np.arange(len(SHOWERS))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder with radar.nc; gives its output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "_VALIDATION_BATCHES", 1)
    radar_file(tmp_path / "radar.nc", TIMES, SHOWERS)

    def run(line, status=0):
        output = run_main(line.split(), status, monkeypatch, capsys)
        return output.err if status else output.out

    return run


def test_a_trained_folder_forecasts_resumes_and_is_fine_tuned(run, tmp_path):
    assert "for optical flow" in run(f"train radar.nc {TINY} --out m")
    card = read_card(tmp_path / "m")
    assert card.command == f"rainfront train radar.nc {TINY} --out m"
    run("forecast radar.nc --model m --out f.nc")
    assert xr.load_dataset("f.nc").attrs["model"] == "m"

    assert "not an empty folder" in run(f"train radar.nc {TINY} --out m", 2)
    assert read_card(tmp_path / "m") == card
    assert "after 4 steps" in run(f"train radar.nc {TINY} --steps 4 --out m --resume")

    card = read_card(tmp_path / "m")
    run(f"train radar.nc --from m {SHORT} --out tuned")
    before, after = (
        each.training["validation_loss"] for each in (card, read_card(tmp_path / "tuned"))
    )
    assert (
        after["0"] == [each for each in before.values() if each <= 1.01 * min(before.values())][-1]
    )
    (tmp_path / "m" / "model.onnx").write_bytes(b"junk")
    assert "checksum" in run(f"train radar.nc --from m {SHORT} --out again", 2)


def test_gauges_train_at_several_resolutions_with_validation_of_their_own(run, tmp_path):
    random = np.random.default_rng(0)
    for name, start in (("train.csv", NOON), ("later.csv", NOON + 86_400)):
        times = start + 900 * np.arange(20)
        gauge_file(tmp_path / name, [(s, t, random.integers(3)) for t in times for s in SITES])
    plain = f"--plain --loss rmse --selection pre-p {TINY} --out m"
    run(f"train train.csv --validation later.csv --resolution 4km --resolution 8km {plain}")
    card = read_card(tmp_path / "m")
    assert card.fit.observed_by == ("gauges",)
    assert card.fit.cell_km == pytest.approx((4 / 1.25, 8 * 1.25), rel=0.01)
    assert all("later.csv" in line for line in card.training["validation_data"])


def test_the_shipped_network_gains_channels_and_runs_without_them(run, tmp_path):
    with xr.open_dataset("radar.nc") as file:
        rain = next(each for each in file.data_vars.values() if each.ndim == 3)
        heat = rain.copy(data=280 + SHOWERS).assign_attrs(
            units="K", standard_name="air_temperature"
        )
        file.assign(heat=heat, terrain=heat[0].drop_vars("time")).to_netcdf("rich.nc")
    channels = "--channel clock --channel terrain --channel heat"
    run(f"train rich.nc --from rainfront {channels} {SHORT} --steps 20 --out m")
    found = {each.name: each.mean for each in read_card(tmp_path / "m").view.channels}
    assert found == pytest.approx({"clock": 0, "terrain": 284, "heat": 281}, abs=2)

    rates = []
    for name in ("rich.nc", "radar.nc"):
        run(f"forecast {name} --model m --at 2026-06-06T12:45Z --out f.nc")
        forecast = xr.load_dataset("f.nc")
        assert forecast.attrs["model"] == "m"
        rates.append(forecast.precipitation_rate)
    assert 0 < abs(rates[0] - rates[1]).max() < 0.5 * rates[0].max()


def test_calibration_follows_the_cases_that_it_is_told_to(run, tmp_path):
    radar_file(tmp_path / "light.nc", TIMES + 86_400, SHOWERS / 20)
    highest_mm = []
    for out in ("validation", "training --calibrate-on-training"):
        run(f"train radar.nc --validation light.nc {TINY} --out {out}")
        highest_mm.append(read_card(tmp_path / out.split()[0]).calibration[0].calibrated_mm_h[-1])
    assert highest_mm[0] <= 1 < 5 <= highest_mm[1]


def test_the_services_settled_frames_train(run, tmp_path):
    domain = make_domain("here", grid=flat_grid(16, 16), step_min=15, cadence_min=5)
    (tmp_path / "d.toml").write_text(domain_toml(domain))
    line = f"train --service --config d.toml --data-dir . {TINY} --out m"
    database = Database("sqlite:///rainfront.sqlite")
    database.migrate()
    assert "has never run here" in run(line, 2)
    stored = domains.register(database, domain)
    with database.write() as connection:
        for time, field in zip(TIMES.tolist(), SHOWERS, strict=True):
            for tick in (time, time + 300):
                frames.add(connection, stored.id, Frame(tick, field, "both"), tick)
        frames.settle(connection, stored.id, TIMES[-5])
    database.engine.dispose()
    assert "is now a candidate for here" in run(f"{line} --candidate")
    with database.read() as connection:
        (added,) = candidates.by_name(connection, stored.id).values()
    database.engine.dispose()
    assert added.seen_from_time < TIMES[0]
    assert added.seen_until_time >= TIMES[-5]
    (held_out,) = read_card(tmp_path / "m").training["validation_data"]
    assert "to 2026-06-06T20:45:00Z" in held_out  # two hours before the last settled frame


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("radar.nc", "choose an --arch"),
        ("radar.nc --arch unet", "choose an --arch"),
        ("--arch mim", "either INPUT files or --service"),
        ("missing.nc --arch mim", "no such file"),
        ("radar.nc --arch mim --steps 0", "--steps: "),
        ("radar.nc --arch mim --channels 0", "--channels: "),
        ("radar.nc --arch mim --learning-rate nan", "--learning-rate: "),
        ("radar.nc --arch mim --wet-months 13", "not a list of months"),
        ("radar.nc --arch mim --wet-months 11-2", "no rain is left"),
        ("radar.nc --arch mim --validation radar.nc", "no rain is left"),
        ("radar.nc --arch mim --tip 0.1", "needs a --resolution"),
        ("radar.nc --arch mim --tip 0", "--tip must be"),
        ("radar.nc --arch mim --resume", "no checkpoint"),
        ("radar.nc --from nowhere", "no model"),
        ("radar.nc --from nowhere --layers 2", "leave out --layers"),
        ("dry.nc --arch mim", "nothing to validate on"),
        ("radar.nc --arch mim --channel clock", "is for --arch rainfront"),
        ("radar.nc --arch rainfront --channel wind", "no such gridded variable"),
        ("radar.nc --arch rainfront --plain", "--plain is for the recurrent"),
        ("radar.nc --arch mim --candidate", "needs --service"),
        ("--service --arch mim", "no such file"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, options, message):
    radar_file(tmp_path / "dry.nc", TIMES, 0 * SHOWERS)
    assert message in run(f"train {options} --out m", 2).splitlines()[-1]
    assert not list(tmp_path.glob("m/*"))


def test_without_torch_it_names_the_extra(run, monkeypatch):
    monkeypatch.setattr(train, "find_spec", lambda name: None)
    assert "pip install '.[train]'" in run("train radar.nc --arch mim --out m", 2)


def test_a_checkpoint_without_a_fingerprint_resumes_where_its_weights_fit(run, tmp_path):
    run(f"train radar.nc {TINY} --out m")
    with np.load(path := tmp_path / "m" / "checkpoint.npz") as file:
        arrays = dict(file)
    course = json.loads(str(arrays["course"]))
    course["run"] = course.pop("fingerprint")[:24]  # as release 0.2.0 wrote it
    np.savez(path, **arrays | {"course": json.dumps(course)})
    wider = f"train radar.nc {TINY} --channels 7 --out m --resume"
    assert "other input or settings" in run(wider, 2)
    assert "after 3 steps" in run(f"train radar.nc {TINY} --steps 3 --out m --resume")

    (tmp_path / "radar.nc").rename(tmp_path / "moved.nc")
    assert "after 4 steps" in run(f"train moved.nc {TINY} --steps 4 --out m --resume")
    assert "other input" in run(f"train moved.nc {TINY} --step 30 --out m --resume", 2)
