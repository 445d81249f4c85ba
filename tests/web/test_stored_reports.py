"""The reports that earlier releases saved."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.compatibility.test_stored_data import RELEASES, migrate, restore
from tests.support.service import Client, serving


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_every_report_of_an_earlier_release_opens(folder, empty_database_url, new_tab):
    key = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["key"]
    restore(folder, empty_database_url)
    with ThreadPoolExecutor(1) as other_thread:  # Playwright holds this thread's event loop.
        other_thread.submit(migrate, empty_database_url).result()
    with serving(empty_database_url) as site, Client(site.url, key) as api:
        tab = new_tab(site)
        hold_key = f"sessionStorage.setItem('breakeven-key', {json.dumps(key)})"
        tab.page.add_init_script(f"if (location.host) {hold_key}")
        scenarios = [*api.ok("GET", "/v1/scenarios")["items"], api.ok("GET", "/v1/scenarios/plan@1")]
        for scenario in scenarios:
            tab.page.goto("about:blank")
            tab.open("/report", scenario=f"{scenario['id']}@{scenario['version']}")
            result = scenario["result"]
            assert result["verdict"]["summary"] in tab.text("#summary")
            assert tab.costs().keys() == {option["title"] for option in result["options"]}
