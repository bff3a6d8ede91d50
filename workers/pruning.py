"""Deletes what has outlived its retention."""

import threading

from workers.backend import Backend


def prune_until(backend: Backend, stop: threading.Event) -> None:
    """A thread of each API process."""
