"""The one recurrent stack, which every architecture fills with its own cells."""

from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.architectures import Architecture, Sizes
from models.networks.cells import Gates, make_cell


class RecurrentStack(nn.Module):
    def __init__(self, architecture: Architecture, sizes: Sizes, *, guided: bool) -> None:
        super().__init__()
        self.sizes, self.guided = sizes, guided
        channels, cells_per_patch = sizes.channels, sizes.patch**2
        first_inputs = cells_per_patch * (2 if guided else 1)
        cells = [make_cell(architecture.first_cell, first_inputs, channels, sizes.window)]
        for _ in range(sizes.layers - 1):
            cells.append(make_cell(architecture.upper_cells, channels, channels, sizes.window))
        self.cells = nn.ModuleList(cells)
        self.head = nn.Conv2d(channels, cells_per_patch, 1)
        self._initialise()

        self._states_per_cell = [len(cell.state_channels) for cell in cells]
        self.state_channels = [each for cell in cells for each in cell.state_channels]
        self.state_channels += [channels] * cells[0].has_zigzag
        attending = sum(cell.attends for cell in cells)
        # A step takes grids whose sides are multiples of this many cells.
        self.block_cells = sizes.patch * (sizes.window if attending else 1)
        # In one step, nothing further off than this can affect a cell.
        convolutions = sum(
            each.kernel_size[0] // 2 for each in self.modules() if isinstance(each, Gates)
        )
        self.reach_cells = sizes.patch * (convolutions + attending * (sizes.window - 1))

    def forward(
        self,
        past: Tensor,
        lead_steps: int,
        guide: Tensor | None = None,
        truth: Tensor | None = None,
        feed_truth: Tensor | None = None,
    ) -> Tensor:
        """See the package's docstring."""
        if (guide is not None) != self.guided:
            raise ValueError("a guide is for guided networks, and they need one")
        rows, columns = past.shape[-2:]
        frames = self._padded(past).split(1, 1)
        guides = [None] * lead_steps if guide is None else self._padded(guide).split(1, 1)
        states = self.initial_states(frames[0])
        for frame in frames[:-1]:
            _, states = self.step(frame, guides[0], states)

        frame, future = frames[-1], []
        for lead in range(lead_steps):
            frame, states = self.step(frame, guides[lead], states)
            future.append(frame)
            if truth is not None and feed_truth is not None:
                true = self._padded(truth[:, lead : lead + 1], torch.nan)
                fed = feed_truth[:, lead, None, None, None] & ~true.isnan()
                frame = torch.where(fed, true, frame)
        return torch.cat(future, 1)[..., :rows, :columns]

    def initial_states(self, frame: Tensor) -> list[Tensor]:
        batch, _, rows, columns = frame.shape
        device, patch = frame.device.type, self.sizes.patch
        # States in float32 would turn every gate back to float32 under mixed precision.
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        return [
            frame.new_zeros(batch, rows // patch, columns // patch, channels, dtype=dtype).permute(
                0, 3, 1, 2
            )  # channels last, which convolves fastest
            for channels in self.state_channels
        ]

    def step(
        self, frame: Tensor, guide: Tensor | None, states: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """From a (batch, 1, row, column) frame to the next one, and the new states."""
        x = frame if guide is None else torch.cat([frame, guide], 1)
        x = functional.pixel_unshuffle(x, self.sizes.patch)
        x = x.to(states[0].dtype).contiguous(memory_format=torch.channels_last)
        old, new = iter(states), []
        zigzag = states[sum(self._states_per_cell) :]
        for cell, count in zip(self.cells, self._states_per_cell, strict=True):
            x, own, zigzag = cell(x, list(islice(old, count)), zigzag)
            new += own
        output = functional.pixel_shuffle(self.head(x), self.sizes.patch).to(frame.dtype)
        return output if guide is None else guide + output, new + zigzag

    def _padded(self, frames: Tensor, value: float = 0) -> Tensor:
        rows, columns = (-side % self.block_cells for side in frames.shape[-2:])
        return functional.pad(frames, (0, columns, 0, rows), value=value)

    def _initialise(self) -> None:
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                # Gates halve a signal twice per layer; with less gain, little reaches the head.
                gain = 2.0 if isinstance(module, Gates) else 1.0
                nn.init.normal_(module.weight, std=gain * module.weight[0].numel() ** -0.5)
                nn.init.zeros_(module.bias)
        if self.guided:
            nn.init.zeros_(self.head.weight)
