import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from dq_assets_tests.shop import Shop

# Each example runs real engines, so shrinking one would take minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in ("DAGSTER_HOME", "DQ_PROJECT", "DQ_ENV"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything, so a skip there means that something is not being tested."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("outside_data"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
