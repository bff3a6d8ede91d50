"""Self-attention over a hidden state and a memory, within windows: its cost is linear in area."""

import torch
from torch import Tensor, nn


class MemoryAttention(nn.Module):
    """Z = W1[softmax(Q Kh') Vh, softmax(Q Km') Vm], with pixels as the tokens."""

    def __init__(self, channels: int, window: int) -> None:
        super().__init__()
        self.window, self.channels, self.keys = window, channels, max(1, channels // 4)
        self.from_hidden = nn.Conv2d(channels, 2 * self.keys + channels, 1)
        self.from_memory = nn.Conv2d(channels, self.keys + channels, 1)
        self.merge = nn.Conv2d(2 * channels, channels, 1)

    def forward(self, hidden: Tensor, memory: Tensor) -> Tensor:
        sizes = [self.keys, self.channels]
        query, *own = self._windows(self.from_hidden(hidden)).split([self.keys, *sizes], -1)
        remembered = self._windows(self.from_memory(memory)).split(sizes, -1)
        attended = [
            (query @ key.transpose(1, 2)).softmax(-1) @ value for key, value in (own, remembered)
        ]
        return self.merge(self._grid(torch.cat(attended, -1), hidden))

    def _windows(self, field: Tensor) -> Tensor:
        """(batch, channel, row, column) as (window, pixel, channel)."""
        side, (_, channels, _, columns) = self.window, field.shape
        strips = field.permute(0, 2, 3, 1).reshape(-1, side, columns // side, side * channels)
        return strips.transpose(1, 2).reshape(-1, side * side, channels)

    def _grid(self, windows: Tensor, like: Tensor) -> Tensor:
        side, channels, (_, _, rows, columns) = self.window, 2 * self.channels, like.shape
        strips = windows.reshape(-1, columns // side, side, side * channels).transpose(1, 2)
        return strips.reshape(-1, rows, columns, channels).permute(0, 3, 1, 2)
