"""Reads the parameters of EDR's queries."""

import math
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import shapely
from fastapi import Depends, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from app.api.dependencies import listed
from app.api.served import Served
from rainfront.errors import InputError, TooLargeError
from rainfront.products.series.coverage import CRS84, PARAMETERS
from rainfront.times import format_time, parse_time

FORMAT = "CoverageJSON"
MEDIA_TYPE = "application/vnd.cov+json"

_CRS_NAMES = {"crs84", "ogc:crs84", CRS84.lower(), CRS84.lower().replace("http:", "https:")}
_OPEN_ENDS = ("", "..")


class EdrRoute(APIRoute):
    """EDR answers a bad request with 400, where the rest of the API has 422."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_with_400(request: Request) -> Response:
            try:
                return await handle(request)
            except TooLargeError:
                raise
            except InputError as error:
                raise HTTPException(400, str(error)) from None
            except RequestValidationError as error:
                fault = error.errors()[0]
                raise HTTPException(400, f"{fault['loc'][-1]}: {fault['msg']}") from None

        return handle_with_400


@dataclass(frozen=True)
class Selection:
    names: list[str]
    earliest: float = -math.inf
    latest: float = math.inf

    def steps(self, served: Served) -> list[int]:
        """Those that the times touch. A step holds its end, and not its start."""
        issue_time, step_s = served.nowcast.issue_time, served.stored.domain.step_s
        ends = served.stored.domain.forecast_times(issue_time, served.nowcast.lead_steps)
        steps = [n for n, end in enumerate(ends, 1) if self.earliest <= end < self.latest + step_s]
        if not steps:
            period = f"{format_time(issue_time)}/{format_time(ends[-1])}"
            raise InputError(f"datetime lies outside the nowcast, which covers {period}")
        return steps


async def _selection(
    names: Annotated[
        list[str] | None,
        Query(alias="parameter-name", description="With commas", examples=[["precipitation_rate"]]),
    ] = None,
    # OWSLib's spelling.
    parameter_names: Annotated[list[str] | None, Query(include_in_schema=False)] = None,
    datetime: Annotated[
        str | None, Query(description="A time, or `start/end` with `..` for an open end")
    ] = None,
    crs: Annotated[str, Query(description="Only CRS84")] = CRS84,
    f: Annotated[str, Query(description=f"Only {FORMAT}")] = FORMAT,
) -> Selection:
    if crs.lower() not in _CRS_NAMES:
        raise InputError(f"the only crs is {CRS84}")
    if f.lower() not in (FORMAT.lower(), "json"):
        raise InputError(f"the only format (f) is {FORMAT}")
    wanted = listed(names or parameter_names) or PARAMETERS
    # The standard has unknown names passed over, unless all are.
    if not (known := [name for name in PARAMETERS if name in wanted]):
        raise InputError(f"no such parameter-name; there is {', '.join(PARAMETERS)}")
    return Selection(known, *_read_period(datetime)) if datetime else Selection(known)


TheSelection = Annotated[Selection, Depends(_selection)]


def _read_period(text: str) -> tuple[float, float]:
    start, slash, end = text.partition("/")
    if not slash:
        end = start
    earliest = -math.inf if start in _OPEN_ENDS else parse_time(start)
    latest = math.inf if end in _OPEN_ENDS else parse_time(end)
    if earliest > latest:
        raise InputError("datetime starts after it ends")
    return earliest, latest


def read_wkt(text: str, kind: str) -> shapely.Geometry:
    """A `kind` or MULTI`kind` of WKT, with longitudes and latitudes."""
    fault = InputError(f"coords must be a WKT {kind} or MULTI{kind} of `lon lat` in degrees")
    # Checked first, since the parser would follow nested collections until it crashed.
    if not re.fullmatch(rf"\s*(MULTI)?{kind}\s*Z?\s*\([-+\de.,()\s]+", text, re.I | re.ASCII):
        raise fault
    with np.errstate(all="ignore"):
        shape = shapely.from_wkt(text, on_invalid="ignore")
    if shape is None or not (np.abs(shapely.get_coordinates(shape)) <= (360, 90)).all():
        raise fault
    return shapely.force_2d(shape)
