"""A warm child process for native code, which can hang or crash where no handler can stop it."""

import atexit
import contextlib
import errno
import faulthandler
import importlib
import logging
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from rainfront.errors import RainfrontError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

_PRELOADS = {
    "ingest": "workers.ingest.unpacking",
    "inference": "workers.inference.forecasting",
    "verify": "workers.verify.scoring",
}
# Scoring gets a tenth of a core that a nowcast wants too. With less, it would overrun its
# deadlines on a busy machine, and its shadows would be blamed.
_NICENESS = {"verify": 10}

_START_TIMEOUT_S = 120
_SELF_STOP_MARGIN_S = 2
_DYING_S = 5  # a process that is stuck in a driver does not die
_MOST_LINE_BYTES = 2000


class ChildError(Exception):
    """The call failed for a reason that is not the input's fault, as far as is known."""


class ChildTimeoutError(ChildError):
    pass


class MachineError(ChildError):
    """No call could have succeeded: the disk is full, say, or the process does not start."""


def start_child(kind: str) -> "Child":
    """The child for one kind of job."""
    return Child(_PRELOADS[kind], niceness=_NICENESS.get(kind, 0))


class Child:
    """Runs one call at a time, and replaces its process when that dies or overruns."""

    def __init__(self, preload: str, *, niceness: int = 0) -> None:
        # For the child's temporary files, which it cannot remove when it crashes.
        self._scratch = Path(tempfile.gettempdir(), f"rainfront-{uuid.uuid4().hex}")
        self._arguments = preload, niceness, self._scratch
        self._closed = self._is_warm = False
        self._start()
        atexit.register(self.close)  # else Python would wait for a process that ignores SIGTERM

    def call(self, function: Callable[..., Result], *arguments: Any, timeout_s: float) -> Result:
        if not self._process.is_alive():
            self._restart()
        if not self._is_warm:  # time spent on imports does not count against the call
            try:
                self._is_warm = self._exchange(None, _START_TIMEOUT_S)
            except ChildError as failure:
                raise MachineError(f"the worker's child did not start: {failure}") from None
        result, error = self._exchange((function, arguments, timeout_s), timeout_s)
        if error:
            raise error
        return result

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._stop()

    def _exchange(self, request: object, timeout_s: float) -> Any:
        try:
            if request:
                self._pipe.send(request)
            if self._pipe.poll(timeout_s):
                return self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(1)
            status = self._process.exitcode
            self._restart()
            raise ChildError(f"its process crashed (exit status {status})") from None
        self._restart()
        raise ChildTimeoutError(f"it did not finish within {timeout_s:g} s")

    def _start(self) -> None:
        spawning = multiprocessing.get_context("spawn")  # a fork would copy locks that threads hold
        self._pipe, theirs = spawning.Pipe()
        printed, printing = spawning.Pipe(duplex=False)
        self._process = spawning.Process(
            target=_serve, args=(theirs, printing, *self._arguments), daemon=True
        )
        self._process.start()
        self._is_warm = False
        theirs.close()
        printing.close()
        if os.name == "posix":
            threading.Thread(target=_log_lines, args=(printed,), daemon=True).start()

    def _stop(self) -> None:
        self._process.kill()
        self._process.join(_DYING_S)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _restart(self) -> None:
        self._stop()
        if not self._closed:
            self._pipe.close()
            self._start()


def _log_lines(printed: Connection) -> None:
    """Native libraries print what they like, a file's own text included."""
    with printed, open(printed.fileno(), "rb", closefd=False) as stream:
        while line := stream.readline(_MOST_LINE_BYTES):
            if text := line.decode(errors="replace").strip():
                logger.warning("a child process printed: %s", text)


def _serve(
    pipe: Connection, printing: Connection, preload: str, niceness: int, scratch: Path
) -> None:
    if os.name == "posix":  # elsewhere a pipe is not a file
        for standard_stream in (1, 2):
            os.dup2(printing.fileno(), standard_stream)
    # Terminals and systemd signal the whole group. The parent finishes its job, then stops us.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()
    importlib.import_module(preload)
    if niceness and hasattr(os, "nice"):  # only now, or a busy machine could hold up the start
        os.nice(niceness)
    tempfile.tempdir = str(scratch)
    with contextlib.suppress(EOFError, OSError):  # the parent has gone
        pipe.send(True)
        while True:
            request = pipe.recv()
            with contextlib.suppress(OSError):  # on a full disk, calls that need no files go on
                scratch.mkdir(0o700, exist_ok=True)
            pipe.send(_outcome(*request))
    shutil.rmtree(scratch, ignore_errors=True)


def _exit_with_parent(scratch: Path) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)


def _outcome(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout_s: float
) -> tuple[Any, Any]:
    # For a hang that holds the interpreter's lock, when no parent is left to end it.
    faulthandler.dump_traceback_later(timeout_s + _SELF_STOP_MARGIN_S, exit=True)
    try:
        return function(*arguments), None
    except Exception as error:
        return None, _for_the_parent(error)
    finally:
        faulthandler.cancel_dump_traceback_later()


def comes_of_a_full_disk(error: Exception) -> bool:
    """Also where a reader has taken it for damage to its file."""
    return any(
        isinstance(each, OSError) and each.errno in (errno.ENOSPC, errno.EDQUOT)
        for each in (error, error.__cause__, error.__context__)
    )


def _for_the_parent(error: Exception) -> Exception:
    if comes_of_a_full_disk(error):
        return MachineError("the worker's disk is full")
    if isinstance(error, RainfrontError | MachineError):
        return error
    failure = ChildError(f"{type(error).__name__}: {error}")
    failure.add_note(traceback.format_exc())
    return failure
