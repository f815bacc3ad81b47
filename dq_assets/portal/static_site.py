"""Writes the portal as files that any host can serve, by following its links from the overview."""

import shutil
from itertools import islice
from pathlib import Path

from dq_assets.errors import DqError
from dq_assets.portal.context import Portal
from dq_assets.portal.pages import page_at
from dq_assets.portal.rendering import Site, file_of, static_files

_LISTING = ".dq-report"  # The files of the last report, so that pages that are gone can be removed, and no others.


def write_site(root: Path | None, folder: Path, samples: bool) -> int:
    """Returns the number of pages."""
    portal, site, listing = Portal(root, patience=float("inf")), Site(live=False, samples=samples), folder / _LISTING
    if folder.exists() and any(folder.iterdir()) and not listing.exists():
        raise DqError("This folder holds other files. Name a new or empty one.", folder)
    (folder / "static").mkdir(parents=True, exist_ok=True)
    before = listing.read_text().splitlines() if listing.exists() else []
    listing.touch()
    for name, file in static_files().items():
        shutil.copyfile(file, folder / "static" / name)
    paths, site.linked = [""], {"": None}
    for path in paths:  # It grows as pages link to others.
        page, file = page_at(portal, path), folder / file_of(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page if isinstance(page, str) else site.render(portal, path, page), encoding="utf-8")
        if len(site.linked) > len(paths):
            paths += islice(site.linked, len(paths), None)
    for gone in set(before) - set(map(file_of, paths)):
        if (folder / gone).resolve().is_relative_to(folder.resolve()):
            (folder / gone).unlink(missing_ok=True)
    listing.write_text("\n".join(map(file_of, paths)))
    return len(paths)
