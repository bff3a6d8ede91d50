"""Chooses the source sections that apply to a file."""

from collections.abc import Mapping
from fnmatch import fnmatch
from typing import Annotated, NamedTuple, TypeAlias, TypeVar

from pydantic import BeforeValidator, Field, ValidationInfo

from rainfront.errors import InputError
from rainfront.readers.radar.section import RadarSection
from rainfront.readers.stations.section import StationSection
from rainfront.section import SourceSection


def _of_its_kind(table: object, info: ValidationInfo) -> object:
    """Left to itself, pydantic speaks of discriminators, and puts the kind in each key's path."""
    if isinstance(table, SourceSection):
        return table
    if not isinstance(table, dict):
        raise ValueError("must be a table; start the section with [sources.NAME]")
    for kind in StationSection, RadarSection:
        if table.get("kind") == kind().kind:
            return kind.model_validate(table, context=info.context)
    raise ValueError('needs kind = "stations" or kind = "radar"')


Source: TypeAlias = Annotated[
    StationSection | RadarSection, Field(discriminator="kind"), BeforeValidator(_of_its_kind)
]
_Kind = TypeVar("_Kind", StationSection, RadarSection)

# Asks for no section: for files that are in Rainfront's own form already.
STANDARD = "standard"


class ReadSettings(NamedTuple):
    """One section of each kind, since only its content tells which kind a file is."""

    stations: StationSection = StationSection()
    radar: RadarSection = RadarSection()


UNAIDED = ReadSettings()


def choose_settings(
    sources: Mapping[str, Source], *, name: str | None = None, file_name: str | None = None
) -> ReadSettings:
    """The section that is named; else the first whose `files` match; else the one with none."""
    if name is not None and name != STANDARD and name not in sources:
        raise InputError(f"no source {name[:64]!r}; there is {', '.join([*sources, STANDARD])}")
    if name is not None:
        fitting = [source for key, source in sources.items() if key == name]
    else:
        lower = (file_name or "").lower()
        matching = [s for s in sources.values() if s.files and fnmatch(lower, s.files.lower())]
        fitting = [*(matching if file_name else []), *(s for s in sources.values() if not s.files)]
    return ReadSettings(_first(fitting, StationSection), _first(fitting, RadarSection))


def _first(sources: list[Source], kind: type[_Kind]) -> _Kind:
    return next((source for source in sources if isinstance(source, kind)), kind())
