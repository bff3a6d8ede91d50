"""The route for the colours of the tiles."""

from itertools import pairwise

from fastapi import APIRouter
from pydantic import BaseModel, Field

from rainfront.products import colours
from rainfront.products.layers import LAYERS, Layer, LayerName

router = APIRouter(prefix="/v1", tags=["maps"])


class ColourClass(BaseModel):
    start: float = Field(serialization_alias="from", examples=[0.1])
    to: float | None = Field(description="Not included; null for the last class", examples=[1])
    colour: str = Field(examples=["#d9efb3"])


class Legend(BaseModel):
    title: str = Field(examples=["Rain rate"])
    unit: str = Field(description="`1` for a probability from 0 to 1", examples=["mm/h"])
    classes: list[ColourClass]
    below: str = Field(description="What a clear pixel means", examples=["dry"])
    thresholds: list[float] = Field(description="Those stored; others are interpolated")
    threshold_unit: str | None


class UnknownLook(BaseModel):
    colour: str = Field(examples=["#e2e2e2"])
    hatch_colour: str = Field(examples=["#8c8c8c"])


class Legends(BaseModel):
    layers: dict[LayerName, Legend]
    unknown: UnknownLook


@router.get("/legends")
async def get_legends() -> Legends:
    """The colours of each layer's tiles."""
    return Legends(
        layers={name: _legend(layer) for name, layer in LAYERS.items()},
        unknown=UnknownLook(colour=colours.UNKNOWN_COLOUR, hatch_colour=colours.HATCH_COLOUR),
    )


def _legend(layer: Layer) -> Legend:
    spans = pairwise((*layer.scale.levels, None))
    classes = [
        {"start": start, "to": to, "colour": colour}
        for (start, to), colour in zip(spans, layer.scale.colours, strict=True)
    ]
    return Legend.model_validate(vars(layer) | {"classes": classes})
