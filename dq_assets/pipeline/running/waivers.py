"""Lets a failed check through if a waiver covers it: one declared ahead, or one given on this very data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dq_assets.ledger.records import Attempt, Waiver
from dq_assets.pipeline.catalog import Table
from dq_assets.pipeline.project import Project
from dq_assets.results import Result, plain


class Waivers:
    def __init__(self, project: Project, table: Table) -> None:
        self._project, self._table = project, table

    def applied(self, attempt: Attempt, results: Sequence[Result]) -> list[Result]:
        return [
            replace(each, waived=self._reason(attempt, each)) if each.blocks and each.status != "error" else each
            for each in results
        ]

    def _reason(self, attempt: Attempt, result: Result) -> str | None:
        for declared in self._table.file.waivers:
            if attempt.day and declared.covers(attempt.day, result.name):
                return f"{declared.reason} (declared ahead)"
        for waiver in (each for each in self._given if each.day == attempt.day and result.name in each.checks):
            [seen] = self._project.attempts.with_results(self._project.attempts.get([waiver.attempt]))
            same_source = seen.signature == attempt.signature or (seen.digest and seen.digest == attempt.digest)
            same_result = any((each.name, each.value) == (result.name, plain(result.value)) for each in seen.results)
            if same_source and same_result and (seen.inputs, seen.config) == (attempt.inputs, attempt.config):
                return signed(waiver)
        return None

    @cached_property
    def _given(self) -> list[Waiver]:
        return self._project.attempts.waivers(self._table.name)


def signed(waiver: Waiver) -> str:
    return f"{waiver.reason} ({waiver.by}, {waiver.at:%Y-%m-%d %H:%M} UTC)"
