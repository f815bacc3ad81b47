import json

import pytest

from dq_assets_tests.onboarding import peer_cases
from dq_assets_tests.onboarding.importing import imported, light
from dq_assets_tests.onboarding.peer_cases import GX_CASES


def test_the_verdicts_are_those_that_great_expectations_gave(tmp_path):
    peer_cases.write_gx_suite(tmp_path)
    ours, left = peer_cases.imported_gx_verdicts(tmp_path)
    assert (peer_cases.differences(GX_CASES, ours), left) == ([], [])


def test_no_expectation_takes_an_argument_that_it_does_not_know(shop):
    rules = [{"type": case.test, "kwargs": {**json.loads(case.arguments), "unheard_of": 1}} for case in GX_CASES]
    left = imported(shop, {"name": "t", "expectations": rules})
    assert (set(left.values()), shop.project.table("raw.t").checks) == ({"Its `unheard_of` has no translation."}, ())


def test_what_depends_on_the_engine_or_the_run_is_listed(shop):
    kwargs = {
        "a": {"regex": r"\bx"},
        "b": {"regex": r"[\W]"},
        "c": {"regex": {"$PARAMETER": "x"}},
        "d": {"regex": "x", "row_condition": "a != 1"},
        "e": {"regex": "x", "row_condition": None, "result_format": "BASIC", "batch_id": "1"},
    }
    rules = [
        {"type": "expect_column_values_to_match_regex", "kwargs": {"column": name, **own}}
        for name, own in kwargs.items()
    ]
    assert [name[-1] for name in imported(shop, {"name": "t", "expectations": rules})] == ["a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("name", "kwargs", "good", "bad"),
    [
        ("column_values_to_be_in_set", {"value_set": ["😀"]}, {"a": ["😀"]}, {"a": ["x"]}),
        ("column_values_to_not_match_regex", {"regex": "^x$"}, {"a": ["x\n\n"]}, {"a": ["x\n"]}),
        ("column_values_to_match_regex", {"regex": r"^[$]\$\Z"}, {"a": ["$$"]}, {"a": ["$$\n"]}),
        ("column_to_exist", {}, {"a": [1]}, {"A": [1]}),
    ],
)
def test_text_and_names_are_matched_as_python_matches_them(shop, name, kwargs, good, bad):
    rule = {"type": f"expect_{name}", "kwargs": {"column": "a", **kwargs}}
    assert imported(shop, {"name": "t", "expectations": [rule]}) == {}
    assert (light(shop, **good), light(shop, **bad)) == ("green", "red")
