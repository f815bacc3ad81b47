"""Which columns are used, by the project's SQL and by the queries that people run."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.sql import user_sql
from dq_assets.sql.types import Schema

_MAX_LOG_BYTES = 20_000_000


@dataclass
class Usage:
    """By lower-case name. A name with no table before it counts for each table of its query."""

    queries: Counter[str] = field(default_factory=Counter)
    joins: Counter[str] = field(default_factory=Counter)

    def ranked(self, columns: Sequence[str]) -> list[str]:
        return sorted(columns, key=lambda name: (-self.queries[name.lower()], -self.joins[name.lower()]))

    def top(self, columns: Sequence[str], share: Decimal) -> list[str]:
        return self.ranked(columns)[: max(1, math.ceil(len(columns) * share))]


def usage_in(queries: Sequence[exp.Expr]) -> dict[str, Usage]:
    usages: dict[str, Usage] = defaultdict(Usage)
    for query in queries:
        tables = {
            node.alias_or_name.lower(): ".".join(part.name for part in node.parts[-2:]).lower()
            for node in user_sql.table_nodes(query)
        }
        columns = [(node.table, node.name, bool(node.find_ancestor(exp.Join))) for node in query.find_all(exp.Column)]
        columns += [("", node.name, True) for join in query.find_all(exp.Join) for node in join.args.get("using") or ()]
        is_join_key: dict[tuple[str, str], bool] = defaultdict(bool)
        for alias, name, in_join in columns:
            for table in [tables[alias.lower()]] if alias.lower() in tables else tables.values():
                is_join_key[table, name.lower()] |= in_join
        for table, name in sorted(is_join_key):
            usages[table].queries[name] += 1
            usages[table].joins[name] += int(is_join_key[table, name])
    return usages


def usage_of(project: Project, table: str) -> Usage:
    """In a log, a table may go without its schema."""
    usages = usage_in([*filter(None, map(_query_of, project.tables.values())), *_logged(project)])
    qualified, bare = usages[table], usages[table.partition(".")[2]]
    return Usage(qualified.queries + bare.queries, qualified.joins + bare.joins)


def unchecked(project: Project, schemas: dict[str, Schema]) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """For each build and input: the join keys, and then the other columns, that it uses and that nothing checks."""
    for table in project.tables.values():
        for name, usage in usage_in([query]).items() if (query := _query_of(table)) else ():
            other, schema = project.tables[name], schemas.get(name) or Schema(project.tables[name].file.columns)
            checks = (*other.checks, *table.inputs[name].input_checks)
            checked = {column.lower() for check in checks for column in check.named_columns(other.file.dialect)}
            checked |= {other.partition.column.lower()} if other.partition else set()
            used = [
                column
                for column in usage.ranked(list(schema))
                if usage.queries[column.lower()] and column.lower() not in checked
            ]
            if used:
                keys = [column for column in used if usage.joins[column.lower()]]
                yield table.name, name, keys, [column for column in used if column not in keys]


def _query_of(table: Table) -> exp.Expr | None:
    return user_sql.query(table.sql, user_sql.ANY_DAY, table.file.dialect) if table.sql else None


def _logged(project: Project) -> Iterator[exp.Expr]:
    """Statements end with a semicolon, or stand one on a line. What cannot be parsed is passed over."""
    if not project.folder.settings.query_log:
        return
    path = project.folder.root / project.folder.settings.query_log
    if path.stat().st_size > _MAX_LOG_BYTES:
        raise DqError(f"The query log is over the limit of {_MAX_LOG_BYTES:,} bytes. Give a sample of it.", path)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for statement, times in Counter(re.split(r";\s*", text) if ";" in text else text.splitlines()).items():
        try:
            yield from [user_sql.query(statement, user_sql.ANY_DAY)] * times
        except DqError:
            continue
