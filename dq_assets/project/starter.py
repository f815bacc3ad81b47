"""The files that a new project starts with."""

from pathlib import Path

from dq_assets.errors import DqError

_SETTINGS = """\
# Where days begin and end.
timezone: UTC
"""
_EXAMPLE = """\
# Files that start with `_` are not tables. Saved as tables/raw/orders.yaml, this would be the table raw.orders.
description: Orders as the shop exports them.
load: {path: "landing/orders/{date}.csv"}
partition: {column: order_date, start: 2026-01-01}
columns: {order_id: bigint, order_date: date, city: text, net: "decimal(12,2)"}
checks:
  - {type: size, threshold: 1}
  - {type: unique, columns: [order_id]}
  - {type: complete, columns: [city], severity: warn}
"""


def write_starter(folder: Path) -> Path:
    """Returns the example's path. No file is ever overwritten."""
    if (folder / "dq.yaml").exists():
        raise DqError("There is a project here already.", folder / "dq.yaml")
    example = folder / "tables" / "raw" / "_example.yaml"
    example.parent.mkdir(parents=True, exist_ok=True)
    for path, text in ((folder / "dq.yaml", _SETTINGS), (example, _EXAMPLE), (folder / ".gitignore", ".dq/\n")):
        if not path.exists():
            path.write_text(text, encoding="utf-8")
    return example
