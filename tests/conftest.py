from importlib.util import find_spec

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from tests.servers import PostgresServer, RedisServer, skipping_if_missing

pytest.register_assert_rewrite("tests.disturbed_replay")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Hypothesis also draws constants from whatever modules are loaded, which differs from run to run.
providers._get_local_constants = lambda: providers._local_constants


class _NeedsPysteps(pytest.Module):
    def collect(self):
        pytest.skip("pysteps is not installed; it needs a C compiler")


def pytest_pycollect_makemodule(module_path, parent):
    if not find_spec("pysteps") and b"\nfrom pysteps" in module_path.read_bytes():
        return _NeedsPysteps.from_parent(parent, path=module_path)
    return None


def _running(server_class):
    with skipping_if_missing(), server_class() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    yield from _running(PostgresServer)


@pytest.fixture(scope="session")
def redis_server():
    yield from _running(RedisServer)


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database. Its files are far quicker to delete before they have reached the disk."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis."""
    redis_server.flush()
    return redis_server.url


pytest_plugins = ["tests.commands", "tests.harness_fixtures"]


def pytest_collection_modifyitems(items):
    """The long tests first, so that none of them is left to run alone at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("system", "dashboard"))
