"""Which models a domain runs, and what their names stand for."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from sqlalchemy import Connection

from models.catalog import AUTO, BASELINES, FALLBACK, FORECASTERS, choose, shipped
from rainfront.domain import Domain
from rainfront.frames import Frames, ObservedBy
from rainfront.storage import candidates
from rainfront.storage.candidates import Candidate
from rainfront.storage.domains import StoredDomain
from rainfront.times import Time

Origin: TypeAlias = Literal["default", "configuration", "baseline", "added"]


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


def is_fallback(domain: Domain, name: str, kinds: set[ObservedBy]) -> bool:
    """Whether it can only mean optical flow, as `auto` does where no network fits such frames."""
    if name != AUTO:
        return name == FALLBACK.name
    possible: list[ObservedBy] = [*kinds, "both"] if len(kinds) > 1 else [*kinds]
    pasts = (blank_frames(domain, each) for each in possible)
    return all(choose(AUTO, past, domain.lead_steps) is FALLBACK for past in pasts)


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


def names_on_demand(connection: Connection, stored: StoredDomain) -> list[str]:
    added = candidates.by_name(connection, stored.id)
    return list(dict.fromkeys([AUTO, *built_in_names(), *added]))
