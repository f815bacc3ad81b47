"""What a waiver or a rollback has yet to build. It is written down first, so that it survives a restart."""

from collections.abc import Iterator
from contextlib import contextmanager

from dq_assets.errors import DqError
from dq_assets.ledger.claims import Claim
from dq_assets.partitions import PartitionKey
from dq_assets.project.project import Project
from dq_assets.project.selection import Selection
from dq_assets.project.table import Table, downstream


@contextmanager
def to_resume(project: Project, table: Table, key: PartitionKey) -> Iterator[Selection]:
    """Change the partition inside. Running the selection, there or later, builds what waited for it."""
    with project.database.lease() as lease:
        project.claims.add(
            claim := Claim(downstream(project.tables, [table.name]), lease, resumes=True, partition_key=key)
        )
        try:
            yield _selection(project, claim)
        except DqError:
            project.claims.remove(claim)
            raise


def unfinished(project: Project) -> list[Selection]:
    """Those that no process is working on."""
    claims = (claim for claim in project.claims.all() if claim.resumes and claim.tables[0] in project.tables)
    return [_selection(project, claim) for claim in claims if not project.database.is_held(claim.lease)]


def _selection(project: Project, claim: Claim) -> Selection:
    tables = [project.tables[name] for name in downstream(project.tables, claim.tables[:1])]
    return Selection(tables, claim.partition_key, claim.partition_key, resumes=claim)
