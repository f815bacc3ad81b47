"""JSON and JSON Lines files. Plain values are read as text, at every depth, so that no guess can alter a late row."""

import codecs
import glob
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from sqlglot import exp

from dq_assets.errors import DqError
from dq_assets.sources import fields
from dq_assets.sources.formats import ReadContext, hive
from dq_assets.sources.formats.json_shapes import JsonShape, name_of
from dq_assets.sources.formats.text_file import LocalFile, as_utf8, not_in_encoding, scratch_file
from dq_assets.sources.raw import RawRows, or_null
from dq_assets.sql import trees
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import TEXT, Schema

_OPTIONS = {"hive_partitioning": False, "compression": "uncompressed", "format": "auto"}
_ENDS_BYTES = 4096
# DuckDB parses a fraction as a double, even when asked for text. One of few digits, or a printed double, survives that.
_IS_ROUNDED = r"""
    CASE WHEN REGEXP_MATCHES(json, '[:,\[]\s*-?(\d[\d.]{15}|[\d.]+[eE][+-]?\d{3})')
    THEN NOT LIST_HAS_ALL(REGEXP_EXTRACT_ALL(JSON(json), :long), REGEXP_EXTRACT_ALL(json, :long)) ELSE FALSE END
"""
_LONG_NUMBER = r"\d[\d.]{15,}(?:[eE][+-]?\d+)?|\d[eE][+-]?\d{3,}"
# DuckDB describes an empty object just as it does a list's items of several kinds.
_WITHOUT_EMPTY_OBJECTS = r"""
    CASE WHEN CONTAINS(:structure, '"JSON"')
    THEN JSON_STRUCTURE(REGEXP_REPLACE(json, '(^|[:,\[])\s*\{\s*\}', '\1null', 'g')) END
"""
_KEY_TWICE = "has an object with one key twice, in one letter case or another. Rename one of them."


class _Number(str):
    """A number as it was written."""


@dataclass
class _Group:
    """Files that are read together."""

    paths: list[Path]
    names: dict[str, None] = field(default_factory=dict)  # Of its records' keys, in lower case and in order.
    is_rounded: bool = False  # DuckDB would round a number in it.

    @property
    def records(self) -> exp.Table:
        return _reader("read_json_objects", self.paths)


def read_folders(context: ReadContext, folders: Mapping[hive.Keys, Sequence[LocalFile]]) -> list[RawRows]:
    """One relation for each folder's keys. A column has the same shape in all of them."""
    shape, groups = JsonShape(context.expected), {}
    for keys, files in folders.items():
        if paths := [_readable(context, file) for file in files if file.path.stat().st_size]:
            groups[keys] = _described(context.session, paths, shape)
            if shape.kinds - {"object"}:
                raise DqError("The JSON must be objects: an array of them, or one a line.", files[0].name)
    if shape.kinds and not shape.fields:
        raise DqError("The JSON's objects have no keys.", next(iter(folders.values()))[0].name)
    return [hive.with_keys(_raw(context, group, shape), keys) for keys, group in groups.items() if group.names]


def explain(message: str, path: str) -> DqError | None:
    """DuckDB's complaint about a JSON file, without the records that it quotes."""
    if "maximum_object_size" in message:
        return DqError("A JSON record is over the limit of 16 MB. Write an array of rows, or one row a line.", path)
    if "Malformed JSON" in message and "utf-8" in message.lower():
        return not_in_encoding(path, "utf-8")
    if "JSON transform error" in message:
        number = re.search(r'", in [\w/]+ (\d+):', message)
        what = _KEY_TWICE if "has duplicate key" in message else "cannot be read as a row."
        return DqError(f"Record {number[1] if number else '?'} {what}", path)
    malformed = re.search(r"Malformed JSON in file .*?, (at byte \d+ in [\w/]+ \d+: [^.]*)", message)
    return DqError(f"This is not valid JSON, {malformed[1]}.", path) if malformed else None


def _readable(context: ReadContext, file: LocalFile) -> Path:
    encoding = context.options.encoding
    with file.path.open("rb") as stream:
        marked = encoding == "utf-8" and stream.read(3) == codecs.BOM_UTF8
    path = as_utf8(file, "utf-8-sig" if marked else encoding, context.scratch)
    with path.open("rb") as stream:
        head = stream.read(_ENDS_BYTES)
        stream.seek(max(0, path.stat().st_size - _ENDS_BYTES))
        tail = stream.read().rstrip()
    if b"\0" in head[:4]:
        raise not_in_encoding(file.name, "utf-8")
    if head.lstrip().startswith(b"[") and tail.endswith((b",", b"[")):  # DuckDB takes that for the end.
        raise DqError("The JSON array is not closed. Is the file whole?", file.name)
    return path


def _reader(function: str, paths: Sequence[Path], **options: Any) -> exp.Table:
    return trees.reader(function, [glob.escape(str(path)) for path in paths], **_OPTIONS, **options)


def _described(session: Session, paths: list[Path], shape: JsonShape) -> _Group:
    """Adds the files' records to the shape."""
    group, structure = _Group(paths), trees.template("JSON_STRUCTURE(json)")
    facts = [
        structure,
        trees.template(_WITHOUT_EMPTY_OBJECTS, structure=structure),
        trees.template(_IS_ROUNDED, long=_LONG_NUMBER),
    ]
    # The first record's keys come first, and the others in an order that is the same each time.
    first = session.rows(trees.select(facts, group.records).limit(1))
    distinct = trees.select(facts, group.records).distinct(copy=False).order_by("1", "2", copy=False)
    try:
        for whole, without_empty, is_rounded in chain(first, session.stream(distinct)):
            record = json.loads(whole)
            shape.add(record, unknown="object")
            shape.add(json.loads(without_empty or '"NULL"'))
            group.names |= dict.fromkeys(name_of(key).lower() for key in record if isinstance(record, dict))
            group.is_rounded |= is_rounded
    except RecursionError:
        raise DqError("The JSON is nested too deeply.") from None
    return group


def _raw(context: ReadContext, group: _Group, shape: JsonShape) -> RawRows:
    session, options, _, scratch = context
    columns = {column.name: column for column in map(shape.fields.__getitem__, group.names)}
    paths = group.paths
    if group.is_rounded or any(column.has_odd_keys for column in columns.values()):
        paths = [_rewritten(session, group.records, shape, scratch)]
    schema = Schema((name, column.type) for name, column in columns.items())
    type_names = {name: trees.to_sql(trees.cast(exp.null(), type_).args["to"]) for name, type_ in schema.items()}
    rows = Relation(_reader("read_json", paths, columns=trees.struct(type_names), records="true"), schema)
    untyped = {key: notation for column in columns.values() for key, notation in column.notations().items()}
    missing = options.null_values
    rows = fields.with_leaves(rows, lambda leaf: (or_null(leaf.value, missing), TEXT) if leaf.type == TEXT else None)
    return RawRows(rows, untyped, text_bytes=sum(path.stat().st_size for path in paths), styles=shape.styles())


def _rewritten(session: Session, records: exp.Table, shape: JsonShape, scratch: Path) -> Path:
    """A copy with each key written one way and each plain value as a string, which DuckDB leaves as it is."""
    decoder = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number, object_pairs_hook=tuple)
    with (copy := scratch_file(scratch)).open("w", encoding="utf-8") as target:
        for number, (text,) in enumerate(session.stream(trees.select([trees.column("json")], records)), 1):
            try:
                print(json.dumps(_as_strings(decoder.decode(text) or (), shape)), file=target)
            except json.JSONDecodeError as error:
                raise DqError(f"Record {number} is not valid JSON: {error.msg}.") from None
            except DqError as error:
                raise DqError(f"Record {number} {error}") from None
    return copy


def _as_strings(value: Any, shape: JsonShape) -> Any:
    """`value` has its objects as tuples of pairs."""
    if value is None or isinstance(value, str):
        return value
    if not shape.form:
        return _printed(value)
    if isinstance(value, list):
        return [_as_strings(item, shape.items or shape) for item in value]
    values: dict[str, Any] = {}
    for key, inner in value:
        child = shape.child(key)
        name = key if shape.is_map else child.name
        if values.get(name) is not None:
            raise DqError(_KEY_TWICE)
        values[name] = _as_strings(inner, child)
    return values


def _printed(value: Any) -> str:
    """As JSON, with its numbers as they were written."""
    if isinstance(value, tuple):
        return "{" + ",".join(f"{_printed(key)}:{_printed(inner)}" for key, inner in value) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_printed, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value, ensure_ascii=False)
