"""Facts about the job in hand. Every log line that its thread writes meanwhile carries them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rainfront.times import Time, format_time

logger = logging.getLogger(__name__)

_MOST_TIMES = 24

_facts: ContextVar[dict[str, object]] = ContextVar("facts")


@contextmanager
def tracing(**facts: object) -> Iterator[None]:
    token = _facts.set(facts)
    try:
        yield
    finally:
        _facts.reset(token)


def note(**facts: object) -> None:
    _facts.get({}).update(facts)


def note_times(**times: Sequence[Time]) -> None:
    """The last few of each: an archive's upload has thousands."""
    note(**{name: list(map(format_time, each[-_MOST_TIMES:])) for name, each in times.items()})


def current_facts() -> dict[str, object]:
    return {name: value for name, value in _facts.get({}).items() if value not in (None, [])}


def log_upload(job_id: int, domain: str, file_name: str | None, size: int) -> None:
    """Once it is committed."""
    with tracing(job=job_id, domain=domain, file=file_name, bytes=size):
        logger.info("upload accepted")
