"""JSON and JSON Lines files. Plain values are read as text, at every depth, so that no guess can alter a late row."""

import codecs
import glob
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.project.source import ReadOptions
from dq_assets.sources import fields
from dq_assets.sources.json_shapes import Shape, name_of
from dq_assets.sources.raw import Notation, Raw, or_null
from dq_assets.sources.text_file import File, as_utf8, scratch_file
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import TEXT, Schema

_OPTIONS = {"hive_partitioning": False, "compression": "uncompressed", "format": "auto"}
# DuckDB parses a fraction as a double, even when asked for text. One of few digits, or a printed double, survives that.
_IS_ROUNDED = r"""
    CASE WHEN REGEXP_MATCHES(json, '[:,\[]\s*-?(\d[\d.]{15}|[\d.]+[eE][+-]?\d{3})')
    THEN NOT LIST_HAS_ALL(REGEXP_EXTRACT_ALL(JSON(json), :long), REGEXP_EXTRACT_ALL(json, :long)) ELSE FALSE END
"""
_LONG_NUMBER = r"\d[\d.]{15,}(?:[eE][+-]?\d+)?|\d[eE][+-]?\d{3,}"


class _Number(str):
    """A number as it was written."""


def read_json(session: Session, files: Sequence[File], options: ReadOptions, scratch: Path) -> list[Raw]:
    paths = [_readable(file, options, scratch) for file in files if file.path.stat().st_size]
    if not paths:
        return []
    records = trees.reader("read_json_objects", _escaped(paths), **_OPTIONS)
    shape, is_rounded = _shape_of(session, records)
    if not shape.kinds:
        return []
    columns = shape.named_fields
    if not columns or shape.kinds - {"object", "JSON"}:
        raise DqError("The JSON must be objects with keys: an array of them, or one a line.", files[0].name)
    if is_rounded or any(column.has_odd_keys for column in columns.values()):
        paths = [_rewritten(session, records, shape, scratch)]
    schema = Schema((name, column.type) for name, column in columns.items())
    spelled = {name: trees.to_sql(trees.cast(exp.null(), type_).args["to"]) for name, type_ in schema.items()}
    source = trees.reader("read_json", _escaped(paths), columns=trees.struct(spelled), records="true", **_OPTIONS)
    untyped: dict[str, Notation] = {}
    for name, column in sorted(columns.items(), key=lambda item: not types.shape(item[1].type)):  # A real column wins.
        untyped |= column.notations(name)
    relation = _without(Relation(source, schema), options.null_values)
    return [Raw(relation, untyped, text_bytes=sum(path.stat().st_size for path in paths))]


def _readable(file: File, options: ReadOptions, scratch: Path) -> Path:
    with file.path.open("rb") as stream:
        marked = options.encoding == "utf-8" and stream.read(3) == codecs.BOM_UTF8
    return as_utf8(file, "utf-8-sig" if marked else options.encoding, scratch)


def _escaped(paths: Sequence[Path]) -> list[str]:
    return [glob.escape(str(path)) for path in paths]


def _shape_of(session: Session, records: exp.Table) -> tuple[Shape, bool]:
    """The shape of all records, and whether DuckDB would round a number in one."""
    [first] = session.rows(trees.select([trees.template("JSON_STRUCTURE(json)")], records).limit(1)) or [('"NULL"',)]
    query = trees.select(
        [trees.template("JSON_STRUCTURE(json)"), trees.template(_IS_ROUNDED, long=_LONG_NUMBER)], records
    )
    shape, is_rounded = Shape(), False
    try:
        shape.add(json.loads(first[0]))  # Its keys come first, and the others in an order that is the same each time.
        for structure, rounded in session.stream(query.distinct(copy=False).order_by("1", copy=False)):
            shape.add(json.loads(structure))
            is_rounded |= rounded
    except RecursionError:
        raise DqError("The JSON is nested too deeply.") from None
    return shape, is_rounded


def _without(relation: Relation, null_values: Sequence[str]) -> Relation:
    return fields.with_leaves(
        relation, lambda leaf: (or_null(leaf.value, null_values), TEXT) if leaf.type == TEXT else None
    )


def _rewritten(session: Session, records: exp.Table, shape: Shape, scratch: Path) -> Path:
    """A copy with each key spelled one way and each plain value as a string, which DuckDB leaves as it is."""
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=tuple)
    with (copy := scratch_file(scratch)).open("w", encoding="utf-8") as target:
        for (text,) in session.stream(trees.select([trees.column("json")], records)):
            try:
                record = decoder.decode(text)
            except ValueError as error:
                raise DqError(f"A record is not valid JSON: {error.args[0].partition(':')[0]}.") from None
            print(json.dumps(_as_fields(record or (), shape)), file=target)
    return copy


def _as_fields(pairs: Any, shape: Shape) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        own = shape.fields[name_of(key).lower()]
        if values.get(name := name_of(own.keys[0])) is not None:
            raise DqError(f"An object has the key `{name}` twice, in one letter case or another. Rename one.")
        values[name] = _as_strings(value, own)
    return values


def _as_strings(value: Any, shape: Shape) -> Any:
    if value is None or isinstance(value, str):
        return value
    if shape.type != TEXT and isinstance(value, tuple):
        return _as_fields(value, shape)
    if shape.type != TEXT and shape.items and isinstance(value, list):
        return [_as_strings(item, shape.items) for item in value]
    return _printed(value)


def _printed(value: Any) -> str:
    """As JSON, with its numbers as they were written."""
    if isinstance(value, tuple):
        return "{" + ",".join(f"{_printed(key)}:{_printed(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_printed, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
