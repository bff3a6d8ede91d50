"""Runs the checks behind `/readyz`, which may hang with the server that they ask."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from workers.backend import Backend

Check = Callable[[Backend], list[str]]


class Probes:
    """Anyone may ask at any rate, so those who ask together share one thread and connection."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._newest: dict[Check, tuple[Future[list[str]], float]] = {}

    async def ask(self, check: Check, timeout_s: float) -> list[str] | None:
        """The problems that it finds, or None if it hangs."""
        outcome, began_at = self._newest.get(check, (None, 0))
        if outcome is None or outcome.done() or time.monotonic() - began_at > timeout_s:
            outcome = self._start(check)
            self._newest[check] = outcome, time.monotonic()
        try:
            return list(await asyncio.wait_for(asyncio.wrap_future(outcome), timeout_s))
        except TimeoutError:
            return None

    def _start(self, check: Check) -> Future[list[str]]:
        outcome: Future[list[str]] = Future()
        outcome.set_running_or_notify_cancel()  # so that one caller's timeout cannot cancel it

        def run() -> None:
            try:
                outcome.set_result(check(self._backend))
            except Exception as error:
                outcome.set_exception(error)

        # A pool's thread that hangs would hold up later probes, and the process's exit.
        threading.Thread(target=run, daemon=True).start()
        return outcome
