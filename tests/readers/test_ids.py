import re

from hypothesis import given, settings
from hypothesis import strategies as st

from breakeven.readers.ids import make_id, prefixed

VALID = re.compile("[a-z0-9][a-z0-9._-]{0,127}")


def test_a_plain_key_is_its_own_id():
    assert make_id("AWS", "p5.48xlarge", "us-east-1", None) == "aws_p5.48xlarge_us-east-1"


def test_an_id_never_changes():
    assert make_id("Société", "H100 SXM") == "societe_h100-sxm--ddcaf8072c"


def test_keys_that_look_alike_have_distinct_ids():
    keys = [("a", "b"), ("a_b",), ("a-b",), ("a b",), ("a/b",), ("a", None, "b"), ("阿里云",), ("腾讯云",)]
    keys += [("x" * 200 + "1",), ("x" * 200 + "2",)]
    assert len({make_id(*key) for key in keys}) == len(keys)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(max_size=150), max_size=4))
def test_any_key_gives_a_valid_id(key):
    assert VALID.fullmatch(make_id(*key))
    assert VALID.fullmatch(prefixed("p" * 120, make_id(*key)))
