"""Which models a domain runs, what their names stand for, and where their files are."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sqlalchemy import Connection

from models.card import CARD_FILE, ONNX_FILE
from models.catalog import AUTO, BASELINES, FORECASTERS, choose, shipped
from rainfront.domain import Domain
from rainfront.frames import Frames, ObservedBy
from rainfront.products.publishing import published
from rainfront.storage import candidates
from rainfront.storage.candidates import Candidate
from rainfront.storage.domains import StoredDomain
from rainfront.storage.nowcasts import Order, Provenance
from rainfront.times import Time

Origin: TypeAlias = Literal["default", "configuration", "baseline", "added"]

# The name of a model folder that was added: its own, and the start of its files' digest.
_STORED_NAME = re.compile(r"[\w.-]+-[0-9a-f]{8}", re.ASCII)


class Contender(NamedTuple):
    name: str
    origin: Origin
    weights: str | None
    added: Candidate | None = None

    @property
    def key(self) -> str:
        return trial_key(self.name, self.weights)


def trial_key(name: str, weights: str | None) -> str:
    """Other weights under the same name, as after an upgrade, are another model."""
    return f"{name} {weights}" if weights else name


def built_in_names() -> list[str]:
    return list(dict.fromkeys([*FORECASTERS, *(each.name for each in shipped())]))


def line_up(
    connection: Connection, stored: StoredDomain, observed_by: ObservedBy
) -> list[Contender]:
    """The models that are scored on such input. The first is served unless another was chosen."""
    domain = stored.domain
    past = blank_frames(domain, observed_by)

    def from_catalog(name: str, origin: Origin) -> Contender:
        forecaster = choose(name, past, domain.lead_steps)
        return Contender(forecaster.name, origin, getattr(forecaster, "weights", None))

    found = [from_catalog(domain.model, "default" if domain.model == AUTO else "configuration")]
    found += [from_catalog(name, "baseline") for name in BASELINES]
    for name, each in candidates.by_name(connection, stored.id).items():
        weights = from_catalog(name, "added").weights if name in built_in_names() else each.weights
        found.append(Contender(name, "added", weights, each))
    names = [each.name for each in found]
    return [each for number, each in enumerate(found) if each.name not in names[:number]]


def blank_frames(domain: Domain, observed_by: ObservedBy) -> Frames:
    """Enough to ask which weights fit."""
    rates_mm_h = np.broadcast_to(np.float32(0), (1, *domain.grid.shape))
    return Frames(domain.grid, domain.step_min, np.array([0]), rates_mm_h, observed_by)


def served_name(connection: Connection, stored: StoredDomain) -> str:
    """What the next served nowcast asks for."""
    return candidates.pinned(connection, stored.id) or stored.domain.model


def meant_by(connection: Connection, stored: StoredDomain, name: str, issue_time: Time) -> str:
    """For `auto`, the model that the scores had chosen by then. It stays `auto` for the default."""
    if name != AUTO or stored.domain.model != AUTO:
        return name
    switch = candidates.switch_at(connection, stored.id, issue_time)
    if switch is None or switch.model == AUTO:
        return AUTO
    still_there = switch.model in (*BASELINES, *candidates.by_name(connection, stored.id))
    return switch.model if still_there else AUTO


@dataclass(frozen=True)
class Runnable:
    """A model's name in the service, and what the catalog calls it on this machine."""

    name: str
    location: str

    def located(self, order: Order) -> Order:
        return replace(order, requested_model=self.location)

    def named(self, ran: Provenance) -> Provenance:
        reason = ran.fallback_reason and self.without_location(ran.fallback_reason)
        return replace(ran, model=self.without_location(ran.model), fallback_reason=reason)

    def without_location(self, text: str) -> str:
        return text.replace(self.location, self.name)


def runnable_for(connection: Connection, stored: StoredDomain, order: Order) -> Runnable:
    name = meant_by(connection, stored, order.requested_model, order.issue_time)
    return runnable(connection, stored, name)


def runnable(connection: Connection, stored: StoredDomain, name: str) -> Runnable:
    """An added folder is written out from the database. One that has been removed fails to run."""
    if name == stored.domain.model or not _STORED_NAME.fullmatch(name):
        return Runnable(name, name)
    folder = Path(_scratch().name) / name
    is_there = all((folder / each).is_file() for each in (ONNX_FILE, CARD_FILE))
    if not is_there and (files := candidates.files_of(connection, stored.id, name)):
        folder.mkdir(parents=True, exist_ok=True)
        for file_name, content in ((ONNX_FILE, files.onnx), (CARD_FILE, files.card)):
            with published(folder / file_name) as draft:
                draft.write_bytes(content)
    return Runnable(name, str(folder))


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="rainfront-models-", ignore_cleanup_errors=True)
