import subprocess
import sys
from importlib.metadata import version

HEAVY = {"numpy", "scipy", "pandas", "xarray", "netCDF4", "cv2", "pyproj", "shapely", "numba"}
HEAVY |= {"onnxruntime", "torch", "matplotlib", "sqlalchemy", "fastapi"}

SHOW_EVERY_HELP = """
import sys, typer.main
from app.cli.main import cli
def show(command, words):
    cli([*words, "--help"], standalone_mode=False)
    for name, below in getattr(command, "commands", {}).items():
        show(below, [*words, name])
show(typer.main.get_command(cli), [])
print(*sys.modules, file=sys.stderr)
"""


def test_no_help_imports_a_scientific_library():
    shown = subprocess.run(
        [sys.executable, "-c", SHOW_EVERY_HELP], capture_output=True, text=True, check=True
    )
    assert "keys revoke" in shown.stdout
    assert "typer" in shown.stderr.split()
    assert not HEAVY & set(shown.stderr.split())


def test_the_release_can_be_asked_for(rainfront):
    assert rainfront("--version") == f"rainfront {version('rainfront')}\n"
