import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dq_assets.errors import DqError, needs
from dq_assets_tests.shop import dq

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    shutil.copytree(ROOT / "dq_assets", tmp_path / "dq_assets", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    files = {each.relative_to(tmp_path).as_posix() for each in (tmp_path / "dq_assets").rglob("*") if each.is_file()}
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "."],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    assert files - set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()) == set()


def test_importing_it_loads_nothing_else():
    code = "import sys; before = set(sys.modules); import dq_assets; print(*{m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["dq_assets"]


def test_a_missing_extra_gives_the_command_that_installs_it():
    with pytest.raises(DqError, match=r"Run `pip install dagster-pyspark 'pyspark"):
        needs("no_such_module", "spark")


def test_spark_without_its_extra(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    data, checks = shop.write("a.csv", "id\n1\n"), shop.write("c.yaml", "checks: [{type: size}]")
    assert "needs the extra `spark`" in dq("check", data, "--checks", checks, "--engine", "spark").err
