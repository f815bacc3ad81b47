"""The rows that a check tests. Only this module says how a check reads a path, and what is a missing value."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dq_assets.checks import exact
from dq_assets.checks.contract import Contract
from dq_assets.checks.references import Reference, reads_a_float, references, without_items
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Aggregate
from dq_assets.partitions import PartitionKey
from dq_assets.privacy import Sensitive
from dq_assets.sql import nested, paths, trees, types, user_sql
from dq_assets.sql.relation import Relation
from dq_assets.sql.types import BLANK, NUMBERS, TEXT, TIMES, Schema


def _no_history(steps: Sequence[int] | None) -> list[Relation]:
    raise DqError("This check compares a project's table with its own earlier days, and there are none here.")


def _no_engine(query: exp.Expr) -> Schema:
    raise NotImplementedError("`run_audits` fills in `describe`.")


def _without_nan(value: exp.Expr) -> exp.Expr:
    return trees.template("CASE WHEN NOT ISNAN(:x) THEN :x END", x=value)


@dataclass(frozen=True)
class CheckData:
    relation: Relation
    table: Callable[[str], Relation]  # What a table's name means in a check's SQL.
    whole: Callable[[str], Relation]  # All that a table has published.
    frame: Callable[[exp.Expr], Any]  # A query's rows in Polars, for users' own code.
    now: datetime
    # The published partitions that are so many steps back; None asks for the nearest.
    earlier: Callable[[Sequence[int] | None], list[Relation]] = _no_history
    contract: Contract | None = None
    sensitive: Sensitive = field(default_factory=Sensitive)
    day: PartitionKey = None
    timezone: str = "UTC"
    dialect: str = "duckdb"
    decimal_mark: str | None = None  # That of its source, where it is stated.
    where: exp.Expr | None = None
    by: tuple[exp.Expr, ...] = ()
    describe: Callable[[exp.Expr], Schema] = _no_engine  # A query's columns.

    def path(self, name: str) -> paths.Path:
        return paths.resolve(self.relation.schema, name)

    def type(self, name: str) -> str:
        return self.path(name).type

    def kind(self, name: str) -> types.Kind:
        return types.kind(self.type(name))

    def column(self, name: str) -> exp.Expr:
        """A column, or a path into one. One with `[]` has a value only inside `items` and `any_item`."""
        path = self.path(name)
        if path.lists:
            raise DqError(
                f"`{name}` is many values in one row, where this check needs one. "
                f"Name the list itself, `{path.lists[0].removesuffix('[]')}`, or add the path to `by`."
            )
        return trees.cast(exp.null(), TEXT) if path.steps and path.type == BLANK else path.sql()

    def missing(self, name: str) -> exp.Expr:
        test = ":x IS NULL OR ISNAN(:x)" if self.kind(name) == "float" else ":x IS NULL"
        return trees.template(test, x=self.column(name))

    def value(self, name: str) -> exp.Expr:
        """The column, with NaN as NULL, so that comparisons and aggregates skip both."""
        return _without_nan(self.column(name)) if self.kind(name) == "float" else self.column(name)

    def single(self, name: str) -> exp.Expr:
        """The value, which must not be nested."""
        if shape := types.shape(self.type(name)):
            path = self.path(name)
            inner = next((child.name for child in paths.children(path) if shape == "list"), f"{path.name}.NAME")
            raise DqError(f"`{name}` is a {shape}, but this check needs single values. Name them, as in `{inner}`.")
        return self.value(name)

    def groups(self, names: Sequence[str]) -> tuple[exp.Expr, ...]:
        return tuple(map(self.single, names))

    def text(self, name: str) -> exp.Expr:
        if self.type(name) == "BLOB":
            raise DqError(f"`{name}` is BLOB, but this check needs text. Use a `rule`.")
        return self.column(name) if self.kind(name) == "text" else trees.cast(self.single(name), TEXT)

    def numbers(self, name: str, bounds: list[Decimal] | None = None) -> exp.Expr:
        """The value as a number. Other text is an error, never a pass. `bounds` are all that it is compared with."""
        if self._is_text(name, NUMBERS, "numbers"):
            return exact.text_as_number(name, self.text(name), bounds, self.decimal_mark)
        return self.value(name)

    def times(self, name: str, precise: bool = True, zoned: bool = True) -> dict[types.Kind, exp.Expr]:
        """The values by their kind: text can hold times both with and without a zone. Other text is an error."""
        if self._is_text(name, TIMES, "dates"):
            return exact.text_as_times(name, self.text(name), zoned, precise)
        return {self.kind(name): self.value(name)}

    def _is_text(self, name: str, kinds: Sequence[str], needed: str) -> bool:
        kind = self.kind(name)
        if kind not in (*kinds, "text", "blank"):
            self.single(name)
            advice = " Declare its type in `columns:`, and set `date_format`." if kind in NUMBERS else ""
            raise DqError(f"`{name}` is {self.type(name)}, but this check needs {needed}.{advice}")
        return kind not in kinds

    def lists(self, names: Iterable[str]) -> tuple[str, ...]:
        return nested.lists_of(self.relation.schema, names)

    def items(self, names: Iterable[str]) -> CheckData:
        """A row for each item that these paths name, beside its row's columns. With no `[]`, these very rows."""
        rows = self.relation.unnested(names)
        return self if rows is self.relation else replace(self, relation=rows)

    def chosen_by(self, where: str, tested: Sequence[str]) -> CheckData:
        """What a filter chooses among: these rows or, if it has `[]`, the items that are tested."""
        names = self.paths_in(where)
        if (lists := self.lists(names)) and lists != self.lists(tested)[: len(lists)]:
            raise DqError(
                f"The filter chooses items of `{lists[-1]}`, but the check does not test those. "
                "To choose rows by their items, use a list function such as `list_contains`."
            )
        return self.items(names)

    def any_item(self, names: Sequence[str], test: Callable[[CheckData], exp.Expr]) -> exp.Expr:
        """True of the rows in which the test is true of one of the items that these paths name."""
        items = self.items(names)
        condition = test(items)
        if items is self or not condition.find(exp.Query):
            return nested.any_item(self.relation.schema, self.lists(names), condition)
        # No engine takes a subquery in a lambda. Rows that are alike in all that the test reads share its outcome.
        outer = condition.walk(prune=lambda node: isinstance(node, exp.From | exp.Join))
        read = [node.parts[0].name for node in outer if isinstance(node, exp.Column)]
        columns = [trees.column(name) for name in dict.fromkeys(read) if name in self.relation.schema]
        key = [self.column(self.lists(names)[0].removesuffix("[]")), *columns]
        named = (trees.named(part, f"dq_{index}") for index, part in enumerate(key))
        return exists(items.relation.select(*named, where=condition), same_key(key, null_safe=True))

    def every_item(self, names: Sequence[str], condition: exp.Expr) -> exp.Expr:
        """True of the rows whose `items` all meet the condition, which is never NULL, and of rows with no items."""
        if not (lists := self.lists(names)):
            return condition
        return trees.negated(nested.any_item(self.relation.schema, lists, trees.negated(condition)))

    def aggregate(self, function: exp.Expr, items: CheckData) -> Aggregate:
        """The metric of a function over `items`, which are these rows or their items."""
        return Aggregate(function) if items is self else Aggregate(function, on=items.relation, where=self.where)

    def paths_in(self, text: str) -> list[str]:
        """The columns and paths that a user's SQL expression reads."""
        read = references(user_sql.expression(text, self.day, self.dialect), self.relation.schema)
        for reference in read:
            self._refuse_shadowed_list(reference)
        return [reference.path.name for reference in read]

    def _refuse_shadowed_list(self, reference: Reference) -> None:
        """In a subquery `[]` means this row's items, so a list of the subquery's would be compared with itself."""
        for table in user_sql.tables(reference.subquery) if reference.subquery else ():
            if paths.find(self.table(table).schema, reference.path.name):
                raise DqError(
                    f"`{reference.path.name}` is in a subquery of {table}, which has such a list too. "
                    "There, use `unnest` for that table's items, or write a `reference` check."
                )

    def condition(self, text: str) -> exp.Expr:
        """A user's SQL expression. NaN reads as NULL in it, except inside `isnan` and its like."""
        return self._resolved(user_sql.expression(text, self.day, self.dialect))

    def broken_without_items(self, text: str) -> list[exp.Expr]:
        """True of rows that break a condition even if their lists are empty, as in `net > 0 and lines[].qty > 0`."""
        tree, lists = user_sql.expression(text, self.day, self.dialect), self.lists(self.paths_in(text))
        parts = {lists[:depth]: without_items(tree, self.relation.schema, depth) for depth in range(len(lists))}
        return [self._breaking(part, outer) for outer, part in parts.items() if part]

    def _breaking(self, condition: exp.Expr, lists: Sequence[str]) -> exp.Expr:
        return self.any_item(lists, lambda items: trees.negated(items._resolved(condition)))

    def _resolved(self, expression: exp.Expr) -> exp.Expr:
        tree = exp.paren(expression)
        for reference in references(tree, self.relation.schema):
            value, is_float = reference.value, reads_a_float(reference)
            if not reference.is_sql:
                path = reference.path
                sql = (self.column(path.name) if path.lists else path.sql()).copy()
                reference.node.replace(sql)
                value = sql if value is reference.node else value
            if is_float:
                value.replace(_without_nan(value.copy()).copy())
        return self._with_tables(tree)

    def query(self, text: str) -> exp.Expr:
        return self._with_tables(user_sql.query(text, self.day, self.dialect))

    def _with_tables(self, tree: exp.Expr) -> exp.Expr:
        return user_sql.replace_tables(tree, lambda name: self.table(name).source)


def same_key(key: list[exp.Expr], null_safe: bool) -> exp.Expr:
    """Joins these values to a subquery's `dq_0`, `dq_1`, …, which no column of the outer rows can shadow."""
    test = ":a IS NOT DISTINCT FROM :b" if null_safe else ":a = :b"
    return trees.both(*(trees.template(test, a=part, b=trees.column(f"dq_{index}")) for index, part in enumerate(key)))


def exists(rows: exp.Expr, condition: exp.Expr) -> exp.Expr:
    return exp.Exists(this=trees.select([trees.literal(1)], exp.Subquery(this=rows), condition))
