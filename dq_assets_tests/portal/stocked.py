"""A project with something on every page, and text that would run if it were not kept as text."""

from dq_assets_tests.shop import DAILY, LOADED

EVIL = "<img src=x onerror=document.title='hacked'>"
ORDERS = f"""\
# The shop's export.
description: "{EVIL}"
owner: shop@example.com
{LOADED}sensitive: [email]
checks:
  - {{type: size,   threshold: 2}}  # Kept as typed.
  - {{name: "=known", type: containment, column: city, values: [a, NO], severity: warn}}
drift:
  dimensions: [city]
  monitors:
    # Ids are small.
    - {{monitor: mean, column: id, max: 50}}  # For now.
"""


def stock(shop):
    """Day 1 is green, 2 yellow, 3 red and 4 in drift."""
    shop.table("raw.orders", ORDERS)
    shop.table("mart.total", DAILY, "select count(*) as n from raw.orders")
    days = {1: ["1,a", "2,a"], 2: ["1,a", f"2,{EVIL}"], 3: ["1,a"], 4: ["100,a", "200,a"]}
    for day, rows in days.items():
        shop.land(day, "id,city,note,email", *(f"{row},sample-only,secret@example.com" for row in rows))
    shop.dq("run", "--to", "2026-01-04")
    return shop
