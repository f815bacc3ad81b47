"""The names of a table's drift asset and statistics, and the fingerprints of its `drift:` settings."""

from dataclasses import dataclass

from dq_assets.hashing import short_hash
from dq_assets.ledger.records import DriftDay
from dq_assets.project.table import Table

STATISTICS = "__statistics"  # After a table's name, it names the table of its series.
DRIFT = "__drift"  # And this, the asset that fills it.

_OF_LIMITS = {"holidays", "sensitivity", "detector", "prophet"}
_MARKED = "marked:"  # Begins the `values` of a table that hides columns.


@dataclass(frozen=True)
class DriftFingerprint:
    """Each changes with the settings that could change the values, or the limits."""

    values: str
    limits: str

    @classmethod
    def of(cls, table: Table) -> DriftFingerprint:
        drift = table.file.drift
        assert drift
        # Fixed limits on a monitor that its column has anyway measure nothing new.
        automatic = drift.automatic and not drift.include and not drift.exclude
        monitors = [
            monitor.model_dump(exclude={"min", "max"})
            for monitor in drift.monitors
            if monitor.name or monitor.to or not automatic or (monitor.min is None and monitor.max is None)
        ]
        measured = drift.model_dump(exclude={*_OF_LIMITS, "delay", "monitors"})
        limits = short_hash(drift.model_dump(exclude={"delay"}))
        if not (marks := table.sensitive).hides_any:
            return cls(short_hash(measured, monitors, []), limits)
        hidden = sorted(marks.hidden) + sorted(marks.holders)
        return cls(_MARKED + short_hash(measured, monitors, hidden, marks.others), limits)

    def has_values_of(self, day: DriftDay) -> bool:
        """Whether the day's values still hold. A table's first marks only take series away, which erasing does."""
        same_settings = day.limits_config == self.limits and not day.values_config.startswith(_MARKED)
        return same_settings or day.values_config == self.values
