import base64
from xml.etree import ElementTree

import pytest

from dq_assets.orchestration.charts import band_chart
from dq_assets_tests.shop import jan


@pytest.mark.parametrize("values", [[9], [5, None, float("nan"), float("inf"), 9], [0, 0, 9]])
@pytest.mark.parametrize("limits", [(None, None), (1, 8)])
def test_a_chart_is_well_formed_and_marks_the_breach(values, limits):
    band = dict(zip(["lower", "upper", "base_lower", "base_upper"], limits * 2, strict=True))
    rows = [
        {"day": jan(day), "value": value, "status": "breach" if value == 9 else "ok", **band}
        for day, value in enumerate(values, 1)
    ]
    markdown = band_chart("city=<b>&\0{x}", rows).value
    svg = ElementTree.fromstring(base64.b64decode(markdown.partition("data:image/svg+xml;base64,")[2].rstrip(")")))
    assert svg.find("{*}text").text == "city=<b>&{x}"
    assert (len(svg.findall("{*}circle")), len(svg.findall("{*}path"))) == (1, 2 * len(values) if limits[0] else 0)
