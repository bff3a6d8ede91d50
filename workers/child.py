"""A warm child process for native code, which can hang or crash where no handler can stop it."""

import atexit
import contextlib
import faulthandler
import importlib
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from rainfront.errors import RainfrontError

Result = TypeVar("Result")

_PRELOADS = {
    "ingest": "workers.unpacking",
    "inference": "workers.forecasting",
    "verify": "workers.scoring",
}
# The lowest priority, so that scoring takes no processor time from a nowcast.
_NICENESS = {"verify": 19}

_START_TIMEOUT_S = 120
_SELF_STOP_MARGIN_S = 2


class ChildError(Exception):
    """The call failed for a reason that is not the input's fault, as far as is known."""


class ChildTimeoutError(ChildError):
    pass


def start_child(kind: str) -> "Child":
    """The child for one kind of job."""
    return Child(_PRELOADS[kind], niceness=_NICENESS.get(kind, 0))


class Child:
    """Runs one call at a time, and replaces its process when that dies or overruns."""

    def __init__(self, preload: str, *, niceness: int = 0) -> None:
        self._arguments = preload, niceness
        self._closed = self._is_warm = False
        self._start()
        atexit.register(self.close)  # else Python would wait for a process that ignores SIGTERM

    def call(self, function: Callable[..., Result], *arguments: Any, timeout_s: float) -> Result:
        if not self._process.is_alive():
            self._restart()
        try:
            if not self._is_warm:  # time spent on imports does not count against the call
                self._is_warm = self._receive(_START_TIMEOUT_S)
            self._pipe.send((function, arguments, timeout_s))
            result, error = self._receive(timeout_s)
        except (EOFError, OSError):
            self._process.join(1)
            status = self._process.exitcode
            self._restart()
            raise ChildError(f"its process crashed (exit status {status})") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._stop()

    def _receive(self, timeout_s: float) -> Any:
        if not self._pipe.poll(timeout_s):
            self._restart()
            raise ChildTimeoutError(f"it did not finish within {timeout_s:g} s")
        return self._pipe.recv()

    def _start(self) -> None:
        spawning = multiprocessing.get_context("spawn")  # a fork would copy locks that threads hold
        self._pipe, theirs = spawning.Pipe()
        self._process = spawning.Process(
            target=_serve, args=(theirs, *self._arguments), daemon=True
        )
        self._process.start()
        self._is_warm = False
        theirs.close()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join()

    def _restart(self) -> None:
        self._stop()
        if not self._closed:
            self._pipe.close()
            self._start()


def _serve(pipe: Connection, preload: str, niceness: int) -> None:
    # Terminals and systemd signal the whole group. The parent finishes its job, then stops us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    if niceness and hasattr(os, "nice"):
        os.nice(niceness)
    importlib.import_module(preload)
    with contextlib.suppress(EOFError, OSError):  # the parent has gone
        pipe.send(True)
        while True:
            pipe.send(_outcome(*pipe.recv()))


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _outcome(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float
) -> tuple[Any, Any]:
    # For a hang that holds the interpreter's lock, when no parent is left to end it.
    faulthandler.dump_traceback_later(timeout_s + _SELF_STOP_MARGIN_S, exit=True)
    try:
        return function(*arguments), None
    except RainfrontError as error:
        return None, error
    except Exception as error:
        failure = ChildError(f"{type(error).__name__}: {error}")
        failure.add_note(traceback.format_exc())
        return None, failure
    finally:
        faulthandler.cancel_dump_traceback_later()
