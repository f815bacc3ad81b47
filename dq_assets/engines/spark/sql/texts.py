"""Rules for text and regular expressions."""

import re

from sqlglot import exp

from dq_assets.engines.spark.sql.rules import Call, plain_rule, rule
from dq_assets.engines.spark.sql.values import call, refusal, refused_if, sql
from dq_assets.sql import regex, types
from dq_assets.sql.types import TEXT

# Spark trims only the first of these.
_SPACES = " \u00a0\u1680" + "".join(map(chr, range(0x2000, 0x200B))) + "\u202f\u205f\u3000"
_HEX = "[0-9a-fA-F]"
_UNICODE = rf"u(?:[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}|(?![dD][89a-fA-F]){_HEX}{{4}})"
_STRING = rf'"(?:[^"\\\x00-\x1f]++|\\(?:["\\/bfnrt]|{_UNICODE}))*+"'
_SCALAR = r"true|false|null|-?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|(?i:inf(?:inity)?|nan))"
_NESTED = r"\[(?:[sv],)*+[sv]?]|\{(?:s:[sv],)*+(?:s:[sv])?}"

plain_rule(exp.StartsWith, "STARTSWITH(:x, :y)", TEXT, TEXT)
plain_rule(exp.EndsWith, "ENDSWITH(:x, :y)", TEXT, TEXT)
plain_rule(exp.Contains, "CONTAINS(:x, :y)", TEXT, TEXT)
plain_rule(exp.StrPosition, "IF(:y = '' AND :x IS NOT NULL, 1, INSTR(:x, :y))", TEXT, TEXT)
plain_rule(exp.Replace, "REPLACE(:x, :y, :z)", TEXT, TEXT, TEXT)
plain_rule(exp.MD5, "MD5(:x)", TEXT)


@rule(exp.Length)
def _length(it: Call) -> exp.Expr:
    is_list = types.shape(it.operands[0].type) == "list"
    return call("ARRAY_SIZE", it.operands[0]) if is_list else call("LENGTH", *it.taking(TEXT))


def _in_case(text: exp.Expr, upper: bool) -> exp.Expr:
    """DuckDB maps one character to one. Java makes SS of ß, and looks at what surrounds a Σ."""
    mapped = sql("UPPER(TRANSLATE(:x, 'ß', 'ẞ'))" if upper else "LOWER(TRANSLATE(:x, 'Σİ', '\u03c3i'))", x=text)
    if not upper:
        return mapped
    return refused_if(sql("LENGTH(:x) <> LENGTH(:y)", x=text, y=mapped), "The upper case of a ligature", mapped)


@rule(exp.Upper, exp.Lower)
def _cased(it: Call) -> exp.Expr:
    return _in_case(it.taking(TEXT)[0], isinstance(it.node, exp.Upper))


@rule(exp.Trim)
def _trim(it: Call) -> exp.Expr:
    text, *given = it.taking(*[TEXT] * len(it.operands))
    name = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(it.node.text("position") or it.node.args.get("position", ""))
    characters = given[0] if given else _SPACES
    return call(name, characters, text) if name else call("BTRIM", text, characters)


@rule(exp.DPipe, exp.Concat)
def _concatenated(it: Call) -> exp.Expr:
    """CONCAT skips NULL, and `||` does not."""
    if types.kind(it.type) != "text":
        raise it.refusal()
    texts = [it.cast(value, TEXT) for value in it.operands]
    return call("CONCAT_WS", "", *texts) if isinstance(it.node, exp.Concat) else call("CONCAT", *texts)


@rule(exp.ConcatWs)
def _joined(it: Call) -> exp.Expr:
    return call("CONCAT_WS", *(it.cast(value, TEXT) for value in it.operands))


@rule(exp.Substring)
def _substring(it: Call) -> exp.Expr:
    text, *_ = it.taking(TEXT, *["BIGINT"] * len(it.operands[1:]))
    return call("SUBSTRING", text, it.number(1, 1), *([it.number(2, 0)] if len(it.operands) > 2 else []))


@rule(exp.Left, exp.Right)
def _end(it: Call) -> exp.Expr:
    return call(it.node.key.upper(), it.taking(TEXT, "BIGINT")[0], it.number(1, 0))


@rule(exp.SplitPart)
def _split_part(it: Call) -> exp.Expr:
    if not it.text(1):
        raise it.refusal()
    return call("SPLIT_PART", it.taking(TEXT, TEXT, "BIGINT")[0], it.text(1), it.number(2, 1))


@rule(exp.Like, exp.ILike)
def _like(it: Call) -> exp.Expr:
    """To DuckDB a backslash is no escape."""
    text, pattern = it.taking(TEXT, TEXT)
    if isinstance(it.node, exp.ILike):
        text, pattern = _in_case(text, upper=False), _in_case(pattern, upper=False)
    test = call("LIKE", text, call("REPLACE", pattern, "\\", "\\\\"))
    return exp.Not(this=test) if it.node.args.get("negate") else test


def _pattern(it: Call, flags: str) -> str:
    """The second operand, for Java."""
    if set(flags) - set("cis"):
        raise refusal("A regular expression's flag other than c, i or s")
    ignores_case = flags.rfind("i") > flags.rfind("c")
    pattern = it.text(1)
    try:
        pattern = pattern if it.node.meta.get(regex.PORTABLE) else regex.portable(pattern)
    except ValueError as error:
        raise refusal(f"{error}. As it is, it") from None
    return regex.for_java(f"(?{'i' * ignores_case}{'s' * ('s' in flags)}:{pattern})")


def _searched(it: Call, pattern: str) -> exp.Expr:
    """The first operand. When Java ignores case, it takes the Turkish İ and \u0131 for i."""
    text = it.cast(it.operands[0], TEXT)
    if not re.search(r"\(\?[ms]*i", pattern):
        return text
    return refused_if(sql("RLIKE(:x, '[İ\u0131]')", x=text), "Ignoring the case of a Turkish i", text)


@rule(exp.RegexpLike, exp.RegexpFullMatch)
def _matches(it: Call) -> exp.Expr:
    pattern = _pattern(it, it.text(2) if len(it.operands) > 2 else "")
    text = _searched(it, pattern)
    return call("RLIKE", text, rf"\A(?:{pattern})\z" if isinstance(it.node, exp.RegexpFullMatch) else pattern)


@rule(exp.RegexpExtract)
def _extract(it: Call) -> exp.Expr:
    if len(it.operands) != 3:
        raise it.refusal()
    text = _searched(it, pattern := _pattern(it, ""))
    return call("REGEXP_EXTRACT", text, pattern, it.number(2, 0, regex.as_python(it.text(1)).groups))


@rule(exp.RegexpReplace)
def _replace(it: Call) -> exp.Expr:
    """The engines step past an empty match differently, and write a group's text differently."""
    flags = it.text(3) if len(it.operands) > 3 else ""
    pattern, replacement = _pattern(it, flags.replace("g", "")), it.text(2)
    if "\\" in replacement or ("g" in flags and regex.may_match_nothing(it.text(1))):
        raise it.refusal()
    text, replacement = _searched(it, pattern), replacement.replace("$", r"\$")
    if "g" in flags:
        return call("REGEXP_REPLACE", text, pattern, replacement)
    return call(
        "REGEXP_REPLACE", text, rf"\A((?s:.*?))(?:{pattern})", "$1" + "\\" * replacement[:1].isdigit() + replacement
    )


@rule("json_valid")
def _is_json(it: Call) -> exp.Expr:
    """DuckDB's parser takes NaN and trailing commas, and Spark's no repeated key. So it is parsed by rewriting.

    Each string becomes `s` and each other scalar `v`. Then lists and objects become `v`, from the innermost out.
    """
    text = it.cast(it.operands[0], TEXT)
    scalars = sql(
        "REGEXP_REPLACE(REGEXP_REPLACE(:x, :string, '\x01'), :scalar, '\x02')", x=text, string=_STRING, scalar=_SCALAR
    )
    tokens = sql("TRANSLATE(:x, '\x01\x02sv \t\r\n', 'sv??')", x=scalars)
    rest, turn = exp.column("dq_rest"), exp.column("dq_turn")
    step = sql("IF(LENGTH(:x) > 1, REGEXP_REPLACE(:x, :nested, 'v'), :x)", x=rest, nested=_NESTED)
    turns = sql("SEQUENCE(0, REGEXP_COUNT(:x, '[{\\[]'))", x=text)
    reduced = call("AGGREGATE", turns, tokens, exp.Lambda(this=step, expressions=[rest.this, turn.this]))
    return sql("NOT RLIKE(:x, '[\x01\x02]') AND :reduced IN ('s', 'v')", x=text, reduced=reduced)
