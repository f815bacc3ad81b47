"""Each peer in an environment of its own, made on first use."""

import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.harness import WORK

_EXCEL = ["fastexcel==0.22.0", "pyarrow==27.0.0"]
PEERS = {
    "soda": ["soda-core==4.28.0", "soda-duckdb==4.28.0", "duckdb==2.0.1", *_EXCEL],
    # Its `duckdb` extra pins 1.2.0. It gets the engine that the others have.
    "cuallee": ["cuallee==0.15.4", "duckdb==2.0.1", "pandas==3.1.2", *_EXCEL],
    "pandera": ["pandera[polars]==0.37.1", "polars==2.2.0", _EXCEL[0]],
    # It imports importlib-resources without declaring it.
    "pointblank": ["pointblank==1.1.1", "polars==2.2.0", "importlib-resources==7.1.0", _EXCEL[0]],
    "gx": ["great-expectations==1.25.0", "pandas==3.1.2", "pyarrow==27.0.0", "python-calamine==0.12.0"],
}
ENVIRONMENTS = {
    **PEERS,
    "dbt": ["dbt-core==1.11.17", "dbt-duckdb==1.12.0", "duckdb==2.0.1"],
    # The peers on Spark share one, since pyspark is large.
    "spark_peers": [
        "pyspark[sql]==4.3.0",
        "great-expectations==1.25.0",
        "cuallee==0.15.4",
        "pandera[pyspark]==0.37.1",
        "pandas==2.3.3",  # pandera imports pyspark.pandas, which fails on pandas 3.1.
    ],
}
NO_TELEMETRY = {"SODA_CORE_TELEMETRY_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}


def python_of(tool: str) -> Path:
    if tool not in ENVIRONMENTS:
        return Path(sys.executable)
    folder = WORK / "environments" / tool
    python, installed, pins = folder / "bin" / "python", folder / "installed.txt", " ".join(ENVIRONMENTS[tool])
    if not installed.exists() or installed.read_text() != pins:
        print(f"Installing {pins}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *ENVIRONMENTS[tool]]
        subprocess.run(install, check=True, stdout=sys.stderr)
        installed.write_text(pins)
    return python
