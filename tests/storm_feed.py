"""A small replay domain, and made-up scans for a service that runs it."""

from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.grid import Grid
from rainfront.products.netcdf import scan_bytes
from rainfront.synthetic import synthetic_scan
from rainfront.times import format_time, parse_time

GRID = Grid(x_first=103.5, y_first=24.5, dx=0.05, dy=0.05, columns=53, rows=41)
STEP_S = 300
DOMAIN = "/v1/domains/default"
LATEST = f"{DOMAIN}/nowcasts/latest"

_START = parse_time("2024-06-01T12:00Z")


def write_config(folder, **settings):
    domain = make_domain("default", grid=GRID, step_min=STEP_S // 60, replay=True, **settings)
    path = folder / "domains.toml"
    path.write_text(domain_toml(domain))
    return path


def scan_file(step):
    return scan_bytes(synthetic_scan(GRID, _START + step * STEP_S, STEP_S))


def upload(service, step):
    """The path of its job."""
    reply = service.http.post(f"{DOMAIN}/radar", content=scan_file(step))
    assert reply.status_code == 202, reply.text
    return reply.headers["Location"]


def wait_for_nowcast(service, step):
    issue_time = format_time(_START + step * STEP_S)
    return service.wait_for_reply(LATEST, lambda latest: latest["issue_time"] == issue_time)


def nowcast_of(service, step):
    upload(service, step)
    return wait_for_nowcast(service, step)
