import os
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, settings

from dq_assets_tests.inbox import Hooks, Mail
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
pytest_plugins = ["dq_assets_tests.servers"]

# Tests run side by side on a few rows, where spare threads only spin and the JVM's optimiser never pays.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


def pytest_collection_modifyitems(items):
    """Spark's tests come first, so that one worker takes them all and only one JVM warms up."""
    items.sort(key=lambda item: "spark" not in item.fixturenames and "[spark" not in item.name)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch):
    for name in ("DAGSTER_HOME", "DQ_PROJECT", "DQ_ENV"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _runs_on_its_engine(request):
    """A case whose engine is Spark must start a job there."""
    given = getattr(request.node, "callspec", SimpleNamespace(params={})).params
    if "spark" not in (given.get("engine"), given.get("on_both_engines")):
        yield
        return
    from dq_assets_tests.servers import jobs_of  # Only once pytest has loaded it as a plugin.

    with jobs_of(request.getfixturevalue("spark")) as jobs:
        yield
    assert jobs, "This case started no Spark job, so it says nothing of Spark."


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path / "shop")


@pytest.fixture
def hooks():
    found = Hooks()
    yield found
    found.server.shutdown()
    found.server.server_close()


@pytest.fixture
def mail():
    found = Mail()
    yield found
    found.stop()


@pytest.fixture
def clock(monkeypatch):
    """`clock("2026-01-02 06:00")` sets the product's time, in UTC. It runs on from there."""

    def set_(text):
        offset = datetime.fromisoformat(text).replace(tzinfo=UTC) - datetime.now(UTC)
        monkeypatch.setattr("dq_assets.clock.datetime", SimpleNamespace(now=lambda zone: datetime.now(zone) + offset))

    return set_


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI installs everything, so a skip there means that something is not being tested."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("outside_data"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
