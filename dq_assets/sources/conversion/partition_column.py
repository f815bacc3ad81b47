"""Reads a column as each row's local date or time, from which its partition follows."""

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError
from dq_assets.sources.conversion.styles import StyledField, StyleFinder
from dq_assets.sources.conversion.text_formats import text_formats
from dq_assets.sources.expected import Styles
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import RawRows
from dq_assets.sql import paths, trees, types
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import TEXT, TIMES


def day_of(session: Session, relation: Relation, name: str, timezone: str, options: ReadOptions) -> exp.Expr:
    """Each row's calendar day in the zone, or NULL where its value is not a date."""
    local_time = local_time_of(session, relation, name, timezone, options)
    return local_time if paths.resolve(relation.schema, name).type == "DATE" else trees.cast(local_time, "DATE")


def local_time_of(
    session: Session, relation: Relation, name: str, timezone: str, options: ReadOptions, styles: Styles = frozenset()
) -> exp.Expr:
    """Each row's date, or its time on the zone's clocks. NULL where its value is not a date."""
    path = paths.resolve(relation.schema, name)
    name, value, kind = path.name, path.sql(), types.kind(path.type)
    if path.lists:
        raise DqError(f"`{name}` is many values in one row, so it cannot tell a row's day. Name one outside lists.")
    if kind in ("text", "integer"):
        value, kind = _parsed(session, relation, path, options, styles)
    if kind == "zoned":
        value = trees.template(":x AT TIME ZONE :zone", x=value, zone=timezone)
    elif kind not in (*TIMES, "blank"):
        raise DqError(f"`{name}` is {path.type}, so it cannot tell a row's day. Name a date or a timestamp.")
    return value


def _parsed(
    session: Session, relation: Relation, path: paths.Path, options: ReadOptions, styles: Styles
) -> tuple[exp.Expr, types.Kind]:
    """Reads text in the format that most of it has, so that one bad value costs one row's day, not all."""
    options = options.model_copy(update={"truncate_nanoseconds": True})  # They cannot change a day.
    text = trees.cast(path.sql(), TEXT)
    sample = relation.select(text, where=trees.template(":x IS NOT NULL", x=text)).distinct().limit(200)
    values = [[value.strip(" ")] for (value,) in session.rows(sample)]
    dated = [form for form in text_formats(options) if types.kind(form.type) in TIMES]
    scores = [sum(map(form.matches, values)) for form in dated]
    best = dated[scores.index(max(scores))]
    if not best.style:
        return best.convert(text, best.type), types.kind(best.type)
    # Day first or month first: the values that are dates decide, or the table's past, or the user.
    rivals = [form for form in dated if form.pattern == best.pattern]
    either = trees.any_of(trees.template(":x IS NOT NULL", x=form.convert(text, form.type)) for form in rivals)
    field = Field(path, text)
    finder = StyleFinder(session, RawRows(relation.where(either)), styles, options)
    if style := finder.decide([StyledField(field, best.style, None)], list)[field].style:
        best = next(form for form in rivals if form.style == style)
    else:  # Some fit only the one and some only the other.
        counts = [trees.template("COUNT(:x)", x=form.convert(text, form.type)) for form in rivals]
        [fitted] = session.rows(relation.select(*counts))
        best = rivals[fitted.index(max(fitted))]
    return best.convert(text, best.type), types.kind(best.type)
