"""Throwaway servers on loopback: Redis, Postgres, and the service as real processes."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import httpx
import psycopg
import pytest
import redis

from tests.support import COMMAND

KINDS = ("ingest", "inference", "verify")


class MissingProgramError(Exception):
    pass


@contextlib.contextmanager
def skipping_if_missing():
    try:
        yield
    except MissingProgramError as error:
        pytest.skip(str(error))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, timeout_s=60, ignoring=(), pause_s=0.02):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            if outcome := condition():
                return outcome
        except ignoring as error:
            outcome = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {outcome!r} after {timeout_s} s")
        time.sleep(pause_s)


def find_program(name):
    """Debian keeps Postgres off the PATH."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    if found := shutil.which(name, path=os.pathsep.join([*debian, os.environ.get("PATH", "")])):
        return found
    raise MissingProgramError(f"{name} is not installed")


class _Server:
    """Keeps its port and its files when it is stopped and started again.

    It runs in a folder of its own, or `inside` one of the `SmallDisks`.
    """

    def __init__(self, inside):
        self._inside = inside
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="rainfront-test-"))
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def stop(self, how=signal.SIGINT):  # for Postgres: do not wait for clients
        if self.process:
            self.process.send_signal(how)
            self.process.wait()


class RedisServer(_Server):
    """Comes back empty from a restart, unless `options` say otherwise."""

    def __init__(self, *options, inside=()):
        self._command = [find_program("redis-server"), "--save", "", *options]
        super().__init__(inside)
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(
            [*self._inside, *self._command, *address], cwd=self.folder, stdout=subprocess.DEVNULL
        )
        wait_for(
            lambda: socket.create_connection(("127.0.0.1", self.port)).close() or 1, 60, OSError
        )

    def flush(self):
        with redis.Redis.from_url(self.url) as client:
            client.flushall()


class PostgresServer(_Server):
    def __init__(self, user="rainfront", password="test", inside=()):
        self._initdb, self._postgres = find_program("initdb"), find_program("postgres")
        super().__init__(inside)
        self._user, self._password = user, password
        self._launch = {"cwd": self.folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0 and not inside:  # Postgres refuses root
            shutil.chown(self.folder, "nobody")
            self._launch["user"] = "nobody"

    def start(self):
        if not self.process:
            self._create_cluster()
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        address += ["-F"]  # no fsync: that guards against a crash of the machine, not of Postgres
        self.process = subprocess.Popen(
            [*self._inside, self._postgres, "-D", "data", *address],
            stderr=subprocess.DEVNULL,
            **self._launch,
        )
        wait_for(lambda: self._connect().close() or 1, 60, psycopg.OperationalError)

    def create_database(self, name=None):
        """Its URL."""
        name = name or f"test_{uuid.uuid4().hex}"
        with self._connect() as connection:
            connection.execute(f'CREATE DATABASE "{name}"')
        return f"postgresql://{self._user}:{self._password}@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url):
        with self._connect() as connection:
            connection.execute(f'DROP DATABASE "{url.rpartition("/")[2]}" WITH (FORCE)')

    def _create_cluster(self):
        password_file = self.folder / "password"
        password_file.write_text(self._password)
        password_file.chmod(0o644)
        account = ["-U", self._user, "--auth=scram-sha-256", f"--pwfile={password_file}"]
        command = [self._initdb, "-D", "data", "-E", "UTF8", "--no-locale", "--no-sync", *account]
        # On a full disk, Postgres stops when it needs a second file of log; else it refuses writes.
        command = [*self._inside, *command, "--wal-segsize=64"] if self._inside else command
        subprocess.run(command, check=True, **self._launch)

    def _connect(self):
        return psycopg.connect(
            host="127.0.0.1",
            port=self.port,
            user=self._user,
            password=self._password,
            dbname="postgres",
            autocommit=True,
        )


def clean_environment(**variables):
    """Without the settings of whoever runs the tests."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("RAINFRONT_", "PG"))}
    return kept | {"NO_PROXY": "127.0.0.1"} | {k: str(v) for k, v in variables.items() if v}


def group_is_alive(group):
    """Whether any process is left in a process group. One that waits to be reaped is not."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True)
    rows = map(str.split, listing.splitlines())
    return any(int(found) == group and not state.startswith("Z") for found, state in rows)


class Processes:
    """Commands by name, each with its log and in a process group of its own."""

    def __init__(self, folder, api_key=None, command=(COMMAND,)):
        self.folder, self.command = Path(folder), command
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False)
        self.processes = {}

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.http.close()
        for name in self.processes:
            self.kill(name)
            if failure:
                print(f"--- {name}\n{self.log(name)[-3000:]}")

    def launch(self, name, *arguments, **variables):
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [*self.command, *map(str, arguments)],
                env=clean_environment(**{"TMPDIR": self.folder, **variables}),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self.processes[name]

    def kill(self, name):
        """With its children."""
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.processes[name].pid, signal.SIGKILL)
        self.processes[name].wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for_reply(self, path, is_wanted=lambda _: True, timeout_s=90, pause_s=0.05):
        """The JSON of the first 200 that `is_wanted`."""

        def ask():
            ended = [name for name, each in self.processes.items() if (each.poll() or 0) > 0]
            assert not ended, self.log(ended[0])
            reply = self.http.get(path).raise_for_status().json()
            return is_wanted(reply) and reply

        return wait_for(ask, timeout_s, httpx.HTTPError, pause_s)


class Service(Processes):
    """Embedded; or, given the two URLs, an API process and a process for each worker."""

    def __init__(self, folder, config, database_url=None, redis_url=None):
        super().__init__(folder)
        self._names = ("api", *KINDS) if redis_url else ("api",)
        self.variables = {
            "RAINFRONT_CONFIG": config,
            "RAINFRONT_PORT": self.port,
            "RAINFRONT_DATABASE_URL": database_url,
            "RAINFRONT_REDIS_URL": redis_url,
        }

    def __enter__(self):
        try:
            for name in self._names:
                self.start(name)
            self.wait_until_ready()
        except BaseException as error:
            self.__exit__(error)
            raise
        return self

    def move_to(self, disks, name):
        """Before it starts: keep its data and its temporary files on one of the `SmallDisks`."""
        self.command = *disks.inside(name), *self.command
        self.variables["TMPDIR"] = disks.folder / name

    def start(self, name, **variables):
        """A second process of a kind is named like `ingest-2`."""
        kind = name.partition("-")[0]
        arguments = ["serve"] if kind == "api" else ["worker", kind]
        self.launch(name, *arguments, **self.variables | variables)

    def wait_until_ready(self):
        self.wait_for_reply("/readyz", lambda ready: all("stale" in p for p in ready["problems"]))
