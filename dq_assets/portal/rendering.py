"""Turns a page into HTML, with links that suit the server or a static site."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dq_assets.clock import now
from dq_assets.portal.access import POLICY
from dq_assets.portal.context import Portal
from dq_assets.portal.formats import FILTERS
from dq_assets.redaction import as_written

_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters.update(FILTERS)
_TEMPLATES.finalize = as_written


@dataclass(frozen=True)
class Page:
    template: str
    values: Mapping[str, Any]
    public: bool = False  # It is shown without the token, so it is given nothing of the project.


@dataclass
class Site:
    """The live portal, or a static report."""

    live: bool = True
    samples: bool = True
    linked: dict[str, None] = field(default_factory=dict)  # The paths that a static site's pages have linked to.

    def render(self, portal: Portal, path: str, page: Page) -> str:
        up = "/" if self.live else "../" * path.count("/")

        def url(target: str) -> str:
            if self.live or target.startswith("static/"):
                return up + target
            self.linked[target] = None
            return up + file_of(target)

        shared = {
            "url": url,
            "path": path,
            "site": self,
            "project": None if page.public else portal.project,
            "settings_error": None if page.public else portal.live.error,
            "now": now(),
            "policy": POLICY,
        }
        return _TEMPLATES.get_template(f"{page.template}.html").render(**shared, **page.values)


def file_of(path: str) -> str:
    return path if path.endswith(".csv") else f"{path or 'index'}.html"


def static_files() -> dict[str, Path]:
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return {file.name: file for file in (plotly, *Path(__file__).with_name("static").iterdir())}
