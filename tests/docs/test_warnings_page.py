from pathlib import Path

from tests.docs.warnings_page import page


def test_the_table_of_warnings_is_current():
    committed = (Path(__file__).parents[2] / "docs" / "warnings.md").read_text(encoding="utf-8")
    assert committed == page(), "run `make warnings`"
