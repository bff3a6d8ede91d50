"""Small file systems in memory, to be filled. Only commands that are started inside see them."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.servers import MissingProgramError, find_program


class SmallDisks:
    """They live in a mount namespace, so they need no privilege and end with its last process."""

    def __init__(self, **sizes_mb):
        unshare, nsenter = find_program("unshare"), find_program("nsenter")
        self.folder = Path(tempfile.mkdtemp(prefix="rainfront-test-"))
        mounts = (
            f"mkdir {name} && mount -t tmpfs -o size={size}m none {name}"
            for name, size in sizes_mb.items()
        )
        self._keeper = subprocess.Popen(
            [unshare, "-rm", "sh", "-c", " && ".join([*mounts, "echo", "read _"])],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self._keeper.stdout.readline():
            self.__exit__()
            raise MissingProgramError("this system allows no user namespaces")
        self._enter = [
            nsenter,
            f"--target={self._keeper.pid}",
            "-U",
            "-m",
            "--preserve-credentials",
        ]
        self._not_root = [unshare, "--map-user=1", "--map-group=1"]  # which Postgres insists on

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._keeper.communicate()
        shutil.rmtree(self.folder)

    def inside(self, name):
        """What to put before a command that is to run with this disk as its folder."""
        return [*self._enter, *self._not_root, f"--wd={self.folder / name}"]

    @contextmanager
    def full(self, name):
        disk = Path(f"/proc/{self._keeper.pid}/root{self.folder / name}")
        assert disk.stat().st_dev != self.folder.stat().st_dev, "this is the machine's own disk"
        fills = pytest.raises(OSError, match="No space left")
        with fills, (disk / "ballast").open("wb", buffering=0) as ballast:
            for _ in range(1000):
                ballast.write(bytes(2**20))
        try:
            yield
        finally:
            (disk / "ballast").unlink()
