import polars as pl

import dq_assets


def run(columns, /, **check):
    """One check on one column `x`, or on a dict of columns."""
    frame = pl.DataFrame(columns if isinstance(columns, dict) else {"x": columns}, strict=False)
    on_x = (
        {}
        if isinstance(columns, dict) or check["type"] in ("size", "rule", "sql", "python", "pandera")
        else {"column": "x"}
    )
    [result] = dq_assets.check(frame, [{**on_x, **check}]).checks
    return result


def outcome(columns, /, **check):
    result = run(columns, **check)
    return result.status, result.value
