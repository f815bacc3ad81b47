"""A project of many tables with a long history, for timing what reads it.

One table of each kind is really run. The others get copies of it in the ledger and the lake, and share its source.
"""

import re
import shutil
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from benchmarks.harness import WORK
from dq_assets.engines.registry import open_engine
from dq_assets.ledger.records import Attempt, PartitionRecord, Run, new_id
from dq_assets.partitions import PartitionRef
from dq_assets.project.project import Project
from dq_assets.project.table import Table
from dq_assets.runs.execute import run_table
from dq_assets.stores.delta.integrity import signature_of

LOADED = """\
description: Orders from shop {n}.
owner: team-{team}@example.com
load: {{path: "in/{{date}}.csv"}}
partition: {{column: day, start: {start}}}
freshness: {{due: "23:59"}}
checks:
  - {{type: size, threshold: 2}}
  - {{type: unique, column: id}}
  - {{type: complete, column: city, severity: warn}}
"""
BUILT = "sql: t{n}.sql\npartition: {{column: day, start: {start}}}\nchecks: [{{type: non_negative, column: n}}]\n"


def large_project(tables: int, days: int) -> Path:
    """Half of the tables are loaded, and each of the others is built from one of those."""
    root, start = WORK / f"project_{tables}_{days}_{date.today()}", date.today() - timedelta(days)
    if (root / "done").exists():
        return root
    shutil.rmtree(root, ignore_errors=True)
    files = {"dq.yaml": "sensors: {settle: 0s}"}
    for n in range(tables // 2):
        files[f"tables/raw{n % 10}/t{n}.yaml"] = LOADED.format(n=n, team=n % 7, start=start)
        files[f"tables/mart{n % 10}/t{n}.yaml"] = BUILT.format(n=n, start=start)
        files[f"tables/mart{n % 10}/t{n}.sql"] = f"select city, count(*) as n from raw{n % 10}.t{n} group by 1"
    for day in range(days):
        files[f"in/{start + timedelta(day)}.csv"] = f"id,city\n1,a\n2,{'' if day % 9 == 0 else 'b'}\n"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    project = Project(root)
    with open_engine() as engine, project.database.lease() as lease:
        ran = [
            run_table(project, engine, table, table.scheme.keys(), Run(), lease)
            for table in map(project.table, ("raw0.t0", "mart0.t0"))
        ]
    project.attempts.mark_reported([each for attempts in ran for each in attempts])
    for n in range(1, tables // 2):
        raw, mart = project.table(f"raw{n % 10}.t{n}"), project.table(f"mart{n % 10}.t{n}")
        loads = _copied(project, ran[0], raw)
        builds = [
            replace(each, inputs={PartitionRef(raw.name, each.partition_key): load.id})
            for each, load in zip(_copied(project, ran[1], mart), loads, strict=True)
        ]
        project.attempts.start([*loads, *builds], reported=True)
        project.attempts.save([*loads, *builds], [PartitionRecord(each, each) for each in (*loads, *builds)])
    (root / "done").touch()
    return root


def _copied(project: Project, attempts: list[Attempt], table: Table) -> list[Attempt]:
    """The attempts as this table's, with links to their files under the new ids."""
    ids = {each.id: new_id() for each in attempts}
    source, target = project.lake.folder(attempts[0].table), project.lake.folder(table.name)

    def renamed(text: str) -> str:
        return re.sub(r"[0-9a-f]{21}", lambda found: ids.get(found[0], found[0]), text)

    for file in (each for each in source.rglob("*") if each.suffix in (".json", ".parquet")):
        copy = target / renamed(str(file.relative_to(source)))
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".json":
            copy.write_text(renamed(file.read_text()))
        elif file.parent.name != "_delta_log":  # A checkpoint would name the old files.
            copy.hardlink_to(file)
    files = project.lake.snapshot(table.name).files
    return [
        replace(
            each,
            id=ids[each.id],
            table=table.name,
            fingerprint=table.fingerprint,
            lake_signature=signature_of(
                target, {file.removeprefix(f"{target}/"): file for file in files[each.partition_key]}
            ),
        )
        for each in attempts
    ]
