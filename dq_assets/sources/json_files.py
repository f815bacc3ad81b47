"""JSON and JSON Lines files. Plain values are read as text, so that no guess can alter a late row."""

import codecs
import glob
from collections.abc import Sequence
from pathlib import Path

from sqlglot import exp

from dq_assets.project.source import ReadOptions
from dq_assets.sources.raw import Raw, or_null
from dq_assets.sources.text_file import as_utf8
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Relation, Session
from dq_assets.sql.types import TEXT, Schema


def read_json(session: Session, files: Sequence[Path], options: ReadOptions, scratch: Path) -> list[Raw]:
    paths = [glob.escape(str(_readable(file, options, scratch))) for file in files if file.stat().st_size]
    if not paths:
        return []
    common = {"hive_partitioning": False, "compression": "uncompressed", "records": "true"}
    every_row = {"sample_size": -1, "maximum_sample_files": -1, "union_by_name": True}
    never_a_map = {"map_inference_threshold": -1, "field_appearance_threshold": 0}
    found = session.describe(
        trees.select([exp.Star()], trees.reader("read_json", paths, **common, **every_row, **never_a_map))
    )
    schema = Schema({name: type_ if types.tree(type_).args.get("nested") else TEXT for name, type_ in found.items()})
    source = trees.reader("read_json", paths, columns=trees.struct(dict(schema)), **common)
    untyped = frozenset(name for name, type_ in schema.items() if type_ == TEXT)
    relation = Relation(source, schema)
    if options.null_values:
        columns = [
            trees.named(or_null(trees.column(name), options.null_values if name in untyped else ()), name)
            for name in schema
        ]
        relation = Relation.of(relation.select(*columns), schema)
    return [Raw(relation, untyped, quoted=frozenset(name for name in untyped if found[name] == TEXT), is_text=True)]


def _readable(file: Path, options: ReadOptions, scratch: Path) -> Path:
    with file.open("rb") as stream:
        marked = options.encoding == "utf-8" and stream.read(3) == codecs.BOM_UTF8
    return as_utf8(file, "utf-8-sig" if marked else options.encoding, scratch)
