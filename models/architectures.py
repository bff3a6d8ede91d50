"""The architectures by name. `models.networks` builds them; this needs no torch."""

from typing import Literal, NamedTuple, TypeAlias

from pydantic import Field

from rainfront.section import Section

CellKind: TypeAlias = Literal["convlstm", "sa-convlstm", "st-lstm", "samm-st", "mim", "samm-mim"]


class Architecture(NamedTuple):
    first_cell: CellKind
    upper_cells: CellKind
    description: str


ARCHITECTURES = {
    "convlstm": Architecture("convlstm", "convlstm", "Convolutional LSTM"),
    "predrnn": Architecture("st-lstm", "st-lstm", "ST-LSTM layers that share a zigzag memory"),
    "mim": Architecture("st-lstm", "mim", "PredRNN with Memory In Memory for its forget gates"),
    "sa-convlstm": Architecture("sa-convlstm", "sa-convlstm", "ConvLSTM with self-attention"),
    "samm-mim": Architecture("st-lstm", "samm-mim", "MIM with a self-attention memory (SAMM)"),
    "samm-predrnn": Architecture("samm-st", "samm-st", "PredRNN with a self-attention memory"),
}
OWN = "rainfront"
DESCRIPTIONS = {
    OWN: "A U-Net that turns several extrapolations into probabilities, and those into rain",
    **{name: each.description for name, each in ARCHITECTURES.items()},
}


class Sizes(Section):
    layers: int = Field(4, ge=1, le=8)
    channels: int = Field(32, ge=1, le=256)
    # Squares of this many cells a side are folded into channels, and become one pixel.
    patch: int = Field(4, ge=1, le=16)
    # Pixels attend to each other within squares of this many a side.
    window: int = Field(4, ge=1, le=16)
