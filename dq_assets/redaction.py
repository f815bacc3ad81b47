"""Keeps the values that `${NAME}` put into YAML files out of messages, by writing `${NAME}` in their place."""

import os
import re
import traceback
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

# These would match counts, days and ordinary words in every message, and are too small to be secrets.
_HARMLESS = re.compile(r"(?is).{0,3}|[\d.,:%-]{1,5}[a-z]?|\d\d?0+|\d{4}-\d\d-\d\d|true|false")
_DISTINCT = 8  # A value of this length is redacted inside longer words too.
_WORD = re.compile(r"[a-z][a-z_]{3,14}")  # Such as `postgres` or `orders`, which are also in the project's own names.
_STRINGS = re.compile(r"""(?s)"[^"]*"|('(?:[^']|'')*'|/\*.*?\*/)""")
_FILES_READ = re.compile(r"(?i)(read_\w+\(\[(?:'(?!https?:)(?:[^']|'')*'(?:, )?)+\])")

_replacements: dict[tuple[str, str], dict[str, str]] = {}  # By variable and value: what to find, and what to show.
_scalars: set[str] = set()  # Whole settings that hold such a value.


def remember(name: str, written: str, expanded: str) -> None:
    """Notes that the variable was filled into a scalar, which read `written` and became `expanded`."""
    value = os.environ[name]
    replacements = _replacements.setdefault((name, value), {})
    if not _HARMLESS.fullmatch(value):
        replacements |= {form: f"${{{name}}}" for form in _forms(value) if len(form) > 3}
    elif value and f"'${{{name}}}'" in written and "-" not in value:
        replacements[f"'{value}'"] = f"'${{{name}}}'"  # As a SQL string, even a short value can be recognised.
    if replacements and not _HARMLESS.fullmatch(expanded):
        _scalars.add(expanded)
        if not _HARMLESS.fullmatch(value):  # It may be glued to other text, as in `a_${N}.csv`.
            glued = re.findall(r"(?:\w|\$\{\w+\}|\.(?=[\w$]))+", written)
            replacements |= {_expanded(word): word for word in glued if f"${{{name}}}" in word}


def redact(text: str) -> str:
    return _redacted(text, _current())


def redact_in(value: Any) -> Any:
    """Redacts all the text of nested lists and dicts."""
    if not _replacements:
        return value
    if isinstance(value, dict):
        # A key is a column's name, unless an engine made it of an expression.
        return {key if str(key).isidentifier() else redact_in(key): _cell(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(redact_in, value))
    return redact(value) if isinstance(value, str) else value


def redact_query(sql: str) -> str:
    """Redacts SQL, but for the paths that it reads and names that are ordinary words, so that it can be run."""
    if not _replacements:
        return sql
    return "".join(piece if index % 2 else _in_sql(piece) for index, piece in enumerate(_FILES_READ.split(sql)))


def as_written(value: Any) -> Any:
    """Redacts only text that is a whole setting, so that it can be applied to names and links too."""
    return redact(value) if type(value) is str and value in _scalars else value


def in_traceback(error: BaseException) -> bool:
    """Whether logging the exception with its causes would show such a value."""
    text = "".join(traceback.format_exception(error))
    return redact(text) != text


def _expanded(written: str) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda variable: os.environ.get(variable[1], variable[0]), written)


def _cell(value: Any) -> Any:
    """In a row or a setting, a number can be such a value too."""
    if isinstance(value, int | float | Decimal):
        return dict(_current()).get(str(value).removesuffix(".0"), value)
    return redact_in(value)


def _in_sql(sql: str) -> str:
    sql = _redacted(sql, tuple(pair for pair in _current() if not _WORD.fullmatch(pair[0])))
    return _STRINGS.sub(lambda match: redact(match[0]) if match[1] else match[0], sql)


def _redacted(text: str, replacements: tuple[tuple[str, str], ...]) -> str:
    if not replacements:
        return text
    pattern, shown = _pattern(replacements)
    return pattern.sub(lambda match: shown[match.lastindex - 1] if match.lastindex else match[0], text)


def _forms(value: str) -> Iterator[str]:
    """The value as sentences, SQL and `repr` write it, and the password if it is a URL."""
    yield from (value, " ".join(value.split()), value.replace("'", "''"), repr(value)[1:-1])
    yield from (normalize("NFC", value), normalize("NFD", value))  # A list of allowed values is compared in both.
    if re.fullmatch(r"[1-9][0-9]{0,99}", value):
        yield f"{int(value):,}"
    if password := re.search(r"://[^/:@]*:(.{6,})@", value):
        yield from (password[1], unquote(password[1]))


def _current() -> tuple[tuple[str, str], ...]:
    return tuple(
        pair
        for (name, value), replacements in list(_replacements.items())
        if os.environ.get(name) == value
        for pair in list(replacements.items())
    )


@lru_cache(maxsize=8)
def _pattern(replacements: tuple[tuple[str, str], ...]) -> tuple[re.Pattern[str], list[str]]:
    """A pattern with a group for each form of a value, and what to show for each group."""
    longest_first = sorted(dict(replacements).items(), key=lambda pair: len(pair[0]), reverse=True)
    choices = [f"{_regex_for(form)}()" for form, _ in longest_first]
    pattern = "|".join([*choices, r"\$\{\w+\}"])  # The last leaves redacted text as it is.
    return re.compile(pattern, re.I), [shown for _, shown in longest_first]


def _regex_for(form: str) -> str:
    distinct = len(form) >= _DISTINCT and not form.replace(",", "").isdigit()
    pattern = re.escape(form) if distinct else rf"(?<!\w){re.escape(form)}(?!\w)"
    if _WORD.fullmatch(form):  # Not as a part of `postgres_id`, `raw.orders` or `postgresql://`.
        return rf"(?<!_)(?<!\w\.){pattern}(?!_|\.\w|\w+://)"
    return pattern
