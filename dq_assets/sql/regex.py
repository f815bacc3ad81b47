"""Regular expressions that mean the same to every engine: RE2 in DuckDB, Java's in Spark, Rust's in Polars."""

import re
import warnings

from sqlglot import exp

from dq_assets.sql import trees

# An escape, a bracketed class, the start of a special group, a count, or one character.
_PIECE = re.compile(
    r"\\[pP]\{\w*\}|\\x[0-9a-fA-F]{2}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?[^:)]*[:)]?|\{[\d,]*\}|.", re.S
)
_ESCAPE = re.compile(r"\\[pP]\{\w*\}|\\x[0-9a-fA-F]{2}|\\.", re.S)
_SHARED_ESCAPE = re.compile(r"\\(?:[dDwWsSbAztnrf]|x[0-9a-fA-F]{2}|[pP]\{[LMNPSZ][a-z]?\}|[ -/:-@\[-`{-~])")
PORTABLE = "portable"  # Marks a test whose pattern is known to be portable, unlike one in a user's SQL.
_ASCII = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}


def portable(pattern: str) -> str:
    """The pattern, or a ValueError that names what engines read differently."""
    pieces = _PIECE.findall(pattern)
    for before, piece in zip(["", *pieces], pieces, strict=False):
        if construct := _unportable(before, piece):
            raise ValueError(f"Engines read `{construct}` differently, or not at all. Write the pattern without it")
    try:
        as_python(pattern)
    except re.error as error:
        raise ValueError(f"This is not a regular expression: {error.msg}") from None
    return pattern


def as_python(pattern: str) -> re.Pattern[str]:
    """A pattern of the same shape, for Python's own parser, which does not know all the escapes."""
    stand_ins = {"p": "a", "P": "a", "z": ""}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return re.compile(_ESCAPE.sub(lambda match: stand_ins.get(match[0][1], match[0]), pattern))


def may_match_nothing(pattern: str) -> bool:
    unanchored = "".join("(?:)" if piece in ("^", "$", r"\b", r"\A") else piece for piece in _PIECE.findall(pattern))
    return bool(as_python(unanchored).match(""))


def _unportable(before: str, piece: str) -> str | None:
    for escape in _ESCAPE.findall(piece):
        if not _SHARED_ESCAPE.fullmatch(escape):
            return str(escape)
    if piece[0] == "[" and len(piece) > 1:
        inner = re.search(r"\[:?|&&|--|~~", _ESCAPE.sub("a", piece[1:]))
        return inner[0] if inner else None
    if piece.startswith("(?") and not re.fullmatch(r"\(\?[ims]*[:)]", piece):
        return piece[:4] if piece.startswith(("(?<", "(?P")) else piece[:3]
    if piece[0] == "{" and (not re.fullmatch(r"\{\d{1,3}(,\d{0,3})?\}", piece)):
        return piece
    return before + piece if piece == "+" and before.startswith(("*", "+", "?", "{")) else None


def found_in(text: exp.Expr, pattern: str) -> exp.Expr:
    test = exp.RegexpLike(this=text, expression=trees.literal(pattern))
    test.meta[PORTABLE] = True
    return test


def for_rust(pattern: str) -> str | None:
    """The same pattern for Rust's engine, whose `\\d`, `\\w` and `\\s` reach beyond ASCII; None if in doubt."""
    if re.search(r"\\[bpP<> ]|\(\?[ims]", pattern):
        return None

    def ascii_only(match: re.Match[str]) -> str:
        letter = match[0][1]
        negation = "^" if letter.isupper() else ""
        return f"[{negation}{_ASCII[letter.lower()]}]" if letter.lower() in _ASCII else match[0]

    return _ESCAPE.sub(ascii_only, pattern)


def for_java(pattern: str) -> str:
    """The same pattern for Java's engine, whose `^`, `$`, `\\b`, `\\s` and `.` differ."""
    word = f"[{_ASCII['w']}]"
    boundary = f"(?-i:(?<={word})(?!{word})|(?<!{word})(?={word}))"
    classes = {rf"\{letter}": f"[{_ASCII[letter]}]" for letter in "sw"}
    classes |= {key.upper(): f"[^{members[1:]}" for key, members in classes.items()}
    pieces, multiline = [], [False]  # For each open group.
    for piece in _PIECE.findall(pattern):
        if piece.startswith("(?") and piece.endswith(")"):
            multiline[-1] |= "m" in piece
        elif piece.startswith("("):
            multiline.append(multiline[-1] or "m" in piece)
        elif piece == ")":
            multiline.pop()
        anchors = {"^": r"(?<![^\n])", "$": r"(?![^\n])"} if multiline[-1] else {"$": r"\z"}
        special = {**anchors, r"\b": boundary}.get(piece)
        pieces.append(special or _ESCAPE.sub(lambda match: classes.get(match[0], match[0]), piece))
    return "(?du)" + "".join(pieces)
