"""A stored attempt and its results, as they would have been under today's marks."""

import re
from collections.abc import Collection
from dataclasses import replace

from dq_assets.checks import evaluate
from dq_assets.checks.check import TYPES, Check
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt
from dq_assets.privacy import HIDDEN, Sensitive
from dq_assets.privacy.messages import without_text
from dq_assets.project.table import Table
from dq_assets.results import Result
from dq_assets.sources.conversion.headers import check_header

_COULD_NOT_RUN = "The check could not run: "
_CONCENTRATION = re.compile(r"(?s), (?:all|[\d.,]+%) of them in (.+?)=.* of its rows\)(?=\.$)")
_WORST_GROUP = re.compile(r"(?s)(?<=groups failed, worst ).*(?=: )")
_OWN_ROWS = ("schema", "in_partition", "min", "max")  # Like share checks, their samples are the table's own rows.


def masked_attempt(table: Table, attempt: Attempt, published_columns: Collection[str]) -> Attempt:
    if attempt.outcome == "error":
        attempt = replace(attempt, message=without_text(attempt.message))
    if attempt.outcome != "published" and not _has_header(table, attempt, published_columns):
        return replace(attempt, schema={}, styles=(), results=tuple(map(_without_header, attempt.results)))
    return replace(attempt, results=tuple(_masked_result(table, attempt, result) for result in attempt.results))


def _has_header(table: Table, attempt: Attempt, published_columns: Collection[str]) -> bool:
    """Of an attempt that can be waived, the columns are needed whatever they are."""
    if not attempt.schema:  # Either it got no rows, or this was found before its results were read.
        return "schema" not in attempt.findings
    unwaivable = attempt.outcome == "error" or "schema" in attempt.findings or not published_columns
    try:
        if table.file.source and unwaivable:
            check_header(list(attempt.schema), table.file.sensitive, table.file.columns or published_columns)
    except DqError:
        return False
    return True


def _without_header(result: Result) -> Result:
    if result.status == "error":
        return _without_error(result)
    if result.type == "schema" and result.failed:
        result = replace(result, message=f"{result.message.partition(';')[0]}; {HIDDEN}.", columns=())
    return replace(result, message=_CONCENTRATION.sub("", result.message), samples=(), query=None)


def _without_error(result: Result) -> Result:
    return replace(result, message=_COULD_NOT_RUN + without_text(result.message.removeprefix(_COULD_NOT_RUN)))


def _masked_result(table: Table, attempt: Attempt, result: Result) -> Result:
    if result.status == "error":
        return _without_error(result)
    if result.type == "schema" and any(_names_a_hidden_field(table.sensitive, name) for name in result.columns):
        return _without_header(result)
    dialect = table.file.dialect
    if current := _check_of(table, result):
        check, marks = current
        tested, sampled = check.hidden_in_tested(marks, dialect), check.hidden_in_samples(marks, dialect)
        expected, reveals = evaluate.sentence(check), check.reveals(marks, dialect)
        if result.type == "python" and marks.hides_any:
            unproven = any(name in marks for row in result.samples for name in row)  # It is older than the mark.
            sampled = Sensitive(others="hidden") if unproven else _among(attempt, marks)
    else:  # A built-in check, or one that has been edited or removed since.
        type_ = TYPES.get(result.type)
        tested = _among(attempt, table.sensitive)
        own_rows = result.type in _OWN_ROWS or (type_ and type_.row_level)
        sampled, expected = tested if own_rows else Sensitive(others="hidden"), result.message.partition("; ")[0]
        counts = type_.counts if type_ else result.type != "in_partition"
        reveals = not counts and (not result.columns or any(name in tested for name in result.columns))
    samples = tuple({name: value for name, value in row.items() if name not in sampled} for row in result.samples)
    finding = _masked_finding(result.message.removeprefix(expected), expected, result, tested, reveals)
    masked = replace(
        result,
        message=expected + finding,
        value=None if reveals else result.value,
        samples=tuple(filter(None, samples)),
    )
    return result if masked == result else replace(masked, query=None)


def _names_a_hidden_field(marks: Sensitive, name: str) -> bool:
    return marks.hidden_parent(name) is not None and not name.endswith(HIDDEN)


def _masked_finding(finding: str, expected: str, result: Result, tested: Sensitive, reveals: bool) -> str:
    """`finding` is what follows the expectation in the result's message."""
    if (concentration := _CONCENTRATION.search(finding)) and _may_hide(tested, concentration[1]):
        finding = _CONCENTRATION.sub("", finding)
    groups = expected.rpartition(", for each ")[2].split(", ")
    if (worst := _WORST_GROUP.search(finding)) and any(
        _may_hide(tested, name) and f"{name}={HIDDEN}" not in worst[0] for name in groups
    ):
        finding = finding[: worst.start()] + ", ".join(f"{name}={HIDDEN}" for name in groups) + finding[worst.end() :]
    hidden = evaluate.without_value(result.status)
    if (
        reveals
        and hidden not in finding
        and not re.fullmatch(r"; (it holds in all .* groups|there are no \w+)\.", finding)
    ):
        return f"; {hidden}."
    return finding


def _may_hide(marks: Sensitive, name: str) -> bool:
    """A name that a message spells as `${NAME}` could be any."""
    return name in marks or ("${" in name and marks.hides_any)


def _check_of(table: Table, result: Result) -> tuple[Check, Sensitive] | None:
    """The check that still says what the result says, with the marks of the table that it tests."""
    checks = [(check, table.name) for check in table.checks]
    checks += [(check, name) for name, dependency in table.inputs.items() for check in dependency.input_checks]
    for check, name in checks:
        if check.name == result.name and result.message.startswith(f"{evaluate.sentence(check)}; "):
            return check, table.sensitive if name == table.name else table.sensitive.of(name)
    return None


def _among(attempt: Attempt, marks: Sensitive) -> Sensitive:
    """Shows only the attempt's own columns that are not hidden."""
    return Sensitive(shown=frozenset(name.lower() for name in attempt.schema if name not in marks), others="hidden")
