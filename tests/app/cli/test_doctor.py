import shutil

import pytest
from sqlalchemy import text

from app.doctor import checks
from models.catalog import shipped
from rainfront.config import domain_toml
from rainfront.storage.database import Database
from rainfront.storage.jobs import KINDS
from tests.commands import run_main
from tests.harness import GRID, InlineChild
from tests.servers import free_port
from workers.backend import connect_redis
from workers.queue import RedisQueue


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    """Gives each part's line, without the part's name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checks, "Child", InlineChild)
    monkeypatch.setattr(checks, "_LOW_DISK_BYTES", 0)

    def doctor(status=0, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"RAINFRONT_{name.upper()}", str(value))
            out = run_main(["doctor"], status, patch, capsys).out
        lines = [line.split(maxsplit=2) for line in out.splitlines()]
        found = {part: f"{verdict} {rest}" for verdict, part, rest in lines}
        assert list(found) == ["configuration", "database", "access", "redis", "models", "gpu"]
        return found

    return doctor


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_new_installation_is_well_and_stays_untouched(doctor, tmp_path):
    assert not [line for line in doctor().values() if not line.startswith(("ok", "warn there"))]
    assert files(tmp_path) == {}


@pytest.mark.parametrize(
    ("revision", "status", "says"),
    [(None, 0, "up to date"), ("0001", 0, "rainfront migrate"), ("9999", 1, "newer Rainfront")],
)
def test_the_schema_is_judged_but_not_migrated(doctor, tmp_path, revision, status, says):
    database = Database(f"sqlite:///{tmp_path}/rainfront.sqlite")
    database.migrate()
    if revision:
        with database.write() as connection:
            connection.execute(text(f"UPDATE alembic_version SET version_num = '{revision}'"))
    database.engine.dispose()
    before = files(tmp_path)
    assert says in doctor(status, data_dir=tmp_path)["database"]
    assert files(tmp_path) == before


def test_frames_that_the_configuration_hides_are_a_warning(doctor, start_sqlite, tmp_path):
    url, config = f"sqlite:///{tmp_path}/rainfront.sqlite", tmp_path / "domains.toml"
    service = start_sqlite(database_url=url, model="persistence")
    service.send_radar(6)
    assert "other domains (test); check --config" in doctor(data_dir=tmp_path)["database"]
    for change, says in (
        ({}, "ok"),
        ({"grid": GRID.model_copy(update={"columns": 31})}, "warn domain test starts empty"),
    ):
        config.write_text(domain_toml(service.domain.model_copy(update=change)))
        assert doctor(data_dir=tmp_path, config=config)["database"].startswith(says)


def test_every_fault_is_reported_at_once_with_its_fix_and_no_password(doctor):
    address = f"hunter2@127.0.0.1:{free_port()}"
    found = doctor(
        1,
        config="absent.toml",
        database_url=f"postgresql://rain:{address}/rain",
        redis_url=f"redis://:{address}/0",
    )
    assert found["configuration"].startswith("FAIL absent.toml")
    assert found["database"].startswith("FAIL") and "RAINFRONT_DATABASE_URL" in found["database"]
    assert found["redis"].startswith("FAIL") and "RAINFRONT_REDIS_URL" in found["redis"]
    assert found["models"].startswith("ok")
    assert "hunter2" not in str(found)


def test_real_servers_are_well_once_the_workers_run(doctor, postgres_url, redis_url):
    urls = {"database_url": postgres_url, "redis_url": redis_url}
    assert "`rainfront worker verify`" in doctor(**urls)["redis"]
    with connect_redis(redis_url) as redis:
        for kind in KINDS:
            RedisQueue(redis).announce(kind)
    found = doctor(**urls)
    assert found["redis"].startswith("ok") and "no schema yet" in found["database"]


def test_mistakes_in_the_settings_are_named(doctor, tmp_path):
    assert "did you mean RAINFRONT_REDIS_URL" in doctor(redis_uri="x")["configuration"]
    assert "no path" in doctor(1, cors_origins="https://example.org/map")["configuration"]
    assert "needs an API key" in doctor(1, host="0.0.0.0")["access"]
    config = tmp_path / "domains.toml"
    config.write_text('[domains.a]\npreset = "guizhou"\nalerts.watches_file = "lost.geojson"\n')
    assert "lost.geojson" in doctor(1, config=config)["configuration"]
    section = 'sources.g = {kind = "stations", station_table = "sites.csv"}'
    config.write_text(f'[domains.a]\npreset = "guizhou"\n{section}\n')
    assert "source g: station_table sites.csv" in doctor(1, config=config)["configuration"]
    (tmp_path / "sites.csv").write_text("station,lat,lon\n007,26.5,106.7\n")
    assert doctor(config=config)["configuration"].startswith("ok")
    (tmp_path / "rainfront.sqlite").write_text("not a database, but long enough to be read as one")
    assert "restore a backup" in doctor(1, data_dir=tmp_path)["database"]


def test_a_damaged_model_folder_fails(doctor, tmp_path):
    shutil.copytree(shipped()[0].folder, tmp_path / "mine")
    config = tmp_path / "domains.toml"
    config.write_text('[domains.a]\npreset = "guizhou"\nmodel = "./mine"\n')
    assert doctor(config=config)["models"].startswith("ok")
    (tmp_path / "mine" / "model.onnx").write_bytes(b"cut short")
    line = doctor(1, config=config)["models"]
    assert line.startswith("FAIL") and "mine" in line and "train it again" in line


def test_a_gpu_that_lies_idle_is_a_warning():
    verdicts = [
        checks.gpu_finding([device], has_driver=has_driver).verdict
        for device, has_driver in (("cuda", True), ("cpu", True), ("cpu", False))
    ]
    assert verdicts == ["ok", "warn", "ok"]
