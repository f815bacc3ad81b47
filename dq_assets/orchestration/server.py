"""Starts the Dagster UI and its daemon, and stops them with everything that they started."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dq_assets.alerts.outbox import deliver
from dq_assets.alerts.triggers.operational import alert_on_broken_settings
from dq_assets.errors import DqError
from dq_assets.orchestration.compat import DAEMON_MODULE
from dq_assets.orchestration.instance import dagster_home, open_instance
from dq_assets.project.live import LiveProject

HOST = "127.0.0.1"
_START_SECONDS = 120
_STOP_SECONDS = 15
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def serve(live: LiveProject, port: int, on_ready: Callable[[str], None]) -> None:
    """Runs until it is interrupted."""
    project = live.project
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise DqError(f"Port {port} is in use. Stop what uses it, or choose another with --port.")
    open_instance(project).dispose()
    url, logs = f"http://{HOST}:{port}", project.folder.state / "logs"
    code = ["-m", "dq_assets.definitions", "-d", str(project.folder.root)]
    commands = {
        "webserver": ["-m", "dagster_webserver", "-h", HOST, "-p", str(port), *code],
        "daemon": ["-m", DAEMON_MODULE, "run", *code],
    }
    environment = {**os.environ, "DAGSTER_HOME": str(dagster_home(project)), "DQ_PROJECT": str(project.folder.root)}
    with ExitStack() as stack:
        started = {
            name: stack.enter_context(_subprocess(args, environment, logs / f"{name}.log"))
            for name, args in commands.items()
        }
        deadline, ready = time.monotonic() + _START_SECONDS, False
        while True:
            for name, process in started.items():
                if process.poll() is not None or (not ready and time.monotonic() > deadline):
                    raise DqError(f"Dagster's {name} stopped, or did not start. See {logs / name}.log.")
            if not ready and _is_serving(url):
                ready = True
                on_ready(url)
            if ready:
                _reload_if_edited(live, url)
            time.sleep(1 if ready else 0.25)


def _reload_if_edited(live: LiveProject, url: str) -> None:
    """Reloads the UI's workspace. The daemon does so by itself, but the UI would launch checks that are gone."""
    with suppress(DqError, OSError):
        if live.refresh() and not live.error:
            reload = json.dumps({"query": "mutation { reloadWorkspace { __typename } }"}).encode()
            request = urllib.request.Request(f"{url}/graphql", reload, {"Content-Type": "application/json"})
            _DIRECT.open(request, timeout=_START_SECONDS).close()
        if live.error:  # Then the daemon cannot load the sensors.
            alert_on_broken_settings(live.project, live.error)
            deliver(live.project)


def _is_serving(url: str) -> bool:
    try:
        _DIRECT.open(f"{url}/server_info", timeout=2).close()
    except OSError:
        return False
    return True


@contextmanager
def _subprocess(arguments: list[str], environment: dict[str, str], log: Path) -> Iterator[subprocess.Popen[bytes]]:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb") as output:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        try:
            yield process
        finally:
            _stop(process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Stops the process group, with its code servers and runs. They get time to record that they were stopped."""
    deadline = time.monotonic() + _STOP_SECONDS
    with suppress(ProcessLookupError, KeyboardInterrupt):
        os.killpg(process.pid, signal.SIGINT)
        while time.monotonic() < deadline:
            process.poll()
            os.killpg(process.pid, 0)  # Raises once the group is empty.
            time.sleep(0.1)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
