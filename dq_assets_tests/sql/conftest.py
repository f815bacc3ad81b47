import pytest

from dq_assets.engines.registry import open_engine


@pytest.fixture(params=["duckdb", "spark"])
def engine(request):
    if request.param == "spark":
        request.getfixturevalue("spark")
    with open_engine() as local:
        yield local.named(request.param)
