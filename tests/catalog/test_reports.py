import csv
import io
from datetime import date

import pytest

from breakeven.catalog.report_formats import FORMATS
from breakeven.catalog.reports import REPORTS, Subject, failed_result
from tests.cost.cases import SERVER, api, ask, load, money, ours, staff

OWNED = {"billing": "owned", "gpus": 1, "purchase_price": 9000, "life_months": 8, "resale_value": 3000}


@pytest.fixture(scope="module")
def result():
    hosted = [api(), api("cheap", input_per_million=1e-8), api("short", max_context_tokens=10)]
    return ask(load(1), self_hosted=[ours(hardware=OWNED)], hosted=hosted, horizon={"months": 8})


def to_csv(row_type, rows):
    return FORMATS["csv"].join(row_type, FORMATS["csv"].encode(rows))


def table(name, result):
    report = REPORTS[name]
    text = to_csv(report.row, report.rows(Subject(id="plan", version=3, name="Plan", result=result))).decode(
        "utf-8-sig"
    )
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("name", REPORTS)
def test_every_row_says_what_it_belongs_to(name, result):
    rows = table(name, result)
    keys = {(row["scenario"], row["scenario_version"], row["as_of"], row["currency"]) for row in rows}
    assert keys == {("plan", "3", "2026-06-01", "USD")}


@pytest.mark.parametrize("name", REPORTS)
def test_an_empty_report_keeps_its_header(name, result):
    assert to_csv(REPORTS[name].row, []).decode("utf-8-sig") == ",".join(table(name, result)[0]) + "\r\n"


def test_an_unknown_cost_is_an_empty_cell_with_a_reason(result):
    rows = [
        (r["option"], r["monthly_cost"], r["is_cheapest"], r["reasons"]) for r in table("options", result)
    ]
    assert rows == [
        ("ours", "750.00", "false", ""),
        ("api", "1971.00", "false", ""),
        ("cheap", "394.20", "true", ""),
        ("short", "", "false", "request_does_not_fit"),
    ]
    assert "accelerator_unknown" in table("options", result)[0]["warnings"].split()


def test_lines_add_up_with_no_total_row_and_no_exponent(result):
    rows = table("lines", result)
    assert sum(money(row["amount"]) for row in rows) == money("3115.20")
    assert "0.00000001" in [row["unit_price"] for row in rows]


def test_months_are_dated_and_a_resale_stays_a_number(result):
    last = [row for row in table("months", result) if row["option"] == "ours"][-1]
    assert (last["month"], last["month_start"], last["cash_cost"]) == ("8", str(date(2027, 1, 1)), "-3000.00")


def test_never_has_a_row(result):
    rows = [
        (row["hosted"], row["status"], row["from_requests_per_month"], row["payback_month"])
        for row in table("break-even", result)
    ]
    assert rows == [
        ("api", "cheaper", "1000000.0", "5"),
        ("cheap", "never", "", ""),
        ("short", "cheaper", "0.0", ""),
    ]


def test_an_unresolved_range_has_a_row_in_its_place():
    close = ask(load(1), self_hosted=[ours(hardware=SERVER | {"price_per_hour": 2.6999})], hosted=[api()])
    assert [row["status"] for row in table("break-even", close)][-3:] == ["cheaper", "unresolved", "cheaper"]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\tx", "\r=1", "  =1", "＝1"])
def test_text_that_starts_like_a_formula_stays_text(name):
    answer = ask(load(1), self_hosted=[ours(name=name, extra_costs=[staff(1)[0] | {"name": name}])])
    row = table("lines", answer)[-1]
    assert (row["option"], row["name"]) == (f"'{name}", f"'{name}")


def test_other_text_is_kept_as_it_is():
    name = 'Zürich, "A"\nrack = 2'
    assert table("options", ask(load(1), hosted=[api(name)]))[0]["option"] == name


def test_the_first_releases_columns_keep_their_places(result):
    columns = list(table("options", result)[0])
    assert (columns.index("monthly_cost"), columns.index("reasons")) == (6, 24)
    assert list(table("lines", result)[0]).index("source_date") == 15


def test_an_option_shows_its_chance_and_the_long_run_winner():
    """The API costs 1,971 and falls to a quarter within the year, so it beats the server at 1,460."""
    answer = ask(
        load(1),
        self_hosted=[ours()],
        hosted=[api()],
        horizon={"months": 24, "hosted_price_change_per_year": -0.75},
        uncertainty={"hardware_prices": {"low": 0.9, "high": 1.1}},
    )
    mine, theirs = table("options", answer)
    assert (mine["is_cheapest"], mine["is_cheapest_over_horizon"]) == ("true", "false")
    assert (theirs["is_cheapest"], theirs["is_cheapest_over_horizon"]) == ("false", "true")
    assert (float(mine["chance_cheapest"]), float(theirs["chance_cheapest"])) == (0, 1)
    assert float(theirs["cost_per_million_tokens"]) == pytest.approx((600 + 3 * 50) / 650)
    assert "winner_changes_over_horizon" in mine["warnings"].split()
    assert (mine["scenario_name"], mine["title"]) == ("Plan", answer.options[0].title)


def test_what_was_not_asked_is_empty_and_not_false():
    [row] = table("options", ask(load(1), hosted=[api()]))
    assert {row[name] for name in ("is_cheapest_over_horizon", "chance_cheapest", "monthly_saving")} == {""}


def test_a_line_shows_its_list_price_and_its_discount():
    rows = table("lines", ask(load(1), hosted=[api(discount=0.2)]))
    prices = [tuple(money(row[name]) for name in ("list_price", "discount", "unit_price")) for row in rows]
    assert prices == [(1, money("0.2"), money("0.8")), (3, money("0.2"), money("2.4"))]


@pytest.mark.parametrize("name", REPORTS)
def test_a_failed_scenario_has_rows_with_reasons_and_no_cost(name, result):
    rows = table(name, failed_result(result, date(2020, 1, 1), 1, "No price yet."))
    assert len(rows) == (4 if name == "options" else 1)
    for row in rows:
        assert (row["as_of"], row["reasons"]) == ("2020-01-01", "cannot_be_recomputed")
        assert {row.get(column, "") for column in ("monthly_cost", "amount", "cash_cost", "month")} == {""}
        assert name == "options" or not row.get("option")
