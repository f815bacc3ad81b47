"""Commits audited files. The ledger is written on both sides of the commit, so that a crash loses nothing."""

import glob
import re
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from dq_assets.clock import now
from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError
from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.records import Attempt
from dq_assets.partitions import format_key
from dq_assets.sources.conversion.casts import exact_cast, plain_cast
from dq_assets.sql import nested, trees, types
from dq_assets.sql.relation import Relation, has_rows
from dq_assets.sql.types import Schema
from dq_assets.stores.delta.integrity import Inspection, signature_of
from dq_assets.stores.delta.lake import DAY_COLUMN, DeltaSnapshot, Lake, Part, attempt_of
from dq_assets.stores.store import Passed, TableStore


class Publication:
    def __init__(
        self, lake: Lake, engine: Engine, store: TableStore[DeltaSnapshot], before: DeltaSnapshot, passed: Passed
    ) -> None:
        self._lake, self._engine, self._store, self._before, self._name = lake, engine, store, before, store.name
        self._parts = [Part(attempt.partition_key, attempt.id, files) for attempt, files in passed]
        self._schema = reduce(Schema.merged, (Schema(attempt.schema) for attempt, _ in passed), before.schema)
        self._partition_by = lake.partition_by(store.name, before, self._key_column())
        attempts = (attempt for attempt, _ in passed)
        self._attempts = list(map(self._pointing_at_lake, attempts, self._parts, strict=True))

    def commit(self, ledger: Attempts) -> list[Attempt]:
        lake, name, attempts = self._lake, self._name, self._attempts
        note = [
            {"attempt": attempt.id, "partition": format_key(attempt.partition_key), "light": attempt.light}
            for attempt in attempts
        ]
        try:
            parts = [*self._parts, *self._retyped_partitions()]
            ledger.save(attempts)
            version = lake.publish(name, self._before, parts, self._schema, self._partition_by, note)
        finally:
            lake.discard(name, f"{attempts[0].id}/older")
        for attempt in attempts:
            lake.discard(name, attempt.id)
        return [
            replace(attempt, outcome="published", version=version, staging=None, ended=now()) for attempt in attempts
        ]

    def _key_column(self) -> str | None:
        """Delta readers take a partition column's value from the log, so it must be each row's key."""
        if not (partition := self._store.file.partition):
            return None
        is_key = self._store.scheme.keys_are_dates and self._schema.get(partition.column) == "DATE"
        return (
            self._schema.name(partition.column)
            if is_key and re.fullmatch(r"\w+", partition.column, re.A)
            else DAY_COLUMN
        )

    def _pointing_at_lake(self, attempt: Attempt, part: Part) -> Attempt:
        """Its signature, and the queries that find a finding's rows, must name the files where they will be."""
        folder, results = self._lake.folder(self._name), attempt.results
        targets = {file: str(self._lake.destination(self._name, self._partition_by, part, file)) for file in part.files}
        for file, target in targets.items():
            old, new = _quoted(file), _quoted(target)
            results = tuple(
                replace(result, query=result.query.replace(old, new)) if result.query else result for result in results
            )
        signature = signature_of(folder, {target.removeprefix(f"{folder}/"): file for file, target in targets.items()})
        return replace(attempt, results=results, lake_signature=signature)

    def _retyped_partitions(self) -> list[Part]:
        """The other partitions in their new types. Every Delta reader expects each file to match the table's schema."""
        before, schema, first_id = self._before, self._schema, self._attempts[0].id
        fitted = before.schema.fitted(schema)
        casts = {name: self._recast(name, fitted[name]) for name in before.schema.stored_differently(schema)}
        if not casts:
            return []
        # A partition with a lost file cannot be read, and is red until it is replaced.
        inspection, replaced = Inspection(self._lake.folder(self._name), before), {part.key for part in self._parts}
        keys = [key for key in before.files if key not in replaced and inspection.is_whole(key)]
        for name, (_, is_altered) in casts.items():
            may_not_fit = keys and types.conflicts(before.schema[name], schema[name])
            if may_not_fit and has_rows(self._engine, before.relation(keys).where(is_altered)):
                raise DqError(
                    f"`{name}` was published as {before.schema[name]}, and earlier days hold values that do not fit "
                    f"{schema[name]}. {self._lake.how_to_rebuild(self._name)}",
                    self._store.path,
                )
        columns = [trees.named(casts[name][0], name) if name in casts else trees.column(name) for name in before.schema]
        parts = []
        for key in keys:
            rows = Relation.of(before.relation([key]).select(*columns), fitted)
            written = self._engine.write(rows, self._lake.staging(self._name, first_id) / "older" / str(key), first_id)
            parts.append(Part(key, attempt_of(before.files[key][0]), written.files))
        return parts

    def _recast(self, name: str, new: str) -> tuple[exp.Expr, exp.Expr]:
        """The column in its new type, and the rows whose value that would change."""
        old = self._before.schema[name]
        if not (types.shape(old) or types.shape(new)):
            return exact_cast(trees.column(name), old, new, is_built=not self._store.source, may_round=True)
        value = nested.conformed(trees.column(name), old, new, plain_cast)
        back = nested.conformed(value, new, old, plain_cast)
        return value, trees.template(":x IS DISTINCT FROM :back", x=trees.column(name), back=back)


def _quoted(path: str) -> str:
    return trees.to_sql(trees.literal(glob.escape(path)))
