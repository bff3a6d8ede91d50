"""Recurrent cells. All state is passed in and out, and no weight belongs to a place on the grid.

Gates that read the same inputs share one convolution. Those that read a cell state just made, or
the result of attention, are 1 x 1; all others are 3 x 3.
"""

import torch
from torch import Tensor, nn

from models.architectures import CellKind
from models.networks.attention import MemoryAttention

# Added to the forget gates of the spatiotemporal cells, so that they start by remembering.
FORGET_BIAS = 1.0

Stepped = tuple[Tensor, list[Tensor], list[Tensor]]


class Gates(nn.Conv2d):
    """One convolution over joined inputs, split into `count` gates."""

    def __init__(self, inputs: int, channels: int, count: int, kernel: int = 3) -> None:
        super().__init__(inputs, count * channels, kernel, padding=kernel // 2)
        self.channels = channels

    def of(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self(torch.cat(inputs, 1)).split(self.channels, 1)


class Lstm(nn.Module):
    """The ConvLSTM equations, with one peephole weight for each gate and channel."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.gates = Gates(inputs + channels, channels, 4)
        self.peepholes = nn.Parameter(torch.zeros(3, channels, 1, 1))

    def forward(self, x: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        i, f, g, o = self.gates.of(x, hidden)
        peep_i, peep_f, peep_o = self.peepholes.to(i.dtype).unbind()
        cell = (f + peep_f * cell).sigmoid() * cell + (i + peep_i * cell).sigmoid() * g.tanh()
        return (o + peep_o * cell).sigmoid() * cell.tanh(), cell


class Cell(nn.Module):
    """Called with (input, own states, zigzag memory); returns those three for what follows.

    The zigzag memory is a list, which is empty for cells that have none.
    """

    state_channels: list[int]
    has_zigzag = False
    attends = False


class ConvLstmCell(Cell):
    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.lstm = Lstm(inputs, channels)
        self.state_channels = [channels] * 2

    def forward(self, x: Tensor, states: list[Tensor], zigzag: list[Tensor]) -> Stepped:
        hidden, cell = self.lstm(x, *states)
        return hidden, [hidden, cell], zigzag


class SaConvLstmCell(Cell):
    attends = True

    def __init__(self, inputs: int, channels: int, window: int) -> None:
        super().__init__()
        self.lstm = Lstm(inputs, channels)
        self.attention = MemoryAttention(channels, window)
        self.gates = Gates(2 * channels, channels, 3, kernel=1)
        self.state_channels = [channels] * 3

    def forward(self, x: Tensor, states: list[Tensor], zigzag: list[Tensor]) -> Stepped:
        hidden, cell, memory = states
        hidden, cell = self.lstm(x, hidden, cell)
        i, g, o = self.gates.of(self.attention(hidden, memory), hidden)
        memory = memory + i.sigmoid() * (g.tanh() - memory)
        hidden = o.sigmoid() * memory
        return hidden, [hidden, cell, memory], zigzag


class MemoryInMemory(nn.Module):
    """What MIM keeps of the cell state: one LSTM follows the input's changes, and feeds another."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__()
        self.non_stationary = Lstm(inputs, channels)
        self.stationary = Lstm(channels, channels)
        self.state_channels = [inputs, 1, channels, channels, channels]

    def forward(self, x: Tensor, cell: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        last_x, started, d, n, s = states
        # The first step has no change to follow.
        d, n = (started * each for each in self.non_stationary(x - last_x, d, n))
        kept, s = self.stationary(d, cell, s)
        return kept, [x, torch.ones_like(started), d, n, s]


class SpatioTemporalCell(Cell):
    """PredRNN's ST-LSTM, of which two parts can be replaced.

    With `mim`, Memory In Memory stands for the forget gate. With a `window`, the self-attention
    memory (SAMM) updates the zigzag memory. SAMM is reconstructed from its paper's prose.
    """

    has_zigzag = True

    def __init__(self, inputs: int, channels: int, *, mim: bool, window: int | None) -> None:
        super().__init__()
        self.attends = window is not None
        self.cell_gates = Gates(inputs + channels, channels, 3 if mim else 4)
        self.mim = MemoryInMemory(inputs, channels) if mim else None
        if window is None:
            self.memory_gates = Gates(inputs + channels, channels, 3)
        else:
            self.cell_to_hidden = nn.Conv2d(channels, channels, 1)
            self.attention = MemoryAttention(channels, window)
            self.memory_gates = Gates(2 * channels, channels, 4, kernel=1)
        self.output_gates = Gates(2 * channels, channels, 2, kernel=1)
        self.state_channels = [channels] * 2 + (self.mim.state_channels if self.mim else [])

    def forward(self, x: Tensor, states: list[Tensor], zigzag: list[Tensor]) -> Stepped:
        (hidden, cell, *inner), (memory,) = states, zigzag
        i, g, o, *forget = self.cell_gates.of(x, hidden)
        if self.mim:
            kept, inner = self.mim(x, cell, inner)
        else:
            kept = (forget[0] + FORGET_BIAS).sigmoid() * cell
        cell = kept + i.sigmoid() * g.tanh()

        if self.attends:
            hidden = (o + self.cell_to_hidden(cell)).sigmoid() * cell.tanh()
            i, g, f, o = self.memory_gates.of(self.attention(hidden, memory), hidden)
        else:
            i, g, f = self.memory_gates.of(x, memory)
        memory = (f + FORGET_BIAS).sigmoid() * memory + i.sigmoid() * g.tanh()

        o_of_states, merged = self.output_gates.of(cell, memory)
        hidden = (o + o_of_states).sigmoid() * merged.tanh()
        return hidden, [hidden, cell, *inner], [memory]


def make_cell(kind: CellKind, inputs: int, channels: int, window: int) -> Cell:
    if kind == "convlstm":
        return ConvLstmCell(inputs, channels)
    if kind == "sa-convlstm":
        return SaConvLstmCell(inputs, channels, window)
    return SpatioTemporalCell(
        inputs, channels, mim=kind.endswith("mim"), window=window if "samm" in kind else None
    )
