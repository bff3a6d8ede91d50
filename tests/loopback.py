"""An app of the test's own process on a real port, for clients that need one."""

import contextlib
import socket
import threading

import uvicorn


@contextlib.contextmanager
def on_loopback(app):
    """Gives its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_keep_alive=600))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
