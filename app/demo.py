"""The demo: synthetic storms, the past hour of them at once and then a scan every minute."""

import logging
import tempfile
import threading
import time
from pathlib import Path

from app import service
from app.client import Feed
from app.settings import Settings, reveal
from rainfront.domain import make_domain
from rainfront.errors import InputError
from rainfront.synthetic import synthetic_scan
from rainfront.times import HOUR_S, Time

logger = logging.getLogger(__name__)

DEMO = make_domain("demo", preset="demo")


def serve_storms(settings: Settings) -> None:
    """Always on a database of its own, so that made-up rain never reaches a real one."""
    listener = service.listen(settings)
    with tempfile.TemporaryDirectory(prefix="rainfront-demo-") as folder:
        own = {"data_dir": Path(folder), "database_url": None, "redis_url": None}
        feeding = service.local_url(listener), settings
        threading.Thread(target=feed_storms, args=feeding, daemon=True).start()
        service.serve(settings.model_copy(update=own), {DEMO.name: DEMO}, listener)


def feed_storms(url: str, settings: Settings) -> None:
    """Runs until interrupted."""
    feed = Feed(url, DEMO.name, reveal(settings.api_key))
    if not feed.describe()["synthetic"]:
        raise InputError(f'{url}: domain demo is for real rain; give it preset = "demo"')
    sent_until = _send_scans(feed, 0, DEMO.step_s)
    logger.info("SYNTHETIC storms, not real rain: %s", feed.latest_url)
    while True:
        time.sleep(1)
        sent_until = _send_scans(feed, sent_until, DEMO.cadence_s)


def _send_scans(feed: Feed, after: Time, period_s: int) -> Time:
    now = DEMO.tick_at_or_before(time.time())
    ends = range(now, max(after, now - HOUR_S), -period_s)
    for end in reversed(ends):
        feed.send(synthetic_scan(DEMO.grid, end, period_s))
    if ends:
        feed.finish()
    return now
