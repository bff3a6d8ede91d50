"""The forecasters by name. The API process imports this, so it must load no model.

A name is a built-in one or else the path of a model folder.
"""

import os
from functools import cache, lru_cache
from pathlib import Path

from models.architectures import DESCRIPTIONS, OWN
from models.card import CARD_FILE, read_card
from models.extrapolation import OpticalFlow, Persistence
from models.forecaster import Forecaster
from models.runtime.network import NetworkForecaster
from rainfront.arrays import Floats
from rainfront.errors import InputError
from rainfront.frames import Frames

AUTO = "auto"
FALLBACK: Forecaster = OpticalFlow()
FORECASTERS: dict[str, Forecaster] = {each.name: each for each in (Persistence(), FALLBACK)}
# Always scored beside whatever else is.
BASELINES = (Persistence.name, OpticalFlow.name)
WEIGHTS = Path(__file__).parent / "weights"

_FOLDERS_KEPT_LOADED = 32


@cache
def shipped() -> list[NetworkForecaster]:
    """The networks in the package, each named for its architecture."""
    cards = {path.parent: read_card(path.parent) for path in sorted(WEIGHTS.glob(f"*/{CARD_FILE}"))}
    return [NetworkForecaster(card.architecture, folder, card) for folder, card in cards.items()]


def describe_models() -> dict[str, str]:
    """Every built-in name, with a line on what it is and a line for each set of weights."""
    lines = {AUTO: "The default: the best network that fits the input, and else optical-flow"}
    lines |= {name: each.description for name, each in FORECASTERS.items()}
    for name, description in DESCRIPTIONS.items():
        weights = [f"for {each.card.fit}" for each in shipped() if each.name == name]
        untrained = f"no weights yet: rainfront train --arch {name}"
        lines[name] = "\n".join([description, *(weights or [untrained])])
    return lines


def check_built_in(name: str) -> None:
    """For a name from outside, which must never reach the file system."""
    names = dict.fromkeys([AUTO, *FORECASTERS, *(each.name for each in shipped())])
    if name in names:
        return
    if name in DESCRIPTIONS:
        raise InputError(
            f"{name} comes with no weights; run `rainfront train INPUT... --arch {name} "
            "--out DIR` and give DIR as the model"
        )
    raise InputError(f"no model {name[:40]!r}; choose from {', '.join(names)}")


def check_model_name(name: str) -> None:
    """For a name from the operator, who may also give a folder."""
    if _is_folder(name):
        read_card(Path(name))
    else:
        check_built_in(name)


def choose(name: str, past: Frames, lead_steps: int) -> Forecaster:
    """The forecaster of that name; for `auto`, the best one that fits this forecast."""
    if _is_folder(name):
        try:
            return _from_folder(name, _version(Path(name)))
        except InputError as error:
            return _Unreadable(name, error)
    check_built_in(name)
    if name in FORECASTERS:
        return FORECASTERS[name]
    fitting = [each for each in shipped() if not each.card.fit.objection(past, lead_steps)]
    if name == AUTO:
        better = (each for each in fitting if _gain(each) > 0)
        return max(better, key=lambda each: (each.name == OWN, _gain(each)), default=FALLBACK)
    # Where none fits, that for this kind of input has the most telling objection.
    return max(
        (each for each in shipped() if each.name == name),
        key=lambda each: (
            each in fitting,
            past.observed_by in each.card.fit.observed_by,
            _gain(each),
        ),
    )


def _gain(network: NetworkForecaster) -> float:
    return network.card.validation.gain if network.card.validation else 0


def _is_folder(name: str) -> bool:
    if name == AUTO or name in FORECASTERS or any(name == each.name for each in shipped()):
        return False
    return Path(name).name != name or os.path.isdir(name)  # noqa: PTH112, as it never raises


def _version(folder: Path) -> tuple[int, int] | None:
    """Changes when the folder is written again, so that new weights need no restart."""
    try:
        status = (folder / CARD_FILE).stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


@lru_cache(_FOLDERS_KEPT_LOADED)
def _from_folder(name: str, _version: object) -> NetworkForecaster:
    return NetworkForecaster(name, Path(name), read_card(Path(name)))


class _Unreadable:
    """A folder that has gone bad since it was checked. It fails as a model does."""

    description = "A model folder that cannot be read"

    def __init__(self, name: str, error: InputError) -> None:
        self.name, self._error = name, error

    def predict(self, past: Frames, lead_steps: int) -> Floats:
        raise self._error
