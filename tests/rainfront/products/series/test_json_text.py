import numpy as np
import orjson
import pytest

from rainfront.chances import from_percent
from rainfront.precision import rounded
from rainfront.products.series.json_text import series_json

EVERY_RATE = rounded(np.r_[np.arange(200_000) / 100, 2000, np.nan])


@pytest.mark.parametrize(
    "values",
    [
        EVERY_RATE.reshape(-1, 2),
        from_percent(np.arange(126, dtype=np.uint8)).reshape(6, 3, 7),
        *(np.ones(shape, np.float32) for shape in [(1, 1), (1, 1, 1), (3, 0, 7)]),
    ],
    ids=lambda values: str(values.shape),
)
def test_looking_up_gives_the_bytes_that_printing_gives(values):
    reply = {"name": ["a"], "values": values, "total_mm": np.array([0.1234])}
    assert series_json(reply) == orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
