"""Timing that the benchmarks share."""

import time
from collections.abc import Callable, Mapping


def best_times_s(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int = 5,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """The shortest time of each call, after one to warm up.

    The contenders take turns, so that a busy spell on the machine falls on all of them.
    """
    times_s: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, call in contenders.items():
            start = clock()
            call()
            times_s[name].append(clock() - start)
    return {name: min(each[1:]) for name, each in times_s.items()}


def report_speedup(title: str, times_s: Mapping[str, float], *, target: float) -> bool:
    """Print the times, ours first and the peer's last; true if the speedup reaches `target`."""
    print(title)
    for name, time_s in times_s.items():
        print(f"  {name:32} {1000 * time_s:10.3f} ms")
    ours_s, *_, peer_s = times_s.values()
    print(f"  {peer_s / ours_s:.1f} times as fast (target: {target:g})")
    return peer_s / ours_s >= target
