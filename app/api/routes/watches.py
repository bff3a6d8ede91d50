"""Routes for watches: their editing, and what each sees now."""

import hashlib
import json
from collections.abc import Collection
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query

from app.api.dependencies import TheBackend, TheDomain
from app.api.replies import GeoJsonResponse
from app.api.schemas.watches import WatchList, WatchReply
from rainfront.errors import NotFoundError
from rainfront.storage import alerts, watches
from rainfront.storage.domains import StoredDomain, domain_now
from rainfront.storage.watches import StoredWatch
from rainfront.watches.alerts import Alert
from rainfront.watches.definitions import (
    Watch,
    WatchCollection,
    WatchFeature,
    read_watch,
    read_watches,
)
from rainfront.watches.rules import ID_PATTERN, SEVERITIES
from rainfront.watches.sight import Board, why_stale
from rainfront.watches.survey import RuleKey
from workers.backend import Backend
from workers.watches.editing import save_watches

router = APIRouter(prefix="/v1/domains/{domain}/watches", tags=["watches"])

WatchId = Annotated[str, Path(pattern=ID_PATTERN, examples=["nanming"])]


@router.get("", response_model=WatchList, response_class=GeoJsonResponse)
def list_watches(
    backend: TheBackend,
    stored: TheDomain,
    geometry: Annotated[bool, Query(description="False leaves it out, for polling")] = True,
) -> dict[str, Any]:
    """Each watch with its rules and its state, as GeoJSON."""
    return _described(backend, stored, None, geometry=geometry)


@router.post("", response_model=WatchList, response_class=GeoJsonResponse)
def import_watches(backend: TheBackend, stored: TheDomain, sent: WatchCollection) -> dict[str, Any]:
    """Add or replace many watches, all or none. Others stay. The reply leaves out geometries."""
    drawn = read_watches(sent, stored.domain)
    save_watches(backend, stored, drawn)
    return _described(backend, stored, [each.watch.id for each in drawn], geometry=False)


@router.get("/{watch}", response_model=WatchReply, response_class=GeoJsonResponse)
def get_watch(backend: TheBackend, stored: TheDomain, watch: WatchId) -> dict[str, Any]:
    """One watch with its rules and its state."""
    for feature in _described(backend, stored, [watch], geometry=True)["features"]:
        return feature
    raise NotFoundError(f"no watch {watch}")


@router.put("/{watch}", response_model=WatchReply, response_class=GeoJsonResponse)
def put_watch(
    backend: TheBackend, stored: TheDomain, watch: WatchId, sent: WatchFeature
) -> dict[str, Any]:
    """Add or replace a watch. A standing alert is withdrawn only if its rule is gone."""
    drawn = read_watch(sent.model_copy(update={"id": watch}), stored.domain)
    save_watches(backend, stored, [drawn])
    return get_watch(backend, stored, drawn.watch.id)


@router.delete("/{watch}", status_code=204)
def delete_watch(backend: TheBackend, stored: TheDomain, watch: WatchId) -> None:
    """Remove a watch, and withdraw its standing alerts. Its past alerts stay."""
    save_watches(backend, stored, [], [watch])


def _described(
    backend: Backend, stored: StoredDomain, ids: Collection[str] | None, *, geometry: bool
) -> dict[str, Any]:
    with backend.database.read() as connection:
        found = watches.load(connection, stored, ids, geometry=geometry)
        # The board first: were it newer than the alerts, a watch could be clear in heavy rain.
        board, now = watches.read_board(connection, stored), domain_now(connection, stored)
        standing = alerts.standing(connection, stored.domain.name)
    by_rule = {(alert.watch_id, alert.rule.id): alert for alert in standing}
    stale_reason = why_stale(stored.domain, board.issue_time, now)
    return {
        "time": now or None,
        "revision": hashlib.sha256("".join(row.digest for row in found).encode()).hexdigest()[:16],
        "features": [_feature(row, board, stale_reason, by_rule) for row in found],
    }


def _feature(
    row: StoredWatch, board: Board, stale_reason: str | None, standing: dict[RuleKey, Alert]
) -> dict[str, Any]:
    watch = Watch.model_validate_json(row.definition)
    sights = board.sights_of(row.digest, len(watch.rules), stale_reason)
    raised = [standing.get((watch.id, rule.id)) for rule in watch.rules]
    reason = next((sight.blind_reason for sight in sights if sight.blind_reason), None)
    severity = max((each.severity for each in raised if each), key=SEVERITIES.index, default=None)
    state = {
        "origin": row.origin,
        "state": "alert" if severity else "blind" if reason else "clear",
        "blind": reason is not None,
        "blind_reason": reason,
        "severity": severity,
        "findings": [
            {"rule": rule.id, **sight._asdict(), "alert_id": alert and alert.id}
            for rule, sight, alert in zip(watch.rules, sights, raised, strict=True)
        ],
    }
    shape = row.geometry and json.loads(row.geometry)
    return {"id": watch.id, "geometry": shape, "properties": dict(watch) | state}
