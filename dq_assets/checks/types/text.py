"""Checks on how text is written."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field
from sqlglot import exp

from dq_assets.checks.bounds import Bounded
from dq_assets.checks.check import OnColumns, ShareCheck, check_type
from dq_assets.checks.data import CheckData
from dq_assets.config.model import Count, Lowered
from dq_assets.sql import trees, types
from dq_assets.sql.regex import found_in, portable

_LABEL = r"[\p{L}0-9](?:[\p{L}0-9-]*[\p{L}0-9])?"
_WORD = r"[\p{L}0-9!#$%'*+/=?^_`{|}~&-]+"
_BYTE = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = rf"{_BYTE}(?:\.{_BYTE}){{3}}"
_HEX = "[0-9a-fA-F]{1,4}"


def _ipv6() -> str:
    """The grammar of RFC 3986: `::` stands for one or more of the eight groups."""
    last = f"(?:{_HEX}:{_HEX}|{_IPV4})"
    tails = [*(f"(?:{_HEX}:){{{groups}}}{last}" for groups in range(5, -1, -1)), _HEX, ""]
    heads = ["", *(f"(?:(?:{_HEX}:){{0,{groups}}}{_HEX})?" for groups in range(7))]
    return "|".join([f"(?:{_HEX}:){{6}}{last}", *(f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True))])


FORMATS = {
    "email": rf"{_WORD}(?:\.{_WORD})*@{_LABEL}(?:\.{_LABEL})+",
    "uuid": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "url": rf"[A-Za-z][A-Za-z0-9+.-]*://(?:[^\s/@]+@)?(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:.]+\])(?::[0-9]+)?(?:[/?#]\S*)?",
    "ip": f"{_IPV4}|{_ipv6()}",
    "date": r"[0-9]{4}-[0-9]{2}-[0-9]{2}",
    "number": r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?",
}


class _OnText(OnColumns, ShareCheck):
    def text_columns(self) -> tuple[str, ...]:
        return self.columns


@check_type("pattern")
class Pattern(_OnText):
    """The share of rows whose text holds a match of a regular expression."""

    regex: Annotated[str, AfterValidator(portable)] = Field(description="Found anywhere, unless it is anchored.")

    def rule(self) -> str:
        return f"{self.column} to match {self.regex}"

    def broken(self, data: CheckData) -> exp.Expr:
        return trees.negated(found_in(data.text(self.column), self.regex))


@check_type("length")
class Length(Bounded, _OnText):
    """The share of rows whose text has an allowed number of characters, or whose list or map has of items."""

    min: Count | None = Field(None, description="The fewest characters or items.")
    max: Count | None = Field(None, description="The most characters or items.")

    def rule(self) -> str:
        return f"{self.column} to have a length of {self.span().removeprefix('from ')}"

    def broken(self, data: CheckData) -> exp.Expr:
        match types.shape(data.type(self.column)):
            case "list":
                length = trees.template("ARRAY_LENGTH(:x)", x=data.column(self.column))
            case "map":
                length = trees.template("CARDINALITY(:x)", x=data.column(self.column))
            case _:
                length = trees.template("LENGTH(:x)", x=data.text(self.column))
        tests = ((":x < :bound", self.min), (":x > :bound", self.max))
        return trees.any_of(trees.template(test, x=length, bound=bound) for test, bound in tests if bound is not None)


@check_type("format")
class Format(_OnText):
    """The share of rows whose whole text is in a common format. A date is a real day, written like 2026-01-31."""

    format: Annotated[Literal["email", "uuid", "url", "ip", "date", "number", "json"], Lowered] = Field(
        description="The format."
    )

    def rule(self) -> str:
        return f"{self.column} to be a valid {self.format}"

    def broken(self, data: CheckData) -> exp.Expr:
        text = data.text(self.column)
        if self.format == "json":
            return trees.template("NOT JSON_VALID(:x)", x=text)
        malformed = trees.negated(found_in(text, f"^(?:{FORMATS[self.format]})$"))
        if self.format == "date":
            return trees.template(":bad OR (TRY_CAST(:x AS DATE) IS NULL AND :x IS NOT NULL)", bad=malformed, x=text)
        return malformed
