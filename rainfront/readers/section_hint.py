"""Tells a user who is asked for a setting where it goes."""

import re

from rainfront.errors import InputError
from rainfront.readers.stations.section import StationSection

_STATION_SETTINGS = "|".join(StationSection.model_fields)
_ASKS_FOR_STATION_SETTING = re.compile(rf"\b(set|in|needs) ({_STATION_SETTINGS})\b")


def needs_radar_setting(what: str, setting: str) -> InputError:
    return InputError(f"{what}; set {setting} {_section_hint('radar')}")


def needs_station_setting(message: str) -> InputError:
    return InputError(with_station_hint(message))


def with_station_hint(message: str) -> str:
    """The same words are also the reasons of single rows, where a hint on each would be noise."""
    if _ASKS_FOR_STATION_SETTING.search(message):
        return f"{message} {_section_hint('stations')}"
    return message


def _section_hint(kind: str) -> str:
    return f'(under [sources.NAME] with kind = "{kind}", in the TOML file given to --config)'
