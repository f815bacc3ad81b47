"""The decimal marks and orders of dates that a table's published days were written in."""

from contextlib import suppress
from datetime import date

from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs import staging
from dq_assets.sources.file_source import Origin
from dq_assets.sources.wanted import Styles
from dq_assets.sql.types import Schema

_DAYS_READ_AGAIN = 5


def settled_styles(project: Project, table: Table, origin: Origin | None, day: date | None) -> Styles:
    """Those of all its published days. The last days whose attempts have no record of theirs are read for them."""
    if origin and origin.source.by_day:
        versions = project.attempts.published_before(table.name, day, _DAYS_READ_AGAIN)
        read = {version.id: _styles_of(origin, version) for version in versions if version.styles is None}
        project.attempts.amend({id_: {"source_styles": styles} for id_, styles in read.items() if styles is not None})
    return project.attempts.styles(table.name) if origin else frozenset()


def _styles_of(origin: Origin, version: Attempt) -> list[tuple[str, str]] | None:
    wanted = staging.wanted_by(origin.table, Schema(version.schema), frozenset())
    with suppress(DqError), origin.engine.scope():
        if origin.is_there(version.partition_key):
            return sorted(staging.inspect(origin.engine, origin, version.partition_key, wanted).remarks.styles)
    return None
