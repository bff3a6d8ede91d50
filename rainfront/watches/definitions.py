"""Watches as users write them: GeoJSON features with rules."""

import hashlib
import json
import math
import re
from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple

import shapely
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from rainfront.domain import Domain
from rainfront.errors import InputError, TooLargeError
from rainfront.section import describe_invalid
from rainfront.watches.areas import Geometry, Located, footprint, to_shape
from rainfront.watches.rules import NOT_IN_ID, Rule, Rules

MAX_WATCHES = 2000
MAX_GAUGES = 200
MAX_FILE_BYTES = 100_000_000
NAME_KEYS = ("name", "NAME", "Name")
_OUTLINE_VERTICES = 200

_Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,200}$")]


class _Written(BaseModel):
    """Other members are ignored, since a GIS writes its whole attribute table."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class WatchProperties(_Written):
    id: _Text | None = Field(None, description="Where the feature has none")
    name: _Text | None = Field(
        None, validation_alias=AliasChoices(*NAME_KEYS), examples=["Nanming River"]
    )
    rules: Rules = Field((), description="The domain's `alerts.rules` where there are none")
    gauges: Annotated[tuple[_Text, ...], Field(max_length=MAX_GAUGES)] | None = Field(
        None, description="The gauges to read, in place of those in the area"
    )
    min_known_fraction: float = Field(
        1, ge=0.05, le=1, description="The watch is blind when less of a window is known"
    )

    @model_validator(mode="before")
    @classmethod
    def _from_a_table(cls, row: Any) -> Any:
        """An empty cell is as good as none, and a pasted one may hold a line break."""
        if not isinstance(row, dict):
            return row
        tidy = {
            column: re.sub(r"[\t\r\n]+", " ", cell).strip(" ") if isinstance(cell, str) else cell
            for column, cell in row.items()
        }
        return {column: cell for column, cell in tidy.items() if cell not in (None, "")}


class WatchFeature(_Written, Located):
    type: Literal["Feature"] = "Feature"
    id: _Text | int | None = None
    geometry: Geometry
    properties: WatchProperties | None = None

    @field_validator("geometry", mode="before")
    @classmethod
    def _as_drawn(cls, geometry: Any) -> Any:
        match geometry:
            case None:
                raise ValueError("the feature has none; draw it, or leave the feature out")
            case {"type": "MultiPoint", "coordinates": [position]}:  # as in many layers of points
                return geometry | {"type": "Point", "coordinates": position}
        return geometry


class WatchCollection(_Written, Located):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[WatchFeature]


class Watch(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    rules: tuple[Rule, ...]
    gauges: tuple[str, ...] | None
    min_known_fraction: float
    place: str  # the digest of its geometry


class DrawnWatch(NamedTuple):
    watch: Watch
    shape: shapely.Geometry
    digest: str


def read_watches(collection: object, domain: Domain) -> list[DrawnWatch]:
    try:
        layer = WatchCollection.model_validate(collection)
    except ValidationError as error:
        raise InputError(describe_invalid(error)[:500]) from None
    check_count(len(layer.features))
    drawn = [read_watch(feature, domain, layer) for feature in layer.features]
    for watch_id, count in Counter(each.watch.id for each in drawn).most_common(1):
        if count > 1:
            raise InputError(
                f"{count} watches have the id {watch_id}; give each its own `id` property"
            )
    return drawn


def check_count(watches: int) -> None:
    if watches > MAX_WATCHES:
        raise TooLargeError(f"a domain has at most {MAX_WATCHES:,} watches")


def read_watch_file(domain: Domain) -> list[DrawnWatch]:
    """Those of the domain's `alerts.watches_file`, if it names one."""
    if (path := domain.alerts.watches_file) is None:
        return []
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLargeError(f"a file of watches holds at most {MAX_FILE_BYTES / 1e6:g} MB")
        return read_watches(json.loads(path.read_bytes()), domain)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not GeoJSON: {error}") from None
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None


def read_watch(feature: WatchFeature, domain: Domain, *holders: Located) -> DrawnWatch:
    written = feature.properties or WatchProperties.model_validate({})
    label = next((str(each) for each in (feature.id, written.id) if each is not None), None)
    watch_id = re.sub(f"[{NOT_IN_ID}]+", "-", label or written.name or "").lstrip("-.")[:64]
    if not watch_id:
        raise InputError("each watch needs an `id`, or a `name` with a letter or digit in it")
    try:
        shape = shapely.orient_polygons(to_shape(feature.geometry, feature, *holders))
        rules = _checked(written.rules or domain.alerts.rules, domain)
    except InputError as error:
        raise type(error)(f"watch {watch_id}: {error}") from None
    watch = Watch(
        id=watch_id,
        name=written.name or label or watch_id,
        rules=rules,
        gauges=written.gauges,
        min_known_fraction=written.min_known_fraction,
        place=_digest(shapely.normalize(shape).wkb),
    )
    return DrawnWatch(watch, shape, _digest(watch.model_dump_json().encode()))


def _checked(rules: tuple[Rule, ...], domain: Domain) -> tuple[Rule, ...]:
    if not rules:
        raise InputError("it has no `rules`, and the domain has no `alerts.rules`")
    for rule in rules:
        # Probabilities are those of whole hours.
        reach_min = domain.horizon_min - (domain.horizon_min % 60 if rule.probability else 0)
        if rule.ahead_min > reach_min:
            raise InputError(f"rule {rule.id}: ahead_min can be {reach_min} at most in this domain")
    return rules


def count_cells(drawn: DrawnWatch, domain: Domain) -> int:
    """Refuses a watch that would always be blind."""
    try:
        covered = footprint(domain.grid, drawn.shape)
        if covered.inside_fraction < drawn.watch.min_known_fraction:
            inside = math.floor(100 * covered.inside_fraction) / 100
            raise InputError(
                f"only {inside:.0%} of it is in the domain; "
                f"clip it, or set min_known_fraction to {inside:g} or less"
            )
    except InputError as error:
        raise InputError(f"watch {drawn.watch.id}: {error}") from None
    return len(covered.weights)


def outline(shape: shapely.Geometry) -> shapely.Geometry:
    """The shape as alerts carry it: few enough vertices for any receiver of CAP."""
    simpler = shape
    for share in (1 / 1000, 1 / 300, 1 / 100, 1 / 30):
        if shapely.get_num_coordinates(simpler) <= _OUTLINE_VERTICES:
            return shapely.orient_polygons(simpler)
        simpler = shape.simplify(share * math.sqrt(shape.envelope.area))
    hull = shape.convex_hull  # of many islands
    fits = shapely.get_num_coordinates(hull) <= _OUTLINE_VERTICES
    return shapely.orient_polygons(hull if fits else shape.envelope)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
