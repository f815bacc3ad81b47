"""A headless browser that reaches only loopback, and `dq up` as a user would start and stop it."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from dq_assets_tests.shop import PATIENCE, wait_until

HOST = "127.0.0.1"
PAGE_PATIENCE = 60


def _processes():
    """The id, parent and group of each living process. A bare Linux has no `ps`, and macOS has no /proc."""
    if Path("/proc/self/stat").exists():
        rows = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                rows.append([stat.parent.name, *stat.read_text(errors="replace").rpartition(")")[2].split()[:3]])
    else:
        listed = subprocess.check_output(
            ["ps", "-A", "-o", "pid=", "-o", "stat=", "-o", "ppid=", "-o", "pgid="], text=True
        )
        rows = [line.split() for line in listed.splitlines()]
    return [(int(pid), int(parent), int(group)) for pid, state, parent, group in rows if not state.startswith("Z")]


class Server:
    """One `dq up` on a free port."""

    def __init__(self, root, log):
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            port = probe.getsockname()[1]
        self.url, self._log = f"http://{HOST}:{port}", log
        command = [
            sys.executable,
            "-m",
            "dq_assets.cli",
            "up",
            "--port",
            str(port),
            "--portal-port",
            "0",
            "--project",
            str(root),
        ]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
            )
        self._groups = {self._process.pid}

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        wait_until(lambda: self.url in self.output or self._process.poll() is not None, "dq up to start")
        assert self._process.poll() is None, self.output
        self.processes()

    def processes(self):
        """The ids of it and of all that it started. Their groups are remembered, so orphans are found too."""
        living, found = _processes(), set()
        while more := {
            pid: group
            for pid, parent, group in living
            if pid not in found and (parent in found or group in self._groups)
        }:
            found.update(more)
            self._groups.update(more.values())
        return found

    def interrupt(self):
        """Ctrl-C. Returns the exit status."""
        self.processes()
        self._process.send_signal(signal.SIGINT)
        return self._process.wait(PATIENCE)

    def close(self):
        try:
            self.interrupt()
        finally:
            for pid in self.processes():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.fixture
def dq_up(tmp_path_factory, request):
    """`dq_up(root)` serves a project, and returns its `Server` once the UI answers."""

    def start(root):
        server = Server(root, tmp_path_factory.mktemp("up") / "output.log")
        request.addfinalizer(server.close)
        server.wait()
        return server

    return start


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PAGE_PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        context = browser.new_context(viewport={"width": 1500, "height": 1000}, service_workers="block")
        context.set_default_timeout(PAGE_PATIENCE * 1000)
        context.route(lambda url: urlsplit(url).hostname != HOST, lambda route: route.abort())
        page = context.new_page()
        # Dagster greets the first visitor of an instance with a dialog that covers the page.
        greeting = page.get_by_role("dialog").filter(has_text="Join the Dagster community")
        page.add_locator_handler(greeting, lambda dialog: dialog.get_by_role("button", name="Skip").click())
        yield page
        browser.close()
