"""Suite files from PyDeequ pipelines, read as they are."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field
from sqlglot import exp

from dq_assets.config.model import Model, parse
from dq_assets.config.yaml_reader import where
from dq_assets.errors import DqError, did_you_mean
from dq_assets.sql import trees, user_sql


class Suite(Model):
    email_on_failure: bool = False
    email: str | None = None  # An address, or the name of an environment variable that holds one.
    schema_name: str | None = Field(None, alias="schema")
    table: str
    tests: tuple[Any, ...]

    def query(self) -> str | None:
        """The suite's SELECT, if `table` is one, with the schema put before bare table names."""
        if len(self.table.split()) == 1:
            return None
        tree = user_sql.query(self.table, None)
        for table in user_sql.table_nodes(tree):
            if self.schema_name and not table.db:
                table.set("db", exp.to_identifier(self.schema_name))
        return trees.to_sql(tree)

    def tables(self) -> list[str]:
        if query := self.query():
            return user_sql.tables(user_sql.query(query, None))
        name = f"{self.schema_name}.{self.table}" if self.schema_name and "." not in self.table else self.table
        return [name.lower()]


def is_suite_file(raw: Any) -> bool:
    return isinstance(raw, Mapping) and any(isinstance(entry, Mapping) and "tests" in entry for entry in raw.values())


def read_suites(raw: Any, name: str, file: object) -> dict[str, Suite]:
    """The named suite of a file, or all of them."""
    if not is_suite_file(raw):
        raise DqError("This is not a suite file: it has no entry with `table` and `tests`.", where(raw) or file)
    if name and name not in raw:
        raise DqError(f"There is no suite `{name}`. {did_you_mean(name, raw)}", file)
    return {key: parse(Suite, raw[key], where(raw, key) or file) for key in ([name] if name else raw)}
