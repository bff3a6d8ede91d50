"""Time every feature through its function, the command line and HTTP, on two sizes of input.

It fails if a call fails, or if a cost grows faster than the work.
"""

import argparse
import contextlib
import gc
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.features_scene import Scene
from benchmarks.features_table import FEATURES, Call

# The radar's grid, and how many thousand points, hundred watches and Guizhous of gauges.
SIZES = {"small": ((200, 220), 1), "large": ((640, 710), 10)}
# For ten times the work. The rest is room for the processor's caches and a busy machine.
MOST_GROWTH = 15
INTERFACES = {"function": "Function", "cli": "CLI", "http": "HTTP"}
REPEAT_FOR_S = 0.5
GAPS_SHOWN = 5

Clock = Callable[[], float]
Times = dict[tuple[str, str], list[float]]  # by feature and interface, in seconds for each size


def cpu_s() -> float:
    """Of this process and all below it, ended or not."""
    own = psutil.Process()
    total_s = sum(own.cpu_times()[2:4])
    for child in own.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total_s += sum(child.cpu_times()[:4])
    return total_s + time.process_time()


def mean_time_s(call: Call, scene: Scene, most_turns: int, clock: Clock) -> float:
    # Else one feature pays for a search of all that the others have loaded, such as PyTorch.
    gc.collect()
    gc.freeze()
    began, deadline = clock(), time.monotonic() + REPEAT_FOR_S
    for turn in range(1, most_turns + 1):
        call(scene, turn)
        if time.monotonic() > deadline:
            break
    return (clock() - began) / turn


def measure(scene: Scene, names: list[str], clock: Clock, times: Times) -> None:
    """HTTP goes first, so that the service has stopped when the others are timed."""
    for interface in ("http", "function", "cli"):
        for name in names:
            feature = FEATURES[name]
            if call := getattr(feature, interface):
                if interface != "cli":  # a command starts cold each time
                    call(scene, 0)
                time_s = mean_time_s(call, scene, feature.most_turns, clock)
                times[name, interface].append(time_s)
                print(f"{name}, {interface}: {shown_ms(time_s)} ms", file=sys.stderr)
            if interface != "http":
                scene.running.close()


def shown_ms(time_s: float) -> str:
    return f"{float(f'{1000 * time_s:.2g}'):,g}"


def print_table(names: list[str], times: Times) -> None:
    titles = [f"{title}, {size}" for title in INTERFACES.values() for size in SIZES]
    print("| Feature |", " | ".join(titles), "|\n|---|" + "--:|" * len(titles))
    for name in names:
        pairs = (map(shown_ms, times.get((name, each), [])) for each in INTERFACES)
        cells = [cell for pair in pairs for cell in list(pair) or "--"]
        print(f"| `{name}` |", " | ".join(cells), "|")


def print_gaps(times: Times) -> None:
    added = [
        (outer_s - inner_s, f"`{name}`, {INTERFACES[interface]}, {size}")
        for (name, interface), both_s in times.items()
        if interface != "function" and (name, "function") in times
        for size, outer_s, inner_s in zip(SIZES, both_s, times[name, "function"], strict=True)
    ]
    print("\nThe most that an interface adds to its function:\n")
    for added_s, where in sorted(added, reverse=True)[:GAPS_SHOWN]:
        print(f"- {where}: {shown_ms(added_s)} ms")
    print(f"\nThe most growth for ten times the work (limit: {MOST_GROWTH}):\n")
    for growth, (name, interface) in growths(times)[:GAPS_SHOWN]:
        print(f"- `{name}`, {INTERFACES[interface]}: {growth:.1f}")


def growths(times: Times) -> list[tuple[float, tuple[str, str]]]:
    """The steepest first."""
    return sorted(((large / small, key) for key, (small, large) in times.items()), reverse=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--wall", action="store_true", help="wall time in place of CPU time")
    options = parser.parse_args()
    if unknown := set(options.names) - set(FEATURES):
        parser.error(f"no feature {min(unknown)}; choose from {', '.join(FEATURES)}")
    names = [name for name in FEATURES if name in (options.names or FEATURES)]
    times: Times = defaultdict(list)
    for size, (shape, scale) in SIZES.items():
        print(f"The {size} input", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            scene = Scene(Path(folder), shape, scale)
            with scene.running:
                measure(scene, names, time.perf_counter if options.wall else cpu_s, times)
    print(f"{'Wall' if options.wall else 'CPU'} time in ms:\n")
    print_table(names, times)
    print_gaps(times)
    return 0 if growths(times)[0][0] <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
