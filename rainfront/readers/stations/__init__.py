"""Station data in tables: delimited text and JSON."""

import re
from pathlib import Path

from rainfront.errors import InputError, TooLargeError
from rainfront.readers.sources import GaugeSource
from rainfront.readers.station_settings import StationSource
from rainfront.readers.stations.delimited import delimited_rows
from rainfront.readers.stations.json_rows import json_rows
from rainfront.readers.stations.station_rows import StationRows

MAX_TEXT_BYTES = 256 * 2**20

_JSON_START = re.compile(r"\s*(\{|\[\s*([^\w\s]|\d|null|$))")  # but not a title in brackets


def open_stations(path: Path, settings: StationSource) -> GaugeSource:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise TooLargeError(f"more than {MAX_TEXT_BYTES >> 20} MiB of text; split the file")
    try:
        text = path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"unsupported format, or not UTF-8 at byte {error.start}") from None
    if not text or text.isspace():
        raise InputError("the file is empty")
    return StationRows(json_rows(text) if _JSON_START.match(text) else delimited_rows(text))
