import json
import logging
import subprocess
import sys

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from app.logs import Lines
from app.settings import Settings
from rainfront.errors import quoted
from tests.servers import clean_environment
from workers.tracing import note, tracing

FORGERY = "x\n2026-06-06T12:00:00.000Z INFO job succeeded\r\x1b[2K\x85\u2028\u202e\ud800"
TEXTS = st.text(st.characters(exclude_categories=()))


def formatted(text, **settings):
    """With the text as the message, as a fact and in a traceback."""
    error = ValueError(text)
    record = logging.LogRecord(
        "app", logging.ERROR, "", 0, "<%s>", (text,), (ValueError, error, None)
    )
    with tracing(job=7, after=None):
        note(file=text)
        return Lines(Settings(**settings)).format(record)


@given(TEXTS)
@example(FORGERY)
def test_no_text_forges_a_line_or_steers_the_terminal(text):
    first, *traceback = formatted(text).split("\n")
    assert " ERROR <" in first and " job=7 file=" in first
    assert traceback and all(line.startswith("  | ") for line in traceback)
    assert "".join([first, *traceback]).isprintable()


@given(TEXTS)
@example(FORGERY)
def test_json_is_one_line_that_gives_the_text_back(text):
    (line,) = formatted(text, log_format="json").splitlines()
    event = json.loads(line.encode("ascii"))
    assert (event["level"], event["job"], "after" in event) == ("ERROR", 7, False)
    assert (event["message"], event["file"]) == (f"<{text}>", json.loads(json.dumps(text)))


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_reaches_a_line(monkeypatch, log_format):
    monkeypatch.setenv("PGPASSWORD", "SECRET-1")
    settings = {
        "api_key": 'SECRET"2\\é',
        "database_url": "postgresql://user:SECRET%403@host/name?password=SECRET-4",
        "redis_url": "redis://:SECRET-5@host/0",
    }
    stored_key = "rf_" + "ab" * 32
    text = " ".join([*settings.values(), "SECRET-1", "SECRET@3", stored_key, quoted(stored_key)])
    line = formatted(text, log_format=log_format, **settings)
    assert "SECRET" not in line and "abab" not in line
    assert line.count("postgresql://user:***@host/name") == 3


def test_warnings_and_crashes_are_events_too():
    script = """if True:
        import threading, warnings
        from app.logs import start_logging
        from app.settings import Settings
        start_logging(Settings(log_format="json", api_key="SECRET"))
        warnings.warn("two\\nlines")
        thread = threading.Thread(target=int, args=("SECRET",))
        thread.start(), thread.join()
        int("SECRET")
    """
    command = [sys.executable, "-c", script]
    log = subprocess.run(command, capture_output=True, text=True, env=clean_environment()).stderr
    levels = [json.loads(line)["level"] for line in log.splitlines()]
    assert levels == ["WARNING", "ERROR", "CRITICAL"]
    assert "SECRET" not in log
