"""Watches each domain's drop folder, and feeds its files to the same ingest as HTTP.

A file is sent once it has stopped changing, and stays where it is until its job has ended. Then
it moves to `done/` or `failed/`. If it grows meanwhile, it is simply sent again. Several processes
may watch one folder: they take turns to send and to move.
"""

import contextlib
import itertools
import logging
import os
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection

from rainfront.errors import BusyError, InputError
from rainfront.storage import jobs
from rainfront.storage.database import take_turns
from rainfront.storage.domains import StoredDomain
from rainfront.storage.jobs import Job, UploadLabel
from workers.backend import Backend
from workers.backlog import check_room
from workers.tracing import log_upload
from workers.upkeep import succeeds

logger = logging.getLogger(__name__)

QUIET_S = 2
# For what looks unfinished: a file that cannot be read, or text that ends in mid-line.
PATIENCE_S = 30
# A writer that has only paused follows its file to `done/`, so moved files are watched this long.
AFTERCARE_S = 3600

_LOOK_EVERY_S = 0.5
_PAUSE_AFTER_ERROR_S = 5
_SENT_AT_ONCE = 32
_UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")


class _Seen(NamedTuple):
    state: tuple[int, int]  # size and change time; a file that is moved back in counts as new
    since: float


class _Moved(NamedTuple):
    origin: Path
    size: int
    at: float


class _UnfinishedError(Exception):
    pass


class DropFolder:
    def __init__(
        self, backend: Backend, stored: StoredDomain, folder: Path, max_bytes: int, max_queue: int
    ) -> None:
        self._backend = backend
        self._stored = stored
        self._folder = folder
        self._max_bytes = max_bytes
        self._max_queue = max_queue
        self._seen: dict[Path, _Seen] = {}
        self._moved: dict[Path, _Moved] = {}

    def look(self) -> None:
        self._take_back_grown()
        now, states = time.time(), self._states()
        self._seen = {
            path: old if (old := self._seen.get(path)) and old.state == state else _Seen(state, now)
            for path, state in states.items()
        }
        under_way = 0
        for path, seen in self._seen.items():
            if now - seen.since >= QUIET_S and under_way < _SENT_AT_ONCE:
                try:
                    under_way += self._advance(path, seen, now - seen.since >= PATIENCE_S)
                except FileNotFoundError:  # another process was first
                    continue
                except (_UnfinishedError, BusyError):  # the later files may be its corrections
                    return
                except OSError as error:  # such as a file that cannot be moved: the rest go on
                    logger.error("%s is left where it is for now: %s", path, error)
                    self._seen[path] = seen._replace(since=now + PATIENCE_S)

    def _states(self) -> dict[Path, tuple[int, int]]:
        """Oldest first, since a later file corrects an earlier one."""
        found = []
        for path in self._folder.iterdir():
            if not (path.name.startswith((".", "~$")) or path.name.endswith(_UNFINISHED_SUFFIXES)):
                with contextlib.suppress(FileNotFoundError):
                    if stat.S_ISREG((about := path.lstat()).st_mode):  # a link could lead anywhere
                        found.append((about.st_mtime_ns, path, _state(about)))
        return {path: state for _, path, state in sorted(found)}

    def _advance(self, path: Path, seen: _Seen, patience_over: bool) -> bool:
        """Take a quiet file one step on. True while its job has not ended."""
        name = os.fsencode(path.name).decode(errors="replace")
        key = f"dropped {name} {seen.state}"
        with self._backend.database.read() as connection:
            job = jobs.find(connection, self._stored.id, key)
        if job is None:
            return self._send(path, name, key, seen, patience_over)
        if job.state == "succeeded":
            self._move(path, "done", seen, _remarks(job))
        elif job.state == "failed" and patience_over:
            self._move(path, "failed", seen, [job.error or "", *_remarks(job)])
        return job.finished_at is None

    def _send(self, path: Path, name: str, key: str, seen: _Seen, patience_over: bool) -> bool:
        size = seen.state[0]
        try:
            body = path.read_bytes() if size <= self._max_bytes else b""
            fault = f"larger than the limit of {self._max_bytes / 1e6:g} MB" if size else "empty"
        except FileNotFoundError:
            raise
        except OSError as error:
            body, fault = b"", f"cannot be read: {error.strerror}"
        if not body and patience_over:
            self._move(path, "failed", seen, [fault])
        if len(body) != size or not body:
            return False
        if _ends_in_mid_line(body) and not patience_over:
            raise _UnfinishedError
        with self._turn_at(path, seen) as connection:
            if jobs.find(connection, self._stored.id, key):
                return True
            check_room(connection, self._stored, "ingest", self._max_queue)
            label = UploadLabel(None, None, name)
            job_id = jobs.add_upload(connection, self._stored.id, label, body, key)
        log_upload(job_id, self._stored.domain.name, name, size)
        self._backend.queue.signal()
        return True

    @contextlib.contextmanager
    def _turn_at(self, path: Path, seen: _Seen) -> Iterator[Connection]:
        """Once no other process is at this folder, and if the file is still the one seen."""
        with self._backend.database.write() as connection:
            take_turns(connection, f"drop {self._stored.id}")
            if _state(path.lstat()) != seen.state:
                raise _UnfinishedError
            yield connection

    def _move(self, path: Path, outcome: str, seen: _Seen, remarks: list[str]) -> None:
        folder = self._folder / outcome
        numbered = (f"{path.stem[:200]}.{number}{path.suffix}" for number in itertools.count(2))
        names = itertools.chain([path.name], numbered)
        with self._turn_at(path, seen):
            folder.mkdir(exist_ok=True)
            target = next(folder / name for name in names if not (folder / name).exists())
            if remarks:  # first: if the disk is full, the file stays until the reason fits
                reason = target.with_name(f"{target.name[:200]}.reason.txt")
                reason.write_text("\n".join(remarks) + "\n", "utf-8")
                logger.warning("%s: %s", target, remarks[0])
            path.rename(target)
        self._moved[target] = _Moved(path, seen.state[0], time.time())

    def _take_back_grown(self) -> None:
        for path, moved in list(self._moved.items()):
            if not path.exists() or time.time() - moved.at > AFTERCARE_S:
                del self._moved[path]
            elif path.stat().st_size != moved.size and not moved.origin.exists():
                path.rename(moved.origin)


def _state(about: os.stat_result) -> tuple[int, int]:
    return about.st_size, about.st_ctime_ns


def _ends_in_mid_line(body: bytes) -> bool:
    """The "1" of a half-written "12.5" would be read without complaint."""
    return b"\0" not in body[:4096] and not body.endswith((b"\n", b"\r", b"]", b"}"))


def _remarks(job: Job) -> list[str]:
    result = job.result or {}
    rejected = [f"{each['where']}: {each['reason']}" for each in result.get("rejected", [])]
    return [*rejected, *result.get("notes", [])]


def drop_folders(
    backend: Backend, default_parent: Path | None, max_bytes: int, max_queue: int
) -> list[DropFolder]:
    """Each domain's `drop_folder`, or else the folder of its name in `default_parent`."""
    folders: dict[Path, DropFolder] = {}
    for name, stored in backend.domains.items():
        if path := stored.domain.drop_folder or (default_parent and default_parent / name):
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"drop folder {path}: {error.strerror}") from None
            if path.resolve() in folders:
                raise InputError(f"drop folder {path}: two domains cannot share one")
            folders[path.resolve()] = DropFolder(backend, stored, path, max_bytes, max_queue)
    return list(folders.values())


def watch_until(folders: list[DropFolder], stop: threading.Event) -> None:
    while folders and not stop.wait(_LOOK_EVERY_S):
        for folder in folders:
            if not succeeds("serve a drop folder", folder.look):
                stop.wait(_PAUSE_AFTER_ERROR_S)
