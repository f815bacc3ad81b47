"""The files that a new project starts with."""

from pathlib import Path

from dq_assets.config.yaml_writer import flow
from dq_assets.errors import DqError

_SETTINGS = """\
# Where days begin and end.
timezone: UTC
# Apprise URLs: urgent for red and late, routine for yellow and drift.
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


def write_starter(folder: Path, alerts: str | None = None) -> Path:
    """Returns the example's path. No file is ever overwritten."""
    if (folder / "dq.yaml").exists():
        raise DqError("There is a project here already.", folder / "dq.yaml")
    example = folder / "tables" / "raw" / "_example.yaml"
    example.parent.mkdir(parents=True, exist_ok=True)
    routes = "" if alerts else "# "
    settings = f"{_SETTINGS}{routes}alerts: {flow(dict.fromkeys(('urgent', 'routine'), (alerts or '${ALERT_URL}',)))}\n"
    for path, text in ((folder / "dq.yaml", settings), (example, _EXAMPLE), (folder / ".gitignore", ".dq/\n")):
        if not path.exists():
            path.write_text(text, encoding="utf-8")
    return example
