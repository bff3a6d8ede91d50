"""The experiments of the Guizhou study and the SAMM-MIM paper, at equal numbers of steps.

Prints the tables of docs/models/experiments.md. Run again, it goes on from where it was stopped.
"""

import argparse
from pathlib import Path

from benchmarks.experiments import gauges, radar
from benchmarks.experiments.lab import Lab

PARTS = {"gauges": gauges.tables, "radar": radar.tables}
STEPS = {"gauges": 500, "radar": 150}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/experiments"))
    parser.add_argument("--steps", type=int, help=f"for each network; default: {STEPS}")
    parser.add_argument("--only", choices=PARTS)
    options = parser.parse_args()
    for part in [options.only] if options.only else PARTS:
        lab = Lab(options.work, options.steps or STEPS[part])
        text = "\n\n".join(PARTS[part](lab)) + "\n"
        (lab.folder / f"{part}.md").write_text(text, "utf-8")
        print(text)


if __name__ == "__main__":
    main()
