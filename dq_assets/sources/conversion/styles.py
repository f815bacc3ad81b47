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
from dq_assets.sources.conversion.text_formats import text_formats
from dq_assets.sources.expected import Styles
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import RawRows
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session, has_rows

_RIVALS = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}


@dataclass(frozen=True)
class StyleDecision:
    style: str | None  # None if the values fit neither.
    is_known: bool = True  # There is evidence for it, so it can settle later days.


@dataclass(frozen=True)
class StyledField:
    """A field whose first rows fit a style."""

    field: Field
    style: str
    samples: Collection[str] | None  # None if it has not been sampled.


class StyleFinder:
    def __init__(self, session: Session, raw: RawRows, past: Styles, options: ReadOptions) -> None:
        self._session, self._raw, self._formats = session, raw, text_formats(options)
        self._delimiters = {files.layout.delimiter for files in raw.csv}
        self._past: dict[str, set[str]] = defaultdict(set)
        for key, style in past:
            self._past[key].add(style)

    def is_in_doubt(self, styled: StyledField) -> bool:
        """Whether deciding its style takes a look at all of its text."""
        return self._has_rival(styled) or styled.style not in self._past.get(styled.field.key, {styled.style})

    def _has_rival(self, styled: StyledField) -> bool:
        """Whether the first rows fit the other style too."""
        values = {value.strip(" ") for value in styled.samples or ()} - {""}
        rivals = [form for form in self._formats if form.style == _RIVALS[styled.style]]
        return self._raw.untyped.get(styled.field.key) != "mixed" and any(rival.matches(values) for rival in rivals)

    def decide(self, fields: list[StyledField], others: Callable[[], list[StyledField]]) -> dict[Field, StyleDecision]:
        """`others` gives further fields, which need no decision but may show a style."""
        possible = self._possible(fields)

        @cache
        def shown() -> dict[str, str]:
            everywhere = {**possible, **self._possible(others(), prove=True)}
            return {field.key: styles[0] for field, styles in everywhere.items() if len(styles) == 1}

        decisions = {}
        for field, styles in possible.items():
            if len(styles) == 1:
                self._check_unchanged(field, styles[0])
            only = StyleDecision(styles[0] if styles else None)
            decisions[field] = self._either(field, styles, shown) if len(styles) > 1 else only
        return decisions

    def _possible(self, fields: Collection[StyledField], prove: bool = False) -> dict[Field, list[str]]:
        """The styles that all of each field's values fit. One with no rival is proven later, with its type."""
        tests = {
            (styled.field, style): trees.count_if(styled.field.anywhere(self._misreads(styled.field, style)))
            for styled in fields
            if prove or self._has_rival(styled)
            for style in (styled.style, _RIVALS[styled.style])
        }
        counts = self._session.rows(self._raw.relation.select(*tests.values()))[0] if tests else ()
        possible = {styled.field: [] if (styled.field, styled.style) in tests else [styled.style] for styled in fields}
        for (field, style), count in zip(tests, counts, strict=True):
            if not count:
                possible[field].append(style)
        return possible

    def _either(self, field: Field, styles: list[str], shown: Callable[[], Mapping[str, str]]) -> StyleDecision:
        if not self._any(field, self._differs(field, styles[0])):
            return StyleDecision(styles[0], is_known=False)
        agreed = self._evidence(field.key, shown()) & set(styles)
        if len(agreed) == 1:
            return StyleDecision(agreed.pop())
        if "." in styles and not agreed and not self._suggests_thousands(field):
            return StyleDecision(".", is_known=False)
        raise self._refusal(field, styles[0], "can be read")

    def _evidence(self, key: str, shown: Mapping[str, str]) -> set[str]:
        """The field's own past, unless another field shows that the source has changed; or else the other fields."""
        if past := self._past.get(key):
            return past | {style for other, style in shown.items() if style not in self._past.get(other, {style})}
        others = set(shown.values()).union(*self._past.values())
        if ";" in self._delimiters:  # They suggest a decimal comma, and another column's 1.2 may be a version.
            return others - {"."}
        # Commas suggest a decimal point, and another column's 1,2 may be a list.
        return others | {"."} if "," in others and "," in self._delimiters else others

    def _suggests_thousands(self, field: Field) -> bool:
        """Beside a bare 17, no program prints a fraction as 2.500."""
        if ";" in self._delimiters or self._any(field, "CONTAINS(:x, ',')"):
            return True
        has_whole_numbers = self._any(field, "NOT CONTAINS(:x, '.')")
        return has_whole_numbers and (self._delimiters != {","} or self._any(field, ":x LIKE '%.%0'"))

    def _check_unchanged(self, field: Field, style: str) -> None:
        """Refuses values that would be others by the table's past, or by the separator of their own file."""
        rival = _RIVALS[style]
        if not any(form.style == rival for form in self._formats):
            return
        if self._past.get(field.key) == {rival} and self._any(field, self._differs(field, style)):
            raise self._refusal(field, style, "are not all written as on earlier days, and can be read")
        if style == "." and len(self._delimiters) > 1 and field.key not in self._past:
            for files in self._raw.csv:
                rows = files.relation
                if files.layout.delimiter != ";" or field.path.column not in rows.schema:
                    continue
                is_ambiguous = self._any(field, self._differs(field, style), rows)
                if is_ambiguous and not self._any(field, self._misreads(field, rival), rows):
                    raise self._refusal(field, style, "can be read")

    def _reading(self, field: Field, style: str) -> exp.Expr:
        readings = [form.roughly(field.value) for form in self._formats if form.style == style]
        first, *others = dict.fromkeys(readings or [exp.null()])
        return exp.Coalesce(this=first, expressions=others)

    def _misreads(self, field: Field, style: str) -> exp.Expr:
        return trees.template(":a IS NULL AND TRIM(:x) <> ''", a=self._reading(field, style), x=field.value)

    def _differs(self, field: Field, style: str) -> exp.Expr:
        return trees.template(":a <> :b", a=self._reading(field, style), b=self._reading(field, _RIVALS[style]))

    def _any(self, field: Field, condition: exp.Expr | str, rows: Relation | None = None) -> bool:
        """Whether any value meets the condition, which may be SQL about `:x`."""
        test = trees.template(condition, x=field.value) if isinstance(condition, str) else condition
        return has_rows(self._session, (rows or self._raw.relation).where(field.anywhere(test)))

    def _refusal(self, field: Field, style: str, verb: str) -> DqError:
        if style in ".,":
            return DqError(
                f"The numbers in `{field.path.name}`, written like 1,234 or 1.234, {verb} as thousands or as "
                'fractions. Set `decimal` to "." or ",".'
            )
        mark = "/" if self._any(field, "CONTAINS(:x, '/')") else "-"
        year = "%Y" if self._any(field, r"REGEXP_MATCHES(:x, '\d{4}')") else "%y"
        day_first, month_first = (mark.join((*order, year)) for order in (("%d", "%m"), ("%m", "%d")))
        return DqError(
            f"The dates in `{field.path.name}` {verb} day first or month first. "
            f'Set `date_format` to "{day_first}" or "{month_first}".'
        )
