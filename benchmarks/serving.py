"""A real service of one domain, named `default`."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rainfront.config import domain_toml
from rainfront.domain import Domain
from rainfront.times import Time, format_time
from tests.servers import PostgresServer, RedisServer, Service

DOMAIN = "/v1/domains/default"
LATEST = f"{DOMAIN}/nowcasts/latest"


@contextmanager
def serving(
    domain: Domain, database_url: str | None = None, *, production: bool = False
) -> Iterator[Service]:
    """Embedded, or in `production` on Postgres and Redis."""
    with ExitStack() as stack:
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "domains.toml")
        config.write_text(domain_toml(domain))
        redis_url = None
        if production:
            database_url = stack.enter_context(PostgresServer()).create_database()
            redis_url = stack.enter_context(RedisServer()).url
        yield stack.enter_context(Service(config.parent, config, database_url, redis_url))


def upload_until_served(service: Service, time: Time, scan_file: bytes) -> None:
    service.http.post(f"{DOMAIN}/radar", content=scan_file).raise_for_status()
    stamp = format_time(time)
    service.wait_for_reply(LATEST, lambda latest: latest["issue_time"] == stamp, pause_s=0.01)
