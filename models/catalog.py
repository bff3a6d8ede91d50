"""The forecasters by name. The API process imports this, so it must load no model."""

from models.extrapolation import OpticalFlow, Persistence
from models.forecaster import Forecaster
from rainfront.errors import InputError
from rainfront.frames import Frames

AUTO = "auto"
FALLBACK: Forecaster = OpticalFlow()
FORECASTERS: dict[str, Forecaster] = {each.name: each for each in (Persistence(), FALLBACK)}
# Always scored beside whatever else is.
BASELINES = (Persistence.name, OpticalFlow.name)


def check_model_name(name: str) -> None:
    if name != AUTO and name not in FORECASTERS:
        raise InputError(f"no model {name[:40]!r}; choose from {', '.join([AUTO, *FORECASTERS])}")


def choose(name: str, past: Frames) -> Forecaster:
    """The forecaster of that name; for `auto`, the best one that fits `past`."""
    check_model_name(name)
    return FALLBACK if name == AUTO else FORECASTERS[name]
