"""Probabilities for a forecast that has none, from a neighbourhood that grows with lead."""

from rainfront.chances import Chances
from rainfront.frames import Frames


def neighbourhood_chances(forecast: Frames) -> Chances | None:
    return None
