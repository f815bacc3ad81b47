"""Decides the decimal mark of numbers and the order of dates, for text such as 1,234 or 01/02/2026.

It goes by the text alone, before any type is tried: that a reading would fit a type is no reason to choose it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError
from dq_assets.sources.conversion.text_formats import spellings
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import RawRows
from dq_assets.sources.wanted import Styles
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session, has_rows

_RIVALS = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


@dataclass(frozen=True)
class Decision:
    style: str | None  # None if the values fit neither.
    is_known: bool = True  # There is evidence for it, so it can settle later days.


@dataclass(frozen=True)
class Styled:
    """A field whose first rows fit a style."""

    field: Field
    style: str
    samples: Collection[str] | None  # None if it has not been sampled.


class StyleFinder:
    def __init__(self, session: Session, raw: RawRows, recovered: Styles, options: ReadOptions) -> None:
        self._session, self._raw, self._spellings = session, raw, spellings(options)
        self._delimiters = {files.layout.delimiter for files in raw.csv}
        self._past: dict[str, set[str]] = defaultdict(set)
        for key, style in recovered:
            self._past[key].add(style)

    def is_in_doubt(self, styled: Styled) -> bool:
        """Whether deciding its style takes a look at all of its text."""
        return self._has_rival(styled) or styled.style not in self._past.get(styled.field.key, {styled.style})

    def _has_rival(self, styled: Styled) -> bool:
        """Whether the first rows fit the other style too."""
        values = {value.strip(" ") for value in styled.samples or ()} - {""}
        rivals = [spelling for spelling in self._spellings if spelling.style == _RIVALS[styled.style]]
        return self._raw.untyped.get(styled.field.key) != "mixed" and any(rival.matches(values) for rival in rivals)

    def decide(self, fields: Collection[Styled], witnesses: Callable[[], Collection[Styled]]) -> dict[Field, Decision]:
        """`witnesses` are further fields, which need no decision but may show a style."""
        possible = self._possible(fields)

        @cache
        def shown() -> dict[str, str]:
            everywhere = {**possible, **self._possible(witnesses(), prove=True)}
            return {field.key: styles[0] for field, styles in everywhere.items() if len(styles) == 1}

        decisions = {}
        for field, styles in possible.items():
            if len(styles) == 1:
                self._check_unchanged(field, styles[0])
            decisions[field] = (
                self._either(field, styles, shown) if len(styles) > 1 else Decision(next(iter(styles), None))
            )
        return decisions

    def _possible(self, fields: Collection[Styled], prove: bool = False) -> dict[Field, list[str]]:
        """The styles that all of each field's values fit. One with no rival is proven later, with its type."""
        tests = {
            (one.field, style): trees.count_if(self._misreads(one.field, style))
            for one in fields
            if prove or self._has_rival(one)
            for style in (one.style, _RIVALS[one.style])
        }
        counts = self._session.rows(self._raw.relation.select(*tests.values()))[0] if tests else ()
        possible = {one.field: [] if (one.field, one.style) in tests else [one.style] for one in fields}
        for (field, style), count in zip(tests, counts, strict=True):
            possible[field] += [] if count else [style]
        return possible

    def _either(self, field: Field, styles: list[str], shown: Callable[[], Mapping[str, str]]) -> Decision:
        if not self._some(field, self._differs(field, styles[0])):
            return Decision(styles[0], is_known=False)
        agreed = self._evidence(field.key, shown()) & set(styles)
        if len(agreed) == 1:
            return Decision(agreed.pop())
        if "." in styles and not agreed and not self._suggests_thousands(field):
            return Decision(".", is_known=False)
        raise self._refusal(field, styles[0], "can be read")

    def _evidence(self, key: str, shown: Mapping[str, str]) -> set[str]:
        """The field's own past, unless another field shows that the source has changed; or else the other fields."""
        if own := self._past.get(key):
            return own | {style for other, style in shown.items() if style not in self._past.get(other, {style})}
        others = set(shown.values()).union(*self._past.values())
        if ";" in self._delimiters:  # They suggest a decimal comma, and another column's 1.2 may be a version.
            return others - {"."}
        # Commas suggest a decimal point, and another column's 1,2 may be a list.
        return others | {"."} if "," in others and "," in self._delimiters else others

    def _suggests_thousands(self, field: Field) -> bool:
        """Beside a bare 17, no program prints a fraction as 2.500."""

        def some(condition: str) -> bool:
            return self._some(field, trees.template(condition, x=field.value))

        if ";" in self._delimiters or some("CONTAINS(:x, ',')"):
            return True
        return some("NOT CONTAINS(:x, '.')") and (self._delimiters != {","} or some(":x LIKE '%.%0'"))

    def _check_unchanged(self, field: Field, style: str) -> None:
        """Refuses values that would be others by the table's past, or by the separator of their own file."""
        rival = _RIVALS[style]
        if not any(spelling.style == rival for spelling in self._spellings):
            return
        if self._past.get(field.key) == {rival} and self._some(field, self._differs(field, style)):
            raise self._refusal(field, style, "are not all written as on earlier days, and can be read")
        if style == "." and len(self._delimiters) > 1 and field.key not in self._past:
            for files in self._raw.csv:
                rows = files.relation
                if files.layout.delimiter != ";" or field.path.column not in rows.schema:
                    continue
                if self._some(field, self._differs(field, style), rows) and not self._has(
                    rows, self._misreads(field, rival)
                ):
                    raise self._refusal(field, style, "can be read")

    def _reading(self, field: Field, style: str) -> exp.Expr:
        readings = [spelling.roughly(field.value) for spelling in self._spellings if spelling.style == style]
        first, *others = dict.fromkeys(readings or [exp.null()])
        return exp.Coalesce(this=first, expressions=others)

    def _misreads(self, field: Field, style: str) -> exp.Expr:
        return field.anywhere(
            trees.template(":a IS NULL AND TRIM(:x) <> ''", a=self._reading(field, style), x=field.value)
        )

    def _differs(self, field: Field, style: str) -> exp.Expr:
        return trees.template(":a <> :b", a=self._reading(field, style), b=self._reading(field, _RIVALS[style]))

    def _some(self, field: Field, condition: exp.Expr, rows: Relation | None = None) -> bool:
        return self._has(rows or self._raw.relation, field.anywhere(condition))

    def _has(self, rows: Relation, condition: exp.Expr) -> bool:
        return has_rows(self._session, rows.where(condition))

    def _refusal(self, field: Field, style: str, verb: str) -> DqError:
        if style in ".,":
            return DqError(
                f"The numbers in `{field.path.name}`, written like 1,234 or 1.234, {verb} as thousands or as "
                'fractions. Set `decimal` to "." or ",".'
            )
        mark = "/" if self._some(field, trees.template("CONTAINS(:x, '/')", x=field.value)) else "-"
        year = "%Y" if self._some(field, trees.template(r"REGEXP_MATCHES(:x, '\d{4}')", x=field.value)) else "%y"
        day_first, month_first = (mark.join((*order, year)) for order in (("%d", "%m"), ("%m", "%d")))
        return DqError(
            f"The dates in `{field.path.name}` {verb} day first or month first. "
            f'Set `date_format` to "{day_first}" or "{month_first}".'
        )
