import csv

from breakeven.catalog.report_formats import FORMATS
from breakeven.values import Value


class Row(Value, frozen=True):
    name: str
    amount: float | None


def test_a_csv_cell_that_another_delimiter_would_split_is_quoted():
    names = ["a;=1+1", "b\t=2", 'say "c", twice', "two\nlines", "plain"]
    lines = [line.decode() for line in FORMATS["csv"].encode(Row(name, None) for name in names)]
    assert list(csv.reader(lines)) == [[name, ""] for name in names]
    assert [len(cells) for cells in csv.reader(lines[:1], delimiter=";")] == [1]
    assert (lines[1], lines[-1]) == ('"b\t=2",\r\n', "plain,\r\n")
