"""Runs an exported step again and again, as `RecurrentStack.forward` does in torch."""

import math
from collections.abc import Callable

import numpy as np
from onnxruntime import OrtValue

from models.card import Graph
from models.runtime.session import device_of, open_session
from models.runtime.tiles import tiles
from rainfront.arrays import Floats

# A grid with more patches than a square of this side is run in tiles.
TILE_PATCHES = 192

# Takes the frame, and the guide if there is one; returns the next frame, and keeps the states.
_Step = Callable[[list[Floats]], Floats]


class Recurrence:
    def __init__(self, onnx_bytes: bytes, graph: Graph, *, use_gpu: bool) -> None:
        self._graph = graph
        self._session = open_session(onnx_bytes, use_gpu=use_gpu)
        self.device = device_of(self._session)
        inputs = self._session.get_inputs()
        self._inputs = [each.name for each in inputs]
        self.guided = "guide" in self._inputs
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._state_channels = [each.shape[1] for each in inputs if each.name.startswith("state")]

    def run(self, past: Floats, lead_steps: int, guide: Floats | None) -> Floats:
        """(time, row, column) in and (lead, row, column) out."""
        rows, columns = past.shape[1:]
        frames = self._padded(past)
        guides = [[]] * lead_steps if guide is None else [[each] for each in self._padded(guide)]
        patches = tuple(side // self._graph.patch_cells for side in frames.shape[-2:])
        states: list[Floats] = [
            np.zeros((1, channels, *patches), np.float32) for channels in self._state_channels
        ]
        step = self._whole(states) if math.prod(patches) <= TILE_PATCHES**2 else self._tiled(states)
        for frame in frames[:-1]:
            step([frame, *guides[0]])
        frame, future = frames[-1], np.empty((lead_steps, rows, columns), np.float32)
        for lead in range(lead_steps):
            frame = step([frame, *guides[lead]])
            future[lead] = frame[0, 0, :rows, :columns]
        return future

    def try_out(self) -> None:
        frame = np.zeros((1, 1, 1), np.float32)
        self.run(frame, 1, frame if self.guided else None)

    def _padded(self, frames: Floats) -> Floats:
        margins = [(0, -side % self._graph.block_cells) for side in frames.shape[1:]]
        return np.pad(frames.astype(np.float32, copy=False), [(0, 0), *margins])[:, None, None]

    def _whole(self, initial: list[Floats]) -> _Step:
        """The states stay on the device, and only frames cross over."""
        states = [OrtValue.ortvalue_from_numpy(each, self.device) for each in initial]

        def step(frames: list[Floats]) -> Floats:
            binding = self._session.io_binding()
            values = [OrtValue.ortvalue_from_numpy(each, self.device) for each in frames] + states
            for name, value in zip(self._inputs, values, strict=True):
                binding.bind_ortvalue_input(name, value)
            for name in self._outputs:
                binding.bind_output(name, self.device)
            self._session.run_with_iobinding(binding)
            frame, *states[:] = binding.get_outputs()
            return np.array(frame.numpy())

        return step

    def _tiled(self, states: list[Floats]) -> _Step:
        """The device holds one tile at a time, and the host the states.

        Tiles are cut afresh at each step, with a halo as wide as one step can reach, so the result
        is that of a whole run. A halo for all steps at once would be wider than the tile.
        """
        block, patch = self._graph.block_cells, self._graph.patch_cells
        side, halo = (
            math.ceil(cells / block) * block
            for cells in (TILE_PATCHES * patch, self._graph.reach_cells)
        )
        patches = states[0].shape[2:]
        frame_tiles = tiles(tuple(each * patch for each in patches), side, halo)
        state_tiles = tiles(patches, side // patch, halo // patch)

        def step(frames: list[Floats]) -> Floats:
            results = [np.empty_like(each) for each in (frames[0], *states)]
            for of_frame, of_state in zip(frame_tiles, state_tiles, strict=True):
                parts = [each[:, :, *of_frame.read] for each in frames]
                parts += [each[:, :, *of_state.read] for each in states]
                outputs = self._session.run(None, dict(zip(self._inputs, parts, strict=True)))
                places = [of_frame] + [of_state] * len(states)
                for result, output, tile in zip(results, outputs, places, strict=True):
                    result[:, :, *tile.write] = output[:, :, *tile.core]
            frame, *states[:] = results
            return frame

        return step
