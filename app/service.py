"""Starts and stops the processes of the service: the API, and the workers in or beside it."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from app.database import data_left_out, database_url_of, stored_keys
from app.settings import Settings, is_loopback, reveal
from rainfront.domain import Domain
from rainfront.errors import InputError, RainfrontError
from workers.child import Child, start_child

# The slow imports are made late: the children load theirs meanwhile, and each process loads only
# its own part.
if TYPE_CHECKING:
    from rainfront.storage.jobs import Kind
    from workers.backend import Backend

logger = logging.getLogger(__name__)

_KINDS: tuple["Kind", ...] = ("ingest", "inference", "verify")
# The stages of stopping: together within the 10 s that a container is given.
_REQUESTS_S, _JOBS_S, _HANDING_BACK_S = 4, 4, 1
# Longer than clients and load balancers keep an idle connection, lest it close as they reuse it.
_KEEP_ALIVE_S = 75

Loop = Callable[[threading.Event], None]


def _connect(settings: Settings, domains: dict[str, Domain]) -> "Backend":
    from models.catalog import check_model_name
    from workers.backend import open_backend

    for domain in domains.values():
        try:
            check_model_name(domain.model)
        except InputError as error:
            raise InputError(f"domain {domain.name}: {error}") from None
        for fault in station_table_faults(domain):
            logger.warning("%s", fault)
    return open_backend(domains, database_url_of(settings), reveal(settings.redis_url))


@contextmanager
def _children(kinds: tuple["Kind", ...]) -> Iterator[dict["Kind", Child]]:
    with ExitStack() as stack:
        yield {kind: stack.enter_context(closing(start_child(kind))) for kind in kinds}


def _housekeeping(backend: "Backend", settings: Settings) -> list[Loop]:
    """What every API process does beside answering requests."""
    from workers.dispatch import dispatch_until, keep_time_until
    from workers.drop import drop_folders, watch_until
    from workers.pruning import prune_until

    own_folder = None if settings.database_url else settings.data_dir / "drop"
    folders = drop_folders(backend, own_folder, settings.max_body_bytes, settings.max_queue)
    loops = (dispatch_until, keep_time_until, prune_until)
    return [*(partial(loop, backend) for loop in loops), partial(watch_until, folders)]


@contextmanager
def _running(
    backend: "Backend", children: dict["Kind", Child], loops: list[Loop], grace_s: float
) -> Iterator[list[threading.Thread]]:
    """The loops and a worker for each child, as threads. Jobs that outlast the grace go back."""
    from workers.runner import Worker

    workers = [Worker(backend, kind, child) for kind, child in children.items()]
    stop = threading.Event()
    threads = _start(partial(loop, stop) for loop in [*loops, *(w.run_until for w in workers)])
    try:
        yield threads
    finally:
        logger.info("stopping")
        stop.set()
        try:
            _join(threads, grace_s)
        finally:  # also at a second Ctrl-C
            _join(_start(each.cut_off for each in workers), _HANDING_BACK_S)


def _start(tasks: Iterable[Callable[[], None]]) -> list[threading.Thread]:
    threads = [threading.Thread(target=task, daemon=True) for task in tasks]
    for thread in threads:
        thread.start()
    return threads


def _join(threads: list[threading.Thread], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    for thread in threads:
        thread.join(deadline - time.monotonic())


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C or SIGTERM unwinds the block. Uvicorn raises either again once it has stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        logger.info("stopped")


def station_table_faults(domain: Domain) -> list[str]:
    """Uploads are read after their 202, so a lost table would else show only in failed jobs."""
    faults = []
    for name, section in domain.sources.items():
        if section.kind == "stations" and section.station_table:
            from rainfront.readers.stations.positions import read_station_table

            try:
                read_station_table(section.station_table, section.encoding)
            except InputError as error:
                faults.append(f"domain {domain.name}, source {name}: {error}")
    return faults


def check_host(settings: Settings) -> None:
    """Only a loopback address may go without a key."""
    if not (settings.api_key or is_loopback(settings.host) or stored_keys(settings)):
        raise InputError(
            f"serving on {settings.host or 'every address'} needs an API key: "
            "set RAINFRONT_API_KEY, run `rainfront keys create`, or serve on 127.0.0.1"
        )


def listen(settings: Settings) -> socket.socket:
    check_host(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        where = f"{settings.host} port {settings.port}"
        raise InputError(f"cannot listen on {where}: {error.strerror}; try --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def local_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    settings: Settings,
    domains: dict[str, Domain],
    listener: socket.socket,
    when_ready: Callable[[], None] = lambda: None,
) -> None:
    """Until Ctrl-C or SIGTERM. With no Redis, the workers run here too."""
    with until_stopped(), _children(() if settings.redis_url else _KINDS) as children:
        import uvicorn

        from app.api.application import create_app
        from workers.watches.editing import load_watch_files

        backend = _connect(settings, domains)
        with backend.database.read() as connection:
            for warning in data_left_out(connection, domains):
                logger.warning("%s", warning)
        load_watch_files(backend)
        config = uvicorn.Config(
            create_app(backend, settings),
            log_config=None,
            log_level="warning",
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_REQUESTS_S,
        )
        with _running(backend, children, _housekeeping(backend, settings), _JOBS_S):
            logger.info("serving %s at %s", ", ".join(domains), local_url(listener))
            when_ready()
            uvicorn.Server(config).run([listener])


def work(settings: Settings, domains: dict[str, Domain], kind: "Kind") -> None:
    """Until Ctrl-C or SIGTERM."""
    if not settings.redis_url:
        raise InputError(
            "a worker needs RAINFRONT_REDIS_URL; without Redis, `rainfront serve` runs its own"
        )
    with (
        until_stopped(),
        _children((kind,)) as children,
        _running(_connect(settings, domains), children, [], _REQUESTS_S + _JOBS_S) as (thread,),
    ):
        logger.info("%s worker for %s", kind, ", ".join(domains))
        while thread.is_alive():  # an interrupted join would mark the thread as ended
            time.sleep(1)
        raise RainfrontError(f"the {kind} worker has failed; its log has the cause")
