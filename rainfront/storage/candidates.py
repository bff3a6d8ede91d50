"""The candidates that operators added, and the log of which model was chosen and why."""

from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select

from rainfront.storage.tables import model_candidates, model_choices
from rainfront.times import Time

Action: TypeAlias = Literal["switched", "pinned", "unpinned", "added", "removed"]


class Candidate(NamedTuple):
    name: str
    weights: str | None
    added_time: Time
    seen_from_time: Time | None = None
    seen_until_time: Time | None = None

    def may_be_judged_on(self, issue_time: Time) -> bool:
        """Not on what the archive held when it was added, nor on what its card says it saw."""
        if issue_time <= self.added_time:
            return False
        if self.seen_from_time is None or self.seen_until_time is None:
            return True
        return not self.seen_from_time <= issue_time <= self.seen_until_time


class ModelFiles(NamedTuple):
    card: bytes
    onnx: bytes


class Choice(NamedTuple):
    action: Action
    model: str
    reason: str
    from_time: Time  # the first issue time that it holds for; 0 if there was no frame yet
    displaced: str | None = None


def add(
    connection: Connection, domain_id: int, candidate: Candidate, files: ModelFiles | None
) -> None:
    row = {"domain_id": domain_id, **candidate._asdict(), **(files._asdict() if files else {})}
    connection.execute(insert(model_candidates), row)


def remove(connection: Connection, domain_id: int, name: str) -> None:
    connection.execute(delete(model_candidates).where(_named(domain_id, name)))


_CANDIDATES = (
    select(*(model_candidates.c[name] for name in Candidate._fields))
    .where(model_candidates.c.domain_id == bindparam("domain_id"))
    .order_by(model_candidates.c.added_time, model_candidates.c.name)
)


def by_name(connection: Connection, domain_id: int) -> dict[str, Candidate]:
    rows = connection.execute(_CANDIDATES, {"domain_id": domain_id})
    return {row.name: Candidate(*row) for row in rows}


def names_in_any_domain(connection: Connection) -> set[str]:
    return set(connection.scalars(select(model_candidates.c.name)))


def files_of(connection: Connection, domain_id: int, name: str) -> ModelFiles | None:
    query = select(model_candidates.c.card, model_candidates.c.onnx)
    row = connection.execute(query.where(_named(domain_id, name))).first()
    return ModelFiles(*row) if row else None


def _named(domain_id: int, name: str) -> ColumnElement[bool]:
    return (model_candidates.c.domain_id == domain_id) & (model_candidates.c.name == name)


def log(connection: Connection, domain_id: int, choice: Choice) -> None:
    connection.execute(insert(model_choices), {"domain_id": domain_id, **choice._asdict()})


# Built once: every nowcast asks.
_CHOICES = (
    select(*(model_choices.c[name] for name in Choice._fields))
    .where(model_choices.c.domain_id == bindparam("domain_id"))
    .order_by(model_choices.c.id.desc())
)
_PINS = _CHOICES.where(
    (model_choices.c.action == "pinned") | (model_choices.c.action == "unpinned")
)
_LAST_PIN = _PINS.limit(1)
_SWITCHES = _CHOICES.where(model_choices.c.action == "switched")
_SWITCH_AT = _SWITCHES.where(model_choices.c.from_time <= bindparam("time")).limit(1)


def history(connection: Connection, domain_id: int, limit: int) -> list[Choice]:
    """Newest first."""
    rows = connection.execute(_CHOICES.limit(limit), {"domain_id": domain_id})
    return [Choice(*row) for row in rows]


def switches(connection: Connection, domain_id: int) -> list[Choice]:
    """Newest first."""
    return [Choice(*row) for row in connection.execute(_SWITCHES, {"domain_id": domain_id})]


def switch_at(connection: Connection, domain_id: int, issue_time: Time) -> Choice | None:
    """The one that holds for a nowcast issued then."""
    row = connection.execute(_SWITCH_AT, {"domain_id": domain_id, "time": issue_time}).first()
    return Choice(*row) if row else None


def last_pinning(connection: Connection, domain_id: int) -> Choice | None:
    """The last time that a pin was set or lifted."""
    row = connection.execute(_LAST_PIN, {"domain_id": domain_id}).first()
    return Choice(*row) if row else None


def pinned(connection: Connection, domain_id: int) -> str | None:
    last = last_pinning(connection, domain_id)
    return last.model if last and last.action == "pinned" else None
