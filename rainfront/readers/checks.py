"""Guards against binary files that are damaged or declare more than they hold."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from rainfront.errors import InputError, RainfrontError, TooLargeError, quoted
from rainfront.grid import MAX_CELLS, Grid
from rainfront.section import describe_invalid

MAX_AXIS_CELLS = 100_000
MAX_CHUNK_BYTES = 400_000_000


@contextmanager
def damage_reported(format: str) -> Iterator[None]:
    """The formats' libraries raise every kind of exception, and warn, on broken bytes."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except RainfrontError:
        raise
    except Exception as error:
        # Some libraries put the path in their text, and an upload's path means nothing.
        text = getattr(error, "strerror", None) or str(error)
        cause = " ".join(word for word in text.split() if "/" not in word)
        raise InputError(
            f"truncated or corrupt {format} file ({quoted(cause or type(error).__name__)})"
        ) from error


def check_shape(shape: Sequence[int], most_cells: int = MAX_CELLS) -> None:
    if math.prod(shape) > most_cells or max(shape) > MAX_AXIS_CELLS:
        raise TooLargeError(
            f"the file declares an array of {' x '.join(map(str, shape))}; "
            f"the limit is {most_cells:,} cells, and {MAX_AXIS_CELLS:,} along an axis"
        )


def check_chunks(shape: Sequence[int], value_bytes: int) -> None:
    """A chunk is unpacked whole, however little of it is asked for."""
    if math.prod(shape) * value_bytes > MAX_CHUNK_BYTES:
        raise TooLargeError(f"the file is stored in chunks of more than {MAX_CHUNK_BYTES:,} bytes")


def checked_grid(**fields: Any) -> Grid:
    try:
        return Grid(**fields)
    except ValidationError as error:
        raise InputError(f"unusable grid: {describe_invalid(error)}") from None


def grid_from_corner(
    crs: str, corner: tuple[float, float], cell: tuple[float, float], shape: Sequence[int]
) -> Grid:
    """`corner` is the (x, y) of the first cell's outer corner, and `cell` is (dx, dy)."""
    check_shape(shape)
    (x, y), (dx, dy), (rows, columns) = corner, cell, shape
    return checked_grid(
        crs=crs, x_first=x + dx / 2, y_first=y + dy / 2, dx=dx, dy=dy, columns=columns, rows=rows
    )
