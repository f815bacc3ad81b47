"""What the ledger holds of drift, as plain data."""

import json
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal

from dq_assets.results import plain

Feedback = Literal["real", "expected", "false-alarm"]


@dataclass
class BreachInterval:
    """One series' run of days outside its limits."""

    series: tuple[Any, ...]
    first: date
    last: date
    value: float  # On the last of those days.
    expected: float
    # The limits are held still while it lasts: expected, lower and upper for each weekday, from Monday.
    held: list[list[float]]
    ended: date | None = None  # The day on which it was back.
    lasting: bool = False  # It was still open when someone said that it was expected.


@dataclass
class Incident:
    id: int  # In a project, the ledger gives it another when it is first saved.
    first: date
    series: tuple[Any, ...]  # The one that explains it best.
    sentence: str
    spells: list[BreachInterval] = field(default_factory=list)
    table: str = ""
    found_at: datetime | None = None
    closed_at: datetime | None = None
    withdrawn: bool = False  # Its days were judged again, on mended data or other limits, and it was gone.
    feedback: Feedback | None = None
    feedback_by: str | None = None

    @property
    def last(self) -> date:
        return max((each.last for each in self.spells), default=self.first)

    @property
    def accepted(self) -> bool:
        return self.feedback in ("expected", "false-alarm")

    @property
    def open(self) -> bool:
        return not self.withdrawn and not self.accepted and any(each.ended is None for each in self.spells)

    @property
    def status(self) -> str:
        return "withdrawn" if self.withdrawn else "open" if self.open else "closed"

    @property
    def columns(self) -> list[str]:
        named = (each[0] for each in (self.series, *(spell.series for spell in self.spells)))
        return list(dict.fromkeys(filter(None, named)))

    def to_dict(self) -> dict[str, Any]:
        column, monitor, segment, _ = self.series
        found: dict[str, Any] = plain(
            {
                "id": self.id,
                **({"table": self.table, "feedback": self.feedback, "found_at": self.found_at} if self.table else {}),
                "first_date": self.first,
                "last_date": self.last,
                "status": self.status,
                "column": column,
                "columns": self.columns,
                "monitor": monitor,
                "segment": json.loads(segment),
                "sentence": self.sentence,
            }
        )
        return found

    def covers(self, day: date) -> bool:
        return not self.withdrawn and any(each.first <= day <= each.last for each in self.spells)


@dataclass(frozen=True)
class DriftDay:
    """A day of the statistics table: what it was made from, and its verdict."""

    day: date
    attempt: str  # The published version that was measured.
    values_config: str
    limits_config: str  # Empty for a day that only serves as history.
    series: int = 0
    judged: int = 0
    muted: int = 0
    breaches: int = 0
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        return "drift" if self.breaches else "steady" if self.judged else "learning"


@dataclass(frozen=True)
class Recompute:
    """Days that wait to be judged again."""

    id: int
    table: str
    first: date
    last: date
