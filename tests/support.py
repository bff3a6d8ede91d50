"""What many tests need: the real data, where it is there, and the installed command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("RAINFRONT_TEST_DATA", ROOT.parent / "shared" / "data"))
COMMAND = Path(sys.executable).parent / "rainfront"


def real_data(name):
    """The path of a real radar or gauge file; skips the test where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"no real data at {DATA / name}; set RAINFRONT_TEST_DATA")
    return DATA / name


def run_rainfront(*arguments, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
