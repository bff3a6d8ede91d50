"""A default model that the test controls, a folder to add, and showers for both."""

import json
import shutil

import numpy as np

from models import catalog, run
from tests.harness import GRID
from workers.trust import lineup

SHOWER = np.zeros(GRID.shape)
SHOWER[4:16, 5:20] = 6


class Net:
    """Forecasts no rain at all."""

    name = description = "net"

    def predict(self, past, lead_steps):
        return np.zeros((lead_steps, *past.grid.shape), np.float32)


def make_default(monkeypatch, forecaster):
    def choose(name, *arguments):
        is_default = name in (catalog.AUTO, forecaster.name)
        return forecaster if is_default else catalog.choose(name, *arguments)

    for module in (run, lineup):
        monkeypatch.setattr(module, "choose", choose)


def copy_of_network(folder, trained_on="", **fit):
    """The shipped predrnn for radar, with another card."""
    shutil.copytree(catalog.WEIGHTS / "predrnn-radar", folder, dirs_exist_ok=True)
    card = json.loads((folder / "card.json").read_text())
    card["fit"] |= {"cell_km": [1, 15], **fit}
    card["training"] = {"data": [trained_on]}
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def standings(service):
    return {each["model"]: each for each in service.get("models")["candidates"]}


def scored_cases(service):
    rows = service.get("scores", truth="grid", quantity="rate", group_by="")["rows"]
    return {row["model"]: row["cases"] for row in rows}
