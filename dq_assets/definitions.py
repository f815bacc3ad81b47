"""What `workspace.yaml` loads: the project at `DQ_PROJECT`, else the demo in `./demo`."""

import os
from pathlib import Path

from dq_assets.demo.writing import write_demo
from dq_assets.orchestration.definitions import build_definitions

defs = build_definitions(os.environ.get("DQ_PROJECT") or write_demo(Path("demo")))
