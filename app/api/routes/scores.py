"""Routes for verification: scores, ETS maps and MODE objects."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import Field

from app.api import lanes
from app.api.dependencies import TheBackend, TheDomain, TimeInput, listed
from app.api.replies import NETCDF, NO_CACHE, GeoJsonResponse, netcdf_reply, sends_file, sends_text
from app.api.schemas.base import Reply
from app.api.schemas.nowcasts import ObjectsReply
from app.api.served import TheNowcast
from rainfront.errors import InputError, NotFoundError
from rainfront.products.netcdf import as_bytes
from rainfront.products.netcdf.ets_map import write_ets_map
from rainfront.products.tables import csv_text
from rainfront.storage import frames
from rainfront.storage.skill import Period, Table, pooled_map, score_table
from rainfront.times import format_time
from rainfront.verification import Filters, Truth, mode_features, mode_objects
from rainfront.verification.tally import Quantity, TruthName

router = APIRouter(prefix="/v1/domains/{domain}", tags=["verification"])

_GROUPS = ("model", "truth", "quantity", "lead", "threshold", "period")


class ScoresReply(Reply):
    domain: str = Field(examples=["guizhou"])
    table: str = Field(examples=["scores"])
    rows: list[dict[str, str | int | float | None]] = Field(
        description="An undefined score is null",
        examples=[
            [{"model": "optical-flow", "lead_min": 60, "threshold": 1, "events": 412, "ets": 0.41}]
        ],
    )


@router.get(
    "/scores",
    response_model=ScoresReply,
    responses=sends_text("text/csv"),
    dependencies=[lanes.REPORTS],
)
def get_scores(
    request: Request,
    backend: TheBackend,
    stored: TheDomain,
    table: Table = "scores",
    model: Annotated[list[str] | None, Query(examples=[["optical-flow"]])] = None,
    truth: TruthName | None = None,
    quantity: Quantity | None = None,
    lead: Annotated[list[str] | None, Query(description="Minutes", examples=[["60,120"]])] = None,
    threshold: Annotated[list[str] | None, Query(description="mm/h, or mm in an hour")] = None,
    start: TimeInput | None = None,
    end: TimeInput | None = None,
    group_by: Annotated[
        list[str] | None, Query(description="Of model, lead, threshold and period")
    ] = None,
    period: Annotated[Period | None, Query(description="Group by this UTC period")] = None,
    format: Literal["json", "csv"] | None = None,
) -> Response:
    """Scores of the nowcasts issued from `start` to `end`. Lists may be comma-separated.

    Models, truths and quantities always get rows of their own. Without `group_by`, so do leads
    and thresholds.
    """
    groups = {"lead", "threshold"} if group_by is None else set(listed(group_by))
    if unknown := groups.difference(_GROUPS):
        raise InputError(f"cannot group by {min(unknown)[:40]!r}; there is {', '.join(_GROUPS)}")
    leads_min, thresholds = _numbers("lead", lead), _numbers("threshold", threshold)
    with backend.database.read() as connection:
        rows = score_table(
            connection,
            stored.id,
            table=table,
            models=listed(model) or None,
            filters=Filters(truth, quantity, leads_min, thresholds),  # type: ignore[arg-type]
            group_by=groups - {"model", "period"},
            period=period or ("day" if "period" in groups else None),
            start=start,
            end=end,
        )
    headers = {**NO_CACHE, "Vary": "Accept"}
    if format == "csv" or (format is None and "text/csv" in request.headers.get("accept", "")):
        return Response(csv_text(rows), headers=headers, media_type="text/csv")
    return JSONResponse({"domain": stored.domain.name, "table": table, "rows": rows}, 200, headers)


@router.get(
    "/scores/ets-map.nc",
    response_class=Response,
    responses=sends_file(NETCDF),
    dependencies=[lanes.BIG_GRIDS],
)
def get_ets_map(
    backend: TheBackend,
    stored: TheDomain,
    model: Annotated[str, Query(examples=["optical-flow"])] = "optical-flow",
    start: TimeInput | None = None,
    end: TimeInput | None = None,
) -> Response:
    """Each cell's ETS of hourly totals, over the whole UTC days from `start` to `end`."""
    with backend.database.read() as connection:
        ets_map, cases, days = pooled_map(connection, stored, model, start, end)
        about = {
            "model": model,
            "cases": str(cases),
            "time_coverage_start": format_time(days.start),
            "time_coverage_end": format_time(days.stop),
        }
        body = as_bytes(lambda path: write_ets_map(ets_map, path, about))
    return netcdf_reply(body, f"{stored.domain.name}-ets", days.start, NO_CACHE)


@router.get(
    "/nowcasts/{nowcast}/objects.geojson",
    response_model=ObjectsReply,
    response_class=GeoJsonResponse,
    dependencies=[lanes.BIG_GRIDS],
)
def get_objects(
    backend: TheBackend,
    served: TheNowcast,
    lead: Annotated[int, Query(description="The minute at which the hour ends")] = 60,
) -> Response:
    """MODE: the rain objects in an hour's forecast and observed totals, and how they match."""
    stored, nowcast, domain = served.stored, served.nowcast, served.stored.domain
    if lead % 60 or lead not in served.leads_min:
        raise InputError(f"lead must be a whole hour in minutes, up to {served.leads_min[-1]}")
    times = domain.forecast_times(nowcast.issue_time, lead // domain.step_min)
    hour = times[-60 // domain.step_min :]
    with backend.database.read() as connection:
        found = [
            f for f in frames.between(connection, stored.id, hour[0], hour[-1]) if f.time in hour
        ]
        if len(found) < len(hour):
            raise NotFoundError(f"the hour to {format_time(hour[-1])} is not wholly observed")
        packed = frames.load_packed(connection, stored.id, [frame.ref for frame in found])
        forecast = served.load(backend, range(1, len(times) + 1))
        truth = Truth(frames.unpack_frames(domain, times, packed))
        features = mode_features(mode_objects(forecast, truth, domain.verify, lead_min=lead))
    body = ObjectsReply(
        **served.heading(),
        lead_min=lead,
        start=hour[0] - domain.step_s,
        end=hour[-1],
        settled=all(frame.settled for frame in found),
        features=features,
    )
    return Response(body.model_dump_json(), headers=NO_CACHE, media_type=GeoJsonResponse.media_type)


def _numbers(name: str, texts: list[str] | None) -> list[float] | None:
    try:
        return [float(text) for text in listed(texts)] or None
    except ValueError:
        raise InputError(f"{name} must be numbers, with commas between them") from None
