"""Listening for the viewer's requests."""

import errno
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import uvicorn

from crosscam.core.errors import InputError
from crosscam.web.app import build_app
from crosscam.web.guard import is_loopback
from crosscam.web.searching import SearchThread

MIN_TOKEN_CHARACTERS = 16


class Viewer(NamedTuple):
    url: str
    server: uvicorn.Server
    listener: socket.socket

    def run(self) -> None:
        """Answer requests until a signal comes, or `server.should_exit` is set."""
        self.server.run([self.listener])


@contextmanager
def open_viewer(folder: Path, host: str, port: int, token: str | None, **models: Any) -> Iterator[Viewer]:
    """Port 0 takes any free one. `models` are keywords for `Searcher.open`."""
    if (token is not None or not is_loopback(host)) and len(token or "") < MIN_TOKEN_CHARACTERS:
        cause = (
            "The token is too short" if token else f"Other machines could reach '{host}', so it needs a token"
        )
        raise InputError(
            f"{cause}. Set CROSSCAM_TOKEN to {MIN_TOKEN_CHARACTERS} or more random characters, "
            "such as `openssl rand -hex 16` prints."
        )
    search, sentences = (SearchThread(folder, models, lambda: server.should_exit) for _ in range(2))
    with closing(search), closing(sentences), _listen(host, port) as listener:
        config = uvicorn.Config(
            build_app(folder, token, search, sentences),
            lifespan="off",
            ws="none",
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=20,
        )
        server: uvicorn.Server = uvicorn.Server(config)
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        try:
            search.prepare()
            yield Viewer(f"http://{name}:{listener.getsockname()[1]}", server, listener)
        finally:
            server.should_exit = True  # Cuts short a search that is still running.


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop what uses it, or choose another with --port."
            ) from None
        raise InputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Check --host and --port."
        ) from None
    # Connections inherit this. Without it, each answer on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
