"""Runs a proposal on its history, as `dq run` would, and amends it until no day is red."""

import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dq_assets.checks.parsing import parse_checks, with_names
from dq_assets.config.project import ProjectFolder, Settings
from dq_assets.errors import DqError
from dq_assets.ledger.records import Attempt, Run
from dq_assets.onboarding.suggest import contracts
from dq_assets.onboarding.suggest.proposal import Proposal
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.runs.execute import run_table
from dq_assets.sql.types import Schema

_MOST_WAIVED = 31  # Days. A rule that breaks more often than this, or on a tenth of the days, is not the table's.
_MOST_RUNS = 4
_NAME = "trial.history"

Progress = Callable[[int], None]  # Gets how many days are about to be run.


def is_rare(count: int, days: int) -> bool:
    return count <= min(_MOST_WAIVED, max(1, days // 10))


def never_red(project: Project, proposal: Proposal, keys: Sequence[PartitionKey], on_progress: Progress) -> Proposal:
    """Tries the partitions in a project that is then thrown away. Raises if no amendment will do."""
    settings = Settings(timezone=project.timezone, storage_options=project.folder.settings.storage_options)
    for _ in range(_MOST_RUNS):
        with tempfile.TemporaryDirectory(prefix="dq-onboard-") as root:
            folder = ProjectFolder(Path(root), settings)
            attempts = _run(folder, proposal, keys, on_progress)
            schemas = [Schema(attempt.schema) for attempt in attempts if attempt.schema]
            blocking = {result.name for attempt in attempts for result in attempt.results if result.blocks}
            if "schema" in blocking and (looser := contracts.loosened(proposal, schemas)) != proposal:
                proposal = looser
                continue
            for _ in range(_MOST_RUNS):
                if (amended := _with_findings_allowed(proposal, attempts)) == proposal:
                    break
                # A day's columns are held to those of the two published days before it.
                red = [index for index, attempt in enumerate(attempts) if attempt.light == "red"]
                proposal, again = amended, sorted({at for index in red for at in range(len(keys))[index : index + 3]})
                retried = _run(folder, proposal, [keys[index] for index in again], on_progress)
                for index, attempt in zip(again, retried, strict=True):
                    attempts[index] = attempt
            break
    refuse_red(attempts)
    return proposal


def _run(folder: ProjectFolder, proposal: Proposal, keys: Sequence[PartitionKey], report: Progress) -> list[Attempt]:
    if not keys:
        return []
    # A reference only warns, and would need the other table.
    alone = replace(proposal, checks=[check for check in proposal.checks if check[0]["type"] != "reference"])
    file = folder.new_table_file(_NAME)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(alone.with_key("drift", None).text(), encoding="utf-8")
    trial = Project(folder)
    report(len(keys))
    with trial.engine() as engine, trial.database.lease() as lease:
        return run_table(trial, engine, trial.table(_NAME), keys, Run(), lease)


def refuse_red(attempts: Sequence[Attempt]) -> None:
    if red := next((attempt for attempt in attempts if attempt.light == "red"), None):
        reasons = " ".join(result.message for result in red.results if result.blocks) or red.message
        when = f" on {red.partition_key}" if red.partition_key else ""
        raise DqError(f"No file was written, as the table would be red{when}. {reasons}")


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
    for name, red in failed.items():
        if red and not (red[0].partition_key and is_rare(len(red), len(attempts))):
            broken.add(name)
    kept = [check for check, group in zip(proposal.checks, names, strict=True) if not broken & group]
    waivable = {"quarantined_share"}.union(*(group for group in names if not broken & group))
    by_days = defaultdict(list)
    for name in sorted(name for name in waivable if failed[name]):
        by_days[tuple(attempt.partition_key for attempt in failed[name])].append(name)
    for days, group in by_days.items():
        proposal = proposal.with_waiver(group, days, "It was so when the table was onboarded.")
    return replace(proposal, checks=kept).without_waivers_of(broken)


def _names(proposal: Proposal) -> list[set[str]]:
    """Those of the checks that each entry expands to."""
    parsed = [parse_checks([entry], Path(), "a suggestion") for entry, _ in proposal.checks]
    named = iter(with_names([check for checks in parsed for check in checks]))
    return [{next(named).name for _ in checks} for checks in parsed]
