"""Routes for gauges: their state, their readings, and an operator's verdict on them."""

from typing import Annotated, Any

from fastapi import APIRouter, Path, Response

from app.api import lanes
from app.api.dependencies import TheBackend, TheDomain, TimeInput
from app.api.replies import GeoJsonResponse
from app.api.routes.jobs import STARTS_A_JOB, accepted
from app.api.schemas.stations import (
    OverrideEntry,
    OverrideLog,
    OverrideRequest,
    StationReadings,
    StationsReply,
)
from rainfront.errors import InputError, NotFoundError
from rainfront.observations import Station
from rainfront.storage import jobs, overrides
from rainfront.storage.domains import domain_now
from rainfront.storage.observed import stored_observed
from rainfront.storage.station_states import station_readings, station_states
from rainfront.times import DAY_S, HOUR_S

router = APIRouter(prefix="/v1/domains/{domain}", tags=["stations"])

StationName = Annotated[str, Path(examples=["57816"])]


@router.get(
    "/stations",
    response_model=StationsReply,
    response_class=GeoJsonResponse,
    dependencies=[lanes.REPORTS],
)
def list_stations(backend: TheBackend, stored: TheDomain) -> dict[str, Any]:
    """Each gauge's state and the reason for it, as GeoJSON."""
    with backend.database.read() as connection:
        now = domain_now(connection, stored)
        states = station_states(stored_observed(connection, stored), now)
    features = [
        {"id": state.name, "geometry": {"coordinates": (state.lon, state.lat)}, "properties": state}
        for state in states
    ]
    return {"time": now or None, "features": features}


@router.get("/stations/{station:path}/readings", dependencies=[lanes.REPORTS])
def get_readings(
    backend: TheBackend,
    stored: TheDomain,
    station: StationName,
    start: TimeInput | None = None,
    end: TimeInput | None = None,
) -> StationReadings:
    """A gauge's readings, flagged ones included. The last hour by default, and a day at most."""
    with backend.database.read() as connection:
        if end is None:
            end = domain_now(connection, stored) if start is None else start + DAY_S
        start = end - HOUR_S if start is None else start
        if not 0 <= end - start <= DAY_S:
            raise InputError("end must follow start by a day at most")
        observed = stored_observed(connection, stored)
        _check_known(observed.stations, station)
        found = station_readings(observed, station, start, end)
    return StationReadings.model_validate({"station": station, "readings": found})


@router.put("/stations/{station:path}/override", **STARTS_A_JOB)
def put_override(
    backend: TheBackend, stored: TheDomain, station: StationName, wanted: OverrideRequest
) -> Response:
    """Block or trust a gauge, or hand it back to the checks. Unsettled frames are made again."""
    with backend.database.write() as connection:
        _check_known(stored_observed(connection, stored).stations, station)
        overrides.add(connection, stored.domain.name, station, wanted.verdict, wanted.note)
        job_id = jobs.add(connection, stored.id, "ingest", {"remake": True})
        return accepted(backend, connection, job_id)


@router.get("/overrides")
def list_overrides(backend: TheBackend, stored: TheDomain) -> OverrideLog:
    """Every verdict that operators have given, newest first."""
    with backend.database.read() as connection:
        entries = overrides.log(connection, stored.domain.name)[::-1]
    return OverrideLog(overrides=[OverrideEntry(**entry._asdict()) for entry in entries])


def _check_known(stations: tuple[Station, ...], name: str) -> None:
    if not any(station.name == name for station in stations):
        raise NotFoundError(f"no station {name[:100]!r} has reported")
