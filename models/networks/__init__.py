"""The networks, in PyTorch. Only training and export import this package.

`build(architecture, **sizes)` gives a `RecurrentStack`, which is called as

    network(past, lead_steps, guide=None, truth=None, feed_truth=None) -> future

- `past` is (batch, time, row, column), oldest first, on a grid of any size.
- `future` is (batch, lead, row, column).
- `guide`, shaped like `future`, is the extrapolation that a network built with `guided=True`
  corrects. Untrained, such a network returns it unchanged.
- For scheduled sampling, `truth` is shaped like `future` and `feed_truth` is boolean
  (batch, lead). Where it is set, the next step reads the true frame in place of the forecast,
  except in cells where the truth is NaN.

`models.recurrent_case` makes all of these from frames, and rain from `future`.

`models.outlook` does the same for `unet.UNet`, the `rainfront` network.
"""

from typing import TypeAlias

from models.architectures import ARCHITECTURES, Sizes
from models.card import Card
from models.networks.stack import RecurrentStack
from models.networks.unet import UNet
from models.outlook.context import context_widths
from models.outlook.evidence import FIELDS
from rainfront.errors import InputError

Network: TypeAlias = RecurrentStack | UNet


def build(architecture: str, *, guided: bool = False, **sizes: int) -> RecurrentStack:
    """An untrained network; `sizes` are the fields of `Sizes`."""
    if architecture not in ARCHITECTURES:
        known = ", ".join(ARCHITECTURES)
        raise InputError(f"no architecture {architecture[:40]!r}; choose from {known}")
    return RecurrentStack(ARCHITECTURES[architecture], Sizes(**sizes), guided=guided)


def build_for(card: Card) -> Network:
    if card.view.outlook:
        return UNet(FIELDS + sum(context_widths(card.view.channels)), card.sizes)
    return build(card.architecture, guided=card.view.moving, **dict(card.sizes))
