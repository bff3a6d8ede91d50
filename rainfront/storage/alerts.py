"""Stored alerts, and the feed of their changes. Both stay for good."""

import secrets
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, func, insert, select, true

from rainfront.errors import NotFoundError
from rainfront.storage.database import upsert
from rainfront.storage.tables import alert_changes, alerts, watch_outlines
from rainfront.times import Time
from rainfront.watches.alerts import Alert

START = "0"  # the cursor before every change

_CHANGES = alert_changes.c


class DrawnAlert(NamedTuple):
    alert: Alert
    geometry: str  # GeoJSON


class Page(NamedTuple):
    alerts: list[DrawnAlert]
    cursor: str
    more: bool = False


class LostCursorError(Exception):
    """The feed has no such entry: it is another domain's, or newer than a restored backup."""


def save(
    connection: Connection, domain: str, published: Sequence[Alert], silent: Sequence[Alert] = ()
) -> None:
    """Under `watches.lock`. The `published` ones have a new version, and enter the feed."""
    rows = [_row(domain, alert) for alert in (*published, *silent)]
    upsert(connection, alerts, rows)
    if not published:
        return
    last = connection.scalar(select(func.max(_CHANGES.number)).where(_CHANGES.domain == domain))
    shared = {"domain": domain, "token": secrets.token_hex(4)}
    changes = [
        {"alert_id": alert.id, "version": alert.version, "place": alert.place, **shared}
        | {"number": (last or 0) + place + 1, "state": rows[place]["state"]}
        for place, alert in enumerate(published)
    ]
    connection.execute(insert(alert_changes), changes)


def _row(domain: str, alert: Alert) -> dict[str, Any]:
    return {
        "id": alert.id,
        "domain": domain,
        "watch_id": alert.watch_id,
        "rule_id": alert.rule.id,
        "raised_time": alert.raised_time,
        "changed_time": alert.time,
        "change": alert.change,
        "standing": alert.standing,
        "blind": alert.blind_reason is not None,
        "exercise": alert.status == "Exercise",
        "place": alert.place,
        "state": alert.model_dump_json(),
    }


def _stands(domain: str) -> ColumnElement[bool]:
    return (alerts.c.domain == domain) & (alerts.c.standing == True)  # noqa: E712


def standing(connection: Connection, domain: str) -> list[Alert]:
    states = connection.scalars(select(alerts.c.state).where(_stands(domain))).all()
    return list(map(Alert.model_validate_json, states))


def alerted_watches(connection: Connection, domain: str) -> set[str]:
    return set(connection.scalars(select(alerts.c.watch_id).where(_stands(domain))))


def with_sighted_alerts(connection: Connection, domains: Collection[str]) -> list[str]:
    """The domains in which an alert stands that is not blind."""
    seeing = alerts.c.standing == True, alerts.c.blind == False  # noqa: E712
    query = select(alerts.c.domain).where(alerts.c.domain.in_(domains), *seeing)
    return list(connection.scalars(query.distinct()))


def _drawn_from(table: Table) -> Select[Any]:
    joined = table.join(watch_outlines, table.c.place == watch_outlines.c.place)
    return select(table.c.state, watch_outlines.c.geometry).select_from(joined)


def _drawn(row: Any) -> DrawnAlert:
    return DrawnAlert(Alert.model_validate_json(row.state), row.geometry)


def get(connection: Connection, domain: str, alert_id: str) -> DrawnAlert:
    query = _drawn_from(alerts).where(alerts.c.domain == domain, alerts.c.id == alert_id)
    if row := connection.execute(query).first():
        return _drawn(row)
    raise NotFoundError(f"no alert {alert_id}")


def history(connection: Connection, domain: str, alert_id: str) -> list[DrawnAlert]:
    """Each version, oldest first."""
    query = _drawn_from(alert_changes).where(_CHANGES.alert_id == alert_id)
    rows = connection.execute(query.add_columns(_CHANGES.domain).order_by(_CHANGES.version))
    return [_drawn(row) for row in rows if row.domain == domain]


def current(connection: Connection, domain: str, since: Time) -> list[Alert]:
    """Those that stand or have changed since then, newest change first."""
    recent = (alerts.c.domain == domain) & (alerts.c.changed_time >= since)
    query = select(alerts.c.state).where(_stands(domain) | recent)
    states = connection.scalars(query.order_by(alerts.c.changed_time.desc(), alerts.c.id)).all()
    return list(map(Alert.model_validate_json, states))


def snapshot(connection: Connection, domain: str) -> Page:
    """The standing alerts, and the cursor that goes on from them.

    They are read in one statement, so that no change can commit between the two.
    """
    entries = select(_CHANGES.number, _CHANGES.token).where(_CHANGES.domain == domain)
    last = entries.order_by(_CHANGES.number.desc()).limit(1).subquery()
    stands = _drawn_from(alerts).where(_stands(domain)).subquery()
    rows = connection.execute(
        select(last, stands).select_from(last.outerjoin(stands, true()))
    ).all()
    found = [_drawn(row) for row in rows if row.state]
    found.sort(key=lambda each: (each.alert.raised_time, each.alert.id))
    return Page(found, _cursor(rows[0]) if rows else START)


def changes_after(connection: Connection, domain: str, cursor: str, limit: int) -> Page:
    number = int(cursor.partition("-")[0])
    query = _drawn_from(alert_changes).add_columns(_CHANGES.number, _CHANGES.token)
    query = query.where(_CHANGES.domain == domain, _CHANGES.number >= number)
    rows = list(connection.execute(query.order_by(_CHANGES.number).limit(limit + 2)))
    if cursor != START and not (rows and _cursor(rows.pop(0)) == cursor):
        raise LostCursorError
    page = rows[:limit]
    return Page(list(map(_drawn, page)), _cursor(page[-1]) if page else cursor, len(rows) > limit)


def _cursor(row: Any) -> str:
    return f"{row.number}-{row.token}"
