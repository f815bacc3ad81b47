"""The ledger on PostgreSQL and on MySQL."""

import json
import subprocess
import sys
from pathlib import Path

from alembic import command
from alembic.config import Config

from dq_assets.alerts.outbox import deliver
from dq_assets.portal.context import Portal
from dq_assets.portal.pages import page_at
from dq_assets.sql.connecting import address_of, engine_at
from dq_assets_tests.portal.stocked import stock
from dq_assets_tests.servers import execute
from dq_assets_tests.shop import LOADED


def test_everything_that_is_kept_in_it(shop, database, hooks):
    shop.write("dq.yaml", f"ledger: {database}\n{hooks.settings}")
    stock(shop)
    panels = json.loads((Path(__file__).parents[2] / "docs/grafana.json").read_text())["panels"]
    found = [execute(database, each["targets"][0]["rawSql"]) for each in panels]
    assert (found[:4], all(found)) == ([[(1,)], [(1,)], [(1,)], [(9,)]], True)
    assert shop.dq("waive", "raw.orders", "--partition", "2026-01-03", "--reason", "Ferie 🎄").code == 0
    assert (shop.dq("feedback", 1, "expected").code, shop.dq("recompute", "raw.orders").code) == (0, 0)
    shop.land(1, "id,city,note,email", "1,a\0,x,y", "2,a,x,y")
    assert shop.dq("run", "--partition", "2026-01-01").code == 0
    assert shop.dq("rollback", "raw.orders", "--partition", "2026-01-01").code == 0
    assert execute(
        database, "select status, count(*) from loads where table_name = 'raw.orders' group by status order by 1"
    ) == [("FAILURE", 1), ("OK", 6)]
    assert any("Ferie 🎄" in each["message"] for each in hooks.received)
    assert page_at(Portal(shop.root, patience=60), "kpis").values["cards"][1][1].value == 0.75
    assert not (shop.root / ".dq/ledger.db").exists()


RUN = """
import sys
from pathlib import Path
from dq_assets.alerts.outbox import deliver
from dq_assets_tests.shop import Shop

shop = Shop.__new__(Shop)
shop.root = Path(sys.argv[1])
for _ in range(2):
    shop.run("raw.orders", 1, 2, 3, 4)
    deliver(shop.project)
"""


def test_machines_that_share_a_ledger_and_a_lake_publish_and_alert_once(tmp_path, database, hooks):
    from dq_assets_tests.shop import Shop

    shops = [Shop(tmp_path / name, f"ledger: {database}\nlake: {tmp_path}/lake\n{hooks.settings}") for name in "abc"]
    for shop in shops:
        shop.table("raw.orders", LOADED + "checks: [{type: size, threshold: 2}]")
        for day in (1, 2, 3, 4):
            shop.land(day, "id", "1", *["2"] * (day != 3))
    processes = [
        subprocess.Popen([sys.executable, "-c", RUN, each.root], cwd=Path(__file__).parents[2]) for each in shops
    ]
    assert [each.wait() for each in processes] == [0, 0, 0]
    assert (shops[0].rows("select count(*) from raw.orders"), deliver(shops[0].project)) == ([(6,)], [])
    assert hooks.titles() == ["raw.orders is red and was withheld on 2026-01-03: size"]
    assert execute(database, "select count(*) from attempts where outcome not in ('published', 'withheld')") == [(0,)]


def test_format_0002_is_migrated_under_peoples_own_views(shop, database):
    settings = Config()
    settings.set_main_option("script_location", "dq_assets.ledger:migrations")
    with engine_at(address_of(database, "ledger")).begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0002")
    execute(database, "create view mine as select table_name, light from lights")
    shop.write("dq.yaml", f"ledger: {database}")
    shop.dq("status")
    execute(database, "update alembic_version set version_num = '0002'")  # As if it had crashed at its very end.
    shop.table("raw.orders", LOADED)
    shop.land(1, "id", "1")
    shop.run("raw.orders", 1)
    assert execute(database, "select * from mine") == [("raw.orders", "green")]


def test_a_ledger_that_is_down_is_named_without_its_password(shop):
    from dq_assets_tests.inbox import free_port

    shop.write("dq.yaml", f"ledger: postgresql://dq:hunter22@127.0.0.1:{free_port()}/dq")
    ended = shop.dq("status")
    assert (ended.code, "The ledger at postgresql+psycopg://dq:***@" in ended.err, "hunter22" in ended.err) == (
        2,
        True,
        False,
    )
