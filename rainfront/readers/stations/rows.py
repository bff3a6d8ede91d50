"""A file's rows as columns of numbers, and the ones that were left out."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from rainfront.arrays import Floats, Integers, Mask
from rainfront.observations import MAX_LISTED_REJECTIONS

# Which rows are wrong, and the reason for the one at an index.
_Check: TypeAlias = tuple[Mask, Callable[[int], str]]


class Rows(NamedTuple):
    number: Integers
    name: Integers  # an index into the file's names
    time: Integers  # at first an index into its texts of times
    lat: Floats
    lon: Floats
    value: Floats  # at first in the file's unit, then in mm
    period_min: Integers
    blanked: Mask  # the value was rejected, and is NaN

    def select(self, which: Mask | Integers) -> "Rows":
        return Rows._make(column[which] for column in self)


def join_rows(parts: Sequence[Rows]) -> Rows:
    return (
        parts[0] if len(parts) == 1 else Rows._make(map(np.concatenate, zip(*parts, strict=True)))
    )


def changes(*sorted_columns: Integers | Floats) -> Mask:
    """Which rows differ from the one before."""
    changed = np.ones(len(sorted_columns[0]), bool)
    changed[1:] = np.any([column[1:] != column[:-1] for column in sorted_columns], axis=0)
    return changed


class Faults:
    """The rows left out of a file. Only those that may come to be listed are described."""

    def __init__(self) -> None:
        self.count = 0
        self._described: list[tuple[int, str]] = []

    def add(self, number: int, reason: str) -> None:
        self.count += 1
        self._described.append((number, reason))
        if len(self._described) > 2 * MAX_LISTED_REJECTIONS:
            self._described = self.first()

    def reject(self, rows: Rows, *checks: _Check) -> Rows:
        """The rows that no check marks."""
        wrong = self._note(rows, checks)
        return rows.select(~wrong) if wrong.any() else rows

    def blank(self, rows: Rows, *checks: _Check) -> Rows:
        """For faults of the value alone. Such a row stays, since its stamp ends a period."""
        wrong = self._note(rows, checks)
        return rows._replace(
            value=np.where(wrong, np.nan, rows.value), blanked=rows.blanked | wrong
        )

    def _note(self, rows: Rows, checks: Sequence[_Check]) -> Mask:
        """Which rows are marked. A row is counted once, for its first fault."""
        marked = np.zeros(len(rows.number), bool)
        for wrong, reason in checks:
            if wrong.any():
                indices = np.flatnonzero(wrong & ~marked & ~rows.blanked)
                for index in indices[np.argsort(rows.number[indices])[:MAX_LISTED_REJECTIONS]]:
                    self.add(int(rows.number[index]), reason(index))
                self.count += len(indices[MAX_LISTED_REJECTIONS:])
                marked |= wrong
        return marked

    def first(self) -> list[tuple[int, str]]:
        return sorted(self._described)[:MAX_LISTED_REJECTIONS]


class Codes:
    """Numbers each distinct text, so that it is checked once however often it comes."""

    def __init__(self) -> None:
        self.of_text: dict[str, int] = {}

    def __call__(self, texts: Sequence[str]) -> Integers:
        known = self.of_text
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, count(len(known))))
        return np.fromiter(map(known.__getitem__, texts), np.int32, len(texts))
