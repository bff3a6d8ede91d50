"""Station rows in CSV, with any of the usual separators."""

import csv
import io
from collections.abc import Iterator
from operator import itemgetter

from rainfront.errors import InputError
from rainfront.readers.stations.columns import (
    COLUMNS,
    REQUIRED,
    Row,
    Table,
    check_row_count,
    find_columns,
    lacking,
)

MAX_TITLE_LINES = 100

_SEPARATORS = ",;\t|"
_MAX_HEADER_LENGTH = 100_000


def delimited_rows(text: str) -> Table:
    check_row_count(max(text.count("\n"), text.count("\r")))
    lines = io.StringIO(text, newline=None).readlines()
    return Table("line", _rows(lines, *_find_header(lines)))


def _find_header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of the first line that names every column, its separator and its fields."""
    nearest: dict[str, int] = {}
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], 1):
        for separator in _SEPARATORS:
            reader = csv.reader(
                [line[:_MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True
            )
            header = next(reader)
            found = find_columns(header)
            if not lacking(found):
                return number, separator, header
            nearest = max(nearest, found, key=len)
    if len(nearest) > 1:
        raise InputError(lacking(nearest))
    raise InputError(
        f"unsupported format, or no header line: expected the columns {', '.join(REQUIRED)}, "
        "separated by commas, semicolons, tabs or |"
    )


def _rows(
    lines: list[str], header_line: int, separator: str, header: list[str]
) -> Iterator[tuple[int, Row]]:
    found = find_columns(header)
    pick = itemgetter(*(found.get(column, -1) for column in COLUMNS))
    # Separators at the end of a line make no fields.
    width = max(index for index, name in enumerate(header, 1) if name.strip())
    station = found["station"]
    for number, fields in _records(lines, header_line, separator):
        if fields is None:
            yield number, "a quote is not closed, or text follows it"
        elif len(fields) == width and fields[station].strip() and fields != header:
            yield number, pick([*fields, ""])
        elif fields == header or not "".join(fields).strip():
            continue
        elif len(fields) < width or "".join(fields[width:]).strip():
            hint = "; is there a decimal comma?" if separator == "," and fields[width:] else ""
            yield number, f"{len(fields)} fields where the header has {width}{hint}"
        else:
            yield number, pick([*fields, ""])


def _records(lines: list[str], done: int, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """The fields of each record after line `done`, with the line on which it starts.

    A stray quote costs its own line (None) and not the lines that it would swallow.
    """
    while done < len(lines):
        skipped = done
        rest = map(lines.__getitem__, range(skipped, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for fields in reader:
                yield done + 1, fields
                done = skipped + reader.line_num
        except csv.Error:
            done += 1
            yield done, None
