"""Stored watches, and the board that says what each saw last."""

import json
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, TypeAlias

import shapely
from sqlalchemy import ColumnElement, Connection, bindparam, delete, null, select

from rainfront.storage.database import take_turns, upsert
from rainfront.storage.domains import StoredDomain
from rainfront.storage.tables import watch_boards, watch_outlines, watches
from rainfront.times import Time
from rainfront.watches.definitions import DrawnWatch, outline
from rainfront.watches.sight import Board, Sight

Origin: TypeAlias = Literal["api", "file"]


class Listed(NamedTuple):
    digest: str
    origin: Origin
    cells: int
    since_time: Time


class StoredWatch(NamedTuple):
    id: str
    digest: str
    origin: Origin
    definition: str  # a `Watch` as JSON
    geometry: str | None


def lock(connection: Connection, stored: StoredDomain) -> None:
    """Whoever writes a domain's watches, board or alerts does this first."""
    take_turns(connection, f"watches {stored.domain.name}")


def _of(stored: StoredDomain) -> ColumnElement[bool]:
    return watches.c.domain == stored.domain.name


def any_in(connection: Connection, stored: StoredDomain) -> bool:
    return connection.scalar(select(watches.c.id).where(_of(stored)).limit(1)) is not None


def listed(connection: Connection, stored: StoredDomain) -> dict[str, Listed]:
    query = select(watches.c.id, *(watches.c[name] for name in Listed._fields)).where(_of(stored))
    return {key: Listed(*rest) for key, *rest in connection.execute(query).all()}


def digests(connection: Connection, stored: StoredDomain) -> dict[str, str]:
    """The id of each watch, by its digest."""
    return dict(connection.execute(select(watches.c.digest, watches.c.id).where(_of(stored))).all())


def load(
    connection: Connection,
    stored: StoredDomain,
    ids: Collection[str] | None = None,
    *,
    geometry: bool = True,
) -> list[StoredWatch]:
    """Those with `ids`, or all."""
    columns = (watches.c[name] for name in StoredWatch._fields[:-1])
    query = select(*columns, watches.c.geometry if geometry else null()).where(_of(stored))
    if ids is not None:
        query = query.where(watches.c.id.in_(ids))
    return sorted(map(StoredWatch._make, connection.execute(query).all()))


def as_rows(
    stored: StoredDomain, drawn: DrawnWatch, entry: Listed
) -> tuple[dict[str, object], dict[str, object]]:
    """For `save`. Apart from it, so that the geometry is not worked on within a transaction."""
    watch = drawn.watch
    row = {"domain": stored.domain.name, "id": watch.id, **entry._asdict()}
    row |= {"definition": watch.model_dump_json(), "geometry": shapely.to_geojson(drawn.shape)}
    return row, {"place": watch.place, "geometry": shapely.to_geojson(outline(drawn.shape))}


def save(
    connection: Connection, rows: Sequence[tuple[dict[str, object], dict[str, object]]]
) -> None:
    upsert(connection, watches, [row for row, _ in rows])
    outlines = {str(each["place"]): each for _, each in rows}
    # In order, since two domains may write the same ones at once.
    upsert(connection, watch_outlines, [outlines[place] for place in sorted(outlines)])


def remove(connection: Connection, stored: StoredDomain, ids: Collection[str]) -> None:
    if ids:
        one = delete(watches).where(_of(stored), watches.c.id == bindparam("gone"))
        connection.execute(one, [{"gone": each} for each in ids])


def read_board(connection: Connection, stored: StoredDomain, *, sights: bool = True) -> Board:
    table = watch_boards.c
    query = select(table.issue_time, table.job_id, table.sights if sights else null())
    row = connection.execute(query.where(table.domain_id == stored.id)).first()
    if row is None or row.issue_time is None:
        return Board()
    seen = json.loads(row[2] or "{}")
    return Board(*row[:2], {key: list(map(Sight._make, each)) for key, each in seen.items()})


def save_board(connection: Connection, stored: StoredDomain, board: Board) -> None:
    row = {"domain_id": stored.id, "issue_time": board.issue_time, "job_id": board.job_id}
    upsert(connection, watch_boards, [{**row, "sights": json.dumps(board.sights)}])
