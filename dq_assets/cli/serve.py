"""Commands that show the project in a browser: `up` and `report`."""

import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import Port, ProjectDir
from dq_assets.cli.output import say


def up(
    project: ProjectDir = None,
    port: Port = 3000,
    portal_port: Annotated[int | None, typer.Option(min=0, max=65535, help="Default: the next after --port.")] = None,
    host: Annotated[
        str, typer.Option(help="The portal's address. Any but loopback needs DQ_PORTAL_TOKEN.")
    ] = "127.0.0.1",
    dagster: Annotated[
        bool, typer.Option(help="Without Dagster only the portal is served, and nothing is run.")
    ] = True,
    browser: Annotated[bool, typer.Option(help="Open the portal in a browser.")] = False,
) -> None:
    """Serve the portal, the Dagster UI and its daemon until Ctrl-C.

    Example: dq up --port 4000
    """
    import webbrowser

    from dq_assets.config.project import find_folder
    from dq_assets.portal.server import serving
    from dq_assets.project.live import LiveProject

    # A shell starts background jobs with SIGINT ignored, and children would inherit that.
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    os.environ["DQ_DAGSTER_URL"], root = f"http://127.0.0.1:{port}", find_folder(project).root
    portal_port = port + 1 if portal_port is None else portal_port
    with suppress(KeyboardInterrupt), serving(root, host, portal_port) as url:
        os.environ["DQ_PORTAL_URL"] = url
        say(f"The portal is at {url}. Ctrl-C stops it.")
        if browser and sys.stdout.isatty():
            webbrowser.open(url)
        if not dagster:
            threading.Event().wait()
        from dq_assets.orchestration.server import serve

        serve(LiveProject(root), port, lambda address: say(f"The Dagster UI is at {address}."))


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier report's.")],
    samples: Annotated[bool, typer.Option("--samples", help="Include samples of the rows that failed.")] = False,
    project: ProjectDir = None,
) -> None:
    """Write the portal as a static site, which any file host can serve.

    Example: dq report site
    """
    from dq_assets.portal.static_site import write_site

    say(f"Wrote {write_site(project, folder, samples):,} pages. Start at {folder / 'index.html'}.")
