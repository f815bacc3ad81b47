"""One module a tool, each with `run(path, checks)`, which says whether each check passed, by name.

A peer's module runs in that peer's environment, so what is shared here uses the standard library only.
"""


def columns_of(check: dict) -> list[str]:
    if check["type"] == "rule":
        # Every rule is `smaller <= larger`, which even a tool with no SQL can say.
        smaller, larger = check["condition"].split(" <= ")
        return [smaller, larger]
    return [check["column"]] if "column" in check else check.get("columns", [])


def needed_columns(checks: list[dict]) -> list[str]:
    return list(dict.fromkeys(column for check in checks for column in columns_of(check)))
