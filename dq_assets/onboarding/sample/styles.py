"""Writes down the decimal mark and the order of dates, which all the days show but the first alone may not."""

import re
from typing import Any

from dq_assets.engines.engine import Engine
from dq_assets.sources.wanted import Styles
from dq_assets.sql import paths, trees
from dq_assets.sql.relation import Relation

_SHAPE = r"REGEXP_REPLACE(REGEXP_REPLACE(TRIM(CAST(:x AS TEXT)), '\d{4}', 'Y'), '\d+', 'n', 'g')"
_DATE = re.compile(r"n([-./])n\1Y(?: n:n(:n)?)?")


def settings_for(engine: Engine, text: Relation, styles: Styles) -> dict[str, Any]:
    """`decimal` and `date_format`, where one of each fits all the columns. `text` is the rows as they were written."""
    marks, orders = ({style for _, style in styles if style in own} for own in ((".", ","), ("dmy", "mdy")))
    settings: dict[str, Any] = {"decimal": marks.pop()} if len(marks) == 1 else {}
    dates = [paths.resolve(text.schema, name) for name, style in styles if style in orders]
    if len(orders) != 1 or any(path.lists for path in dates):
        return settings
    shapes = {
        shape
        for path in dates
        for (shape,) in engine.rows(text.select(trees.template(_SHAPE, x=path.sql())).distinct())
    }
    if len(shapes := shapes - {None, ""}) == 1 and (match := _DATE.fullmatch(shapes.pop())):
        clock = " %H:%M" + ":%S" * bool(match[2]) if " " in match[0] else ""
        settings["date_format"] = match[1].join(["%d", "%m", "%Y"] if "dmy" in orders else ["%m", "%d", "%Y"]) + clock
    return settings
