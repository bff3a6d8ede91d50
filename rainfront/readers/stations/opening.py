"""Open a table of station data. Its content decides in which format."""

import re
from pathlib import Path

from rainfront.errors import InputError
from rainfront.readers.section_hint import with_station_hint
from rainfront.readers.sources import GaugeSource
from rainfront.readers.stations.bufr import bufr_rows, is_bufr
from rainfront.readers.stations.delimited import delimited_rows
from rainfront.readers.stations.gauges import TableGauges
from rainfront.readers.stations.json_rows import json_rows
from rainfront.readers.stations.section import StationSection
from rainfront.readers.stations.text import decode, read_bytes

_JSON_START = re.compile(r"\s*(\{|\[\s*([^\w\s]|\d|null|$))")  # but not a title in brackets


def open_stations(path: Path, settings: StationSection) -> GaugeSource:
    """Read a whole file. Errors name the cause, and the setting that would supply it."""
    try:
        return _read_table(path, settings)
    except InputError as error:
        raise type(error)(with_station_hint(str(error))) from None


def _read_table(path: Path, settings: StationSection) -> GaugeSource:
    content = read_bytes(path)
    if is_bufr(content):
        # BUFR says everything about itself; a section may be meant for a network's tables.
        return TableGauges(bufr_rows(path, settings.period_min), StationSection())
    text = decode(content, settings.encoding)
    del content
    if not text or text.isspace():
        raise InputError("the file is empty")
    rows = json_rows if _JSON_START.match(text) else delimited_rows
    return TableGauges(rows(text, settings), settings)
