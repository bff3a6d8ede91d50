"""Starts and stops the processes of the service: the API, and the workers in or beside it."""

import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from app.api.guard import is_loopback
from app.settings import Settings, reveal
from rainfront.domain import Domain
from rainfront.errors import InputError
from workers.child import Child, start_child

# The slow imports are made late: the children load theirs meanwhile, and each process loads only
# its own part.
if TYPE_CHECKING:
    from rainfront.storage.jobs import Kind
    from workers.backend import Backend
    from workers.runner import Worker

logger = logging.getLogger(__name__)

_KINDS: tuple["Kind", ...] = ("ingest", "inference", "verify")
# First for requests and then for jobs: together within the 10 s that a container is given.
_SHUTDOWN_S = 4


def connect(settings: Settings, domains: dict[str, Domain]) -> "Backend":
    from models.catalog import check_model_name
    from workers.backend import open_backend

    for domain in domains.values():
        try:
            check_model_name(domain.model)
        except InputError as error:
            raise InputError(f"domain {domain.name}: {error}") from None
    return open_backend(domains, database_url_of(settings), reveal(settings.redis_url))


def database_url_of(settings: Settings) -> str:
    if url := reveal(settings.database_url):
        return url
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{settings.data_dir}: {error.strerror}") from None
    return f"sqlite:///{settings.data_dir.resolve() / 'rainfront.sqlite'}"


@contextmanager
def _children(kinds: tuple["Kind", ...]) -> Iterator[dict["Kind", Child]]:
    with ExitStack() as stack:
        yield {kind: stack.enter_context(closing(start_child(kind))) for kind in kinds}


@contextmanager
def _background_work(
    backend: "Backend", settings: Settings, children: dict["Kind", Child]
) -> Iterator[None]:
    """The dispatcher, the drop folders and a worker for each of the `children`, as threads."""
    from workers.dispatch import dispatch_until
    from workers.drop import drop_folders, watch_until
    from workers.pruning import prune_until

    stop = threading.Event()
    loops: list[Callable[[threading.Event], None]] = [partial(dispatch_until, backend)]
    loops += [partial(prune_until, backend)]
    loops += [_worker(backend, kind, child).run_until for kind, child in children.items()]
    own_folder = None if settings.database_url else settings.data_dir / "drop"
    loops += [
        partial(watch_until, drop_folders(backend, own_folder, int(settings.max_body_mb * 1e6)))
    ]
    threads = [threading.Thread(target=loop, args=(stop,), daemon=True) for loop in loops]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _SHUTDOWN_S
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _worker(backend: "Backend", kind: "Kind", child: Child) -> "Worker":
    from workers.runner import Worker

    return Worker(backend, kind, child)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C or SIGTERM unwinds the block. Uvicorn raises either again once it has stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        logger.info("stopped")


def listen(settings: Settings) -> socket.socket:
    """The API's socket. Only a loopback address may go without a key."""
    if not (settings.api_key or is_loopback(settings.host)):
        raise InputError(
            f"serving on {settings.host or 'every address'} needs an API key: "
            "set RAINFRONT_API_KEY, or serve on 127.0.0.1"
        )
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

        backend = connect(settings, domains)
        config = uvicorn.Config(
            create_app(backend, settings),
            log_config=None,
            log_level="warning",
            timeout_graceful_shutdown=_SHUTDOWN_S,
        )
        with _background_work(backend, settings, children):
            logger.info("serving %s at %s", ", ".join(domains), local_url(listener))
            when_ready()
            uvicorn.Server(config).run([listener])


def work(settings: Settings, domains: dict[str, Domain], kind: "Kind") -> None:
    """Until Ctrl-C or SIGTERM, and then until the job in hand is done."""
    if not settings.redis_url:
        raise InputError(
            "a worker needs RAINFRONT_REDIS_URL; without Redis, `rainfront serve` runs its own"
        )
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with _children((kind,)) as children:
        worker = _worker(connect(settings, domains), kind, children[kind])
        logger.info("%s worker for %s", kind, ", ".join(domains))
        worker.run_until(stop)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("app", "workers", "models", "rainfront"):
        logging.getLogger(package).setLevel(logging.INFO)
