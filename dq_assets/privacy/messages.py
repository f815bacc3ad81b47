"""The message that is shown and stored for an exception."""

import os
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dq_assets import errors
from dq_assets.errors import DqError, QueryError
from dq_assets.privacy.marks import HIDDEN, Sensitive
from dq_assets.redaction import redact
from dq_assets.sql.paths import parents

NOTE = "Values are hidden, since the table has sensitive columns."  # It also marks a stored message as safe.

_PACKAGE = f"{Path(errors.__file__).parent}{os.sep}"
# Engines raise these before they read a row.
_OF_THE_QUERY = {"BinderException", "CatalogException", "ParserException", "AnalysisException", "ParseException"}
# And these in words of their own, up to the first quote, bracket or number.
_OF_A_VALUE = {"ConversionException", "OutOfRangeException", "OutOfMemoryException", "IOException"}
# The keys of a JSON object become a struct's fields, and may be values, such as addresses.
_FIELDS = re.compile(r"(?s)STRUCT[(<].*")
_HINT = re.compile(r"(?s) Did you mean `(.*)`\?")
_WRONG_KIND = re.compile(r"(?s)(`[^`]*` holds text) such as '.*'( where this check needs [^']*)")


def message_of(error: BaseException, sensitive: Sensitive) -> str:
    """The error's message. With sensitive columns only this package's own text is kept: other text may quote values."""
    if not sensitive:
        return redact(str(error) if isinstance(error, DqError | OSError) else f"{type(error).__name__}: {error}")
    message = _without_values(error).removesuffix(NOTE).rstrip()
    message = _HINT.sub(lambda hint: "" if any(map(sensitive.hides_fields, parents(hint[1]))) else hint[0], message)
    message = _FIELDS.sub(f"STRUCT {HIDDEN}", message)
    return redact(f"{message}{'' if message.endswith(('.', '?')) else '.'} {NOTE}")


@contextmanager
def errors_without_values(sensitive: Sensitive) -> Iterator[None]:
    """Takes values out of the errors of work that reports straight to the user."""
    try:
        yield
    except DqError as error:
        if not sensitive:
            raise
        raise DqError(message_of(error, sensitive)) from None


def without_text(message: str) -> str:
    """Masks a stored message, whose exception is gone. Unless it was made safe then, only its location is kept."""
    if NOTE in message:
        return message
    raised = re.match(r"\S+\.py(?::\d+)?: \w+(?=: )", message)
    return f"{raised[0] if raised else 'An error'}: {HIDDEN}. {NOTE}"


def _without_values(error: BaseException) -> str:
    if not _is_ours(error):
        reason = os.strerror(error.errno) if isinstance(error, OSError) and isinstance(error.errno, int) else HIDDEN
        return f"{type(error).__name__}: {reason}"
    message = str(error)
    for cause in _chain(error):
        if not _is_ours(cause):
            message = _truncated_at(message, cause)
        elif isinstance(cause, QueryError) and cause.__cause__:
            return message.replace(str(cause), _of_engine(str(cause), type(cause.__cause__).__name__))
    # The choices may be a file's column names, and those a row that was taken for its header.
    message = re.sub(r"(?s)(?<=The header names )`.*`(?= \d+ times)", "one column", message)
    return message.partition(" Choose from: ")[0]


def _of_engine(text: str, kind: str) -> str:
    if kind in _OF_THE_QUERY:
        return text
    if ours := _WRONG_KIND.fullmatch(text):
        return ours[1] + ours[2]
    if kind in _OF_A_VALUE:
        return re.split(r"""['"`(\[{:]|-?\b\d""", text)[0].rstrip() + f" {HIDDEN}"
    return f"{kind}: {HIDDEN}"


def _truncated_at(message: str, cause: BaseException) -> str:
    """Ends our message where it begins to quote the cause."""
    named = f"{type(cause).__name__}: "
    if named in message:
        return message.partition(named)[0] + named + HIDDEN
    start = redact(str(cause)).strip().partition("\n")[0].partition("  ")[0][:20]
    return message.partition(start)[0] + HIDDEN if start and start in message else message


def _is_ours(error: BaseException) -> bool:
    """Whether this package raised it. Users' code can raise our class too, so the traceback decides."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return isinstance(error, DqError) and (not files or files[-1].startswith(_PACKAGE))


def _chain(error: BaseException) -> Iterator[BaseException]:
    cause: BaseException | None = error
    while cause:
        yield cause
        cause = cause.__cause__ or cause.__context__
