from functools import partial

import pytest

from dq_assets.audit import standalone


@pytest.fixture(params=["duckdb", "spark"])
def on_both_engines(request, monkeypatch):
    """Sets the engine of `check` and of the `shop`, and gives its name."""
    if "shop" in request.fixturenames:
        request.getfixturevalue("shop").write("dq.yaml", f"engine: {request.param}")
    monkeypatch.setattr(standalone, "check", partial(standalone.check, engine=request.param))
    return request.param
