"""The base classes of checks. A type's one class gives its YAML keys, its reference entry and its message."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator
from sqlglot import exp

from dq_assets.checks import wording
from dq_assets.checks.data import CheckData
from dq_assets.checks.outcome import CheckOutcome
from dq_assets.config.model import Count, Lowered, Model, Names, Share
from dq_assets.errors import DqError
from dq_assets.metrics.metric import Count as Rows
from dq_assets.metrics.metric import Metric
from dq_assets.privacy import Sensitive
from dq_assets.results import Severity
from dq_assets.sql import paths, trees, user_sql

TYPES: dict[str, type[Check]] = {}


@dataclass(frozen=True)
class CheckPlan:
    """What to measure for one check, and how to evaluate the values."""

    metrics: Mapping[str, Metric]
    evaluate: Callable[..., CheckOutcome]  # Takes each metric's value by its name.
    bad: exp.Expr | None = None  # True of each bad row.
    bad_rows: exp.Expr | None = None  # A query for them instead, where they are not among the checked rows.


def check_type(name: str) -> Callable[[type[Check]], Any]:
    def register(cls: type[Check]) -> type[Check]:
        cls.type_name = name
        TYPES[name] = cls
        return cls

    return register


class Check(Model):
    name: str = Field("", description="Default: the type and the columns, as in `complete_city`.")
    description: str = Field("", description="Why the check matters.")
    severity: Annotated[Severity, Lowered] = Field("block", description="What a failure does.")
    where: str | None = Field(None, description="A SQL filter: only these rows are tested.")
    by: Names = Field((), description="Columns: the check must hold in each group.")
    query: str | None = Field(None, description="A SELECT whose rows are tested in place of the table's.")
    allow_empty: bool = Field(False, description="Having no data to test is not a failure.")

    type_name: ClassVar[str]
    needs_rows: ClassVar[bool] = True
    row_level: ClassVar[bool] = False  # Each row passes or fails, so bad ones can be quarantined.
    looks_back: ClassVar[bool] = False  # It reads the table's own earlier days.
    needs_all_columns: ClassVar[bool] = False  # It needs the types of all columns, not just of those that it names.
    counts: ClassVar[bool] = False  # It only counts, so its result shows no column's values.
    other_keys: ClassVar[tuple[str, ...]] = ()  # Those that `normalize_keys` accepts.
    unused_keys: ClassVar[tuple[str, ...]] = ()  # Common keys that would have no effect on this type.

    @model_validator(mode="after")
    def _keys_have_effect(self) -> Self:
        for key in self.unused_keys:
            if getattr(self, key):
                raise ValueError(f"`{key}` would have no effect on a `{self.type_name}` check. Remove it.")
        return self

    @model_validator(mode="after")
    def _can_quarantine(self) -> Self:
        if self.severity == "quarantine" and (not self.row_level or self.query):
            raise ValueError(
                "Only a share check of the table's own rows can quarantine, since only it tells which rows are bad. "
                "Use `between` or `rule`, or the severity `block`."
            )
        return self

    def expects(self) -> str:
        """What must hold, in words that follow "Expected"."""
        raise NotImplementedError

    def limit(self) -> str:
        """Its limit in words. A type that has no `bounds` must give its own."""
        return wording.span(*self.bounds())

    def bounds(self) -> tuple[Any, Any]:
        """The least and the greatest value that pass, for a chart. Either may be None."""
        return None, None

    def probe(self, data: CheckData) -> CheckPlan:
        raise NotImplementedError

    def narrowed(self, data: CheckData) -> CheckData:
        """Applies `where` and `by`. If those name a list's items, each item is tested as a row."""
        items = data.items(self.by)
        items = items.chosen_by(self.where, self.tested_paths(items)) if self.where else items
        if items is not data and self.severity == "quarantine":
            raise DqError("With `[]` in `by` or `where`, a check tests items, so it cannot quarantine rows.")
        return replace(items, where=items.condition(self.where) if self.where else None, by=items.groups(self.by))

    def tested_columns(self) -> tuple[str, ...]:
        return ()

    def tested_paths(self, data: CheckData) -> list[str]:
        """What it tests in these rows, by name or in its SQL. Its filter does not count."""
        texts = (text for text in self.expressions() if text != self.where)
        return [*self.tested_columns(), *(name for text in texts for name in data.paths_in(text))]

    def named_columns(self, dialect: str) -> list[str]:
        """Every name that may be a column that it tests, for when the schema is not at hand."""
        texts = (text for text in self.expressions() if text != self.where)
        parsed = (user_sql.expression(text, user_sql.ANY_DAY, dialect) for text in texts)
        named = [*self.tested_columns(), *(name for tree in parsed for name in user_sql.column_names(tree))]
        return _with_parents(named)

    def text_columns(self) -> tuple[str, ...]:
        """The columns that it tests as they were written, so that a text file's `1.10` must not become 1.1."""
        return ()

    def needed_columns(self) -> list[str]:
        """The columns whose types it needs, besides those in its SQL."""
        return _with_parents(name for name in (*self.tested_columns(), *self.by) if name not in self.text_columns())

    def needs_days(self) -> bool:
        """Whether it has a meaning only for a daily table."""
        return False

    def tested_query(self) -> str | None:
        return self.query

    def hidden_in_tested(self, table: Sensitive, dialect: str) -> Sensitive:
        """The hidden columns of the rows that it tests, given those of its table."""
        if not (table and self.query):
            return table
        from dq_assets.privacy import lineage  # Without marks, `dq check` need not load it.

        return lineage.of_query(user_sql.query(self.query, user_sql.ANY_DAY, dialect), table.of)

    def hidden_in_samples(self, table: Sensitive, dialect: str) -> Sensitive:
        return self.hidden_in_tested(table, dialect)

    def reveals(self, table: Sensitive, dialect: str) -> bool:
        """Whether its value could be a hidden one. An aggregate, such as the greatest, can be one person's value."""
        if self.counts or not table:
            return False
        tested, columns = self.hidden_in_tested(table, dialect), self.tested_columns()
        return any(name in tested for name in columns) if columns else tested.hides_any

    def split(self) -> list[Self]:
        """The checks that this entry expands to."""
        return [self]

    def expressions(self) -> list[str]:
        """The SQL expressions that it holds, of the rows that it tests."""
        return [self.where] if self.where else []

    def other_expressions(self) -> list[str]:
        """The SQL expressions that it holds, of another table's rows."""
        return []

    def compared_tables(self) -> Mapping[str, bool]:
        """Tables that it names outside SQL, and whether it reads all of their partitions."""
        return {}

    def default_name(self) -> str:
        return "_".join([self.type_name, *(re.sub(r"\W+", "_", name).strip("_") for name in self.tested_columns())])


def _with_parents(names: Iterable[str]) -> list[str]:
    return [column for name in names for column in (name, *paths.parents(name))]


class OnColumns(Check):
    """A check of one column. Given several, it expands to one check for each."""

    columns: Names = Field(min_length=1, description="One or more columns. `column` is accepted too.")

    other_keys: ClassVar[tuple[str, ...]] = ("column",)
    together: ClassVar[bool] = False  # The columns are one key, or one pair.

    @classmethod
    def normalize_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "column" in given and "columns" in given:
            raise ValueError("Give `column` or `columns`, not both.")
        return {"columns" if key == "column" else key: value for key, value in super().normalize_keys(given).items()}

    @property
    def column(self) -> str:
        return self.columns[0]

    def tested_columns(self) -> tuple[str, ...]:
        return self.columns

    def split(self) -> list[Self]:
        if self.together or len(self.columns) == 1:
            return [self]
        names = {column: self.name and f"{self.name}_{column}" for column in self.columns}
        return [self.model_copy(update={"columns": (column,), "name": name}) for column, name in names.items()]


class ShareCheck(Check):
    """A check that each row passes or fails."""

    threshold: Share | None = Field(None, description="The least share of rows that must pass. Default: 1.")
    max_failed_rows: Count | None = Field(None, description="The most rows that may fail, in place of `threshold`.")
    warn_threshold: Share | None = Field(None, description="Below this share, a check that still passes is yellow.")

    row_level: ClassVar[bool] = True
    counts: ClassVar[bool] = True

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.threshold is not None and self.max_failed_rows is not None:
            raise ValueError("Give `threshold` or `max_failed_rows`, not both.")
        if (
            self.warn_threshold is not None
            and self.max_failed_rows is None
            and self.warn_threshold <= self._threshold()
        ):
            raise ValueError("`warn_threshold` must be above `threshold`, or it can never be reached.")
        if self.warn_threshold is not None and 0 in (self.max_failed_rows, self.warn_threshold):
            raise ValueError("`warn_threshold` can never be reached unless it and `max_failed_rows` are above 0.")
        return self

    def rule(self) -> str:
        """What must hold of one row."""
        raise NotImplementedError

    def broken(self, data: CheckData) -> exp.Expr:
        """True of a bad row. For a path with `[]` it is asked of each item, and one bad item fails its row."""
        raise NotImplementedError

    def broken_rows(self, data: CheckData) -> exp.Expr:
        return data.any_item(self.tested_paths(data), self.broken)

    def untested(self, data: CheckData) -> exp.Expr | None:
        """The rows that pass only because their value is missing."""
        columns = self.tested_columns()
        return trees.any_of(map(data.missing, columns)) if columns else None

    def expects(self) -> str:
        if self.max_failed_rows:
            return f"{self.rule()} in all but {wording.rows(self.max_failed_rows)}"
        share = "every row" if self._threshold() == 1 else f"at least {wording.percent(self._threshold())} of rows"
        return f"{self.rule()} in {share}"

    def limit(self) -> str:
        if self.max_failed_rows is not None:
            return f"at most {self.max_failed_rows:,} failed"
        return f"at least {wording.percent(self._threshold())}"

    def bounds(self) -> tuple[Any, Any]:
        return self._threshold() if self.max_failed_rows is None else None, None

    def probe(self, data: CheckData) -> CheckPlan:
        names = self.tested_paths(data)
        broken, untested = self.broken_rows(data), self.untested(data.items(names))
        metrics = {"rows": Rows(), "failed": Rows(where=broken)}
        if untested is not None:
            metrics["untested"] = Rows(where=data.every_item(names, untested))
        return CheckPlan(metrics, self.evaluate, broken)

    def evaluate(self, rows: int, failed: int, untested: int | None = None) -> CheckOutcome:
        share = Fraction(rows - failed, rows) if rows else Fraction(1)
        passes = share >= self._threshold() if self.max_failed_rows is None else failed <= self.max_failed_rows
        if failed:
            detail = f"{failed:,} of {wording.rows(rows)} ({wording.percent(failed / rows)}) failed"
        elif untested is None and rows:
            detail = f"none of {wording.rows(rows)} failed"
        else:
            detail = f"{rows - (untested or 0):,} of {wording.rows(rows)} tested, none failed"
        outcome = CheckOutcome("pass" if passes else "fail", detail, float(share), failed, badness=float(1 - share))
        if passes and self.warn_threshold is not None and share < self.warn_threshold:
            detail += f", past the warning level of {wording.percent(self.warn_threshold)}"
            return replace(outcome, status="fail", detail=detail, only_warns=True)
        return outcome

    def _threshold(self) -> Any:
        return 1 if self.threshold is None else self.threshold
