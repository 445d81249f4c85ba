from datetime import date
from decimal import Decimal

import pytest

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.allowance import Allowance, Allowances
from breakeven.readers.files.dates import DateReader
from breakeven.readers.files.header import Header
from breakeven.readers.options import ReadingOptions
from breakeven.readers.reading import AmbiguousError
from breakeven.readers.upload import Upload
from tests.readers.saved_files import xlsx


def table(file, **options):
    upload = Upload(file.encode() if isinstance(file, str) else file, ReadingOptions(**options))
    [found] = upload.tables(lambda header: header.has("value"))
    return found


def values(file, kind="number", **options):
    found = table(file, **options)
    return [getattr(row, kind)(found.header.find("value")) for row in found]


@pytest.mark.parametrize(
    "text",
    [
        "name,value\na,1\nb,2",
        "sep=;\nNAME;VALUE\na;1\nb;2\n",
        "Results, in full; draft\n\n\t\nname\tValue \na\t1\n\t\n# checked\nname\tValue\nb\t2\n",
        '#TYPE System.Object\n"name","value"\n"a","1"\n"b","2"\n',
        "| name | value |\n|---|--:|\n| a | 1 |\n| b | 2 |\n",
        "```csv\nname,value\na,1\nb,2\n```\n",
        "Run 1\nfull name   value\n---------   -----\na b             1\nc               2\n",
        "name value\na 1\nb 2\n",
        "| name | value |\n|---|--:|\n| **a** | **1** |\n| b | 2 |\n",
        "name, value,\n, (ms),\na, 1,\nb, 2,\n",
    ],
)
def test_the_table_is_found_among_titles_rules_and_empty_rows(text):
    assert values(text) == [1, 2]


def test_a_second_header_row_joins_the_first():
    titles = [column.title for column in table("value,TTFT (ms),,Speed\n,p99,mean,tok/s\n1,2,3,4").header]
    assert [column.title for column in table("value,Time (s)\n-,s\n1,2").header] == ["value", "Time (s)"]
    assert titles == ["value", "TTFT (ms) p99", "TTFT (ms) mean", "Speed (tok/s)"]


@pytest.mark.parametrize(
    ("cell", "value", "unit"),
    [
        ("1,234.5", "1234.5", ""),
        ("1.234,5", "1234.5", ""),
        ("1\u202f234,5 €", "1234.5", "€"),
        ("1'234.5", "1234.5", ""),
        ("1,234,567", "1234567", ""),
        ("12,34,567", "1234567", ""),
        ("0,123", "0.123", ""),
        ("US$2.50/hr", "2.5", "US$/hr"),
        ("1,5E-07", "0.00000015", ""),
        ("(3.5)", "-3.5", ""),
        ("CHF 1'200.–", "1200", "CHF"),
        ("1.200,- €", "1200", "€"),
        ("2.5 ± 0.1 s", "2.5", "s"),
        ("~40", "40", ""),
        ("−3", "-3", ""),
        ("１２ ms", "12", "ms"),
    ],
)
def test_a_number_reads_in_any_locale(cell, value, unit):
    assert values(f"name;value\na;{cell}", "quantity") == [(Decimal(value), unit)]


@pytest.mark.parametrize(
    "cell", ["1,23,4", "1.2.3", "1 2", "1-2", "inf", "1_000", "5 GB", "1e999", "#DIV/0!"]
)
def test_a_cell_that_is_no_plain_number_is_refused(cell):
    with pytest.raises(InvalidError, match="column 'value'"):
        values(f"name;value\na;{cell}")


def test_the_decimal_mark_comes_from_the_option_or_the_column_or_the_table():
    assert values("other;value\n0,5;1,234\n0,5;2.5") == [1234, 2.5]
    assert values("other;value\n0,5;1,234") == [1.234]
    assert values("other;value\n0,5;1,234", decimal_mark="point") == [1234]
    assert values("other,value\n1,1.234") == [1.234]
    assert values("other;value\n1;1.024", "integer") == [1024]
    assert values(xlsx(S=[["other", "value"], ["0,5", 1.234]])) == [1.234]


@pytest.mark.parametrize("text", ["a;value\n1;1,234", "a;value\n1;1.234", 'a,value\n1,"1,234"'])
def test_a_number_that_reads_two_ways_names_the_parameter(text):
    with pytest.raises(AmbiguousError, match=r"line 2, column 'value'.*1\.234") as refusal:
        values(text)
    assert refusal.value.field == "decimal_mark"


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-04-13", "2026/4/13", "20260413", "13/04/2026", "4/13/26", "13.04.2026", "13-Apr-26"),
        *("April 13th, 2026", "13 avril 2026", "13. April 2026", "2026年4月13日", "46125", "1776038400"),
        *("2026-04-13T23:30:00-07:00", "Mon, 13 Apr 2026 9:05 PM", "Montag, 13. April 2026"),
    ],
)
def test_a_date_reads_in_any_spelling(cell):
    assert values(f"name;value\na;{cell}", "day") == [date(2026, 4, 13)]


@pytest.mark.parametrize(
    "cell",
    [
        "decommissioned 2026",
        "yesterday",
        "week 12 2026",
        "Q1 2026",
        "13 April",
        "31 Feb 2026",
        "45 Apr 26",
        "31 Apr 26",
        "Feb 30, 26",
        "lundi 03 2026",
        "31 Dec 9999",
        "2026-04-13 10:00 IST",
        "2026-04-13 10:00 XYZ",
    ],
)
def test_words_that_give_no_whole_date_are_refused(cell):
    with pytest.raises(InvalidError, match="not a date"):
        values(f"name;value\na;{cell}", "day")


@pytest.mark.parametrize(
    "cell",
    [
        "01/02/2024",
        "1-2-24",
        "Thu 01/02/2024",
        "jeudi 01/02/2024",
        "01/02/2024 9:05 CET",
        "01/02/2024 at 9:05 PM",
    ],
)
def test_a_date_that_reads_two_ways_is_never_guessed(cell):
    with pytest.raises(AmbiguousError, match=r"dmy\) to read 2024-02-01, or .*mdy\) to read 2024-01-02"):
        values(f"name;value\na;{cell}", "day")


def test_only_distinct_dates_in_words_count_towards_their_limit():
    reader = DateReader(Allowance(2, "too many"))
    for text in ["13 apr 2026", "april 2026", "2026-04-13", "14/04/2026"] * 3:
        assert reader.readings(text)["dmy"].month == 4
    with pytest.raises(TooLargeError):
        reader.readings("14 apr 2026")


def test_the_date_order_comes_from_the_option_or_the_column():
    assert values("a,value\n1,03/04/2026\n1,25/04/2026", "day")[0] == date(2026, 4, 3)
    assert values("a,value\n1,03/04/2026\n1,04/25/2026", "day")[0] == date(2026, 3, 4)
    assert values("a,value\n1,03/04/2026", "day", date_order="mdy") == [date(2026, 3, 4)]
    with pytest.raises(AmbiguousError, match=r"date_order: .*dmy\) to read 2026-04-03"):
        values("a,value\n1,03/04/2026", "day")


def test_text_that_looks_the_same_reads_the_same():
    cells = ["Llamé 8B", "Llame\u0301\u00a08B", "Llamé  8B\u200b", "\x1b[32mLlamé\t8B\x1b[0m"]
    assert values("a,value\n" + "".join(f"1,{cell}\n" for cell in cells), "text") == ["Llamé 8B"] * 4


@pytest.mark.parametrize("second", ["value,name,Time (s)", "name,value,Time (ms)"])
def test_a_second_table_with_other_columns_is_refused(second):
    with pytest.raises(InvalidError, match="line 4 starts a table with other columns"):
        values(f"name,value,Time (s)\n1,2,3\n\n{second}\n4,5,6")


def test_a_row_with_an_unquoted_comma_is_not_read_shifted():
    with pytest.raises(InvalidError, match="more cells than the header"):
        values("value,other\n1,5,2")


def test_a_refusal_quotes_no_words_from_a_cell():
    with pytest.raises(InvalidError) as refusal:
        values("name,value\na,sk-secret")
    assert "secret" not in str(refusal.value)


def test_titles_match_in_any_case_and_without_their_unit():
    header = Header(["InputTokens", " LATENCY  (ms)", "tokens/s"])
    assert [header.find(alias).index for alias in ("input_tokens", "latency", "tokens per s")] == [0, 1, 2]
    assert header.find("latency").unit == "ms"


def test_two_columns_that_fit_are_refused():
    with pytest.raises(InvalidError, match="say the same thing"):
        Header(["Latency (p50)", "Latency (p99)"]).find("latency")


def test_spaced_columns_with_an_empty_cell_are_not_read_shifted():
    file = b"name   value   other\na      1       5\nb              6\n"
    assert Upload(file, ReadingOptions()).tables(lambda header: header.has("value")) == []


@pytest.mark.parametrize("text", ["decommissioned 2026", "sunset 12 2026", "monthly 3 2026", "maybe 2026"])
def test_a_word_that_starts_like_a_month_or_a_weekday_makes_no_date(text):
    assert DateReader(Allowances().dates_in_words).readings(text) == {}


def test_na_is_a_place_under_a_region_and_a_missing_value_elsewhere():
    [table] = Upload(b"Region,Name,Price\nNA,NA,NA\n", ReadingOptions()).tables(lambda header: True)
    [row] = table
    assert [row.text(column) for column in table.header] == ["NA", None, None]
