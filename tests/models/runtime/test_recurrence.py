import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from models import export
from models.architectures import ARCHITECTURES
from models.card import ONNX_FILE, read_card
from models.runtime import loading, recurrence, session
from models.runtime.tiles import tiles
from tests.model_folders import MOVING, PLAIN, tiny_network, write_folder

PAST, GUIDE = np.random.default_rng(1).random((2, 4, 59, 83), np.float32)


def load(folder):
    return loading.load(
        recurrence.Recurrence, (folder / ONNX_FILE).read_bytes(), read_card(folder).graph
    )


@pytest.mark.parametrize("view", [PLAIN, MOVING], ids=["plain", "moving"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_onnx_equals_torch_on_an_odd_grid_whole_and_in_tiles(
    architecture, view, tmp_path, monkeypatch
):
    network, guide = tiny_network(architecture, guided=view.moving), GUIDE if view.moving else None
    write_folder(tmp_path, architecture, view, network=network)
    with torch.no_grad():
        expected = network(
            torch.tensor(PAST[None]), 4, torch.tensor(GUIDE[None]) if view.moving else None
        )[0]
    loaded = load(tmp_path)
    np.testing.assert_allclose(loaded.run(PAST, 4, guide), expected, atol=2e-5)

    monkeypatch.setattr(recurrence, "TILE_PATCHES", 10)
    np.testing.assert_allclose(loaded.run(PAST, 4, guide), expected, atol=2e-5)


def test_the_device_is_given_no_more_than_a_tile(tmp_path, monkeypatch):
    write_folder(tmp_path, "convlstm", PLAIN)
    loaded, shapes = load(tmp_path), []
    run = loaded._session.run

    def noting(outputs, feeds):
        shapes.append(feeds["frame"].shape[2:])
        return run(outputs, feeds)

    monkeypatch.setattr(loaded._session, "run", noting)
    monkeypatch.setattr(recurrence, "TILE_PATCHES", 10)
    loaded.run(PAST, 1, None)
    assert np.max(shapes) == 20 + 2 * read_card(tmp_path).graph.reach_cells


@given(st.tuples(st.integers(1, 40), st.integers(1, 40)), st.integers(1, 20), st.integers(0, 9))
def test_the_cores_of_tiles_cover_the_grid_once(shape, side, halo):
    grid = np.arange(1, 1 + np.prod(shape)).reshape(shape)
    rebuilt = np.zeros_like(grid)
    for tile in tiles(shape, side, halo):
        rebuilt[tile.write] += grid[tile.read][tile.core]
    np.testing.assert_array_equal(rebuilt, grid)


def test_an_export_that_differs_from_torch_is_not_written(tmp_path, monkeypatch):
    other = export._step_to_onnx(tiny_network("convlstm", guided=True))
    monkeypatch.setattr(export, "_step_to_onnx", lambda _: other)
    with pytest.raises(ValueError, match="differs from torch"):
        write_folder(tmp_path / "model")
    assert not (tmp_path / "model").exists()


@pytest.mark.skipif(session.may_have_cuda(), reason="CUDA may really work here")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_where_cuda_is_offered_and_does_not_work_the_cpu_runs_and_is_named(tmp_path, monkeypatch):
    write_folder(tmp_path, view=PLAIN)
    expected = load(tmp_path).run(PAST, 2, None)
    monkeypatch.setattr(loading, "may_have_cuda", lambda: True)
    loaded = load(tmp_path)
    assert loaded.device == "cpu"
    np.testing.assert_array_equal(loaded.run(PAST, 2, None), expected)
