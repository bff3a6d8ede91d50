"""A model's card: what its weights are, what input they fit, and how well they did.

A model folder holds `card.json` and `model.onnx`. Reading a card loads no model.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, JsonValue, PositiveFloat, PositiveInt, ValidationError, model_validator

from models.architectures import Sizes
from rainfront.arrays import Floats
from rainfront.errors import InputError
from rainfront.frames import MAX_RATE_MM_H, Frames, ObservedBy
from rainfront.publishing import published
from rainfront.section import Section, describe_invalid

CARD_FILE = "card.json"
ONNX_FILE = "model.onnx"
# The channel of the time of day and of the year. Any other is a gridded variable.
CLOCK = "clock"


class Normalisation(Section):
    """The network sees rate / scale, or log(1 + rate / scale)."""

    kind: Literal["log", "linear"] = "log"
    scale_mm_h: PositiveFloat = 1

    def to_values(self, rates_mm_h: Floats) -> Floats:
        scaled = np.maximum(rates_mm_h, 0) / np.float32(self.scale_mm_h)
        return np.log1p(scaled) if self.kind == "log" else scaled

    def to_rates(self, values: Floats) -> Floats:
        values = np.clip(values, 0, self.to_values(np.array(MAX_RATE_MM_H, np.float32)))
        return (np.expm1(values) if self.kind == "log" else values) * np.float32(self.scale_mm_h)


class Channel(Section):
    """A further input of a model for one domain, with its mean and spread in training."""

    name: str = Field(min_length=1, max_length=64)
    mean: float = 0
    spread: PositiveFloat = 1


class View(Section):
    """How the network sees the rain. The defaults are the papers' way: the frames as they are."""

    # The network works in the frame that moves with the rain, and corrects optical flow.
    moving: bool = False
    # Finer cells are merged to about this size.
    cell_km: PositiveFloat | None = None
    # The network's own step, over which frames are averaged; the input's where unset.
    step_min: PositiveInt | None = None
    past_steps: int = Field(10, ge=1, le=60)
    normalisation: Normalisation = Normalisation()
    # The network reads `models.outlook`'s fields, and gives probabilities in one pass.
    outlook: bool = False
    channels: tuple[Channel, ...] = ()


class Fit(Section):
    """The input that the weights are good for. Ranges include both ends."""

    observed_by: tuple[ObservedBy, ...] = Field(min_length=1)
    step_min: tuple[PositiveInt, PositiveInt]
    cell_km: tuple[PositiveFloat, PositiveFloat]
    horizon_min: PositiveInt = 120

    def __str__(self) -> str:
        steps, cells = (_span(*each) for each in (self.step_min, self.cell_km))
        return f"{_kinds(self.observed_by)}, steps of {steps} min, cells of {cells} km"

    def objection(self, past: Frames, lead_steps: int) -> str | None:
        """Why the weights do not fit this forecast, if they do not."""
        cell_km = past.grid.cell_side_km
        if past.observed_by not in self.observed_by:
            return f"it is for {_kinds(self.observed_by)}, not {_kinds([past.observed_by])}"
        for what, unit, value, (least, most) in (
            ("steps", "min", past.step_min, self.step_min),
            ("cells", "km", cell_km, self.cell_km),
        ):
            if not least <= value <= most:
                return f"it fits {what} of {_span(least, most)} {unit}, not {value:.3g}"
        if lead_steps * past.step_min > self.horizon_min:
            return f"it forecasts {self.horizon_min} min ahead, not {lead_steps * past.step_min}"
        return None


def _kinds(observed_by: Iterable[str]) -> str:
    return " or ".join("radar with gauges" if each == "both" else each for each in observed_by)


def _span(least: float, most: float) -> str:
    return f"{least:.3g}" if least == most else f"{least:.3g} to {most:.3g}"


class Curve(Section):
    """An intensity calibration for leads up to `until_min`: straight lines from (0, 0) through
    these points, and a constant ratio past the last."""

    until_min: PositiveInt
    raw_mm_h: tuple[PositiveFloat, ...] = Field(min_length=1)
    calibrated_mm_h: tuple[Annotated[float, Field(ge=0)], ...]

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        if len(self.raw_mm_h) != len(self.calibrated_mm_h):
            raise ValueError("needs one calibrated rate for each raw one")
        if (np.diff(self.raw_mm_h) <= 0).any() or (np.diff(self.calibrated_mm_h) < 0).any():
            raise ValueError("rates must rise")
        return self

    def apply(self, rates_mm_h: Floats) -> None:
        """Calibrate in place."""
        wet = rates_mm_h > 0
        raw = rates_mm_h[wet]
        within = np.interp(raw, (0, *self.raw_mm_h), (0, *self.calibrated_mm_h))
        rates_mm_h[wet] = within * np.maximum(raw / self.raw_mm_h[-1], 1)


class Validation(Section):
    """Scores by name, on the same cases. `auto` compares `mean_ets`."""

    cases: int = Field(ge=0)
    network: dict[str, float | None]
    optical_flow: dict[str, float | None]

    @property
    def gain(self) -> float:
        """The network's mean ETS less optical flow's; 0 if either is undefined."""
        own, other = self.network.get("mean_ets"), self.optical_flow.get("mean_ets")
        return 0 if own is None or other is None else own - other


class Graph(Section):
    """What export found out about the ONNX file."""

    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    patch_cells: PositiveInt
    block_cells: PositiveInt
    reach_cells: PositiveInt


class Card(Section):
    format: Literal[1] = 1
    architecture: str = Field(pattern="^[a-z0-9-]{1,40}$")
    sizes: Sizes = Sizes()
    view: View = View()
    fit: Fit
    # In order of lead; the last also serves all later leads.
    calibration: tuple[Curve, ...] = ()
    # For each hour and level of an outlook, the probability from which that much is forecast.
    cutoffs: tuple[tuple[Annotated[float, Field(gt=0, lt=1)], ...], ...] = ()
    command: str = ""
    # The data and the course of training, for people to read.
    training: dict[str, JsonValue] = Field(default_factory=dict)
    validation: Validation | None = None
    graph: Graph | None = None


def read_card(folder: Path) -> Card:
    path = folder / CARD_FILE
    try:
        return Card.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)[:200]}") from None


def write_card(card: Card, folder: Path) -> None:
    """Replace the card in one move, since a worker may be reading it."""
    with published(folder / CARD_FILE) as draft:
        draft.write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")


def read_onnx(folder: Path, card: Card) -> bytes:
    onnx_bytes = (folder / ONNX_FILE).read_bytes()
    if card.graph is None or hashlib.sha256(onnx_bytes).hexdigest() != card.graph.sha256:
        raise ValueError(f"{ONNX_FILE} is corrupt: it does not match its card's checksum")
    return onnx_bytes
