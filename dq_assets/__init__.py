"""Dagster assets that withhold bad data. Names load on first use, so importing the package costs nothing."""

from importlib import import_module
from typing import Any

_MODULES = {
    "DqError": "dq_assets.errors",
    "check": "dq_assets.audit.standalone",
    "detect_drift": "dq_assets.drift.replay",
    "gate": "dq_assets.operations.consumer_gate",
    "record_write": "dq_assets.operations.foreign_writes",
    "record_spark_writes": "dq_assets.operations.foreign_writes",
    "compare": "dq_assets.operations.compare",
    "guard": "dq_assets.orchestration.integration",
    "DqProject": "dq_assets.orchestration.integration",
    "build_definitions": "dq_assets.orchestration.definitions",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dq_assets' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
