"""Why a gauge's minute is not believed."""

from enum import IntEnum


class Flag(IntEnum):
    """The numbers are stored, so they never change."""

    OK = 0
    BLOCKED = 1
    OUT_OF_RANGE = 2
    SPIKE = 3
    STUCK = 4
    FALSE_RAIN = 5
    FALSE_ZERO = 6

    @property
    def sentence(self) -> str:
        return _SENTENCES[self]


_SENTENCES = {
    Flag.OK: "No check found a fault.",
    Flag.BLOCKED: "An operator has blocked this gauge.",
    Flag.OUT_OF_RANGE: "The amount is negative or more than any rain.",
    Flag.SPIKE: "The amount is too much for one reading, as after a counter reset.",
    Flag.STUCK: "The gauge keeps repeating one amount, and the rain around it does not.",
    Flag.FALSE_RAIN: "The gauge has reported rain for hours while its surroundings stayed dry.",
    Flag.FALSE_ZERO: "The gauge stays dry while it rains around it; its funnel may be clogged.",
}
