"""Lets a failed check through if a waiver covers it: one declared ahead, or one given on this very data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dq_assets.ledger.records import Attempt, Waiver
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.results import Result, plain
from dq_assets.runs.stored_rows import StoredRows

_DECLARED = "(declared ahead)"


class Waivers:
    def __init__(self, project: Project, table: Table) -> None:
        self._project, self._table = project, table

    def applied(self, attempt: Attempt, results: Sequence[Result], stored: StoredRows | None = None) -> list[Result]:
        """`stored` are rows that are being audited again, if that is so."""
        return [
            replace(result, waived=self._declared(attempt, result) or self._given(attempt, result, stored))
            if result.blocks and result.status != "error"
            else result
            for result in results
        ]

    def _declared(self, attempt: Attempt, result: Result) -> str | None:
        covering = (
            each
            for each in self._table.file.waivers
            if attempt.partition_key and each.covers(attempt.partition_key, result.name)
        )
        return next((f"{waiver.reason} {_DECLARED}" for waiver in covering), None)

    def _given(self, attempt: Attempt, result: Result, stored: StoredRows | None) -> str | None:
        if stored:  # No one has reviewed rows that were changed from outside.
            earlier = self._same_result(stored.version.id, result) if stored.version and stored.intact else None
            reason = earlier and earlier.waived
            return reason if reason and not reason.endswith(_DECLARED) else None
        for waiver in (
            each
            for each in self._recorded
            if each.partition_key == attempt.partition_key and result.name in each.checks
        ):
            [seen] = self._project.attempts.get([waiver.attempt])
            if _same_data(seen, attempt) and self._same_result(seen.id, result):
                return signed(waiver)
        return None

    def _same_result(self, attempt_id: str, result: Result) -> Result | None:
        [earlier] = self._project.attempts.with_results(self._project.attempts.get([attempt_id]))
        wanted = result.name, result.limit, plain(result.value)
        return next((each for each in earlier.results if (each.name, each.limit, each.value) == wanted), None)

    @cached_property
    def _recorded(self) -> list[Waiver]:
        return self._project.attempts.waivers(self._table.name)


def _same_data(seen: Attempt, attempt: Attempt) -> bool:
    if seen.digest and attempt.digest:
        same_source = seen.digest == attempt.digest
    else:  # Ledger format 0002 kept only the first part of a signature.
        same_source = seen.signature in (attempt.signature, (attempt.signature or "").partition(".")[0])
    return same_source and (seen.inputs, seen.fingerprint) == (attempt.inputs, attempt.fingerprint)


def signed(waiver: Waiver) -> str:
    return f"{waiver.reason} ({waiver.by}, {waiver.at:%Y-%m-%d %H:%M} UTC)"
