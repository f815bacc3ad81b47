"""An audit's results: one for each check, and the light that they add up to."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, time
from decimal import Decimal
from typing import Any, Literal

from dq_assets.redaction import redact, redact_in, redact_query

Severity = Literal["block", "warn", "quarantine"]
Status = Literal["pass", "fail", "no_data", "error"]
FAILED_CHECKS = "dq_failed_checks"  # The column in which a bad row has the names of the checks that it failed.
Light = Literal["green", "yellow", "red"]


@dataclass(frozen=True)
class Result:
    name: str
    type: str
    severity: Severity
    status: Status
    failed: bool  # False for a pass, and for a `no_data` that `allow_empty` excuses.
    message: str
    value: Any = None
    limit: str = ""
    failed_rows: int | None = None
    columns: tuple[str, ...] = ()
    samples: tuple[Mapping[str, Any], ...] = ()
    query: str | None = None
    waived: str | None = None  # The reason for which it was let through.

    def __post_init__(self) -> None:
        # Every store and output takes a check's words from here, so no `${…}` value gets past.
        for name in ("message", "value", "limit", "samples", "waived"):
            object.__setattr__(self, name, redact_in(getattr(self, name)))
        object.__setattr__(self, "query", self.query and redact_query(self.query))

    @property
    def blocks(self) -> bool:
        return self.failed and self.severity == "block" and self.waived is None

    def to_dict(self) -> dict[str, Any]:
        return dict(plain(asdict(self)))


def light_of(results: Iterable[Result]) -> Light:
    failed = [result for result in results if result.failed]
    if any(result.blocks for result in failed):
        return "red"
    return "yellow" if failed else "green"


def left_out_sentence(left_out: Sequence[str]) -> str:
    return redact(f"Left out: {'; '.join(left_out)}.") if left_out else ""


def plain(value: Any) -> Any:
    """The value in types that strict JSON can hold. A decimal that a float would round is text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return float(value) if math.isfinite(value) else str(value)
        case Decimal():
            if value.as_tuple().exponent == 0:
                return int(value)
            return float(value) if Decimal(repr(float(value))) == value else format(value, "f")
        case bytes():
            return f"\\x{value.hex()}"
        case date() | time():
            return value.isoformat()
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return str(value)
