"""Talking to the user on stderr."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_QUIET_S = 1
_LOG_EVERY_S = 5


def tell(message: str) -> None:
    print("rainfront:", *message.splitlines(), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. A terminal gets a bar, and a log some lines."""
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
    task = bar.add_task(description, total=1)
    due = time.monotonic() + _QUIET_S

    def show(share: float) -> None:
        nonlocal due
        bar.update(task, completed=share)
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_EVERY_S
            if bar.console.is_interactive:
                bar.start()
            else:
                tell(f"{description}: {share:.0%}")

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def tracked(items: Sequence[Item], show: Callable[[float], None]) -> Iterator[Item]:
    for done, item in enumerate(items):
        show(done / len(items))
        yield item
