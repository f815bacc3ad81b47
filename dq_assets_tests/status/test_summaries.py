from dq_assets_tests.shop import DAILY, LOADED


def test_status_follows_every_change_though_it_keeps_what_it_read(shop):
    shop.table("raw.a", LOADED + "checks: [{type: size, threshold: 2}]")
    shop.table("mart.b", DAILY, "select count(*) as n from raw.a")
    shop.land(1, "id", "1", "2")
    shop.run("raw.a", 1), shop.run("mart.b", 1)
    first = shop.dq("status")
    assert (first.code, first.out.count("1 green")) == (0, 2)
    assert shop.dq("status") == first

    shop.land(1, "id", "1", "2", "3")
    shop.run("raw.a", 1)
    assert "1 stale" in shop.dq("status").out

    shop.table("raw.a", LOADED + "checks: [{type: size, threshold: 2}]\nfreshness: {due: '06:00'}")
    late = shop.dq("status")
    assert (late.code, "8 late" in late.out) == (1, True)

    shop.write(".dq/status.json", '{"raw.a": [')
    assert shop.dq("status") == late
