"""One dbt data test as checks: its translation, under its `config`."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import with_config
from sqlglot import exp

from dq_assets.config.model import Lowered
from dq_assets.onboarding.importers import conditions
from dq_assets.onboarding.importers.arguments import Fragment, Pasted, Sql, Untranslatable, translate
from dq_assets.onboarding.importers.conditions import THIS, Entry
from dq_assets.onboarding.importers.dbt import dbt_expectations, dbt_utils, generic
from dq_assets.onboarding.importers.dbt.failures import Failures, Translation
from dq_assets.onboarding.importers.dbt.project import TEST_SECTIONS, DbtProject
from dq_assets.onboarding.importers.draft import Draft, is_set, without
from dq_assets.sql import trees

_PACKAGES: dict[str, Mapping[str, Translation]] = {
    "": generic.TESTS,
    "dbt.": generic.TESTS,
    "dbt_utils.": dbt_utils.TESTS,
    "dbt_expectations.": dbt_expectations.TESTS,
}
TESTS = {prefix + name: translation for prefix, tests in _PACKAGES.items() for name, translation in tests.items()}
_DESCRIBING = ("description", "tags", "meta", "docs")
_STORING_FAILURES = ("store_failures", "store_failures_as", "database", "schema", "alias")
_HARMLESS = (*_DESCRIBING, *_STORING_FAILURES)
_CONFIG = ("enabled", "severity", "where", "warn_if", "error_if", "fail_calc", "limit")
_ABOVE = re.compile(r"\s*(?:(>=?)\s*(\d+)|(?:!=|<>)\s*0)\s*")


@with_config(extra="forbid")
@dataclass(frozen=True)
class DataTestConfig:
    severity: Annotated[Literal["error", "warn"], Lowered] = "error"
    where: Sql | None = None
    row_condition: Sql | None = None
    warn_if: Pasted | None = None
    error_if: Pasted | None = None
    fail_calc: Sql | None = None
    limit: int | None = None


def add_test(draft: Draft, project: DbtProject, test: Any, column: str | None) -> None:
    """`column` is the SQL of the column that the test is listed under."""
    if isinstance(test, Mapping) and len(test) != 1 and "test_name" not in test:
        label = f"{', '.join(test)}{f' of {column}' if column else ''}"
        draft.skip(label, "dbt refuses it: a test has one key, its name. Indent the others under that.")
        return
    name, given = _name_and_arguments(test)
    config = {**project.config(*TEST_SECTIONS), **{key: given.pop(key) for key in _CONFIG if key in given}}
    config = without(config | dict(given.pop("config", None) or {}), _HARMLESS)
    given_name = given.pop("name", None)
    arguments = without(given, _HARMLESS) | ({"column_name": column} if column else {})
    label = f"{name} of {arguments['column_name']}" if arguments.get("column_name") else name
    with draft.attempt(label):
        if not is_set(project.rendered(config.pop("enabled", True))):
            raise Untranslatable("It is disabled.")
        if name.rpartition(".")[2] in project.custom_tests:
            raise Untranslatable("The dbt project defines a test of this name itself. Add its SQL as a `sql` check.")
        if name not in TESTS:
            raise Untranslatable("It is not a test of dbt, dbt_utils or dbt_expectations.")
        takes_condition = "row_condition" in inspect.signature(TESTS[name]).parameters
        if name.startswith("dbt_expectations.") and not takes_condition:
            config["row_condition"] = arguments.pop("row_condition", None)
        failures = translate(TESTS[name], project.rendered(arguments), project.dialect)
        checks = _checks(failures, translate(DataTestConfig, project.rendered(config), project.dialect))
        draft.add(label, checks, given_name)


def _name_and_arguments(test: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(test, str):
        return test, {}
    [(name, given)] = [(test["test_name"], without(test, ["test_name"]))] if "test_name" in test else test.items()
    return name, without(given or {}, ["arguments"]) | dict((given or {}).get("arguments") or {})


def _checks(failures: Failures, config: DataTestConfig) -> list[Entry]:
    """dbt warns if `warn_if` holds, unless `error_if` does too and the severity is `error`."""
    levels: list[tuple[Fragment | None, str | None]] = [(config.error_if, None)] if config.severity == "error" else []
    warn_from, error_from = _allowed(config.warn_if), _allowed(config.error_if)
    if not levels or warn_from is None or error_from is None or warn_from < error_from:
        levels.append((config.warn_if, "warn"))
    return [{**check, "severity": level} for limit, level in levels for check in _at_level(failures, config, limit)]


def _allowed(fails_if: Fragment | None) -> int | None:
    """The most failures that a condition such as `> 10` lets pass; None if it is of another kind."""
    if not (match := _ABOVE.fullmatch(fails_if.text if fails_if else "!= 0")):
        return None
    most = int(match[2]) - 1 if match[1] == ">=" else int(match[2] or 0)
    return most if most >= 0 else None


def _at_level(failures: Failures, config: DataTestConfig, fails_if: Fragment | None) -> list[Entry]:
    where, allowed = trees.all_of(config.where, config.row_condition), _allowed(fails_if)
    is_capped = config.limit is not None and (allowed is None or config.limit <= allowed or config.fail_calc)
    is_count = allowed is not None and not is_capped and not config.fail_calc and not (allowed and failures.fail_calc)
    if is_count and failures.checks and (not allowed or failures.counts_rows):
        return [_filtered(check, where, allowed) for check in failures.checks]
    source = THIS if where is None else conditions.rows_where(where).subquery()
    rows = failures.rows.transform(lambda node: source.copy() if node == THIS else node)
    if is_count:
        return [conditions.none_of(rows, failures.even_if_empty, allowed or 0)]
    if config.limit is not None:
        rows = trees.select([exp.Star()], exp.Subquery(this=rows)).limit(config.limit)
    counted = conditions.measured(_fail_calc(failures, config), source=exp.Subquery(this=rows))
    failed = fails_if.after(conditions.VALUE) if fails_if else trees.template("value <> 0")
    return [conditions.none_of(trees.select([exp.Star()], counted.subquery(), failed), even_if_empty=True)]


def _filtered(check: Entry, where: exp.Expr | None, allowed: int | None) -> Entry:
    """A dbt test passes where there is nothing to test, unless the check says otherwise."""
    may_be_empty = check.get("allow_empty", check["type"] != "size")
    keys = {"max_failed_rows": allowed or None, "allow_empty": may_be_empty or None}
    return {**check, "where": trees.all_of(where, check.get("where")), **keys}


def _fail_calc(failures: Failures, config: DataTestConfig) -> exp.Expr:
    if config.fail_calc is None:
        return failures.fail_calc or trees.template("COUNT(*)")
    named = {column.name.lower() for column in config.fail_calc.find_all(exp.Column)}
    shared = {"n_records"} & {alias.alias for alias in failures.rows.find_all(exp.Alias)}  # It is dbt's name too.
    if failures.fail_calc or named - shared:
        raise Untranslatable("Its `fail_calc` depends on the columns of the package's own query.")
    return config.fail_calc
