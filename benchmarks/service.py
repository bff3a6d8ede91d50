"""From a radar upload of 640 x 710 to a served nowcast, beside pysteps' computation alone."""

import sys
from collections.abc import Callable
from contextlib import ExitStack

from benchmarks import pysteps_peers
from benchmarks.composite import STEP_MIN, first_hour, storm_scans
from benchmarks.serving import serving, upload_until_served
from benchmarks.timing import best_times_s, report_speedup
from rainfront.domain import make_domain
from rainfront.products.netcdf import scan_bytes
from tests.servers import Service

MODES = ("embedded", "production")
PEER = "pysteps extrapolation"


def uploader(service: Service, history: int) -> Callable[[], None]:
    """Sends `history` scans now, and the next one at each call."""
    files = iter([(scan.time, scan_bytes(scan)) for scan in storm_scans()])

    def upload_next() -> None:
        upload_until_served(service, *next(files))

    for _ in range(history):
        upload_next()
    return upload_next


def main() -> int:
    past = first_hour()
    domain = make_domain("default", grid=past.grid, step_min=STEP_MIN, replay=True)
    with ExitStack() as stack:
        contenders: dict[str, Callable[[], object]] = {}
        for mode in MODES:
            service = stack.enter_context(serving(domain, production=mode == "production"))
            contenders[mode] = uploader(service, len(past.times))
        times_s = best_times_s({**contenders, PEER: lambda: pysteps_peers.extrapolation(past)})
    title = f"Upload to served nowcast on {past.grid.rows} x {past.grid.columns}"
    reached = [
        report_speedup(title, {mode: times_s[mode], PEER: times_s[PEER]}, target=4)
        for mode in MODES
    ]
    return 0 if all(reached) else 1


if __name__ == "__main__":
    sys.exit(main())
