"""`--json`, apart from the rest of the output so that it need not import Rich."""

import json
from typing import Any

from dq_assets.results import plain


def print_json(value: Any) -> None:
    print(json.dumps(plain(value), indent=2))
