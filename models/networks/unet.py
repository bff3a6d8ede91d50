"""The `rainfront` network: a U-Net from fields of evidence to the logits of rain events."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.architectures import Sizes
from models.outlook.events import LADDERS

_FIRST_LOGIT = -1.5
_INPUT_SCALE = 0.5
_DROPOUT = 0.1


class UNet(nn.Module):
    """(batch, input, row, column) to (batch, event, row, column), on grids of whole blocks."""

    def __init__(self, inputs: int, sizes: Sizes) -> None:
        super().__init__()
        self.inputs, self.sizes = inputs, sizes
        widths = [round(sizes.channels * 1.45**level / 8) * 8 or 8 for level in range(sizes.layers)]
        pairs = list(pairwise(widths))
        self.entry = nn.Conv2d(inputs, widths[0], 1)
        self.first = _Residual(widths[0], depth=1)
        self.downs = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairs)
        self.encoders = nn.ModuleList(_Residual(coarse, depth=2) for _, coarse in pairs)
        self.ups = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairs)
        self.decoders = nn.ModuleList(_Residual(fine, depth=1) for fine, _ in pairs)
        self.head = nn.Conv2d(widths[0], sum(map(len, LADDERS)), 1)
        self.block_cells = 2 ** len(pairs)
        # Each level reaches 5 of its own cells: 3 by convolution, and 2 on the way down and up.
        self.reach_cells = 5 * 2 * self.block_cells

    def forward(self, x: Tensor) -> Tensor:
        """The raw outputs; `logits` makes sense of them."""
        x = (x * _INPUT_SCALE).contiguous(memory_format=torch.channels_last)
        x, skips = self.first(self.entry(x)), []
        for down, encoder in zip(self.downs, self.encoders, strict=True):
            skips.append(x)
            x = encoder(down(x.relu()))
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = up(functional.dropout2d(x.relu(), _DROPOUT, self.training))
            x = decoder(skips.pop() + functional.interpolate(x, scale_factor=2, mode="bilinear"))
        return self.head(x.relu())


def logits(raw: Tensor) -> Tensor:
    """Each ladder starts from a logit and only goes down, so more rain is never more likely."""
    firsts = raw.new_tensor([rung == 0 for each in LADDERS for rung in range(len(each))]).bool()
    sums = torch.block_diag(*(torch.ones(len(each), len(each)).tril() for each in LADDERS))
    rungs = torch.where(firsts[:, None, None], raw + _FIRST_LOGIT, -functional.softplus(raw))
    return functional.conv2d(rungs, sums.to(raw)[:, :, None, None])


class _Residual(nn.Module):
    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, channels, 3, padding=1) for _ in range(depth)
        )

    def forward(self, x: Tensor) -> Tensor:
        change = x
        for layer in self.layers:
            change = layer(change.relu())
        return x + change
