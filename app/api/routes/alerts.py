"""Routes for alerts: the feed, CAP with its Atom index, acknowledgement and scores."""

import json
from typing import Annotated, Any, Literal

import shapely
from fastapi import APIRouter, HTTPException, Path, Query, Request, Response

from app.api import lanes
from app.api.access.callers import TheCaller
from app.api.dependencies import TheBackend, TheDomain, TimeInput, domain_path
from app.api.replies import NO_CACHE, GeoJsonResponse, sends_text
from app.api.schemas.watches import AlertList, AlertReply, AlertScores, WatchScore
from rainfront.errors import InputError, NotFoundError
from rainfront.products.tables import csv_text
from rainfront.storage import alerts, watch_truth, watches
from rainfront.storage.alerts import DrawnAlert, LostCursorError
from rainfront.storage.domains import StoredDomain, domain_now
from rainfront.times import DAY_S
from rainfront.watches.alerts import Alert
from rainfront.watches.cap import CAP_MEDIA_TYPE, atom_index, cap_message, headline, message_version
from rainfront.watches.definitions import Watch
from rainfront.watches.scoring import Score
from workers.watches.blindness import blind_watches

router = APIRouter(prefix="/v1/domains/{domain}", tags=["alerts"])

AlertId = Annotated[str, Path(pattern=r"^[0-9a-f]{32}$", examples=["0" * 32])]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^(0|[0-9]{1,15}-[0-9a-f]{8})$", description="From a reply; 0 is the start"),
]

_ATOM = "application/atom+xml"
_END_OF_TIME = 2**40


@router.get("/alerts", response_model=AlertList, response_class=GeoJsonResponse)
def list_alerts(
    backend: TheBackend,
    stored: TheDomain,
    cursor: Cursor = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Of changes")] = 100,
) -> dict[str, Any]:
    """All standing alerts; with a `cursor`, each change since then, oldest first."""
    name = stored.domain.name
    with backend.database.read() as connection:
        blind, now = blind_watches(connection, stored), domain_now(connection, stored)
        try:
            if cursor is None:
                page = alerts.snapshot(connection, name)
            else:
                page = alerts.changes_after(connection, name, cursor, limit)
        except LostCursorError:
            detail = "the feed does not know this cursor; ask without one for the standing alerts"
            raise HTTPException(410, detail) from None
    return {
        "time": now or None,
        "cursor": page.cursor,
        "more": page.more,
        "blind_watches": sorted(key for key, is_blind in blind.items() if is_blind),
        "features": [_feature(stored, each) for each in page.alerts],
    }


@router.get("/alerts.atom", response_class=Response, responses=sends_text(_ATOM))
def get_atom_index(request: Request, backend: TheBackend, stored: TheDomain) -> Response:
    """Links the newest CAP message of each alert that stands, or that ended in the last day."""
    with backend.database.read() as connection:
        blind, now = blind_watches(connection, stored), domain_now(connection, stored)
        found = alerts.current(connection, stored.domain.name, now - DAY_S)
    site = str(request.base_url).rstrip("/")
    body = atom_index(
        f"Rain alerts for {stored.domain.name}",
        f"{site}{domain_path(stored)}/alerts.atom",
        now,
        sum(blind.values()),
        found,
        lambda alert: site + _links(stored, alert)["cap"],
    )
    return Response(body, headers=NO_CACHE, media_type=_ATOM)


@router.get("/alerts/{alert}", response_model=AlertReply, response_class=GeoJsonResponse)
def get_alert(backend: TheBackend, stored: TheDomain, alert: AlertId) -> dict[str, Any]:
    """An alert's newest version."""
    with backend.database.read() as connection:
        return _feature(stored, alerts.get(connection, stored.domain.name, alert))


@router.get(
    "/alerts/{alert}/cap/{version}.xml",
    response_class=Response,
    responses=sends_text(CAP_MEDIA_TYPE),
)
def get_cap(backend: TheBackend, stored: TheDomain, alert: AlertId, version: int) -> Response:
    """One version of an alert as a CAP 1.2 message, which never changes."""
    with backend.database.read() as connection:
        history = alerts.history(connection, stored.domain.name, alert)
    sent = [
        each for each in history if message_version(each.alert) == each.alert.version <= version
    ]
    if not sent or sent[-1].alert.version != version:
        raise NotFoundError(f"alert {alert} has no CAP message {version}")
    *earlier, last = sent
    body = cap_message(last.alert, shapely.from_geojson(last.geometry), [e.alert for e in earlier])
    return Response(body, headers=NO_CACHE, media_type=CAP_MEDIA_TYPE)


@router.post(
    "/alerts/{alert}/acknowledge", response_model=AlertReply, response_class=GeoJsonResponse
)
def acknowledge_alert(
    backend: TheBackend,
    stored: TheDomain,
    caller: TheCaller,
    alert: AlertId,
    version: Annotated[
        int | None, Query(ge=1, description="The one seen: 409 if the severity has risen since")
    ] = None,
) -> dict[str, Any]:
    """Say that a person has seen an alert. It stands as before."""
    with backend.database.write() as connection:
        watches.lock(connection, stored)
        found, geometry = alerts.get(connection, stored.domain.name, alert)
        if found.standing and not found.acknowledged:
            if version is not None and version < found.escalated_version:
                raise HTTPException(409, f"it has risen to {found.severity} since that version")
            now, by = domain_now(connection, stored), caller.key_name
            found = found.published("acknowledged", now, acknowledged=True, acknowledged_by=by)
            alerts.save(connection, stored.domain.name, [found])
    return _feature(stored, DrawnAlert(found, geometry))


@router.get(
    "/alert-scores",
    response_model=AlertScores,
    responses=sends_text("text/csv"),
    dependencies=[lanes.REPORTS],
)
def get_alert_scores(
    backend: TheBackend,
    stored: TheDomain,
    start: TimeInput | None = None,
    end: TimeInput | None = None,
    format: Literal["json", "csv"] = "json",
) -> AlertScores | Response:
    """Hits, misses, false alarms and minutes of warning for each watch, against settled rain."""
    start, end = start or 0, _END_OF_TIME if end is None else end
    if end < start:
        raise InputError("end must not lie before start")
    with backend.database.read() as connection:
        scores = watch_truth.scores(connection, stored, start, end)
        rows = watches.load(connection, stored, geometry=False)
        verified_until = watch_truth.verified_time(connection, stored)
    names = {row.id: Watch.model_validate_json(row.definition).name for row in rows}
    listed = [
        WatchScore(watch_id=key, name=names.get(key), **scores.get(key, Score()).summary())
        for key in sorted(names.keys() | scores.keys())
    ]
    if format == "csv":
        text = csv_text([each.model_dump() for each in listed])
        return Response(text, headers=NO_CACHE, media_type="text/csv")
    return AlertScores(verified_until=verified_until, watches=listed)


def _links(stored: StoredDomain, alert: Alert) -> dict[str, str]:
    path = f"{domain_path(stored)}/alerts/{alert.id}"
    cap = f"{path}/cap/{message_version(alert)}.xml"
    return {"self": path, "cap": cap, "acknowledge": f"{path}/acknowledge?version={alert.version}"}


def _feature(stored: StoredDomain, drawn: DrawnAlert) -> dict[str, Any]:
    alert = drawn.alert
    derived = {
        "alert_id": alert.id,
        "standing": alert.standing,
        "headline": headline(alert),
        "blind": alert.blind_reason is not None,
        "links": _links(stored, alert),
    }
    return {
        "id": f"{alert.id}.{alert.version}",
        "geometry": json.loads(drawn.geometry),
        "properties": dict(alert) | derived,
    }
