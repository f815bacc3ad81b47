"""A table's hidden columns: those that it marks, and those that come from its inputs' hidden ones."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace

from dq_assets.config.table import TableFile
from dq_assets.privacy import lineage
from dq_assets.privacy.marks import Sensitive
from dq_assets.privacy.projection import merged
from dq_assets.sql import user_sql


def inherit(
    name: str, file: TableFile, sql: str | None, inputs: Mapping[str, Sensitive], feeding: Collection[str]
) -> Sensitive:
    """`inputs` are the other tables that it reads. The rows of those in `feeding` go into it."""
    marked = Sensitive.marked(file.sensitive, file.columns)
    if not marked.hidden and not any(marks.key for marks in inputs.values()):
        return marked
    # Where no SQL says what a column is made of, its name is all that there is to go by.
    untraced = [other for other in inputs if not (sql and other in feeding)]
    marked = marked.hiding(column for other in untraced for column in inputs[other].hidden)
    sources = {other: marks.joined(marked) for other, marks in inputs.items()}
    fed_with_marks = any(inputs[other].hides_any for other in inputs if other in feeding)
    if sql and (fed_with_marks or marked.hidden):
        of_functions = Sensitive(others="hidden") if fed_with_marks else marked
        marks = _of_sql(name, file, sql, marked, {**sources, "": of_functions})
    elif file.python and fed_with_marks and "sensitive" not in file.model_fields_set:
        marks = replace(marked, others="hidden")
    else:
        marks = marked
    facts = sorted(marks.hidden), marks.others, sorted(marks.shown), sorted(other.key for other in inputs.values())
    text = repr(facts) + (repr(sorted(marks.holders)) if marks.holders else "")
    return replace(marks, inputs=sources, key=hashlib.sha256(text.encode()).hexdigest()[:32])


def _of_sql(name: str, file: TableFile, sql: str, marked: Sensitive, sources: dict[str, Sensitive]) -> Sensitive:
    query = user_sql.query(sql, user_sql.ANY_DAY, file.dialect)
    marks, before = marked, None
    while marks != before:  # A table that reads its earlier days can pass a value on by one column a day.
        sources[name] = before = marks
        derived = lineage.of_query(query, lambda other: sources.get(other, sources[""]), marked.hidden, distinct=True)
        marks = derived.joined(before)
        if name not in user_sql.tables(query):
            break
        marks = merged([marks, before])
    if file.partition and marks.lookup(file.partition.column) is None:  # It is filled in.
        marks = replace(marks, shown=marks.shown | {file.partition.column.lower()})
    return marks
