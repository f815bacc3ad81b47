"""Serves the portal from a thread."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from dq_assets.errors import DqError
from dq_assets.portal.access import is_loopback
from dq_assets.portal.app import create_app
from dq_assets.portal.context import Portal

TOKEN = "DQ_PORTAL_TOKEN"
_SHORTEST_TOKEN = 16


@contextmanager
def serving(root: Path, host: str, port: int) -> Iterator[str]:
    """Yields its address. Port 0 is any free one."""
    token = os.environ.get(TOKEN)
    if (token or not is_loopback(host)) and len(token or "") < _SHORTEST_TOKEN:
        raise DqError(f"To listen on {host}, set {TOKEN} to a secret of at least {_SHORTEST_TOKEN} characters.")
    app = create_app(Portal(root), token)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise DqError(
            f"The portal cannot listen on port {port}: {os.strerror(error.errno or 0)}. See --portal-port."
        ) from None
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        name = f"[{name}]" if ":" in name else name
        yield f"http://{name}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(10)
        listener.close()
