"""Lets a failed check through if a waiver covers it: one declared ahead, or one given on this very data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dq_assets.ledger.attempts import Attempts
from dq_assets.ledger.records import Attempt, Waiver
from dq_assets.project.table import Table
from dq_assets.results import Result, plain
from dq_assets.stores.records import KeptRows

_DECLARED = "(declared ahead)"


class Waivers:
    def __init__(self, ledger: Attempts, table: Table) -> None:
        self._ledger, self._table = ledger, table

    def applied(self, attempt: Attempt, results: Sequence[Result], kept: KeptRows | None = None) -> list[Result]:
        """`kept` are the rows that are being audited again, if that is so."""
        return [
            replace(result, waived=self._reason(attempt, result, kept))
            if result.blocks and result.status != "error"
            else result
            for result in results
        ]

    def _reason(self, attempt: Attempt, result: Result, kept: KeptRows | None) -> str | None:
        key = attempt.partition_key
        for declared in self._table.file.waivers:
            if key and declared.covers(key, result.name):
                return f"{declared.reason} {_DECLARED}"
        if kept:  # No one has reviewed rows that were changed from outside.
            earlier = self._same_result(kept.version.id, result) if kept.version and kept.is_intact else None
            reason = earlier and earlier.waived
            return reason if reason and not reason.endswith(_DECLARED) else None
        for waiver in self._recorded:
            if waiver.partition_key == key and result.name in waiver.checks:
                [reviewed] = self._ledger.get([waiver.attempt])
                if _same_data(reviewed, attempt) and self._same_result(reviewed.id, result):
                    return signed(waiver)
        return None

    def _same_result(self, attempt_id: str, result: Result) -> Result | None:
        [earlier] = self._ledger.with_results(self._ledger.get([attempt_id]))
        same = result.name, result.limit, plain(result.value)
        return next((old for old in earlier.results if (old.name, old.limit, old.value) == same), None)

    @cached_property
    def _recorded(self) -> list[Waiver]:
        return self._ledger.waivers(self._table.name)


def _same_data(reviewed: Attempt, attempt: Attempt) -> bool:
    if reviewed.digest and attempt.digest:
        same_source = reviewed.digest == attempt.digest
    else:  # Ledger format 0002 kept only the first part of a signature.
        same_source = reviewed.signature in (attempt.signature, (attempt.signature or "").partition(".")[0])
    return same_source and (reviewed.inputs, reviewed.fingerprint) == (attempt.inputs, attempt.fingerprint)


def signed(waiver: Waiver) -> str:
    return f"{waiver.reason} ({waiver.by}, {waiver.at:%Y-%m-%d %H:%M} UTC)"
