import msgspec

from breakeven.codes import Code
from breakeven.values import Notice


def test_a_warning_has_the_severity_of_its_code():
    assert Notice(code=Code.RATE_LIMIT_EXCEEDED, detail="").severity == "decisive"
    assert Notice(code=Code.PLATEAU_FOUND, detail="").severity == "note"


def test_a_stored_warning_keeps_the_severity_that_it_was_given():
    stored = {"code": "rate_limit_exceeded", "severity": "note", "detail": ""}
    assert msgspec.convert(stored, Notice).severity == "note"


def test_a_warning_with_an_unlisted_code_is_never_folded():
    assert msgspec.convert({"code": "no_longer_given", "detail": ""}, Notice).severity == "decisive"


def test_every_code_has_a_meaning_of_its_own_in_a_sentence():
    assert len({code.meaning for code in Code}) == len(Code)
    assert [code for code in Code if not (code.meaning[0].isupper() and code.meaning.endswith("."))] == []
