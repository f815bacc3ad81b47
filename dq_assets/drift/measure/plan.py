"""The monitors of one table: those that its columns' roles bring, and those that the user wrote."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from sqlglot import exp

from dq_assets.checks.references import references
from dq_assets.config.drift import Drift, MonitorEntry
from dq_assets.drift.measure import templates
from dq_assets.drift.monitors import DUPLICATE_RATE, MONITORS, OWN, ROW_COUNT, SHARE, Monitor, Role
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.metrics.metric import Aggregate, Count, Quantile
from dq_assets.privacy import Sensitive, lineage
from dq_assets.sql import paths, trees, types, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

DATE = "dq_date"  # Each row's day, in the rows that are measured.
_COMPARING = ("key_coverage", "entity_ratio")

# Another table's rows: all of them or, given days and if it is daily, those days with `DATE`.
Truth = Callable[[str, Sequence[date] | None], Relation]


@dataclass(frozen=True)
class Planned:
    column: str | None
    name: str
    metric: Count | Aggregate
    rows: Count | Aggregate  # How many rows the value rests on.


def check_entries(drift: Drift, sensitive: Sensitive, dialect: str = "duckdb") -> None:
    """Raises for what is wrong whatever the data."""
    marked = Sensitive().joined(sensitive)  # What is only unproven is left out by `permitted`, and stops no table.
    for secret in (name for each in drift.dimensions for name in each if name in marked):
        raise DqError(f"`{secret}` is sensitive, so it cannot be a dimension: segments are shown by their values.")
    for entry in drift.monitors:
        if entry.monitor and (entry.monitor not in MONITORS or (entry.monitor == SHARE and entry.name)):
            raise DqError(
                f"`{entry.monitor}` is not a monitor for this. {did_you_mean(entry.monitor, MONITORS.keys() - {SHARE})}"
            )
        if entry.name in MONITORS and (entry.sql or entry.where or entry.name != entry.monitor):
            raise DqError(f"`{entry.name}` is a built-in monitor. Give this one another `name`.")
        if entry.monitor and not entry.columns and entry.monitor not in (ROW_COUNT, DUPLICATE_RATE):
            raise DqError(f"The monitor `{entry.label}` needs a `column`.")
        if (
            entry.monitor
            and MONITORS[entry.monitor].kind in ("rate", "share")
            and not all(0 <= each <= 1 for each in (entry.min or 0, entry.max or 0))
        ):
            raise DqError(f"The limits of `{entry.label}` are shares. Write them like 0.05 or 5%.")
        if (entry.monitor in _COMPARING) != bool(entry.to):
            raise DqError(f"`to` names the source of truth of {' and '.join(_COMPARING)}, and they need it.")
        for column in entry.columns or [None]:
            with located_at(f"the monitor `{entry.label}`"):
                own = expression(entry.sql, column, dialect) if entry.sql else None
                expression(entry.where or "true", column, dialect)
            if own and not own.find(exp.AggFunc, exp.Anonymous):
                raise DqError(f"The monitor `{entry.label}` must be an aggregate, such as `avg(net)`.")
            if reveals(entry, column, marked, dialect):
                raise DqError(f"The monitor `{entry.label}` would store values of a sensitive column. Use a count.")


def reveals(entry: MonitorEntry, column: str | None, sensitive: Sensitive, dialect: str) -> bool:
    """Whether the monitor's series would hold hidden values."""
    if not sensitive.hides_any:
        return False
    if entry.sql:
        rows = replace(sensitive, shown=sensitive.shown | {DATE})
        return lineage.reveals(expression(entry.sql, column, dialect), rows)
    return MONITORS[str(entry.monitor)].shows_values and str(column) in sensitive


def permitted(drift: Drift, sensitive: Sensitive, dialect: str) -> Drift:
    """Without the dimensions and monitors that would store hidden values."""
    if not sensitive.hides_any:
        return drift
    dimensions = tuple(names for names in drift.dimensions if not any(name in sensitive for name in names))
    monitors = []
    for entry in drift.monitors:
        if columns := [name for name in entry.columns or [None] if not reveals(entry, name, sensitive, dialect)]:
            monitors.append(entry.model_copy(update={"columns": tuple(filter(None, columns))}))
    return drift.model_copy(update={"dimensions": dimensions, "monitors": tuple(monitors)})


def renamed(drift: Drift) -> dict[str, Monitor]:
    return {each.name: MONITORS.get(each.monitor or "", OWN) for each in drift.monitors if each.name}


def fixed_limits(drift: Drift, schema: Schema) -> dict[tuple[str | None, str], tuple[float, float]]:
    return {
        (column and (path.name if (path := paths.find(schema, column)) else column), each.label): (
            float("nan" if each.min is None else each.min),
            float("nan" if each.max is None else each.max),
        )
        for each in drift.monitors
        for column in each.columns or [None]
        if each.min is not None or each.max is not None
    }


def present(name: str, schema: Schema) -> exp.Expr:
    """The column with NaN as NULL. Infinity goes with it, since one would leave no mean to follow."""
    finite = "CASE WHEN ISFINITE(:x) THEN :x END" if types.kind(schema[name]) == "float" else ":x"
    return trees.template(finite, x=trees.column(name))


def plan(
    drift: Drift, schema: Schema, roles: Mapping[str, Role], truth: Truth, days: Sequence[date], dialect: str
) -> list[Planned]:
    found = [_built_in(MONITORS[name], None, schema) for name in (ROW_COUNT, DUPLICATE_RATE)[: 1 + drift.automatic]]
    for column, role in roles.items():
        found += [_built_in(each, column, schema) for each in monitors_for(role, types.kind(schema[column]))]
    for entry in (each for each in drift.monitors if each.monitor != SHARE):
        with located_at(f"the monitor `{entry.label}`"):
            other = truth(entry.to, days if entry.monitor == "entity_ratio" else None) if entry.to else None
            found += [
                _written(entry, column, schema, other, dialect)
                for column in entry.columns or [None]
                if column is None or column in schema
            ]
    return list({(each.column, each.name): each for each in found}.values())


def monitors_for(role: Role, kind: types.Kind) -> Iterator[Monitor]:
    for each in MONITORS.values():
        of_numbers = each.name in ("zero_rate", "negative_rate")
        fits = (kind == "text" or not each.of_text) and (kind in types.NUMBERS or not of_numbers)
        if role in each.roles and each.name != SHARE and fits:
            yield each


def _built_in(monitor: Monitor, column: str | None, schema: Schema, **others: exp.Expr) -> Planned:
    def is_copy(name: str) -> bool:  # Of a nested field.
        return any(types.shape(schema[parent]) for parent in paths.parents(name) if parent in schema)

    if column is None:
        whole_row = exp.Anonymous(this="HASH", expressions=[trees.column(name) for name in schema if not is_copy(name)])
        return Planned(None, monitor.name, Aggregate(trees.template(monitor.sql, x=whole_row)), Count())
    value = present(column, schema)
    rows = Count() if monitor.over == "rows" else Aggregate(trees.template("COUNT(:x)", x=value))
    if monitor.kind in ("mean", "spread", "quantile", "tail"):
        if types.kind(schema[column]) not in types.NUMBERS:
            raise DqError(f"`{column}` is {schema[column]}, but {monitor.name} needs numbers.")
        # Beyond this, squares overflow.
        value = (
            trees.template("CASE WHEN ABS(:x) < 1e150 THEN :x END", x=trees.column(column))
            if schema[column] == "DOUBLE"
            else trees.cast(value, "DOUBLE")
        )
    metric = (
        Quantile.of(value, monitor.share)
        if monitor.share
        else Aggregate(trees.template(monitor.sql, x=value, **others))
    )
    return Planned(column, monitor.name, metric, rows)


def _written(entry: MonitorEntry, named: str | None, schema: Schema, other: Relation | None, dialect: str) -> Planned:
    # Jinja gets the name as the entry spells it, so that it renders just as when the entry was checked.
    def bound(text: str) -> exp.Expr:
        tree = expression(text, named, dialect)
        for reference in (reference for reference in references(tree, schema) if not reference.is_sql):
            reference.node.replace(reference.path.sql())
        return tree

    column, where = named and schema.name(named), bound(entry.where) if entry.where else None
    if entry.sql:
        planned = Planned(column, "", Aggregate(bound(entry.sql)), Count())
    else:
        others = _compared(other, entry.to_column or str(column), schema[str(column)]) if other else {}
        planned = _built_in(MONITORS[str(entry.monitor)], column, schema, **others)
    return Planned(column, entry.label, planned.metric.within(where), planned.rows.within(where))


def _compared(other: Relation, name: str, own_type: str) -> dict[str, exp.Expr]:
    other = other.unnested([name])
    key = paths.resolve(other.schema, name).sql()
    same_day = trees.template(":theirs = :ours", theirs=trees.column("dq_their_date"), ours=trees.column(DATE))
    daily = DATE in other.schema
    columns = [trees.named(key, "dq_key"), *([trees.named(trees.column(DATE), "dq_their_date")] if daily else [])]
    count = trees.select(
        [trees.template("COUNT(DISTINCT dq_key)")],
        exp.Subquery(this=other.select(*columns)),
        same_day if daily else None,
    )
    return {
        "truth": exp.Subquery(this=other.select(trees.try_cast(key, own_type))),
        "entities": exp.Max(this=exp.Subquery(this=count)),
    }


def expression(text: str, column: str | None, dialect: str) -> exp.Expr:
    """A monitor's `sql` or `where`, with its Jinja filled in."""
    names = {"date": DATE} | ({"column": trees.column(column).sql(dialect)} if column else {})
    return exp.paren(user_sql.expression(templates.render(text, names), None, dialect), copy=False)
