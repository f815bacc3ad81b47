"""Input past a stated limit is refused by name, in a process that has little time and memory."""

import resource
import subprocess
import sys

import pytest

from dq_assets_tests.shop import LOADED

LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{at + 1}: &a{at + 1} [{f'*a{at}, ' * 9}]\n" for at in range(12))
SEGMENTS = "load: {path: in}\ndrift: {dimensions: [c0], max_segments: 5000}"


def capped(shop, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))

    command = [sys.executable, "-m", "dq_assets.cli", *arguments]
    ended = subprocess.run(command, cwd=shop.root, capture_output=True, text=True, preexec_fn=cap)
    assert (ended.returncode, "Traceback" in ended.stderr) == (2, False), ended.stderr[-2000:]
    return " ".join((ended.stdout + ended.stderr).split())


def csv(columns, rows):
    lines = [",".join(f"c{at}" for at in range(columns)), *(",".join([str(row)] * columns) for row in range(rows))]
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "limit"),
    [("#" * 3_000_000, "2,000,000 bytes"), ("a: " + "[" * 100_000, "30 deep"), (LAUGHS, "200,000 values")],
    ids=["size", "nesting", "aliases"],
)
def test_yaml(shop, text, limit):
    shop.table("raw.a", text)
    assert limit in capped(shop, "validate")


def test_columns(shop):
    shop.write("wide.csv", csv(6000, 2))
    shop.write("checks.yaml", "checks: [{type: size}]")
    assert "5,000 columns" in capped(shop, "check", "wide.csv", "--checks", "checks.yaml")


def test_series(shop):
    shop.table("raw.a", SEGMENTS)
    shop.write("in/a.csv", csv(12, 5000))
    assert "limit of 500,000" in capped(shop, "run")


@pytest.mark.parametrize(
    "name", ["../../outside", "raw.../../outside", "/tmp/outside.a", "raw.a/../../b", "_staging.a"]
)
def test_a_name_or_a_day_cannot_reach_outside_the_lake(shop, name):
    shop.table("raw.a", LOADED)
    data = shop.land(1, "id", "1")
    before = set(shop.root.parent.rglob("*"))
    for arguments in (
        ["run", name],
        ["onboard", data, "--name", name],
        ["run", "raw.a", "--partition", name],
        ["rollback", "raw.a", "--partition", name],
    ):
        assert shop.dq(*arguments).code == 2, arguments
    assert [each for each in set(shop.root.parent.rglob("*")) - before if ".dq" not in each.parts] == []
