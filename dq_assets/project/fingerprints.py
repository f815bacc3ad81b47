"""Hashes only what can change a table's rows or its results.

A key that has its default value is left out, so a release can add keys without changing any fingerprint. One that
changes what is hashed must raise `VERSION`, and convert the stored fingerprints as `upgrade.py` does.
"""

import io
import tokenize
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

import sqlglot
from pydantic import BaseModel

from dq_assets.checks.check import Check
from dq_assets.config.table import TableFile
from dq_assets.config.user_code import UserCode
from dq_assets.hashing import short_hash
from dq_assets.sql import user_sql

VERSION = 1

# Where a source is does not count, since its content is compared. Nor does how it is reached or watched.
_NOT_OF_ROWS = ("path", "url", "storage_options", "rolling")


def of_rows(file: TableFile, timezone: str, sql: str | None, python: UserCode | None, keeps_rows: bool) -> str:
    partition = file.partition
    return versioned(
        source=file.source and _settings(file.source, _NOT_OF_ROWS),
        external=not keeps_rows,
        sql=sql and _tokens(sql, file.dialect),
        dialect=sql and file.dialect,
        python=python,
        given=python and [name.lower() for name in file.inputs],
        columns=file.columns,
        timezone=timezone,
        partition=partition and (partition.column.lower(), partition.timezone or timezone, partition.outside),
        lookback={name.lower(): given.lookback for name, given in file.inputs.items() if given and given.lookback},
    )


def of_checks(file: TableFile, checks: Sequence[Check]) -> str:
    """`checks` are the table's own and its input checks."""
    return versioned(
        checks={check.name: (check.type_name, _settings(check, ["name", "description"])) for check in checks},
        dialect=file.dialect if checks else None,
        block_on={
            name.lower(): sorted(given.block_on) for name, given in file.inputs.items() if given and given.block_on
        },
        allow_empty=file.allow_empty,
        max_quarantined=None if file.max_quarantined is None else str(file.max_quarantined.normalize()),
    )


def versioned(**parts: Any) -> str:
    return f"{VERSION}:{short_hash(_canonical({name: part for name, part in parts.items() if part}))}"


def _settings(model: BaseModel, ignored: Sequence[str] = ()) -> dict[str, Any]:
    fields = type(model).model_fields
    return {name: value for name, value in model if name not in ignored and value != fields[name].default}


def _canonical(value: Any) -> Any:
    """One spelling for values that mean the same, in types whose `repr` will not change."""
    match value:
        case UserCode():
            return [value.name, _code(value.text), [[name, _code(text)] for name, text in value.helpers]]
        case BaseModel():
            return _canonical(_settings(value))
        case Mapping():
            return [[str(key), _canonical(value[key])] for key in sorted(value, key=str)]
        case list() | tuple():
            return [_canonical(item) for item in value]
        case Decimal():
            text = format(value, "f")
            return text.rstrip("0").removesuffix(".") if "." in text else text
    return None if value is None else str(value)


def _tokens(sql: str, dialect: str) -> list[str]:
    """The query without its comments and layout."""
    text = user_sql.render(sql, user_sql.ANY_DAY)
    tokens = [text[token.start : token.end + 1] for token in sqlglot.tokenize(text, read=dialect)]
    return [*tokens, str(sql.count("{{"))]  # A placeholder is not the day that stands in for it.


@lru_cache(maxsize=1024)
def _code(text: str) -> str:
    """The code without its comments and blank lines. A syntax tree would differ between versions of Python."""
    lines = text.split("\n")
    with suppress(tokenize.TokenError, SyntaxError):
        for token in list(tokenize.generate_tokens(io.StringIO(text).readline)):
            row, column = token.start
            if token.type in (tokenize.COMMENT, tokenize.NL):
                lines[row - 1] = lines[row - 1][:column].rstrip() or "\0"
    return "\n".join(line for line in lines if line != "\0").rstrip()
