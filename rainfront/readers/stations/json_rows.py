"""Station rows in JSON: objects in an array, on lines, or under keys such as their time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from rainfront.errors import InputError, TooLargeError, quoted
from rainfront.readers.stations.columns import (
    Heading,
    Row,
    Table,
    check_row_count,
    column_fault,
    find_columns,
    heading_of,
    row_splitter,
)
from rainfront.readers.stations.section import StationSection

MAX_DEPTH = 20

_MOST_LAYOUTS = 256
_NESTED_HINT = "; for nested objects, see json_keys"
# Numbers stay as they are written, so that an id such as 7.10 is the same as in CSV.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
# Two lines that each start an object; a first line that ends in [ or { opens a list of them.
_JSON_LINES = re.compile(r"\s*\{.*[^\s\[{,][^\S\n]*\n\s*\{")
_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


class _Layout(NamedTuple):
    """How to read the objects that have one list of keys."""

    heading: Heading
    used: dict[int, str]  # the keys that matter, by their place
    split: Callable[[list], Iterable[Row]]


def json_rows(text: str, settings: StationSection) -> Table:
    objects: Iterator[tuple[int, Any]]
    try:
        counted_in, objects = "row", enumerate(_objects(_decode(text), settings), 1)
    except json.JSONDecodeError as error:
        if not _JSON_LINES.match(text):
            place = f"line {error.lineno}, column {error.colno}"
            raise InputError(f"truncated or invalid JSON: {error.msg} ({place})") from None
        counted_in, objects = "line", _json_lines(text)
    if any("." in str(name) for names in settings.columns.stated().values() for name in names):
        objects = (
            (number, _flat(row) if isinstance(row, dict) else row) for number, row in objects
        )
    layout_of = lru_cache(_MOST_LAYOUTS)(lambda keys: _layout(keys, settings))
    seen, fault = [], None
    for number, row in objects:
        seen.append((number, row))
        if isinstance(row, dict) and row:
            layout = layout_of(tuple(row))
            if not isinstance(layout, str):
                rows = _rows(chain(seen, objects), layout_of, layout.heading)
                return Table("JSON", counted_in, layout.heading, rows)
            fault = fault or layout + _NESTED_HINT * any(isinstance(v, dict) for v in row.values())
    raise InputError(fault or "no rows; expected JSON objects")


def _decode(text: str) -> Any:
    containers = text.count("[") + text.count("{")
    check_row_count(containers)
    if containers > MAX_DEPTH and _depth(text) > MAX_DEPTH:
        raise TooLargeError(f"JSON nested more than {MAX_DEPTH} levels deep")
    return _DECODER.decode(text)


def _depth(text: str) -> int:
    unescaped = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    in_string = np.logical_xor.accumulate(marks == ord('"'))
    return int(_DEPTH_CHANGE[marks[~in_string]].cumsum(dtype=np.int32).max(initial=0))


def _json_lines(text: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, _decode(line)
            except json.JSONDecodeError:
                yield number, None


def _objects(document: list | dict, settings: StationSection) -> Iterable[Any]:
    if settings.json_keys:
        return _under_keys(document, settings.json_keys, {})
    if isinstance(document, list):
        return document
    keys = list(document)
    if not column_fault(find_columns(keys, settings), keys, settings):
        return [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    of_objects = [rows for rows in lists if any(isinstance(row, dict) for row in rows)]
    if len(of_objects) > 1:
        raise InputError("the JSON object holds several lists of objects; send the rows alone")
    return of_objects[0] if of_objects else [document]


def _under_keys(value: Any, names: tuple[str, ...], outer: dict[str, str]) -> Iterator[Any]:
    """The rows in nested objects, each with the keys above it as columns."""
    if isinstance(value, list):
        for item in value:
            yield from _under_keys(item, names, outer)
    elif names and isinstance(value, dict):
        for key, item in value.items():
            yield from _under_keys(item, names[1:], {**outer, names[0]: key})
    elif value is not None:
        yield {**outer, **(value if isinstance(value, dict) else {"value": value})}


def _flat(row: dict, prefix: str = "") -> dict:
    """Inner keys become names such as "rain.1h"."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _layout(keys: tuple[str, ...], settings: StationSection) -> _Layout | str:
    found = find_columns(keys, settings)
    return column_fault(found, keys, settings) or _Layout(
        heading_of(found, keys, settings),
        {index: keys[index] for columns in found.values() for index in columns},
        row_splitter(found, keys, settings),
    )


def _rows(
    objects: Iterable[tuple[int, Any]],
    layout_of: Callable[[tuple[str, ...]], _Layout | str],
    heading: Heading,
) -> Iterator[tuple[int, Row]]:
    for number, row in objects:
        if not isinstance(row, dict):
            yield number, "not a JSON object"
        elif row:
            layout, values = layout_of(tuple(row)), list(row.values())
            if isinstance(layout, str):
                yield number, layout
            elif fault := _as_text(values, layout) or _mismatch(layout.heading, heading):
                yield number, fault
            else:
                for each in layout.split(values):
                    yield number, each


def _as_text(values: list, layout: _Layout) -> str | None:
    """Turns the nulls among `values` into empty text, or says why that is not enough."""
    for index, key in layout.used.items():
        if type(values[index]) is not str:
            if values[index] is not None:
                return f"{quoted(key)} is neither a number nor text"
            values[index] = ""
    return None


def _mismatch(own: Heading, first: Heading) -> str | None:
    if own is first or (own.unit, own.time_zone) == (first.unit, first.time_zone):
        return None
    return "its keys give another unit or time zone than the first row's; send such rows apart"
