"""Talking to the user on stderr."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_QUIET_S = 1
_LOG_EVERY_S = 5


def tell(message: str) -> None:
    print("rainfront:", *message.splitlines(), file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. A terminal gets a bar, and a log some lines."""
    due = time.monotonic() + _QUIET_S
    bar: Progress | None = None

    def show(share: float) -> None:
        nonlocal due, bar
        if time.monotonic() >= due:
            due = time.monotonic() + _LOG_EVERY_S
            bar = bar or _new_bar(description)
            if bar.console.is_interactive:
                bar.start()
            else:
                tell(f"{description}: {share:.0%}")
        if bar:
            bar.update(bar.task_ids[0], completed=share)

    try:
        yield show
    finally:
        if bar and bar.live.is_started:
            bar.stop()


def _new_bar(description: str) -> "Progress":
    from rich.console import Console  # late, since a short run needs no bar
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True, soft_wrap=True), transient=True)
    bar.add_task(description, total=1)
    return bar


def tracked(items: Sequence[Item], show: Callable[[float], None]) -> Iterator[Item]:
    for done, item in enumerate(items):
        show(done / len(items))
        yield item
