"""What is settled before any engine reads a row."""

import pytest

from dq_assets.errors import DqError
from dq_assets_tests.checks.running import outcome, run


@pytest.mark.parametrize(
    "regex", ["(?=a)", "(?<!a)b", r"(a)\1", "[[:alpha:]]", "a*+", "(?P<n>a)", r"a\Z", "[a&&b]", "a{,3}", "(a"]
)
def test_a_regex_that_engines_read_differently_is_refused(regex):
    with pytest.raises(DqError, match="`regex`"):
        run(["a"], type="pattern", regex=regex)


def test_an_aggregate_cannot_quarantine():
    with pytest.raises(DqError, match="Only a share check"):
        run([1], type="mean", min=0, severity="quarantine")


def test_a_schema_is_compared_with_the_columns():
    assert outcome({"a": [1], "b": ["x"]}, type="schema", columns={"a": "int", "b": "text"}) == ("pass", 0)
    assert outcome({"a": [1], "b": ["x"]}, type="schema", columns={"a": "date", "c": "text"}) == ("fail", 3)
