"""The further input channels of a model for one domain."""

from collections.abc import Sequence

import numpy as np

from models.card import CLOCK, Channel
from models.training.selection import Windows, thinned
from rainfront.errors import InputError

_CASES_MEASURED = 200


def with_channels(
    had: Sequence[Channel], names: Sequence[str], training: Sequence[Windows]
) -> tuple[Channel, ...]:
    """The channels of the starting model, and then the new ones among `names`."""
    new = [name for name in dict.fromkeys(names) if name not in {each.name for each in had}]
    return (*had, *(_measured(name, training) for name in new))


def _measured(name: str, training: Sequence[Windows]) -> Channel:
    if name == CLOCK:
        return Channel(name=name)
    pasts = (each.past(n) for each in thinned(training, _CASES_MEASURED) for n in range(len(each)))
    fields = (past.covariate(name) for past in pasts)
    known = (field[np.isfinite(field)].astype(float) for field in fields if field is not None)
    moments = [(each.mean(), each.var()) for each in known if each.size]
    if not moments:
        raise InputError(f"--channel {name}: the input has no such gridded variable when it rains")
    means, variances = np.transpose(moments)
    spread = float(np.sqrt(means.var() + variances.mean()))
    return Channel(name=name, mean=float(means.mean()), spread=spread or 1)
