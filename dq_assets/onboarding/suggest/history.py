"""Runs a proposal on its history, as `dq run` would, and amends it until no day is red."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path

from dq_assets.checks.parsing import parse_checks, with_names
from dq_assets.config.folder import ProjectFolder, Settings
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Run
from dq_assets.onboarding.suggest import contracts
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.project.project import Project
from dq_assets.runs.execute import run_table
from dq_assets.sql.types import Schema

_MOST_WAIVED = 31  # Days. A rule that breaks more often than this, or on a tenth of the days, is not the table's.
_MOST_RUNS = 4
_NAME = "trial.history"

Progress = Callable[[int], None]  # Is told how many days are about to be run.


def is_rare(count: int, days: int) -> bool:
    return count <= min(_MOST_WAIVED, max(1, days // 10))


def never_red(project: Project, proposal: Proposal, days: Sequence[date | None], on_progress: Progress) -> Proposal:
    """Raises if no amendment will do."""
    for _ in range(_MOST_RUNS):
        with _trial(project, on_progress) as run:
            attempts = run(proposal, days)
            schemas = [Schema(attempt.schema) for attempt in attempts if attempt.schema]
            misfits = any(result.name == "schema" and result.blocks for own in attempts for result in own.results)
            if misfits and (looser := contracts.loosened(proposal, schemas)) != proposal:
                proposal = looser
                continue
            for _ in range(_MOST_RUNS):
                if (amended := _with_findings_allowed(proposal, attempts)) == proposal:
                    break
                # A day's columns are held to those of the two published days before it.
                red = {index + later for index, own in enumerate(attempts) if own.light == "red" for later in range(3)}
                proposal, again = amended, [index for index in sorted(red) if index < len(days)]
                for index, attempt in zip(again, run(proposal, [days[index] for index in again]), strict=True):
                    attempts[index] = attempt
            break
    refuse_red(attempts)
    return proposal


@contextmanager
def _trial(
    project: Project, on_progress: Progress
) -> Iterator[Callable[[Proposal, Sequence[date | None]], list[Attempt]]]:
    """Loads, checks and publishes days in a project of their own, which is then thrown away."""
    settings = Settings(timezone=project.timezone, storage_options=project.folder.settings.storage_options)

    def run(proposal: Proposal, days: Sequence[date | None]) -> list[Attempt]:
        if not days:
            return []
        # A reference only warns, and would need the other table.
        alone = replace(proposal, checks=[check for check in proposal.checks if check[0]["type"] != "reference"])
        file.write_text(alone.with_key("drift", None).text(), encoding="utf-8")
        trial = Project(folder)
        on_progress(len(days))
        with trial.engine() as engine, trial.database.lease() as lease:
            return run_table(trial, engine, trial.table(_NAME), days, Run(), lease)

    with tempfile.TemporaryDirectory(prefix="dq-onboard-") as root:
        folder = ProjectFolder(Path(root), settings)
        (file := folder.new_table_file(_NAME)).parent.mkdir(parents=True)
        yield run


def refuse_red(attempts: Sequence[Attempt]) -> None:
    for red in (attempt for attempt in attempts if attempt.light == "red"):
        reasons = " ".join(result.message for result in red.results if result.blocks) or red.message
        raise DqError(
            f"No file was written, as the table would be red{f' on {red.partition_key}' if red.partition_key else ''}. {reasons}"
        )


def _with_findings_allowed(proposal: Proposal, attempts: Sequence[Attempt]) -> Proposal:
    """A blocking check is waived on the few days that fail it. One that fails often, or cannot run, is left out."""
    failed, broken = defaultdict(list), set()
    for attempt in attempts:
        for result in attempt.results:
            if result.blocks and attempt.light == "red":
                failed[result.name].append(attempt)
            if result.status == "error":
                broken.add(result.name)
    if (quarantined := failed["quarantined_share"]) and not is_rare(len(quarantined), len(attempts)):
        worst = max(attempt.quarantined / (attempt.quarantined + (attempt.rows or 0)) for attempt in quarantined)
        note = "Days of the history have up to this share of rows with no date, or another day's."
        proposal = proposal.with_key("max_quarantined", math.ceil(worst * 100) / 100, note)
        del failed["quarantined_share"]
    names = _names(proposal)
    broken |= {
        name for name, red in failed.items() if red and not (red[0].partition_key and is_rare(len(red), len(attempts)))
    }
    kept = [check for check, own in zip(proposal.checks, names, strict=True) if not broken & own]
    waivable = {"quarantined_share"}.union(*(own for own in names if not broken & own))
    by_days = defaultdict(list)
    for name in sorted(name for name in waivable if failed[name]):
        by_days[tuple(attempt.partition_key for attempt in failed[name])].append(name)
    for days, own in by_days.items():
        proposal = proposal.with_waiver(own, days, "It was so when the table was onboarded.")
    return replace(proposal, checks=kept).without_waivers_of(broken)


def _names(proposal: Proposal) -> list[set[str]]:
    """Those of the checks that each entry stands for."""
    placed = [parse_checks([entry], Path(), "a suggestion") for entry, _ in proposal.checks]
    named = iter(with_names([check for own in placed for check in own]))
    return [{next(named).name for _ in own} for own in placed]
