"""Keys for a `Harness`, and further API processes on its database."""

from fastapi.testclient import TestClient

from app.api.application import create_app
from app.settings import Settings
from rainfront.domain import make_domain
from rainfront.storage import keys
from rainfront.storage.domains import register
from tests.harness import GRID


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def new_key(service, *scopes, name=None, domains=()):
    """The headers that send it."""
    with service.backend.database.write() as connection:
        return bearer(keys.create(connection, name or "-".join(scopes), scopes, domains))


def revoke(service, name):
    with service.backend.database.write() as connection:
        keys.revoke(connection, name)


def another_api(service, address="192.0.2.1", **settings):
    app = create_app(service.backend, Settings(**settings))
    return TestClient(app, base_url="http://localhost:8000", client=(address, 1))


def add_domain(service, name):
    domain = make_domain(name, grid=GRID, replay=True, model="persistence")
    service.backend.domains[name] = register(service.backend.database, domain)
