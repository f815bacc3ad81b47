"""Data versions and code versions, from which Dagster works out what is stale."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import dagster as dg

from dq_assets.ledger.records import Attempt
from dq_assets.orchestration import compat
from dq_assets.orchestration.keys import parents_of
from dq_assets.project.project import Project
from dq_assets.project.table import Table

CLOSED = "closed"  # The data version of a closed partition, so that closing it again makes nothing stale.


@dataclass(frozen=True)
class Provenance:
    data_version: str  # The attempt that published the rows.
    code_version: str
    parents: Collection[dg.AssetKey]
    outdated_parents: Collection[dg.AssetKey] = ()  # Those that were published again after they were read.


def provenance_of(project: Project, table: Table) -> Callable[[Attempt], Provenance]:
    """Returns a function, so that the inputs' versions are read once for a whole range."""
    parents, published_ids = [parent for parent, _ in parents_of(project, table)], cache(project.attempts.published_ids)

    def of_attempt(attempt: Attempt) -> Provenance:
        # A rollback has the code of the version that it restores, and accepts the inputs as they were then.
        [built] = project.attempts.get([attempt.restores]) if attempt.restores else [attempt]
        read = attempt.inputs if attempt.accepted is None else attempt.accepted
        changed = {
            ref.table for ref, version in read.items() if published_ids(ref.table).get(ref.key, version) != version
        }
        outdated = [dg.AssetKey(project.tables[name].asset_key) for name in changed if name in table.inputs]
        return Provenance(
            CLOSED if attempt.outcome == "closed" else attempt.id, built.fingerprint.rows, parents, outdated
        )

    return of_attempt


def tags_of(instance: dg.DagsterInstance, asset: dg.AssetKey, series: Sequence[Provenance]) -> Iterator[dict[str, str]]:
    """The tags of the asset's next materializations. Emit each before taking the next, since it may be its parent."""

    def latest(parent: dg.AssetKey) -> dg.EventLogRecord | None:
        return next(iter(instance.fetch_materializations(parent, limit=1).records), None)

    cached = cache(latest)
    for provenance in series:
        records = {parent: latest(parent) if parent == asset else cached(parent) for parent in provenance.parents}
        tags = compat.version_tags(provenance.data_version, provenance.code_version, records)
        for parent in provenance.outdated_parents:
            tags |= compat.outdated_tags(parent)
        yield tags
