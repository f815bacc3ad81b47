"""Each workload's checks, as the entries of a `checks:` list."""

PLATFORMS = ["android", "ios", "web"]
STATUSES = ["delivered", "shipped", "placed", "returned", "cancelled"]
CURRENCIES = ["USD", "EUR", "GBP", "JPY"]
GRADES = ["new", "low", "medium", "high", "closed"]
WIDE_COLUMNS = [f"{kind}_{number}" for number in range(50) for kind in ("count", "price", "score", "grade")]


def on(column: str, kind: str, **options: object) -> dict:
    return {"name": f"{column}_{kind}", "type": kind, "column": column, **options}


def orders_checks(rows: int) -> list[dict]:
    required = ["order_id", "customer_id", "email", "city", "status", "amount", "ordered_at"]
    return [
        {"name": "size", "type": "size", "threshold": max(1, rows // 2)},
        *(on(column, "complete") for column in required),
        on("quantity", "between", min=1, max=100),
        on("amount", "between", min=0, max=100_000),
        on("rating", "between", min=1, max=5),
        on("platform", "containment", values=PLATFORMS),
        on("status", "containment", values=STATUSES),
        on("currency", "containment", values=CURRENCIES),
        {"name": "discount_rule", "type": "rule", "condition": "discount <= amount"},
        {"name": "shipping_rule", "type": "rule", "condition": "ordered_at <= shipped_at"},
        on("email", "pattern", regex=r"^[A-Za-z0-9._%+-]+@[A-Za-z0-9.-]+\.[A-Za-z]{2,}$"),
        on("order_id", "unique"),
    ]


def wide_checks() -> list[dict]:
    checks = []
    for column in WIDE_COLUMNS:
        checks.append(on(column, "complete"))
        if column.startswith("grade"):
            checks.append(on(column, "containment", values=GRADES))
        else:
            checks.append(on(column, "between", min=0, max=100_000))
    return checks


def flights_checks() -> list[dict]:
    """The real data fails some of these."""
    key = ["year", "month", "day", "carrier", "flight", "origin"]
    return [
        {"name": "size", "type": "size", "threshold": 300_000},
        *(on(column, "complete") for column in ["carrier", "origin", "dest", "distance", "tailnum", "dep_time"]),
        on("distance", "between", min=1, max=5000),
        on("air_time", "between", min=10, max=720),
        on("dep_delay", "between", min=-60, max=600),
        on("origin", "containment", values=["EWR", "JFK", "LGA"]),
        {"name": "speed_rule", "type": "rule", "condition": "air_time <= distance"},
        {"name": "same_day_rule", "type": "rule", "condition": "dep_time <= arr_time"},
        on("dest", "pattern", regex="^[A-Z]{3}$"),
        on("tailnum", "pattern", regex="^N[0-9A-Z]+$"),
        {"name": "flight_unique", "type": "unique", "columns": key},
    ]
