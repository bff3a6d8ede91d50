"""The demo: synthetic storms, the past hour of them at once and then a scan every minute."""

import logging
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from app import service
from app.demo_watches import demo_watches
from app.settings import Settings, reveal
from rainfront.domain import make_domain
from rainfront.errors import InputError
from rainfront.synthetic import synthetic_readings, synthetic_scan
from rainfront.times import HOUR_S, Time

if TYPE_CHECKING:
    from app.client import Feed

logger = logging.getLogger(__name__)

DEMO = make_domain("demo", preset="demo")

_SCANS_FOR_MOTION = 2


def serve_storms(settings: Settings) -> None:
    """Always on a database of its own, so that made-up rain never reaches a real one."""
    logging.getLogger("workers").setLevel(logging.WARNING)  # or the address scrolls out of sight
    with tempfile.TemporaryDirectory(prefix="rainfront-demo-") as folder:
        own = {"data_dir": Path(folder), "database_url": None, "redis_url": None}
        settings = settings.model_copy(update=own)
        listener = service.listen(settings)
        feeding = threading.Thread(
            target=_feed, args=(service.local_url(listener), settings), daemon=True
        )
        service.serve(settings, {DEMO.name: DEMO}, listener, feeding.start)


def feed_storms(url: str, settings: Settings) -> None:
    """Until Ctrl-C or SIGTERM."""
    with service.until_stopped():
        _feed(url, settings)


def _feed(url: str, settings: Settings) -> None:
    from app.client import Feed

    feed = Feed(url, DEMO.name, reveal(settings.api_key))
    if not feed.describe()["synthetic"]:
        raise InputError(f'{url}: domain demo is for real rain; give it preset = "demo"')
    sent_until = DEMO.tick_at_or_before(time.time())
    # The loop's hour, and before it the motion for a nowcast of an hour ago.
    first = sent_until - HOUR_S - (_SCANS_FOR_MOTION - 1) * DEMO.step_s
    past_hour = range(first, sent_until + 1, DEMO.step_s)
    feed.add_watches(demo_watches(DEMO, sent_until))
    # The newest go first, so that a current nowcast does not wait for the hour before it.
    _send(feed, past_hour[-_SCANS_FOR_MOTION:], DEMO.step_s)
    feed.finish()
    logger.info("SYNTHETIC storms, not real rain: open %s/", url.rstrip("/"))
    _send(feed, past_hour[:-_SCANS_FOR_MOTION], DEMO.step_s)
    while True:
        time.sleep(1)
        now = DEMO.tick_at_or_before(time.time())
        if ends := DEMO.ticks(max(sent_until, now - HOUR_S), now):
            _send(feed, ends, DEMO.cadence_s)
            sent_until = now


def _send(feed: "Feed", ends: Sequence[Time], period_s: int) -> None:
    for end in ends:
        feed.send(synthetic_scan(DEMO.grid, end, period_s))
    feed.send(synthetic_readings(DEMO.grid, DEMO.ticks(ends[0] - period_s, ends[-1])))
