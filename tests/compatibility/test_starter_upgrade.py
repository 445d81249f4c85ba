"""A database that holds release 0.2.0's starter set takes today's."""

import asyncio

from breakeven.catalog.starter import starter_records
from breakeven.cli.database import with_prepared
from tests.support import old_starter_set
from tests.support.service import serving

MINE = {
    "billing": "on_demand",
    "provider": "Ours",
    "gpus": 2,
    "price_per_hour": 1,
    "valid_from": "2026-01-01",
}
WRITTEN = {
    # An id of the old set, two that only the new set has, and one of the user's own.
    "hosted-prices/together_openai-gpt-oss-120b": {
        "provider": "together",
        "provider_model": "our contract",
        "valid_from": "2026-12-20",
        "input_per_million": 0.01,
        "output_per_million": 0.02,
    },
    "models/glm-5": {"parameters": 10**9, "kv_bytes_per_token": 1000},
    "hardware-prices/nebius_8x-nvidia-hgx-h200_on-demand": MINE,
    "hardware-prices/ours": MINE | {"accelerator": "h200-sxm"},
}
RETIRED = "profiles/llama-3.3-70b-h100x8-vllm-fp8"
SEARCH = {"workloads": ["chat"], "search": {"model": "gpt-oss-120b", "limit": 2}, "as_of": "2026-12-25"}
STAMPS = ("version", "written_at", "written_by", "fit")


def start(url):
    with_prepared(url, lambda _: asyncio.sleep(0))


def in_force(api, collection, day):
    """The records by id, without their stamps and the versions that their links are pinned at."""
    page = api.ok("GET", f"/v1/{collection}?limit=1000&as_of={day}")
    assert page["next_cursor"] is None
    unpinned = (
        {
            field: value.partition("@")[0] if field in ("model", "accelerator") and value else value
            for field, value in item.items()
            if field not in STAMPS
        }
        for item in page["items"]
    )
    return {f"{collection}/{item['id']}": item for item in unpinned}


def catalog(api, day):
    return {path: item for name in starter_records() for path, item in in_force(api, name, day).items()}


def test_it_then_matches_a_new_database_but_for_what_users_wrote_and_saved(empty_database_url, own_api):
    url = empty_database_url
    old_starter_set.restore_and_hold(url)
    start(url)
    with serving(url) as api:
        old_ids = set(catalog(api, "2026-12-25"))
        for path, body in WRITTEN.items():
            api.ok("PUT", f"/v1/{path}", body)
        api.ok("DELETE", f"/v1/{RETIRED}")
        api.ok("PUT", "/v1/scenarios/plan", SEARCH)
        kept = ["/v1/scenarios/plan", *(f"/v1/{path}/versions" for path in (*WRITTEN, RETIRED))]
        before = [api.ok("GET", path) for path in kept]
        report = api.ok("GET", "/v1/reports/options?scenario=plan&traffic_factor=2")

    old_starter_set.let_upgrade(url)
    start(url)

    with serving(url) as api:
        assert [api.ok("GET", path) for path in kept] == before
        assert api.ok("GET", "/v1/reports/options?scenario=plan&traffic_factor=2") == report
        # The old set announced a change of Gemini 2.5 Pro's price in January, which the new one lacks.
        for day in "2026-12-25", "2027-02-01":
            upgraded, new = catalog(api, day), catalog(own_api, day)
            assert old_ids <= new.keys()
            differing = {path for path in upgraded | new if upgraded.get(path) != new.get(path)}
            assert differing == {*WRITTEN, RETIRED}
        assert api.ok("POST", "/v1/scenarios/plan/reprice", {"as_of": "2026-12-26"})["version"] == 2
