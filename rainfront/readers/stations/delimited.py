"""Station rows in text with any of the usual separators, with or without a header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rainfront.errors import InputError
from rainfront.readers.stations.columns import (
    Found,
    Heading,
    Row,
    Table,
    check_row_count,
    column_fault,
    find_columns,
    heading_of,
    row_splitter,
)
from rainfront.readers.stations.names import split_unit
from rainfront.readers.stations.section import StationSection
from rainfront.readers.units import unit_size

MAX_TITLE_LINES = 100
SEPARATORS = ",;\t| "

_MAX_HEADER_LENGTH = 100_000
_MAX_SUBHEADER_LINES = 4
_SAMPLE_LINES = 1000
_DIGIT = re.compile(r"\d")
_TIME_OF_DAY = re.compile(r"\d:\d\d")
_ONE_LINE = (
    "a single line, where a header line and rows were expected; "
    "with curl, send a file with --data-binary, since -d drops its line ends"
)
_FIXED_WIDTH = (
    "its columns are set by position, not by a separator; "
    "fixed-width files are not read, so export it as CSV"
)


class _Layout(NamedTuple):
    separator: str
    header: list[str]
    found: Found
    skipped_lines: int


def delimited_rows(text: str, settings: StationSection) -> Table:
    lines = split_lines(text)
    if len(lines) == 1 and not settings.is_headerless and _TIME_OF_DAY.search(text):
        raise InputError(_ONE_LINE)
    layout = _by_numbers(lines, settings) if settings.is_headerless else _by_header(lines, settings)
    heading = heading_of(layout.found, layout.header, settings)
    titles = (fields_of(line, layout.separator) for line in lines[: layout.skipped_lines])
    logger = next((title[1] for title in titles if title[1:] and title[0] == "TOA5"), None)
    layout, heading = _below_subheaders(lines, layout, heading)
    if layout.separator == " ":
        _refuse_fixed_width(lines, layout)
    rows = _rows(lines, layout, settings)
    if settings.time_line:
        rows = _at_title_time(rows, lines[settings.time_line - 1], layout)
    form = "delimited text" if logger is None else "Campbell TOA5"
    return Table(form, "line", heading._replace(station=logger), rows)


def split_lines(text: str) -> list[str]:
    check_row_count(max(text.count("\n"), text.count("\r")))
    return io.StringIO(text, newline=None).readlines()


def fields_of(line: str, separator: str) -> list[str]:
    line = line[:_MAX_HEADER_LENGTH]
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _by_header(lines: list[str], settings: StationSection) -> _Layout:
    """By the first line that names the time and the rain."""
    nearest, fault = 0, None
    # Spaces come last: a title's words are no header if there is a real one.
    for separators in SEPARATORS[:-1], " ":
        for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], 1):
            for separator in filter(f"{line},".__contains__, separators):
                header = fields_of(line, separator)
                found = find_columns(header, settings)
                lack = column_fault(found, header, settings)
                if not lack and not _is_title(islice(lines, number, None), separator, header):
                    return _Layout(separator, header, found, number)
                if lack and len(found) > max(nearest, separator == " ") and len(header) > 1:
                    nearest, fault = len(found), lack
        if fault:
            raise InputError(fault + ". Fixed-width files are not read" * (separators == " "))
    raise InputError(_why_no_header(lines, settings))


def _why_no_header(lines: list[str], settings: StationSection) -> str:
    """For text in which no line names a single one of the columns."""
    if settings.wide or settings.columns.stated():
        return str(column_fault({}, [], settings))
    if not any(separator in "".join(lines[-3:]) for separator in SEPARATORS[:-1]):
        return (
            "unsupported format, or no header line. Fixed-width files are not read; "
            "give the fields of a space-separated table by number in columns"
        )
    return (
        "unsupported format, or no header line with the columns time and rain_mm; name or number "
        "them in columns.time and columns.rain, or set wide if each station has a column"
    )


def _is_title(below: Iterator[str], separator: str, header: list[str]) -> bool:
    """Whether there are lines below, and none of them has as many fields as this one."""
    sample = list(islice(filter(str.strip, below), MAX_TITLE_LINES))
    width = _width(header)
    return bool(sample) and all(len(fields_of(line, separator)) < width for line in sample)


def _by_numbers(lines: list[str], settings: StationSection) -> _Layout:
    """Data start at the first line that has the usual number of fields and digits for a time."""
    stated = settings.columns.stated()
    least = max(int(column) for columns in stated.values() for column in columns)
    first = settings.time_line or 0
    # Commas and spaces also come inside fields. A single column has no separator.
    for separator in ";\t|, ":
        sample = [fields_of(line, separator) for line in lines[first : first + _SAMPLE_LINES]]
        widths = Counter(len(fields) for fields in sample if _has_digit(*fields))
        width = max(widths, key=lambda each: (widths[each], each), default=0)
        if width < (least if separator == "," else max(least, 2)):
            continue
        found = find_columns([""] * width, settings)
        if fault := column_fault(found, [""] * width, settings):
            raise InputError(fault)
        for number, fields in enumerate(sample[: MAX_TITLE_LINES + 1], first):
            fits = len(fields) == width or (len(fields) >= least and not settings.time_line)
            if fits and all(_has_digit(fields[index]) for index in found["time"]):
                return _Layout(separator, [""] * width, found, number)
    raise InputError(f"no rows with a time and the {least} fields that columns numbers")


def _has_digit(*fields: str) -> bool:
    return any(map(_DIGIT.search, fields))


def _width(header: list[str]) -> int:
    """Separators at the end of a header make no fields."""
    return max((i for i, name in enumerate(header, 1) if name.strip()), default=len(header))


def _below_subheaders(
    lines: list[str], layout: _Layout, heading: Heading
) -> tuple[_Layout, Heading]:
    """Loggers put units and other words below the names of the columns."""
    done, found = layout.skipped_lines, layout.found
    for line in lines[done : done + _MAX_SUBHEADER_LINES]:
        fields = fields_of(line, layout.separator)
        if line.count('"') % 2 or (len(fields) < _width(layout.header) and _has_digit(line)):
            break
        fields += [""] * len(layout.header)
        rain = fields[found["rain"][0]] if "rain" in found else ""
        name, unit = split_unit(rain)
        has_time = _has_digit(*(fields[index] for index in found["time"]))
        if unit and not name and not (has_time and _has_digit(rain)):
            if heading.unit and unit_size(heading.unit) != unit_size(unit):
                raise InputError(f"the rain is in {heading.unit} by its name, but in {unit} below")
            heading = heading._replace(unit=unit)
        elif has_time or _starts_number(rain):
            break
        done += 1
    return layout._replace(skipped_lines=done), heading


def _starts_number(text: str) -> bool:
    return _has_digit(text.strip()[:2])


def _refuse_fixed_width(lines: list[str], layout: _Layout) -> None:
    """Where fields can be blank or hold spaces, splitting at spaces shifts the columns."""
    widths = Counter(len(line.split()) for line in lines[layout.skipped_lines : -1] if line.strip())
    if widths.total() - widths[len(layout.header)] > widths.total() // 100:
        raise InputError(_FIXED_WIDTH)


def _at_title_time(
    rows: Iterator[tuple[int, Row]], title: str, layout: _Layout
) -> Iterator[tuple[int, Row]]:
    fields = fields_of(title, layout.separator) + layout.header
    time = " ".join(fields[index] for index in layout.found["time"])
    for number, row in rows:
        yield number, row if isinstance(row, str) else (row[0], time, *row[2:])


def _rows(lines: list[str], layout: _Layout, settings: StationSection) -> Iterator[tuple[int, Row]]:
    separator, header, found, skipped_lines = layout
    split = row_splitter(found, header, settings)
    used = 1 + max(index for columns in found.values() for index in columns)
    width, time = max(_width(header), used), found["time"][0]
    for number, fields in records(lines, skipped_lines, separator):
        if fields is None:
            yield number, "a quote is not closed, or text follows it"
            continue
        if len(fields) != width or not fields[time].strip() or fields == header:
            if fields == header or not "".join(fields).strip():
                continue
            # Text past the header's end has shifted nothing if empty columns lie before it.
            is_aside = used < width and not "".join(fields[used:width]).strip()
            if len(fields) < width or ("".join(fields[width:]).strip() and not is_aside):
                hint = "; is there a decimal comma?" if separator == "," and fields[width:] else ""
                yield number, f"{len(fields)} fields where the table has {width}{hint}"
                continue
        for row in split(fields):
            yield number, row


def records(lines: list[str], done: int, separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """The fields of each record after line `done`, with the line on which it starts.

    A stray quote costs its own line (None) and not the lines that it would swallow.
    """
    if separator == " ":
        yield from enumerate(map(str.split, lines[done:]), done + 1)
        return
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
