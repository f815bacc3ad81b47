"""Dagster assets that withhold bad data. Names load on first use, so importing the package costs nothing."""

from importlib import import_module
from typing import Any

_HOMES = {
    "DqError": "dq_assets.errors",
    "check": "dq_assets.pipeline.auditing.checking",
    "detect_drift": "dq_assets.pipeline.following.replay",
    "gate": "dq_assets.pipeline.consumers",
    "record_write": "dq_assets.pipeline.other_writes",
    "record_spark_writes": "dq_assets.pipeline.other_writes",
    "compare": "dq_assets.pipeline.following.comparing",
    "guard": "dq_assets.orchestration.adopting",
    "DqProject": "dq_assets.orchestration.adopting",
    "build_definitions": "dq_assets.orchestration.definitions",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dq_assets' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
