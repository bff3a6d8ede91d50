"""What can be chosen about a training run. The defaults are those that train best."""

import re
from typing import Any, Literal, TypeAlias

from pydantic import Field

from models.architectures import DESCRIPTIONS, OWN, Sizes
from rainfront.errors import InputError
from rainfront.section import Section

CHECKPOINT_FILE = "checkpoint.npz"

Selection: TypeAlias = Literal["hea-p", "pre-p"]
Loss: TypeAlias = Literal["threat", "weighted", "mse", "rmse"]
Scaling: TypeAlias = Literal["log", "max", "none"]


class Design(Section):
    """The network. A run that fine-tunes takes all of this from its starting model."""

    arch: str
    sizes: Sizes
    # The papers' way: frames as they are, and not a correction to optical flow.
    plain: bool = False
    cell_km: float | None = Field(None, gt=0, le=100)
    normalise: Scaling = "log"


class Budget(Section):
    """When to stop. Only this may change when a run is resumed."""

    steps: int = Field(2000, ge=1)
    minutes: float | None = Field(None, gt=0)
    patience: int = Field(8, ge=1)


class Recipe(Section):
    selection: Selection = "hea-p"
    wet_months: tuple[int, ...] = tuple(range(1, 13))
    loss: Loss = "threat"
    batch: int = Field(16, ge=1, le=1024)
    crop: int = Field(32, ge=4, le=1024)
    # Rain is made up to this many times as heavy or as light.
    gain: float = Field(1.35, ge=1, le=10)
    learning_rate: float = Field(2e-3, gt=0, le=1)
    # The share of the run over which scheduled sampling goes from true frames to forecasts.
    sampling: float = Field(0, ge=0, le=1)
    seed: int = Field(0, ge=0, lt=2**32)


def make_design(arch: str | None, *, channels: int = 24, **options: Any) -> Design:
    """`options` are fields of `Sizes` or of `Design`."""
    if arch is None or arch not in DESCRIPTIONS:
        raise InputError(
            f"choose an --arch from {', '.join(DESCRIPTIONS)}, or a model to start --from"
        )
    if arch == OWN and (given := {"patch", "plain", "normalise"} & options.keys()):
        raise InputError(f"--{min(given)} is for the recurrent networks, not for {OWN}")
    sizes = {name: options.pop(name) for name in Sizes.model_fields if name in options}
    return Design(arch=arch, sizes=Sizes(channels=channels, **sizes), **options)


def parse_months(text: str) -> tuple[int, ...]:
    """Read months and ranges of them, which may run through the new year.

    >>> parse_months("7,11-2")
    (1, 2, 7, 11, 12)
    """
    months: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"(1[0-2]|0?[1-9])(?:-(1[0-2]|0?[1-9]))?", part.strip())
        if not match:
            raise InputError(f"{text[:40]!r} is not a list of months such as 5-9 or 1,7-9")
        first, last = int(match[1]), int(match[2] or match[1])
        months |= {(first - 1 + n) % 12 + 1 for n in range((last - first) % 12 + 1)}
    return tuple(sorted(months))
