"""The monitors of one table: those that its columns' roles bring, and those that the user wrote."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from math import nan

from sqlglot import exp

from dq_assets.checks.references import references
from dq_assets.config.drift import Drift, MonitorEntry
from dq_assets.drift.measure import templates
from dq_assets.drift.monitors import (
    CUSTOM,
    DUPLICATE_RATE,
    MONITORS,
    NUMERIC,
    PROPORTIONS,
    ROW_COUNT,
    SHARE,
    FixedLimits,
    Monitor,
    Role,
)
from dq_assets.errors import DqError, did_you_mean, located_at
from dq_assets.metrics.metric import Aggregate, Count, Quantile
from dq_assets.privacy import Sensitive, lineage
from dq_assets.sql import paths, trees, types, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import Schema

DATE = "dq_date"  # Each row's day, in the rows that are measured.
_COMPARING = ("key_coverage", "entity_ratio")

# Another table's rows: all of them or, given days and if it is daily, those days with `DATE`.
SourceOfTruth = Callable[[str, Sequence[date] | None], Relation]


@dataclass(frozen=True)
class PlannedMonitor:
    column: str | None
    name: str
    metric: Count | Aggregate
    rows: Count | Aggregate  # The sample size.


def check_entries(drift: Drift, sensitive: Sensitive, dialect: str = "duckdb") -> None:
    """Raises for what is wrong whatever the data."""
    marked = Sensitive().joined(sensitive)  # What is only unproven is left out by `permitted`, and stops no table.
    for name in chain.from_iterable(drift.dimensions):
        if name in marked:
            raise DqError(f"`{name}` is sensitive, so it cannot be a dimension: segments are shown by their values.")
    for entry in drift.monitors:
        if entry.monitor and (entry.monitor not in MONITORS or (entry.monitor == SHARE and entry.name)):
            hint = did_you_mean(entry.monitor, MONITORS.keys() - {SHARE})
            raise DqError(f"`{entry.monitor}` is not a monitor for this. {hint}")
        if entry.name in MONITORS and (entry.sql or entry.where or entry.name != entry.monitor):
            raise DqError(f"`{entry.name}` is a built-in monitor. Give this one another `name`.")
        if entry.monitor and not entry.columns and entry.monitor not in (ROW_COUNT, DUPLICATE_RATE):
            raise DqError(f"The monitor `{entry.label}` needs a `column`.")
        is_proportion = entry.monitor and MONITORS[entry.monitor].kind in PROPORTIONS
        if is_proportion and not all(0 <= limit <= 1 for limit in (entry.min or 0, entry.max or 0)):
            raise DqError(f"The limits of `{entry.label}` are shares. Write them like 0.05 or 5%.")
        if (entry.monitor in _COMPARING) != bool(entry.to):
            raise DqError(f"`to` names the source of truth of {' and '.join(_COMPARING)}, and they need it.")
        for column in entry.columns or [None]:
            with located_at(f"the monitor `{entry.label}`"):
                aggregate = expression(entry.sql, column, dialect) if entry.sql else None
                expression(entry.where or "true", column, dialect)
            if aggregate and not aggregate.find(exp.AggFunc, exp.Anonymous):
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
    monitors = keep_columns(drift.monitors, lambda entry, column: not reveals(entry, column, sensitive, dialect))
    return drift.model_copy(update={"dimensions": dimensions, "monitors": monitors})


def keep_columns(
    entries: Sequence[MonitorEntry], keeps: Callable[[MonitorEntry, str | None], bool]
) -> tuple[MonitorEntry, ...]:
    """The entries with only the columns that pass the test. One that is left with none is dropped."""
    kept = []
    for entry in entries:
        if columns := [name for name in entry.columns or [None] if keeps(entry, name)]:
            kept.append(entry.model_copy(update={"columns": tuple(filter(None, columns))}))
    return tuple(kept)


def renamed(drift: Drift) -> dict[str, Monitor]:
    """The monitor behind each name that the user gave."""
    return {entry.name: MONITORS.get(entry.monitor or "", CUSTOM) for entry in drift.monitors if entry.name}


def fixed_limits(drift: Drift, schema: Schema) -> FixedLimits:
    limits = {}
    for entry in drift.monitors:
        if entry.min is not None or entry.max is not None:
            lower, upper = (nan if limit is None else float(limit) for limit in (entry.min, entry.max))
            for column in entry.columns or [None]:
                path = paths.find(schema, column) if column else None
                limits[path.name if path else column, entry.label] = lower, upper
    return limits


def between_days(days: Sequence[date]) -> exp.Expr:
    return trees.template(":x BETWEEN :first AND :last", x=trees.column(DATE), first=days[0], last=days[-1])


def present(name: str, schema: Schema) -> exp.Expr:
    """The column with NaN as NULL. Infinity goes with it, since one would leave no mean to monitor."""
    finite = "CASE WHEN ISFINITE(:x) THEN :x END" if types.kind(schema[name]) == "float" else ":x"
    return trees.template(finite, x=trees.column(name))


def plan(
    drift: Drift, schema: Schema, roles: Mapping[str, Role], truth: SourceOfTruth, days: Sequence[date], dialect: str
) -> list[PlannedMonitor]:
    """The row count comes first. A user's entry replaces an automatic monitor of the same column and name."""
    planned = [_built_in(MONITORS[ROW_COUNT], None, schema)]
    if drift.automatic:
        planned.append(_built_in(MONITORS[DUPLICATE_RATE], None, schema))
    for column, role in roles.items():
        planned += [_built_in(monitor, column, schema) for monitor in monitors_for(role, types.kind(schema[column]))]
    for entry in (entry for entry in drift.monitors if entry.monitor != SHARE):
        with located_at(f"the monitor `{entry.label}`"):
            other = truth(entry.to, days if entry.monitor == "entity_ratio" else None) if entry.to else None
            columns = [name for name in entry.columns or [None] if name is None or name in schema]
            planned += [_from_entry(entry, name, schema, other, dialect) for name in columns]
    return list({(monitor.column, monitor.name): monitor for monitor in planned}.values())


def monitors_for(role: Role, kind: types.Kind) -> Iterator[Monitor]:
    for monitor in MONITORS.values():
        of_numbers = monitor.name in ("zero_rate", "negative_rate")
        fits = (kind == "text" or not monitor.of_text) and (kind in types.NUMBERS or not of_numbers)
        if role in monitor.roles and monitor.name != SHARE and fits:
            yield monitor


def _built_in(monitor: Monitor, column: str | None, schema: Schema, **others: exp.Expr) -> PlannedMonitor:
    def is_copy(name: str) -> bool:  # Of a nested field.
        return any(types.shape(schema[parent]) for parent in paths.parents(name) if parent in schema)

    if column is None:
        whole_row = exp.Anonymous(this="HASH", expressions=[trees.column(name) for name in schema if not is_copy(name)])
        return PlannedMonitor(None, monitor.name, Aggregate(trees.template(monitor.sql, x=whole_row)), Count())
    value = present(column, schema)
    rows = Count() if monitor.over == "rows" else Aggregate(trees.template("COUNT(:x)", x=value))
    if monitor.kind in NUMERIC:
        if types.kind(schema[column]) not in types.NUMBERS:
            raise DqError(f"`{column}` is {schema[column]}, but {monitor.name} needs numbers.")
        if schema[column] == "DOUBLE":  # Beyond 1e150, squares overflow.
            value = trees.template("CASE WHEN ABS(:x) < 1e150 THEN :x END", x=trees.column(column))
        else:
            value = trees.cast(value, "DOUBLE")
    if monitor.quantile:
        return PlannedMonitor(column, monitor.name, Quantile.of(value, monitor.quantile), rows)
    return PlannedMonitor(column, monitor.name, Aggregate(trees.template(monitor.sql, x=value, **others)), rows)


def _from_entry(
    entry: MonitorEntry, named: str | None, schema: Schema, other: Relation | None, dialect: str
) -> PlannedMonitor:
    # Jinja gets the name as the entry has it, so that it renders just as when the entry was checked.
    def bound(text: str) -> exp.Expr:
        tree = expression(text, named, dialect)
        for reference in references(tree, schema):
            if not reference.is_sql:
                reference.node.replace(reference.path.sql())
        return tree

    column, where = named and schema.name(named), bound(entry.where) if entry.where else None
    if entry.sql:
        planned = PlannedMonitor(column, "", Aggregate(bound(entry.sql)), Count())
    else:
        others = _truth_parameters(other, entry.to_column or str(column), schema[str(column)]) if other else {}
        planned = _built_in(MONITORS[str(entry.monitor)], column, schema, **others)
    return PlannedMonitor(column, entry.label, planned.metric.within(where), planned.rows.within(where))


def _truth_parameters(other: Relation, name: str, type_: str) -> dict[str, exp.Expr]:
    """The `:truth` and `:entities` of the monitors that compare with a source of truth."""
    other = other.unnested([name])
    key = paths.resolve(other.schema, name).sql()
    same_day = trees.template(":theirs = :ours", theirs=trees.column("dq_their_date"), ours=trees.column(DATE))
    daily = DATE in other.schema
    columns = [trees.named(key, "dq_key"), *([trees.named(trees.column(DATE), "dq_their_date")] if daily else [])]
    keys = exp.Subquery(this=other.select(*columns))
    count = trees.select([trees.template("COUNT(DISTINCT dq_key)")], keys, same_day if daily else None)
    return {
        "truth": exp.Subquery(this=other.select(trees.try_cast(key, type_))),
        "entities": exp.Max(this=exp.Subquery(this=count)),
    }


def expression(text: str, column: str | None, dialect: str) -> exp.Expr:
    """A monitor's `sql` or `where`, with its Jinja filled in."""
    names = {"date": DATE} | ({"column": trees.column(column).sql(dialect)} if column else {})
    return exp.paren(user_sql.expression(templates.render(text, names), None, dialect), copy=False)
