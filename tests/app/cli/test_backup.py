import json
import tracemalloc
from pathlib import Path
from zipfile import ZipFile

import pytest
from sqlalchemy import (
    JSON,
    Boolean,
    Double,
    Integer,
    LargeBinary,
    String,
    delete,
    inspect,
    select,
    text,
)

from rainfront.errors import InputError, RainfrontError
from rainfront.storage import backup, jobs, tables
from rainfront.storage.database import Database, upgrade
from rainfront.storage.retention_marks import read_marks
from rainfront.storage.tables import metadata
from tests.harness import NOON, rows

SAMPLES = {
    JSON: {"é": [1, None, "\0"]},
    Boolean: True,
    Double: 0.1 + 0.2,
    Integer: 1,
    LargeBinary: bytes(range(256)),
    String: "贵阳 'a' \\",
}


def quiet(_):
    pass


@pytest.fixture
def opened(request, tmp_path):
    """Gives an empty database of either kind."""
    databases = []

    def opened(kind="sqlite"):
        url = f"sqlite:///{tmp_path}/{len(databases)}.db"
        if kind == "postgres":
            url = request.getfixturevalue("postgres_server").create_database()
        databases.append(Database(url))
        return databases[-1]

    yield opened
    for database in databases:
        database.engine.dispose()


def with_a_row_in_each_table(database):
    database.migrate()
    with database.write() as connection:
        for table in metadata.sorted_tables:
            row = {
                column.name: next(
                    value
                    for kind, value in SAMPLES.items()
                    if isinstance(getattr(column.type, "impl", column.type), kind)
                )
                for column in table.c
                if column is not table.autoincrement_column
            }
            connection.execute(table.insert(), row)
    return database


def add_job(database):
    with database.write() as connection:
        return jobs.add(connection, 1, "ingest", {})


def contents(database):
    with database.read() as connection:
        return {
            name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
        }


def restored(database, path):
    backup.restore(database, path, backup.check(path), quiet)
    return database


def test_every_table_goes_from_sqlite_to_postgres_and_back(opened, tmp_path):
    source = with_a_row_in_each_table(opened())
    kept, deleted = add_job(source), add_job(source)
    with source.write() as connection:
        connection.execute(delete(tables.jobs).where(tables.jobs.c.id == deleted))
    expected = contents(source)
    assert all(expected.values())
    for kind in ("postgres", "sqlite"):
        backup.back_up(source, tmp_path / kind, quiet)
        source = opened(kind)
        source.migrate()  # as the containers do before anything else
        assert contents(restored(source, tmp_path / kind)) == expected
        with source.read() as connection:
            unset = select(tables.jobs.c.id).where(text("result IS NULL"))
            assert connection.scalars(unset).all() == [kept]
    assert add_job(source) == deleted + 1


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_backup_is_of_one_moment_and_holds_up_no_writer(opened, tmp_path, kind):
    source = with_a_row_in_each_table(opened(kind))
    before = contents(source)

    def upload(_):
        with source.write() as connection:
            jobs.add_upload(connection, 1, jobs.UploadLabel(None, None, None), b"meanwhile")

    backup.back_up(source, tmp_path / "backup", upload)
    assert len(contents(source)["uploads"]) > 10
    target = restored(opened(kind), tmp_path / "backup")
    assert contents(target) == before
    assert add_job(target) > 1


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_restore_that_fails_half_way_leaves_nothing(opened, tmp_path, kind):
    manifest = backup.back_up(with_a_row_in_each_table(opened()), tmp_path / "backup", quiet)
    target = opened(kind)
    with pytest.raises(ZeroDivisionError):
        backup.restore(target, tmp_path / "backup", manifest, lambda share: 1 / (share < 0.5))
    assert inspect(target.engine).get_table_names() == []


def test_a_file_with_any_part_cut_off_or_changed_is_refused_or_whole(opened, tmp_path):
    path = tmp_path / "backup"
    backup.back_up(with_a_row_in_each_table(opened()), path, quiet)
    whole = path.read_bytes()

    def members():
        with ZipFile(path) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    expected, refused = members(), 0
    for at in range(0, len(whole), 61):
        path.write_bytes(whole[:at])
        with pytest.raises(InputError, match="cut off"):
            backup.check(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            backup.check(path)
        except InputError:
            refused += 1
        else:  # such as a file's date
            assert members() == expected
    assert refused > 100


def test_memory_does_not_grow_with_the_database(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(backup, "_BYTES_AT_ONCE", 200_000)
    source, target = with_a_row_in_each_table(opened()), opened()
    with source.write() as connection:
        for _ in range(200):
            jobs.add_upload(connection, 1, jobs.UploadLabel(None, None, None), bytes(100_000))
    peaks = []

    def watch(share):
        if not tracemalloc.is_tracing() and share > 0.3:
            tracemalloc.start()
        elif share == 1:
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()

    manifest = backup.back_up(source, tmp_path / "backup", watch)
    backup.restore(target, tmp_path / "backup", manifest, watch)
    assert len(peaks) == 2
    assert 100_000 < min(peaks) <= max(peaks) < 5_000_000


def test_a_released_schema_is_backed_up_untouched_and_restored_as_inherited(opened, tmp_path):
    source = opened()
    with source.write() as connection:
        upgrade(connection, "0001")
        connection.execute(text("CREATE TABLE someone_elses (id INTEGER)"))
        row = {"name": "old", "version": "v", "settings": {}, "data_time": NOON}
        connection.execute(tables.domains.insert().values(**row, clock_set_at=0, clock_confirmed=1))
    manifest = backup.back_up(source, tmp_path / "backup", quiet)
    assert (manifest.revision, manifest.rows) == ("0001", 1)
    assert not inspect(source.engine).has_table("retention_marks")
    with restored(opened(), tmp_path / "backup").read() as connection:
        assert read_marks(connection, 1).inherited_time == NOON


def test_the_first_backup_format_always_restores(opened, tmp_path):
    """As it was released: never edit it."""
    names = "jobs uploads stations gauge_minutes gauge_flags overrides scans open_ticks frames"
    names += " frame_revisions nowcasts nowcast_chunks scores"
    saved = {name: {"columns": [], "rows": 0, "last_id": None} for name in names.split()}
    columns = "id name version settings data_time clock_set_at clock_confirmed wake_at"
    domains = {"columns": columns.split(), "rows": 1, "last_id": None}
    manifest = {"rainfront_backup": 1, "revision": "0001", "tables": saved | {"domains": domains}}
    with ZipFile(tmp_path / "backup", "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        archive.writestr(
            "domains.msgpack",
            bytes.fromhex("9801a36f6c64a176a87b2261223a20317dce6a240bc0cb3fe0000000000000c3c0"),
        )
        for name in saved:
            archive.writestr(f"{name}.msgpack", b"")
    (row,) = contents(restored(opened(), tmp_path / "backup"))["domains"]
    assert row[:8] == (1, "old", "v", {"a": 1}, NOON, 0.5, True, None)


def test_a_backup_from_a_newer_release_is_refused(opened, tmp_path):
    manifest = {"rainfront_backup": 1, "revision": "9999", "tables": {}}
    for newer in (manifest, manifest | {"rainfront_backup": 2}):
        with ZipFile(tmp_path / "backup", "w") as archive:
            archive.writestr("manifest.json", json.dumps(newer))
        with pytest.raises(RainfrontError, match="backup: is from a newer Rainfront"):
            restored(opened(), tmp_path / "backup")


def test_a_restored_service_carries_on_where_the_backup_was_taken(rainfront, start_sqlite):
    Path("old").mkdir()
    settings = {"model": "persistence", "horizon_min": 12}
    old = start_sqlite(database_url="sqlite:///old/rainfront.sqlite", **settings)
    old.send(rows(range(1, 13)))
    old.send(rows(range(13, 19), rain_mm=0.3), work=False)
    assert "rows" in rainfront("backup monday.zip --data-dir old")
    assert "restored" in rainfront("restore monday.zip --data-dir new")
    new = start_sqlite(database_url="sqlite:///new/rainfront.sqlite", **settings)
    assert new.get("nowcasts") == old.get("nowcasts")
    for service in (old, new):
        service.work()
    assert new.issued() == [6, 12, 18]
    assert new.frames() == old.frames()

    assert "exists already" in rainfront("backup monday.zip --data-dir old", 2)
    assert "not empty" in rainfront("restore monday.zip --data-dir new", 2)
    assert new.issued() == [6, 12, 18]
    assert "give the service's --data-dir" in rainfront("backup other.zip --data-dir none", 2)
    assert "cannot write" in rainfront("backup none/other.zip --data-dir old", 2)
    assert "no Rainfront backup" in rainfront("restore old/rainfront.sqlite --data-dir none", 2)
    assert "No such file" in rainfront("restore other.zip --data-dir none", 2)
    assert sorted(path.name for path in Path().iterdir()) == ["monday.zip", "new", "old"]
