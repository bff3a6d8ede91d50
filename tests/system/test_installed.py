"""The package as users get it, in an environment that sees nothing of the checkout.

To stay quick and offline, its dependencies are links to those installed here: only the ones that
its own metadata asks for.
"""

import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path
from zipfile import ZipFile

import pytest
import xarray as xr
from packaging.requirements import Requirement

from tests.model_folders import write_folder
from tests.servers import Processes
from tests.storm_feed import GRID, scan_file
from tests.support import ROOT

PIP = sys.executable, "-m", "pip"
OFFLINE = "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"


def run(*command, **options):
    outcome = subprocess.run(command, capture_output=True, text=True, **options)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, less what git ignores, as one commit."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", folder)
    author = "-c", "user.name=test", "-c", "user.email=test@example.org"
    git = "git", *author, f"--git-dir={folder}/.git", f"--work-tree={ROOT}"
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "test", cwd=ROOT)
    run("git", "checkout", "HEAD", ".", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """By way of the source archive."""
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, repository)
    return next(folder.glob("*.whl"))


def dependencies(package, extras, found):
    for needed in map(Requirement, package.requires or ()):
        wanted = not needed.marker or any(needed.marker.evaluate({"extra": e}) for e in extras)
        if wanted and (key := (needed.name.lower(), *sorted(needed.extras))) not in found:
            found[key] = distribution(needed.name)
            dependencies(found[key], ["", *needed.extras], found)
    return found.values()


def install(wheel, prefix):
    """Gives the command."""
    venv.create(prefix, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    run(*PIP, "--python", prefix / "bin" / "python", "install", *OFFLINE, wheel)
    for package in dependencies(Distribution.at(next(site.glob("rainfront-*"))), [""], {}):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    return prefix / "bin" / "rainfront"


def checksums(wheel):
    with ZipFile(wheel) as archive:
        return {each.filename: each.CRC for each in archive.infolist()}


def test_a_git_url_installs_the_same_files_as_the_wheel(tmp_path, repository, wheel):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, f"git+{repository.as_uri()}")
    assert checksums(tmp_path / wheel.name) == checksums(wheel)


def test_demo_and_forecast_work_beside_a_users_own_modules(tmp_path, wheel, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    command = install(wheel, tmp_path / "environment")
    home = tmp_path / "home"
    (home / "models").mkdir(parents=True)
    for own in ("app.py", "models/__init__.py", "workers.py", "migrations.py"):
        (home / own).write_text("raise SystemExit('a module of the user was imported')")
    for step in range(12):
        (home / f"scan{step}.nc").write_bytes(scan_file(step))

    run(command, "forecast", "scan*.nc", "--out", "forecast.nc", cwd=home)
    rain = xr.load_dataset(home / "forecast.nc").precipitation_rate
    assert rain.shape == (24, *GRID.shape)
    assert rain.max() > 1

    assert not list((tmp_path / "environment").glob("lib/*/site-packages/torch"))
    write_folder(home / "mine")
    run(command, "forecast", "scan*.nc", "--model", "mine", "--out", "mine.nc", cwd=home)
    assert xr.load_dataset(home / "mine.nc").model == "mine"

    with Processes(home, command=[command]) as running:
        running.launch("demo", "demo", "--port", running.port)
        links = running.wait_for_reply("/v1/domains/demo/nowcasts/latest")["links"]
        point = links["point"].format(lat=27, lon=107)
        for path in (links["grid"], links["contours"], point, "/docs", "/openapi.json"):
            assert running.http.get(path).status_code == 200
        assert "Traceback" not in running.log("demo")
