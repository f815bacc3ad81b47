from functools import partial

import pytest

from dq_assets.pipeline.auditing import checking


@pytest.fixture(params=["duckdb", "spark"])
def on_both_engines(request, monkeypatch):
    if request.param == "spark":
        request.getfixturevalue("spark")
    monkeypatch.setattr(checking, "check", partial(checking.check, engine=request.param))
