"""A point or many with no options, answered from memory. The router gives the same bytes."""

import re

import orjson
from pydantic import ValidationError

from app.api.cell_cache import NotAtHandError, kept_cell
from app.api.routes.series import located, points_body
from app.api.schemas.series import PointsRequest
from app.api.served import Served
from rainfront.errors import InputError
from rainfront.products.series.json_text import series_json
from rainfront.products.series.one_point import point_rain
from rainfront.products.series.steps import Span, Thresholds

_NUMBER = rb"(-?[0-9]{1,3}(?:\.[0-9]{1,20})?)"
_PLACE = re.compile(rb"lat=%b&lon=%b|lon=%b&lat=%b" % ((_NUMBER,) * 4))


class PlainPoints:
    """Each method gives None for what the router must answer, or refuse."""

    def __init__(self, served: Served) -> None:
        nowcast, domain = served.nowcast, served.stored.domain
        self._served, self._grid, self._heading = served, domain.grid, served.json_heading()
        self._span = Span(nowcast.issue_time, domain.step_min, 0, nowcast.lead_steps)

    def one(self, query: bytes) -> bytes | None:
        if not (asked := _PLACE.fullmatch(query)):
            return None
        lat, lon = float(asked[1] or asked[4]), float(asked[2] or asked[3])
        if not (abs(lat) <= 90 and -180 <= lon <= 360 and (cell := self._grid.cell_at(lon, lat))):
            return None
        try:
            rain = point_rain(kept_cell(self._served.nowcast, *cell), self._span)
        except NotAtHandError:
            return None
        return orjson.dumps(self._heading | located(self._grid, lat, lon, cell) | rain)

    def many(self, request: bytes) -> bytes | None:
        try:
            places = PointsRequest.model_validate_json(request).points
            body = points_body(None, self._served, places, self._span, Thresholds(rates_mm_h=()))
        except (ValidationError, InputError, NotAtHandError):
            return None
        return series_json(self._heading | body)
