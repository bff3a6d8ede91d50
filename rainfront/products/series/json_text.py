"""Series as JSON. Most of it is rates and probabilities, whose text is looked up, not printed."""

from functools import cache

import numpy as np
import orjson

from rainfront.arrays import Floats
from rainfront.precision import from_codes, to_codes
from rainfront.products.series.steps import Json


def series_json(reply: Json) -> bytes:
    """Its float32 arrays hold stored rates or whole percents. NaN becomes null."""
    looked_up = {
        name: orjson.Fragment(_array_json(values))
        for name, values in reply.items()
        if isinstance(values, np.ndarray) and values.dtype == np.float32 and values.size
    }
    return orjson.dumps(reply | looked_up, option=orjson.OPT_SERIALIZE_NUMPY)


@cache
def _words() -> np.ndarray:
    """For each code, its number padded with zero bytes to seven, and a comma."""
    rates_mm_h = from_codes(np.arange(2**16, dtype=np.uint16))
    numbers = orjson.dumps(rates_mm_h, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1].split(b",")
    return np.array([number.ljust(7, b"\0") + b"," for number in numbers], "S8")


def _array_json(values: Floats) -> bytes:
    """Of two to four dimensions. Each row is followed by a word of brackets."""
    words = np.empty((*values.shape[:-1], values.shape[-1] + 1), "S8")
    words[..., :-1] = _words().take(to_codes(values), mode="wrap")
    words.view(np.uint8)[..., -9] = 0  # the comma of a row's last number
    for depth in range(1, values.ndim):
        words[(slice(None),) * (values.ndim - depth) + (-1,) * depth] = (
            b"]" * depth + b"," + b"[" * depth
        )
    words.flat[-1] = b"]" * values.ndim
    return b"[" * values.ndim + words.tobytes().translate(None, b"\0")
