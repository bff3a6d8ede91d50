"""Starts and stops the processes of the service: the API, and the workers in or beside it."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from app.settings import Settings, reveal
from models.catalog import check_model_name
from rainfront.domain import Domain
from rainfront.errors import InputError
from rainfront.storage.jobs import KINDS, Kind
from workers.backend import Backend, open_backend
from workers.dispatch import dispatch_until
from workers.runner import Worker

logger = logging.getLogger(__name__)

_SHUTDOWN_S = 8  # within the 10 s that a container is given


def connect(settings: Settings, domains: dict[str, Domain]) -> Backend:
    for domain in domains.values():
        try:
            check_model_name(domain.model)
        except InputError as error:
            raise InputError(f"domain {domain.name}: {error}") from None
    return open_backend(domains, _database_url(settings), reveal(settings.redis_url))


def _database_url(settings: Settings) -> str:
    if url := reveal(settings.database_url):
        return url
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{settings.data_dir}: {error.strerror}") from None
    return f"sqlite:///{settings.data_dir.resolve() / 'rainfront.sqlite'}"


@contextmanager
def background_work(backend: Backend, *, with_workers: bool) -> Iterator[None]:
    """The dispatcher and, in the embedded mode, a worker of each kind, as threads."""
    stop = threading.Event()
    threads = [threading.Thread(target=dispatch_until, args=(backend, stop), daemon=True)]
    for kind in KINDS if with_workers else ():
        worker = Worker(backend, kind)
        threads.append(threading.Thread(target=worker.run_until, args=(stop,), daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        backend.queue.signal()
        for thread in threads:
            thread.join(_SHUTDOWN_S / len(threads))


def listen(settings: Settings) -> socket.socket:
    """The API's socket. Only a loopback address may go without a key."""
    from app.api.guard import is_loopback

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


def serve(settings: Settings, domains: dict[str, Domain], listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM."""
    import uvicorn

    from app.api.application import create_app

    backend = connect(settings, domains)
    # Uvicorn raises the signal again once it has stopped; let that unwind the stack.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with background_work(backend, with_workers=not settings.redis_url):
            config = uvicorn.Config(
                create_app(backend, settings),
                log_config=None,
                log_level="warning",
                timeout_graceful_shutdown=_SHUTDOWN_S // 2,
            )
            logger.info("serving %s at %s", ", ".join(domains), local_url(listener))
            uvicorn.Server(config).run([listener])
    except KeyboardInterrupt:
        logger.info("stopped")


def work(settings: Settings, domains: dict[str, Domain], kind: Kind) -> None:
    """Until Ctrl-C or SIGTERM, and then until the job in hand is done."""
    if not settings.redis_url:
        raise InputError(
            "a worker needs RAINFRONT_REDIS_URL; without Redis, `rainfront serve` runs its own"
        )
    worker = Worker(connect(settings, domains), kind)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    logger.info("%s worker for %s", kind, ", ".join(domains))
    worker.run_until(stop)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    for package in ("app", "workers", "models", "rainfront"):
        logging.getLogger(package).setLevel(logging.INFO)
