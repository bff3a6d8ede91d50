"""The doctor's checks that load native code. They run in a child process."""

import shutil
from pathlib import Path

from models.card import read_card
from models.catalog import shipped
from models.runtime.network import NetworkForecaster
from rainfront.errors import InputError


def load_networks(folders: list[str]) -> list[str]:
    """Load the shipped networks and these model folders as a worker does; give their devices."""
    own = [NetworkForecaster(name, Path(name), read_card(Path(name))) for name in folders]
    devices = []
    for network in (*shipped(), *own):
        try:
            devices.append(network.device)
        except Exception as error:
            fix = "copy or train it again" if network in own else "reinstall Rainfront"
            raise InputError(f"{network.folder}: {error}; {fix}") from None
    return devices


def has_gpu_driver() -> bool:
    from models.runtime.session import may_have_cuda

    return may_have_cuda() or shutil.which("nvidia-smi") is not None
