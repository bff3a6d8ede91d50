"""The log on standard error: an event to a line, as text or as JSON, with no secret in it."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator
from datetime import UTC, datetime
from urllib.parse import unquote

from app.settings import Settings, reveal
from workers.tracing import current_facts

logger = logging.getLogger(__name__)

_HIDDEN = "***"
_MOST_CHARACTERS = 4000
_STORED_KEY = r"rf_[0-9a-f]{16,}"  # or the start of one, since messages cut what they quote
_URL_PASSWORD = re.compile(r"://[^:/@]*:([^@]+)@|[?&]password=([^&]+)")


def start_logging(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(settings))
    logging.basicConfig(handlers=[handler])
    for package in ("app", "workers", "models", "rainfront"):
        logging.getLogger(package).setLevel(logging.INFO)
    # What Python would print by itself, past the formatter.
    logging.raiseExceptions = False
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: logger.critical("the process failed", exc_info=error)
    threading.excepthook = lambda crash: logger.error("a thread failed", exc_info=crash.exc_value)


class Lines(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json = settings.log_format == "json"
        longest_first = sorted(filter(None, _secrets(settings)), key=len, reverse=True)
        self._secret = re.compile("|".join([*map(re.escape, longest_first), _STORED_KEY]))

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {
            "time": when.replace("+00:00", "Z"),
            "level": record.levelname,
            "message": self._hide(record.getMessage()).strip()[:_MOST_CHARACTERS],
        }
        facts = {
            name: self._hide(value)[:_MOST_CHARACTERS] if isinstance(value, str) else value
            for name, value in current_facts().items()
        }
        traceback = self._hide(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            facts |= {"traceback": traceback} if traceback else {}
            return json.dumps(head | {"pid": record.process} | facts, default=str)
        pairs = (f"{name}={_quoted(value)}" for name, value in facts.items())
        below = (f"  | {line}" for line in traceback.splitlines())
        return "\n".join(map(_printable, [" ".join([*head.values(), *pairs]), *below]))

    def _hide(self, text: str) -> str:
        return self._secret.sub(_HIDDEN, text)


def _secrets(settings: Settings) -> Iterator[str | None]:
    yield reveal(settings.api_key)
    yield os.environ.get("PGPASSWORD")
    for url in (settings.database_url, settings.redis_url):
        for found in _URL_PASSWORD.finditer(reveal(url) or ""):
            password = found[1] or found[2]
            yield from (password, unquote(password))


def _quoted(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False, separators=(",", ":"))


def _printable(line: str) -> str:
    """Escapes whatever could end the line, steer a terminal or turn the text around."""
    if line.isprintable():
        return line
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
