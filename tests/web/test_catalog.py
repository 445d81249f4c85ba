"""Finding, changing and importing prices and profiles."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.web.browsing import MARKUP, SMALL_PHONE
from tests.web.questions import FORMULA, QUESTION, RATES, SWEEP

TODAY = datetime.now(UTC).date()
QUOTE = {
    "provider": "Acme",
    "provider_model": "m",
    "valid_from": "2026-01-01",
    "source": "Their list",
} | RATES


def put_price(site, name, /, **fields):
    return site.ok("PUT", f"/v1/hosted-prices/{name}", QUOTE | fields)


def price_on(site, name, day=TODAY):
    return site.ok("GET", f"/v1/hosted-prices/{name}", params={"as_of": str(day)})


def save(tab, **texts):
    for name, text in texts.items():
        tab.page.locator(f'[name="{name}"]').fill(text)
    tab.press("Save")
    tab.settled()
    return tab.text("#outcome")


def test_a_price_is_found_and_changed_by_keyboard_and_a_reprice_finds_it(tab, site):
    put_price(site, "agreed", name=MARKUP, notes=MARKUP, source=MARKUP)
    site.ok("PUT", "/v1/scenarios/agreed", QUESTION | {"hosted": [{"name": "API", "price": "agreed"}]})
    page = tab.open("/catalog")
    assert len(tab.rows("API prices")) == 50
    tab.press("Show more")
    tab.settled()
    assert len(tab.rows("API prices")) > 50

    tab.field("Find").press_sequentially("acme agreed")
    tab.settled()
    assert tab.rows("API prices") == {MARKUP: ["$1.00", "–", "$3.00", "2026-01-01"]}
    assert tab.accessibility_faults() == []
    page.get_by_role("link", name=MARKUP).press("Enter")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.type("03152026")
    tab.field("Output price").fill("4,5")
    page.keyboard.press("Enter")
    tab.settled()

    assert "Saved, in force from 2026-03-15." in tab.text("#outcome")
    assert price_on(site, "agreed", "2026-03-14")["output_per_million"] == 3
    stored = price_on(site, "agreed", "2026-03-15")
    assert [stored[key] for key in ("output_per_million", "notes", "source")] == [4.5, MARKUP, None]
    assert tab.rows("History")["2026-03-15"][:4] == ["$1.00", "–", "$4.50", "Output price: $3.00 → $4.50"]
    # 1,314,000 requests a month, each of 100 tokens at $1 and 200 at $4.50 a million.
    assert site.ok("POST", "/v1/scenarios/agreed/reprice", {})["result"]["verdict"]["cost"] == 1314
    assert page.locator("main img").count() == 0
    page.set_viewport_size(SMALL_PHONE)
    page.get_by_text("The other fields").click()
    assert tab.sideways_scroll() == 0
    assert tab.accessibility_faults() == []


def test_a_change_that_someone_else_saves_meanwhile_is_kept(tab, site):
    put_price(site, "shared")
    tab.expected_statuses = {400, 412}
    tab.open("/catalog", id="shared")
    put_price(site, "shared", input_per_million=2)

    save(tab, output_per_million="-1")
    assert tab.marks() == {"Output price": "This must be at least 0."}
    save(tab, output_per_million="€5")
    assert list(tab.marks()) == ["Output price"]
    outcome = save(tab, output_per_million="$5")
    assert "Nothing was saved" in outcome
    assert "Input price: $1.00 → $2.00" in outcome
    assert price_on(site, "shared")["output_per_million"] == 3
    assert [tab.field(each).input_value() for each in ("Input price", "Output price")] == ["2", "$5"]
    assert "Saved" in save(tab)
    assert price_on(site, "shared").items() >= {"input_per_million": 2, "output_per_million": 5}.items()


def test_a_change_starts_from_the_entry_in_force_on_its_day_and_can_be_withdrawn(tab, site):
    rise, later = (str(TODAY + timedelta(days)) for days in (10, 20))
    tier = {"above_input_tokens": 1000, "input_per_million": 8, "output_per_million": 9}
    put_price(site, "rising")
    put_price(site, "rising", valid_from=rise, input_per_million=7, tiers=[tier])
    page = tab.open("/catalog", id="rising")
    assert f"The entry from {rise} still takes over" in tab.text("#change")

    save(tab, output_per_million="6", valid_from=later, **{"tiers[0].output_per_million": "10"})
    stored = price_on(site, "rising", later)
    assert (stored["input_per_million"], stored["output_per_million"]) == (7, 6)
    assert stored["tiers"][0].items() >= (tier | {"output_per_million": 10}).items()
    assert tab.field("Output price").input_value() == "3"  # The form is back at today.

    page.once("dialog", lambda dialog: dialog.accept())
    tab.press("Withdraw version 3")
    tab.settled()
    assert price_on(site, "rising", later)["output_per_million"] == 3
    assert f"{later} Withdrawn" in tab.text("#history")


def test_a_price_that_has_ended_can_be_renewed(tab, site):
    put_price(site, "ended", valid_to="2026-02-01")
    tab.expected_statuses = {404}
    tab.open("/catalog", id="ended")
    assert "not in force today" in tab.text("main")
    save(tab, input_per_million="2")
    assert price_on(site, "ended")["input_per_million"] == 2


def test_editing_a_profile_changes_only_what_was_typed(tab, site):
    path = "/v1/profiles/llama-3.3-70b-h100x4-vllm-fp8"
    before = site.ok("GET", path)
    page = tab.open("/catalog", id=before["id"], **{"in": "profiles"})
    page.get_by_text("The benchmark's runs").click()
    assert page.get_by_role("table", name="Runs").locator("tbody tr").count() == len(
        before["curve"]["points"]
    )
    assert "Largest batch: " in save(tab, max_batch_size="200")
    after = site.ok("GET", path)
    assert {key for key in after if after[key] != before[key]} <= {
        "max_batch_size",
        "version",
        "written_at",
        "written_by",
    }
    assert after["max_batch_size"] == 200
    assert tab.accessibility_faults() == []


def test_an_import_asks_what_the_file_leaves_open_and_shows_its_changes_before_it_stores(tab, site):
    path = "/v1/hardware-prices/our-h100"
    server = {"provider": "Acme", "billing": "on_demand", "gpus": 8, "valid_from": "2026-01-01"}
    site.ok("PUT", path, server | {"price_per_hour": 20, "gpu_name": "H100 SXM", "accelerator": "h100-sxm"})
    stored = site.ok("GET", path)
    tab.expected_statuses = {422}
    page = tab.open("/catalog", do="import", **{"in": "hardware-prices"})
    tab.drop(
        {"quotes.csv": "Id;GPU;GPUs;Price per hour\nour-h100;H100 SXM;8;2,25\nour-l4;L4;1;0,8\nx;L4;1;ask\n"}
    )
    assert "one GPU or for all 8" in tab.marks()["Prices are for"]
    assert tab.programmers_words("main") == []

    tab.field("Prices are for").select_option("One GPU")
    tab.settled()
    assert list(tab.marks()) == ["Provider"]
    assert page.get_by_role("button", name="Store").count() == 0
    tab.field("Provider").fill("Acme")
    tab.settled()
    assert tab.text("#outcome") == "Not stored yet: 1 new price, 1 changed and 0 unchanged."
    assert [cells[-1] for cells in tab.rows("Changes").values()] == ["Price an hour: $20.00 → $18.00", "New"]
    assert "line 4" in tab.text("#preview")
    assert tab.programmers_words("main") == []
    assert tab.accessibility_faults() == []
    assert site.ok("GET", path) == stored

    site.ok("PUT", path, stored | {"price_per_hour": 19})
    tab.press("Store")
    tab.settled()
    assert "Nothing was stored" in tab.text("#outcome")
    assert "$19.00 → $18.00" in tab.text("#preview")
    tab.press("Store")
    tab.settled()
    assert tab.text("#outcome").startswith("Stored: 1 new price")
    assert site.ok("GET", path)["price_per_hour"] == 18


def test_a_benchmark_is_imported_over_a_stored_profile(tab, site):
    site.ok("PUT", "/v1/profiles/parrot", FORMULA | {"max_batch_size": 32})
    tab.open("/catalog", do="import", **{"in": "profiles"})
    tab.field("Id").fill("parrot")
    tab.drop(SWEEP)
    assert "3 runs in place of 0 runs" in tab.text("#preview")
    tab.press("Store")
    tab.settled()
    assert len(site.ok("GET", "/v1/profiles/parrot")["curve"]["points"]) == 3
