"""Each page's path, and the function that gathers what it shows. The server and the static site both go by this."""

from collections.abc import Callable

from starlette.routing import compile_path

from dq_assets.portal.context import NotFound, Portal
from dq_assets.portal.pages import drift, project, table
from dq_assets.portal.rendering import Page

_PAGES: dict[str, Callable[..., Page | str]] = {
    "/": project.overview,
    "/volumes": project.volumes,
    "/drift": project.drift,
    "/kpis": project.kpis,
    "/kpis/{domain}": project.kpis,
    "/incidents/{id_:int}": drift.incident,
    "/tables/{name}": table.checks,
    "/tables/{name}/days/{key}": table.partition,
    "/tables/{name}/volumes": table.volumes,
    "/tables/{name}/volumes.csv": table.volumes_csv,
    "/tables/{name}/drift": drift.series,
    "/tables/{name}/drift/{segment:int}/{page:int}": drift.series,
}
_ROUTES = [(*compile_path(path), function) for path, function in _PAGES.items()]


def page_at(portal: Portal, path: str) -> Page | str:
    """Returns the page, or the text of a CSV file."""
    for pattern, _, converters, function in _ROUTES:
        if match := pattern.fullmatch(f"/{path}"):
            arguments = {name: converters[name].convert(text) for name, text in match.groupdict().items()}
            return function(portal, **arguments)
    raise NotFound("There is no such page.")
