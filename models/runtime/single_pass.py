"""Runs an exported network that has no state, a tile at a time."""

import numpy as np

from models.card import Graph
from models.runtime.session import device_of, open_session
from models.runtime.tiles import tiles
from rainfront.arrays import Floats

TILE_CELLS = 512


class SinglePass:
    def __init__(self, onnx_bytes: bytes, graph: Graph, *, use_gpu: bool) -> None:
        self._graph = graph
        self._session = open_session(onnx_bytes, use_gpu=use_gpu)
        self.device = device_of(self._session)
        self._inputs: int = self._session.get_inputs()[0].shape[1]
        self._outputs: int = self._session.get_outputs()[0].shape[1]

    def run(self, inputs: Floats) -> Floats:
        """(field, row, column) in and (event, row, column) out, the same in tiles as in one."""
        rows, columns = inputs.shape[1:]
        margins = [(0, -side % self._graph.block_cells) for side in (rows, columns)]
        padded = np.pad(inputs.astype(np.float32, copy=False), [(0, 0), *margins], "edge")
        outputs = np.empty((self._outputs, *padded.shape[1:]), np.float32)
        for tile in tiles(padded.shape[1:], TILE_CELLS, self._graph.reach_cells):
            (part,) = self._session.run(None, {"inputs": padded[None, :, *tile.read]})
            outputs[:, *tile.write] = part[0, :, *tile.core]
        return outputs[:, :rows, :columns]

    def try_out(self) -> None:
        self.run(np.zeros((self._inputs, 1, 1), np.float32))
