"""LibreOffice calculates the workbook again, from a copy whose stored results have been removed."""

import io
import re
import subprocess
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from msgspec.structs import replace

from breakeven.catalog.reports import Subject
from breakeven.catalog.requests import ComparisonRequest
from breakeven.catalog.workbook.sheets import workbook
from breakeven.cost.billing.money import Charge, total
from tests.cost.cases import SERVER, api, ask, decoded, load, ours, staff
from tests.cost.test_chargeback import RESERVED, with_todays_bill
from tests.support.programs import require_program

TRICKY = ["=1+1", "{=A1}", "+A1", "@SUM(A1)", "a*", "A*", "007", "<r><t>x</t></r>", "<r>&</r>", "http://a.b"]
OWNED = {"billing": "owned", "gpus": 1, "purchase_price": 29_999, "life_months": 48, "resale_value": 3000}
PLAN = {
    "self_hosted": [
        ours(name="bought", hardware=OWNED, extra_costs=[{"name": "=A1", "per_month": 333.33, "once": 5000}]),
        ours(name="blend", hardware=RESERVED, scaling="blend", peak_hardware=SERVER, starts_in_month=4),
    ],
    "hosted": [
        api("short", max_context_tokens=10),
        *(api(name, discount=0.07 * index) for index, name in enumerate(TRICKY)),
    ],
    "horizon": {"months": 30, "discount_rate_per_year": 0.08, "traffic_growth_per_year": 0.4},
    "uncertainty": {"volume": {"low": 0.5, "high": 2}},
}
WORKLOADS = [load(1.37, name="=B2", team="-team"), load(0.61, team="care")]


def book_of(result, **request):
    request = decoded({"workloads": WORKLOADS} | request, ComparisonRequest)
    return workbook(Subject(id="plan", version=1, name="=TODAY()", result=result), request, {}, 1)


@pytest.fixture(scope="module")
def result():
    return with_todays_bill(*WORKLOADS, **PLAN)


@pytest.fixture(scope="module")
def half_cents():
    """A bill whose every line is at half a cent, or a hair to one side of it."""
    pairs = [(quantity, Decimal(price) / 1000) for quantity in (1, 73, 4381) for price in range(5, 3000, 10)]
    pairs += [(3, Decimal("0.00833333333333333")), (3, Decimal("0.00166666666666667"))]
    lines = [Charge(code="x", name="x", unit="x", unit_price=price).line(count) for count, price in pairs]
    answer = ask(load(1), hosted=[api()])
    return replace(
        answer, options=(replace(answer.options[0], lines=tuple(lines), monthly_cost=total(lines)),)
    )


def without_results(content):
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(rb"</f><v>[^<]*</v>", b"</f>", source.read(name)))
    return copy.getvalue()


@pytest.fixture(scope="module")
def recalculated(result, half_cents, tmp_path_factory):
    folder, content = tmp_path_factory.mktemp("workbooks"), book_of(result, **PLAN)
    (folder / "plan.xlsx").write_bytes(without_results(content))
    (folder / "halves.xlsx").write_bytes(without_results(book_of(half_cents)))
    edited = openpyxl.load_workbook(io.BytesIO(content))
    edited["Lines"]["E2"], edited["Lines"]["G2"] = 1, 1_000_000
    next(row for row in edited["Verdict"] if row[1].value == "Discount rate a year")[2].value = 0
    edited.save(folder / "edited.xlsx")
    files = sorted(folder.glob("*.xlsx"))
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [
        require_program("soffice"),
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        folder / "out",
    ]
    subprocess.run([*command, *files], check=True, capture_output=True, timeout=180)
    return {file.stem: openpyxl.load_workbook(folder / "out" / file.name, data_only=True) for file in files}


def table(sheet):
    rows = [row for row in sheet.values if row[0] == "No." or isinstance(row[0], int)]
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def exactly(amount):
    return pytest.approx(float(amount), abs=1e-6, rel=0)


@pytest.mark.parametrize("values", ["stored", "recalculated"])
def test_the_formulas_give_our_totals(result, values, request):
    if values == "stored":
        book = openpyxl.load_workbook(io.BytesIO(book_of(result, **PLAN)), data_only=True)
    else:
        book = request.getfixturevalue("recalculated")["plan"]
    flows = {flow.option: flow for flow in result.horizon.options}
    for row, option in zip(table(book["Verdict"]), result.options, strict=True):
        if option.name == "short":
            assert (row["Monthly cost"], row["NPV"]) == ("no cost", None)
            continue
        assert row["Monthly cost"] == exactly(option.monthly_cost)
        assert row["Saving a month"] == exactly(option.monthly_saving)
        assert row["Per million tokens"] == exactly(option.cost_per_million_tokens)
        assert row["Cash over the horizon"] == exactly(flows[option.name].total_cash_cost)
        assert row["NPV"] == exactly(flows[option.name].npv)
        shares = [part["Amount"] for part in table(book["Teams"]) if part["No."] == row["No."]]
        assert sum(shares) == exactly(option.monthly_cost)
    so_far = [exactly(month.cumulative_cash_cost) for flow in flows.values() for month in flow.months]
    assert [row["Cash so far"] for row in table(book["Months"])] == so_far
    assert flows["bought"].residual_value > 0


def test_the_totals_follow_an_edited_line_and_discount_rate(result, recalculated):
    row, option, flow = (
        table(recalculated["edited"]["Verdict"])[0],
        result.options[0],
        result.horizon.options[0],
    )
    assert row["Monthly cost"] == exactly(option.monthly_cost - option.lines[0].amount + 1_000_000)
    assert row["NPV"] == exactly(flow.total_cash_cost - flow.residual_value)


def test_half_a_cent_rounds_as_it_does_in_our_bill(half_cents, recalculated):
    amounts = [row["Amount"] for row in table(recalculated["halves"]["Lines"])]
    assert amounts == [exactly(line.amount) for line in half_cents.options[0].lines]


def test_users_text_stays_text_on_every_sheet(result, recalculated):
    book = openpyxl.load_workbook(io.BytesIO(book_of(result, **PLAN)))
    cells = [cell for sheet in book for row in sheet for cell in row]
    typed = {*TRICKY, "=A1", "=B2", "-team", "=TODAY()"}
    assert {cell.value for cell in cells if cell.data_type == "s"} >= typed
    assert not [cell for cell in cells if cell.hyperlink or (cell.value in typed and cell.data_type != "s")]
    assert [row["Option"] for row in table(recalculated["plan"]["Verdict"])][3:-1] == TRICKY


def test_the_verdict_is_the_horizons():
    terms = {
        "self_hosted": [ours()],
        "hosted": [api()],
        "horizon": {"months": 24, "hosted_price_change_per_year": -0.75},
        "sensitivity": {},
    }
    book = openpyxl.load_workbook(io.BytesIO(book_of(ask(load(1), **terms), **terms)))
    # That is 1,971 × 0.25 ^ (month / 12), summed.
    assert book["Verdict"]["A4"].value.startswith("api is cheapest, at 16,937 USD over 24 months")
    assert ("request", "horizon.hosted_price_change_per_year", -0.75) in list(book["Inputs"].values)
    volume = next(row for row in book["Sensitivity"].values if row[0] == "Volume")
    assert volume[1:3] == (pytest.approx(1460 / 1971, abs=0.002), "api")


def test_each_team_has_a_total_today_and_under_the_winner():
    """Search alone moves, and so pays for the whole server."""
    terms = {"self_hosted": [ours(serves=["search"])]}
    workloads = load(0.8, name="search", team="=web"), load(0.2, name="support", team="care")
    content = book_of(with_todays_bill(*workloads, **terms), **terms)
    _, *rows = openpyxl.load_workbook(io.BytesIO(content), data_only=True)["Team totals"].values
    assert rows == [("=web", 1576.8, 1460, -116.8, "search"), ("care", 394.2, 394.2, 0, None)]


def test_a_control_character_and_a_very_old_date_do_not_spoil_the_file():
    terms = {
        "self_hosted": [ours(name="bell\x07", extra_costs=staff(1))],
        "hosted": [api(source_date="1066-10-14")],
    }
    book = openpyxl.load_workbook(io.BytesIO(book_of(ask(load(1), **terms), **terms)))
    assert table(book["Lines"])[-1]["Price dated"] == "1066-10-14"


def test_the_first_sheet_names_the_winner_by_its_title_and_has_the_warnings_about_the_files():
    workloads = [load(1, notes="Two days are missing.")]
    price = {"provider": "novita", "provider_model": "m", "input_per_million": 1, "output_per_million": 1}
    answer = ask(*workloads, hosted=[{"price": price}])
    book = openpyxl.load_workbook(io.BytesIO(book_of(answer, workloads=workloads)))
    texts = {name: [cell for row in book[name].values for cell in row] for name in ("Verdict", "Warnings")}
    assert any(str(cell).startswith("m at Novita costs") for cell in texts["Verdict"])
    assert all("About the files: Two days are missing." in cells for cells in texts.values())
