"""Other tools' regular expressions as ours, in which `\\d`, `\\w` and `\\s` match only ASCII."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from dq_assets.onboarding.importers.arguments import Untranslatable
from dq_assets.onboarding.importers.conditions import as_text
from dq_assets.sql import regex, trees


class Flavour(NamedTuple):
    classes: Mapping[str, str]  # What each class holds, where that is more than in ours.
    signs: Mapping[str, str]  # Ours for those that mean something else.


# Python's `$` matches before a last line feed too, and ECMAScript's `.` matches no kind of line break.
PYTHON = Flavour({"w": r"\p{L}\p{N}_", "d": r"\p{Nd}", "s": r"\s\p{Z}\x0b\x1c-\x1f\x85"}, {"$": r"\n?$", r"\Z": r"\z"})
ECMASCRIPT = Flavour({"s": "\\s\\p{Z}\\x0b\ufeff"}, {".": r"[^\n\r\p{Zl}\p{Zp}]"})
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|[.$]", re.S)  # An escape, a bracketed class, or a sign.


def pattern(text: str, flavour: Flavour | None = None) -> str:
    wider, signs = flavour or Flavour({}, {})
    if re.search(r"\(\?\w*s", text):
        signs = {sign: ours for sign, ours in signs.items() if sign != "."}

    def in_brackets(escape: re.Match[str]) -> str:
        if escape[1] not in wider and escape[1].lower() in wider:
            raise Untranslatable(f"Its pattern has `{escape[0]}` in brackets, which matches more letters here.")
        return wider.get(escape[1], escape[0])

    def widened(piece: re.Match[str]) -> str:
        if piece[0].startswith("["):
            return re.sub(r"\\(.)", in_brackets, piece[0])
        if piece[0] in signs or len(piece[0]) == 1:
            return signs.get(piece[0], piece[0])
        letter = piece[0][1]
        if letter == "b" and "w" in wider:
            raise Untranslatable("Its pattern has `\\b`, which knows only ASCII letters here.")
        return f"[{'^' if letter.isupper() else ''}{wider[letter.lower()]}]" if letter.lower() in wider else piece[0]

    try:
        return regex.portable(_PIECE.sub(widened, text))
    except ValueError as error:
        raise Untranslatable(f"{error}.") from None


def matches(value: exp.Expr, portable: str) -> exp.Expr:
    return trees.template("REGEXP_MATCHES(:x, :pattern)", x=as_text(value), pattern=portable)
