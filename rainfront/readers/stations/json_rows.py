"""Station rows in JSON: an array of objects, one object, a wrapped array, or JSON lines."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from rainfront.errors import InputError, TooLargeError
from rainfront.readers.stations.columns import (
    COLUMNS,
    Row,
    Table,
    check_row_count,
    find_columns,
    lacking,
)

MAX_DEPTH = 20

# Numbers stay as they are written, so that an id such as 7.10 is the same as in CSV.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
# Two lines that each start an object; a first line that ends in [ or { opens a list of them.
_JSON_LINES = re.compile(r"\s*\{.*[^\s\[{,][^\S\n]*\n\s*\{")
_NOT_STRUCTURE = bytes(byte for byte in range(256) if byte not in b'"[]{}')
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def json_rows(text: str) -> Table:
    try:
        document = _decode(text)
    except json.JSONDecodeError as error:
        if _JSON_LINES.match(text):
            return Table("line", _rows(_json_lines(text)))
        raise InputError(
            f"truncated or invalid JSON: {error.msg} (line {error.lineno}, column {error.colno})"
        ) from None
    return Table("row", _rows(enumerate(_unwrap(document), 1)))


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


def _unwrap(document: list | dict) -> list:
    if isinstance(document, list):
        return document
    if not lacking(find_columns(list(document))):
        return [document]
    lists = [value for value in document.values() if isinstance(value, list)]
    of_objects = [rows for rows in lists if any(isinstance(row, dict) for row in rows)]
    if len(of_objects) > 1:
        raise InputError("the JSON object holds several lists of objects; send the rows alone")
    return of_objects[0] if of_objects else [document]


def _rows(objects: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Row]]:
    picker = cache(_picker)
    for number, row in objects:
        if not isinstance(row, dict):
            yield number, "not a JSON object"
        elif row:
            yield number, picker(tuple(row))(row)


def _picker(keys: tuple[str, ...]) -> Callable[[dict], Row]:
    """What takes the columns from an object with these keys."""
    found = find_columns(keys)
    if fault := lacking(found):
        return lambda row: fault
    get = itemgetter(*(keys[index] for index in found.values()))
    unstated = ("",) * (len(COLUMNS) - len(found))

    def pick(row: dict) -> Row:
        values = get(row) + unstated
        if set(map(type, values)) == {str}:
            return values
        for column, value in zip(COLUMNS, values, strict=True):
            if not isinstance(value, str | None):
                return f"{column} is neither a number nor text"
        return tuple(value or "" for value in values)

    return pick
