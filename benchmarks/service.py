"""From a radar upload of 640 x 710 to a served nowcast, beside pysteps' computation alone."""

import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from benchmarks.optical_flow import COMPOSITE, LEAD_STEPS, STEP_MIN, first_hour, pysteps_forecast
from benchmarks.timing import best_times_s, report_speedup
from rainfront.archive.stream import open_archive
from rainfront.config import domain_toml
from rainfront.domain import make_domain
from rainfront.observations import Scan
from rainfront.products.netcdf import scan_bytes
from rainfront.times import format_time
from tests.servers import PostgresServer, RedisServer, Service

DOMAIN = "/v1/domains/default"
PEER = "pysteps LK + extrapolation"
ROUNDS = 5


def uploader(service: Service, scans: list[Scan]) -> Callable[[], None]:
    """Each call sends the next scan, and waits until `latest` is the nowcast made from it."""
    files = [(format_time(scan.time), scan_bytes(scan)) for scan in scans]

    def upload_next() -> None:
        issue_time, body = files.pop(0)
        service.http.post(f"{DOMAIN}/radar", content=body).raise_for_status()
        service.wait_for_reply(
            f"{DOMAIN}/nowcasts/latest",
            lambda latest: latest["issue_time"] == issue_time,
            pause_s=0.01,
        )

    while len(files) > ROUNDS + 1:  # the history
        upload_next()
    return upload_next


def main() -> int:
    past = first_hour()
    with open_archive([COMPOSITE], print) as archive:
        count = len(past.times) + 1 + ROUNDS  # an hour of history, and then the timed scans
        scans = [archive.scan(entry) for entry in archive.scans[:count]]
    domain = make_domain("default", grid=past.grid, step_min=STEP_MIN, replay=True)
    with ExitStack() as stack:
        database_url = stack.enter_context(PostgresServer()).create_database()
        modes = {
            "embedded": (),
            "production": (database_url, stack.enter_context(RedisServer()).url),
        }
        contenders: dict[str, Callable[[], object]] = {}
        for mode, urls in modes.items():
            config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "domains.toml")
            config.write_text(domain_toml(domain))
            service = stack.enter_context(Service(config.parent, config, *urls))
            contenders[mode] = uploader(service, scans)
        contenders[PEER] = lambda: pysteps_forecast(past.rates_mm_h, LEAD_STEPS)
        times_s = best_times_s(contenders, ROUNDS)
    title = f"Upload to served nowcast on {past.grid.rows} x {past.grid.columns}"
    reached = [
        report_speedup(title, {mode: times_s[mode], PEER: times_s[PEER]}, target=4)
        for mode in modes
    ]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
