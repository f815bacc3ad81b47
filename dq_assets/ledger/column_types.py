"""Column types that convert between a record's field and its stored form."""

import json
from collections.abc import Callable
from datetime import UTC
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy.dialects import mysql

from dq_assets.ledger.records import Blocker, BreachInterval
from dq_assets.partitions import PartitionRef, format_key, parse_key
from dq_assets.redaction import redact
from dq_assets.results import plain

# MySQL would keep only whole seconds, and 64 kB of text.
_DATETIME = sa.DateTime().with_variant(mysql.DATETIME(fsp=6), "mysql", "mariadb")
_LONG_TEXT = sa.Text().with_variant(mysql.LONGTEXT(charset="utf8mb4"), "mysql", "mariadb")


class Converted(sa.TypeDecorator[Any]):
    """A column of type `stored_as`. `store` converts each value on its way in, and `load` on its way out, None too."""

    impl = sa.types.TypeEngine
    cache_ok = True

    def __init__(
        self, stored_as: sa.types.TypeEngine[Any], store: Callable[[Any], Any], load: Callable[[Any], Any]
    ) -> None:
        self.impl = self.stored_as = stored_as  # type: ignore[assignment]
        self.store, self.load = store, load

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return self.store(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return self.load(value)


class _PartitionKey(Converted):
    cache_ok = True
    coerce_to_is_types = ()  # `column == None` goes through `store` too, since None is a key. So does `is_(None)`.


class Text(sa.TypeDecorator[str]):
    """Text of any length. NUL is replaced, since PostgreSQL cannot hold it."""

    impl = _LONG_TEXT
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _without_nul(value)


def _without_nul(text: str) -> str:
    return text.replace("\0", "\ufffd")


TEXT = Text()
UTC_TIME = Converted(
    _DATETIME,
    store=lambda moment: moment and moment.astimezone(UTC).replace(tzinfo=None),
    load=lambda moment: moment and moment.replace(tzinfo=UTC),
)
PARTITION_KEY = _PartitionKey(sa.String(10), store=format_key, load=parse_key)  # Empty for an unpartitioned table.
JSON_TEXT = Converted(_LONG_TEXT, store=lambda value: json.dumps(plain(value)), load=json.loads)
TUPLE = Converted(sa.JSON(), store=list, load=tuple)

# These three can be NULL in rows that are older than their column.
DICT = Converted(sa.JSON(), store=dict, load=lambda mapping: mapping or {})
NOTES = Converted(
    sa.JSON(), store=lambda notes: [_without_nul(redact(note)) for note in notes], load=lambda notes: tuple(notes or ())
)
PAIRS = Converted(sa.JSON(), store=plain, load=lambda pairs: None if pairs is None else tuple(map(tuple, pairs)))

# These two are stored as pairs, since some databases do not keep the order of a JSON object.
SCHEMA = Converted(sa.JSON(), store=lambda schema: list(schema.items()), load=dict)
SAMPLES = Converted(
    sa.JSON(), store=lambda rows: [list(row.items()) for row in plain(rows)], load=lambda rows: tuple(map(dict, rows))
)

VERSIONS = Converted(  # An attempt's id for each partition.
    sa.JSON(),
    store=lambda versions: versions and {str(partition): id_ for partition, id_ in versions.items()},
    load=lambda versions: versions and {PartitionRef.parse(text): id_ for text, id_ in versions.items()},
)
BLOCKERS = Converted(
    sa.JSON(),
    store=lambda blockers: [
        [blocker.table, format_key(blocker.partition_key), blocker.reason, blocker.red] for blocker in blockers
    ],
    load=lambda rows: tuple(Blocker(table, parse_key(key), reason, red) for table, key, reason, red in rows),
)
BREACH_INTERVALS = Converted(
    sa.JSON(),
    store=lambda intervals: [plain(vars(interval)) for interval in intervals],
    load=TypeAdapter(list[BreachInterval], config={"defer_build": True}).validate_python,
)
