"""Checks of what the service needs, each with one line and its fix. None changes anything."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from redis import RedisError

import migrations
from app.database import data_left_out, reading_if_any, stored_keys
from app.doctor import native
from app.service import check_host, station_table_faults
from app.settings import Settings, read_settings, reveal
from models.catalog import check_model_name, describe_models
from rainfront.config import load_domains
from rainfront.domain import Domain
from rainfront.errors import InputError, RainfrontError
from rainfront.storage.jobs import KINDS
from rainfront.watches.definitions import read_watch_file
from workers.backend import connect_redis
from workers.child import Child, ChildError
from workers.queue import RedisQueue

OK, WARN, FAIL, SKIP = "ok", "warn", "FAIL", "skip"

_LOW_DISK_BYTES = 1e9
_LOAD_TIMEOUT_S = 120
# Read by docker-compose.yml and by the tests, not by the service.
_OTHER_VARIABLES = {"RAINFRONT_PUBLISH", "RAINFRONT_TEST_DATA"}


class Finding(NamedTuple):
    verdict: str
    text: str


def examine(config: Path | None, data_dir: Path | None) -> Iterator[tuple[str, Finding]]:
    """Each part's name and finding, as soon as it is known."""
    settings, domains = None, {}
    try:
        settings = read_settings(config=config, data_dir=data_dir)
        domains = load_domains(settings.config)
        yield "configuration", _configuration(domains)
    except RainfrontError as error:
        yield "configuration", Finding(FAIL, str(error))
    if settings is None:
        for part in ("database", "access", "redis"):
            yield part, Finding(SKIP, "needs valid settings")
    else:
        yield "database", (database := _run(partial(_database, settings, domains)))
        unknown = Finding(SKIP, "needs the database")
        yield "access", unknown if database.verdict == FAIL else _run(partial(_access, settings))
        yield "redis", _run(partial(_redis, settings))
    yield from _models_and_gpu(domains)


def _run(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except (RainfrontError, OSError) as error:
        return Finding(FAIL, str(error))


def _configuration(domains: Mapping[str, Domain]) -> Finding:
    for domain in domains.values():
        read_watch_file(domain)
        if faults := station_table_faults(domain):
            return Finding(FAIL, faults[0])
        if domain.drop_folder and not _is_writable(domain.drop_folder):
            fix = "give this user the right, or change drop_folder"
            return Finding(FAIL, f"cannot write to {domain.drop_folder}; {fix}")
    known = {f"RAINFRONT_{name.upper()}" for name in Settings.model_fields} | _OTHER_VARIABLES
    for name in sorted(os.environ.keys() - known):
        if name.startswith("RAINFRONT_"):
            nearest = get_close_matches(name, known, 1, cutoff=0)[0]
            return Finding(WARN, f"{name} is not a setting and is ignored; did you mean {nearest}?")
    return Finding(OK, f"domains: {', '.join(domains)}")


def _database(settings: Settings, domains: Mapping[str, Domain]) -> Finding:
    file = None if settings.database_url else settings.sqlite_file
    if file and not (_is_writable(file.parent) and (os.access(file, os.W_OK) or not file.exists())):
        return Finding(FAIL, f"cannot write {file}; give this user the right, or set --data-dir")
    try:
        with reading_if_any(settings) as connection:
            revision = connection and MigrationContext.configure(connection).get_current_revision()
    except InputError:
        raise
    except RainfrontError as error:
        fix = (
            "restore a backup"
            if file
            else "start it, or check RAINFRONT_DATABASE_URL and PGPASSWORD"
        )
        return Finding(FAIL, f"{error}; {fix}")
    place = str(file or "the database")
    revisions = ScriptDirectory(Path(migrations.__file__).parent)
    if revision and revision not in {each.revision for each in revisions.walk_revisions()}:
        return Finding(FAIL, f"{place} is from a newer Rainfront; upgrade this one")
    if file and (free := shutil.disk_usage(_nearest_existing(file)).free) < _LOW_DISK_BYTES:
        return Finding(WARN, f"{place} has {free / 1e6:.0f} MB left to grow; free some space")
    if revision is None:
        return Finding(OK, f"{place} has no schema yet; `rainfront serve` makes it")
    if revision != revisions.get_current_head():
        return Finding(WARN, f"{place} has an older schema; back it up and run `rainfront migrate`")
    with reading_if_any(settings) as connection:
        if connection and domains and (warnings := data_left_out(connection, domains)):
            return Finding(WARN, ". ".join(warnings))
    return Finding(OK, f"{place} is up to date")


def _access(settings: Settings) -> Finding:
    check_host(settings)
    stored = stored_keys(settings)
    valid = sum(key.revoked_at is None for key in stored) + bool(settings.api_key)
    if valid:
        public = "; reading needs none" if settings.public_read else ""
        return Finding(OK, f"valid keys: {valid}{public}")
    if stored or settings.public_read:
        return Finding(WARN, "no key is valid, so nobody can post; run `rainfront keys create`")
    return Finding(OK, "no keys: open to programs on this machine, closed to all others")


def _redis(settings: Settings) -> Finding:
    if not (url := reveal(settings.redis_url)):
        return Finding(OK, "not used: `rainfront serve` runs the workers itself")
    try:
        with connect_redis(url) as redis:
            policy = cast(dict[str, Any], redis.info("memory")).get("maxmemory_policy")
            absent = [kind for kind in KINDS if not RedisQueue(redis).has_worker(kind)]
    except RedisError as error:
        return Finding(FAIL, f"{str(error).rstrip('.')}; start it, or check RAINFRONT_REDIS_URL")
    if policy != "noeviction":
        return Finding(WARN, f"maxmemory-policy is {policy}, which drops jobs; set noeviction")
    if absent:
        commands = ", ".join(f"`rainfront worker {kind}`" for kind in absent)
        return Finding(WARN, f"answers, but workers are missing; start {commands}")
    return Finding(OK, "answers, and has a worker of each kind")


def _models_and_gpu(domains: Mapping[str, Domain]) -> Iterator[tuple[str, Finding]]:
    names = sorted({domain.model for domain in domains.values()})
    with closing(Child(native.__name__)) as child:
        try:
            for name in names:
                check_model_name(name)
            folders = [name for name in names if name not in describe_models()]
            devices = child.call(native.load_networks, folders, timeout_s=_LOAD_TIMEOUT_S)
            has_driver = child.call(native.has_gpu_driver, timeout_s=_LOAD_TIMEOUT_S)
        except (RainfrontError, ChildError) as error:
            fix = "; reinstall onnxruntime" if isinstance(error, ChildError) else ""
            yield "models", Finding(FAIL, f"{error}{fix}")
            yield "gpu", Finding(SKIP, "needs the models")
            return
    yield "models", Finding(OK, f"all {len(devices)} networks load and match their checksums")
    yield "gpu", gpu_finding(devices, has_driver=has_driver)


def gpu_finding(devices: list[str], *, has_driver: bool) -> Finding:
    if "cuda" in devices:
        return Finding(OK, "networks run on CUDA")
    if has_driver:
        fix = "install the extra `gpu` and update the driver"
        return Finding(WARN, f"there is an NVIDIA driver, but networks run on the CPU; {fix}")
    return Finding(OK, "no NVIDIA driver; networks run on the CPU")


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.exists(each))  # noqa: PTH110, as it never raises


def _is_writable(folder: Path) -> bool:
    """Or can be made."""
    existing = _nearest_existing(folder)
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)
