"""Gives a source's columns and nested fields their types, without changing or dropping a value.

A field takes a type only if every value fits it exactly. Otherwise it stays as it was read, and the schema
check reports the difference. Only where a float is declared, or a builder's float is expected as a decimal, may a
fraction be rounded. Types are guessed from the first rows and proven while the rows are stored.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from sqlglot import exp

from dq_assets.config.source import ReadOptions
from dq_assets.errors import DqError, QueryError
from dq_assets.sources import fields
from dq_assets.sources.conversion import choices
from dq_assets.sources.conversion.choices import Choice
from dq_assets.sources.conversion.headers import check_headers
from dq_assets.sources.conversion.styles import StyleDecision, StyledField, StyleFinder
from dq_assets.sources.conversion.text_formats import NANOSECONDS
from dq_assets.sources.expected import Expected, Styles
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import Notation, RawRows, counted, key_of
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session, has_rows
from dq_assets.sql.types import TEXT, TIMES, Schema

Choices = Mapping[Field, Sequence[Choice]]  # Best first.
_SAMPLE_ROWS = 200
_WRONG_GUESS = "dq: a value does not fit the guessed type"
FAST_BYTES = 8_000_000  # Of CSV. Below this, importing Polars takes longer than it saves.


@dataclass(frozen=True)
class ReadNotes:
    """What reading learned, besides the rows."""

    misfits: Mapping[str, exp.Expr] = field(default_factory=dict)  # The rows that kept a path from its expected type.
    untyped: Mapping[str, Notation] = field(default_factory=dict)  # What is text only because of some rows.
    error_cells: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Those that these rows hold, by column.
    styles: Styles = frozenset()
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Typed:
    relation: Relation
    notes: ReadNotes


def convert(
    session: Session, raw: RawRows, expected: Expected, options: ReadOptions, as_text: Collection[str] = ()
) -> Typed:
    """The typed rows, proven by a pass over the data. The columns in `as_text` are not given a type."""
    return _Conversion(session, raw, expected, options, as_text).proven()


def convert_into[T](
    session: Session,
    raw: RawRows,
    expected: Expected,
    options: ReadOptions,
    store: Callable[[Relation], T],
    as_text: Collection[str] = (),
) -> tuple[T, ReadNotes]:
    """Stores the typed rows, in one pass unless a late row proves a guess wrong."""
    conversion = _Conversion(session, raw, expected, options, as_text)
    try:
        typed = conversion.guessed()
        return store(typed.relation), typed.notes
    except QueryError as error:
        if _WRONG_GUESS not in str(error):
            raise
    typed = conversion.proven()
    return store(typed.relation), typed.notes


class _Conversion:
    def __init__(
        self, session: Session, raw: RawRows, expected: Expected, options: ReadOptions, as_text: Collection[str]
    ) -> None:
        check_headers(raw, expected)
        self.session, self.raw, self.expected, self.options = session, raw, expected, options
        self.columns = fields.columns_of(raw.relation.schema)
        leaves = [leaf for column in self.columns for leaf in fields.leaves(column, self._has_other_shape)]
        untyped = [leaf for leaf in leaves if leaf.key in raw.untyped and leaf.type == TEXT]
        self.kept_text = [leaf for leaf in untyped if leaf.path.column in as_text]  # They can still show a style.
        self.samples = self._samples([leaf for leaf in untyped if expected.type_at(leaf.path) != TEXT], as_text)
        self.choices = {leaf: self._choices(leaf) for leaf in leaves if leaf.path.column not in as_text}
        self.decisions: dict[Field, StyleDecision] = {}

    def guessed(self) -> Typed:
        self._take_fast_path()
        return self._typed(self._in_their_styles(self.choices), checked=True)

    def proven(self) -> Typed:
        first = {leaf: ranked[:1] for leaf, ranked in self.choices.items()}
        fitting = self._fitting(first)
        # Another style's choice may yet be the one, so it has to be proven too.
        unsure = {
            leaf: ranked
            for leaf, ranked in self.choices.items()
            if not fitting[leaf] or len({choice.style for choice in ranked} - {None}) > 1
        }
        return self._typed(self._in_their_styles(self.choices | self._fitting(unsure)), checked=False)

    def _has_other_shape(self, leaf: Field) -> bool:
        expected = self.expected.type_at(leaf.path)
        return expected is not None and types.shape(expected) != types.shape(leaf.type)

    def _samples(self, leaves: Sequence[Field], as_text: Collection[str]) -> dict[Field, set[str]]:
        """The values of the first rows. A field that has none there gets a later one, if there is any."""
        if not leaves:
            return {}
        rows = self.session.rows(self.raw.relation.select(*(leaf.values() for leaf in leaves)).limit(_SAMPLE_ROWS))
        samples = {leaf: _flattened(row[index] for row in rows) for index, leaf in enumerate(leaves)}
        unseen = [leaf for leaf in leaves if not "".join(samples[leaf]).strip(" ") and leaf.path.column not in as_text]
        if len(rows) == _SAMPLE_ROWS and unseen:
            [values] = self.session.rows(self.raw.relation.select(*map(_fullest, unseen)))
            samples |= {leaf: samples[leaf] | _flattened([value]) for leaf, value in zip(unseen, values, strict=True)}
        return samples

    def _choices(self, leaf: Field) -> list[Choice]:
        if leaf in self.samples:
            return choices.of_text(leaf, self.raw.untyped[leaf.key], self.samples[leaf], self.expected, self.options)
        return choices.of_typed(leaf, self.raw, self.expected, self.options)

    def _take_fast_path(self) -> None:
        """Has a large, plain CSV source parsed once, with its plainest columns typed on the way."""
        raw = self.raw
        if raw.text_bytes < FAST_BYTES or [files.relation for files in raw.csv] != [raw.relation]:
            return
        from dq_assets.sources.conversion import csv_fast

        finder = StyleFinder(self.session, raw, self.expected.styles, self.options)
        doubtful = [styled.field for styled in self._styled(self.choices) if finder.is_in_doubt(styled)]
        guesses = {
            leaf.path.column: first.text_format
            for leaf, (first, *_) in self.choices.items()
            if first.text_format and first.text_format.type == first.type and leaf not in doubtful
        }
        if parsed := csv_fast.parse(raw.csv[0], guesses, self.options, self.session.scratch):
            self.raw = replace(raw, relation=parsed, csv=(replace(raw.csv[0], is_tidy=True),))
            for leaf, (first, *_) in self.choices.items():
                if parsed.schema[leaf.path.column] != TEXT:
                    self.choices[leaf] = [Choice(first.type, leaf.value, text_format=first.text_format)]

    def _fitting(self, candidates: Choices) -> dict[Field, list[Choice]]:
        """Those of the choices that every row fits, found in one pass."""
        tests = {
            (leaf, choice): trees.count_if(leaf.anywhere(choice.misfit))
            for leaf, ranked in candidates.items()
            for choice in ranked
            if choice.misfit is not None
        }
        counts = self.session.rows(self.raw.relation.select(*tests.values()))[0] if tests else ()
        wrong = {key for key, count in zip(tests, counts, strict=True) if count}
        return {leaf: [choice for choice in candidates[leaf] if (leaf, choice) not in wrong] for leaf in candidates}

    def _in_their_styles(self, candidates: Choices) -> Choices:
        """Without the choices of a style that the field is not written in."""
        self.decisions = StyleFinder(self.session, self.raw, self.expected.styles, self.options).decide(
            self._styled(candidates), lambda: self._styled({leaf: self._choices(leaf) for leaf in self.kept_text})
        )
        chosen = dict(candidates)
        for leaf, decision in self.decisions.items():
            chosen[leaf] = [choice for choice in candidates[leaf] if choice.style in (None, decision.style)]
        for leaf, (choice, *_) in chosen.items():
            if choice.text_format and choice.text_format.has_short_year:
                self._check_century(leaf, choice)
        return chosen

    def _styled(self, candidates: Choices) -> list[StyledField]:
        styles = {leaf: ranked[0].style for leaf, ranked in candidates.items()}
        return [StyledField(leaf, style, self.samples.get(leaf)) for leaf, style in styles.items() if style]

    def _check_century(self, leaf: Field, choice: Choice) -> None:
        if self._any_row(leaf.anywhere(trees.template("YEAR(:x) > :year", x=choice.value, year=date.today().year + 1))):
            raise DqError(
                f"The dates in `{leaf.path.name}` have two-digit years that may be past or future. "
                "Set `first_year` to the earliest year that they can mean, such as 1930 or 2000."
            )

    def _any_row(self, condition: exp.Expr) -> bool:
        return has_rows(self.session, self.raw.relation.where(condition))

    def _typed(self, chosen: Choices, checked: bool) -> Typed:
        """With `checked`, a value that does not fit an unproven choice raises an error."""
        values = {
            leaf.path: (_or_error(choice) if checked and others else choice.value, choice.type)
            for leaf, (choice, *others) in chosen.items()
        }
        columns = {
            self.expected.name(column.path.column): fields.rebuilt(column, values, self.expected.field_name)
            for column in self.columns
        }
        rows = fields.selected(self.raw.relation, columns)
        return Typed(rows, self._notes(chosen, rows.schema))

    def _notes(self, chosen: Choices, schema: Schema) -> ReadNotes:
        misfits, untyped = {}, {}
        for leaf, (choice, *_) in chosen.items():
            expected_type = self.expected.type_at(leaf.path)
            is_unfit = expected_type not in (None, TEXT) or leaf.key in map(key_of, self.raw.error_cells)
            if is_unfit and choice.type == TEXT and leaf.key in self.raw.untyped:
                untyped[leaf.key] = self.raw.untyped[leaf.key]
            if expected_type not in (None, choice.type) and (misfit := self._misfit(leaf, choice)):
                misfits[schema.name(leaf.path.column) + leaf.path.name[len(leaf.path.column) :]] = leaf.anywhere(misfit)
        error_cells = {
            schema.name(name): words
            for name, words in self.raw.error_cells.items()
            if schema.get(name) == TEXT and self._any_row(trees.column(name).isin(*words))
        }
        used = {leaf: decision for leaf, decision in self.decisions.items() if chosen[leaf][0].style}
        known = {(leaf.key, decision.style) for leaf, decision in used.items() if decision.style and decision.is_known}
        empty = sum(files.empty_rows for files in self.raw.csv)
        left_out = (*self.raw.left_out, *([counted(empty, "empty row")] if empty else []))
        return ReadNotes(misfits, untyped, error_cells, self.raw.styles | known, left_out)

    def _misfit(self, leaf: Field, chosen: Choice) -> exp.Expr | None:
        """The values to show for a field that could not take its expected type, under the format that fits most."""
        if chosen.type != TEXT or leaf not in self.samples:
            retyped = replace(leaf, path=replace(leaf.path, type=chosen.type))
            return choices.of_typed(retyped, self.raw, self.expected, self.options)[0].misfit
        values = [[value.strip(" ")] for value in self.samples[leaf]]
        candidates = choices.as_expected(leaf, self.raw.untyped[leaf.key], self.expected, self.options)
        if (
            candidates
            and types.kind(candidates[0].type) in TIMES
            and any(NANOSECONDS.search(value) for [value] in values)
        ):
            raise DqError(types.nanoseconds_refusal(leaf.path.name))
        if (decision := self.decisions.get(leaf)) and decision.style:
            candidates = [choice for choice in candidates if choice.style in (None, decision.style)]
        fits = {choice: sum(map(choice.text_format.matches, values)) for choice in candidates if choice.text_format}
        return max(fits, key=fits.__getitem__).misfit if fits else None


def _flattened(values: Iterable[Any]) -> set[Any]:
    return {text for value in values for text in (_flattened(value) if isinstance(value, list) else [value])} - {None}


def _fullest(leaf: Field) -> exp.Expr:
    """An aggregate: the values of a row in which the field is not blank, or else of one in which it is not NULL."""
    filled = leaf.anywhere(trees.template("TRIM(:x) <> ''", x=leaf.value))
    present = leaf.anywhere(trees.template(":x IS NOT NULL", x=leaf.value))
    sql = "ARG_MAX(:x, CASE WHEN :filled THEN 2 WHEN :present THEN 1 END)"
    return trees.template(sql, x=leaf.values(), filled=filled, present=present)


def _or_error(choice: Choice) -> exp.Expr:
    if choice.misfit is None:
        return choice.value
    if choice.present is None:
        return trees.template("IF(:bad, ERROR(:why), :value)", bad=choice.misfit, why=_WRONG_GUESS, value=choice.value)
    # Where a format's value is not NULL it fits, so the test need not be run on every row.
    sql = "COALESCE(:value, IF(:present, ERROR(:wrong), NULL))"
    return trees.template(sql, value=choice.value, present=choice.present, wrong=_WRONG_GUESS)
