"""Fixtures that start a `Harness`: `start` on both databases, `start_sqlite` on SQLite alone."""

import itertools
import time
from types import SimpleNamespace

import pytest


def _starter(monkeypatch, new_url):
    from tests.harness import NOON, Harness, InlineChild
    from workers import runner

    wall = SimpleNamespace(time=float(NOON))
    monkeypatch.setattr(time, "time", lambda: wall.time)
    monkeypatch.setattr(runner, "start_child", InlineChild)
    started = []

    def start(settings=None, database_url=None, **domain):
        started.append(Harness(wall, database_url or new_url(), settings, **domain))
        return started[-1]

    yield start
    for harness in started:
        harness.backend.database.engine.dispose()


@pytest.fixture
def start_sqlite(monkeypatch, tmp_path):
    """Each service has a database of its own."""
    count = itertools.count()
    yield from _starter(monkeypatch, lambda: f"sqlite:///{tmp_path}/{next(count)}.sqlite")


@pytest.fixture(params=["sqlite", "postgres"])
def start(request, monkeypatch, tmp_path):
    """All services of one test share a database."""
    is_sqlite = request.param == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/test.sqlite"
        if is_sqlite
        else request.getfixturevalue("postgres_url")
    )
    yield from _starter(monkeypatch, lambda: url)
