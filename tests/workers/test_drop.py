import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import D, at, radar_file, rows
from workers.drop import DropFolder

HEADER = "station,time,lat,lon,rain_mm,period_min\n"


@pytest.fixture
def service(start_sqlite, tmp_path):
    service = start_sqlite()
    service.folder = tmp_path / "drop"
    service.folder.mkdir()
    watcher = DropFolder(service.backend, service.stored, service.folder, 100_000, 1000)

    def watch(seconds):
        for _ in range(seconds):
            watcher.look()
            service.wait(1 / 60)

    def listing():
        return sorted(str(p.relative_to(service.folder)) for p in service.folder.rglob("*.*"))

    service.watch, service.listing = watch, listing
    return service


def test_radar_and_rows_are_ingested_and_moved_to_done(service):
    (service.folder / "scan.nc").write_bytes(radar_file(6))
    (service.folder / "rows.json").write_text(json.dumps(rows(range(7, 13))))
    service.watch(5)
    service.wait(3)
    assert [frame["observed_by"] for frame in service.frames().values()] == ["radar", "gauges"]
    assert service.listing() == ["done/rows.json", "done/scan.nc"]


def test_a_name_that_comes_again_is_ingested_again_and_both_are_kept(service):
    for minute in (6, 12):
        (service.folder / "latest.nc").write_bytes(radar_file(minute))
        service.watch(5)
    assert service.issued() == [6, 12]
    assert service.listing() == ["done/latest.2.nc", "done/latest.nc"]


@pytest.mark.parametrize("pause_s", [10, 60])
def test_a_half_written_file_is_read_once_it_is_whole(service, pause_s):
    body = radar_file(6)
    with (service.folder / "scan.nc").open("wb", buffering=0) as file:
        file.write(body[:3000])
        service.watch(pause_s)
        file.write(body[3000:])
    service.watch(6)
    assert service.issued() == [6]
    assert "done/scan.nc" in service.listing()


def test_half_a_number_is_not_taken_for_the_whole(service):
    with (service.folder / "rows.csv").open("w", buffering=1) as file:
        print(
            f"station,time,lat,lon,period_min,rain_mm\na,{at(6)},26.2,106.2,6,1",
            end="",
            file=file,
            flush=True,
        )
        service.watch(10)
        assert service.frames() == {}
        print("2", file=file)
    service.watch(5)
    assert service.frames()[6]["max_mm_h"] == 120


def test_rows_that_a_paused_writer_adds_are_not_lost(service):
    with (service.folder / "rows.csv").open("w", buffering=1) as file:
        print(f"{HEADER}a,{at(6)},26.2,106.2,1,6", file=file)
        service.watch(10)
        print(f"a,{at(12)},26.2,106.2,1,6", file=file)
    service.watch(6)
    assert list(service.frames()) == [6, 12]


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b"", "empty"), (b"station,wet\na,1\n", "rain_mm"), (b"x" * 100_001, "limit")],
    ids=["empty", "renamed column", "too large"],
)
def test_a_bad_file_is_moved_aside_with_the_reason_and_the_others_load(service, body, cause):
    (service.folder / "bad.csv").write_bytes(body)
    (service.folder / "good.nc").write_bytes(radar_file(6))
    service.watch(33)
    assert service.listing() == ["done/good.nc", "failed/bad.csv", "failed/bad.csv.reason.txt"]
    assert (service.folder / "failed/bad.csv").read_bytes() == body
    assert cause in (service.folder / "failed/bad.csv.reason.txt").read_text()


def test_hidden_files_temporary_files_and_links_are_left_alone(service, tmp_path):
    for name in (".scan.nc", "scan.nc.part", "../elsewhere.nc"):
        (service.folder / name).write_bytes(radar_file(6))
    (service.folder / "link.nc").symlink_to(tmp_path / "elsewhere.nc")
    service.watch(33)
    assert (service.frames(), service.listing()) == ({}, [".scan.nc", "link.nc", "scan.nc.part"])


def test_a_correction_waits_behind_an_original_that_looks_unfinished(service):
    (service.folder / "1.csv").write_text(f"{HEADER}a,{at(6)},26.2,106.2,9,6")
    service.watch(3)
    (service.folder / "2.csv").write_text(f"{HEADER}a,{at(6)},26.2,106.2,0.3,6\n")
    service.watch(33)
    assert service.frames()[6]["max_mm_h"] == 3


def test_processes_that_share_a_folder_send_and_move_each_file_once(start, tmp_path):
    service, folder = start(), tmp_path / "drop"
    folder.mkdir()
    for minute in range(6, 61, 6):
        (folder / f"{minute:02}.nc").write_bytes(radar_file(minute))
    watchers = [DropFolder(service.backend, service.stored, folder, 100_000, 1000) for _ in "1234"]

    def look_together():
        with ThreadPoolExecutor(len(watchers)) as pool:
            list(pool.map(DropFolder.look, watchers))
        service.wall.time += 3

    look_together()
    look_together()
    assert service.get(D)["jobs"]["ingest"] == 10
    service.work()
    look_together()
    assert sorted(path.parent.name for path in folder.rglob("*.nc")) == ["done"] * 10


def test_a_file_that_cannot_be_moved_holds_up_no_other(service, caplog):
    (service.folder / "done").symlink_to("nowhere")
    for minute in (6, 12):
        (service.folder / f"{minute:02}.nc").write_bytes(radar_file(minute))
        service.watch(5)
    assert service.issued() == [6, 12]
    assert caplog.text.count("06.nc is left where it is") == 1
    (service.folder / "done").unlink()
    service.watch(35)
    assert service.listing() == ["done/06.nc", "done/12.nc"]
