"""An import changes only what its file states, and says what changed."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from breakeven.api.routes.examples import FILES

NOTHING = {"added": [], "changed": [], "unchanged": [], "withdrawn": []}
COLUMNS = "provider,model,input_per_million,output_per_million,valid_from,batch_discount\n"


def upload(api, collection, text, **query):
    """Import the file, after a dry run that must foretell the same changes."""
    path = f"/v1/imports/{collection}"
    foretold = api.ok("POST", path, content=text, params=query | {"dry_run": True})
    outcome = api.ok("POST", path, content=text, params=query)
    assert foretold["changes"] == outcome["changes"]
    return outcome


def edit(api, path, **fields):
    return api.ok("PUT", path, api.ok("GET", path) | fields)


def price_list(provider, *rows):
    return COLUMNS + "".join(
        f"{provider},{model},{rate},4,{day},{''.join(discount)}\n" for model, rate, day, *discount in rows
    )


@pytest.fixture
def sync(api, new_id):
    def send(*rows):
        outcome = upload(api, "hosted-prices", price_list(new_id, *rows), source=new_id, sync=True)
        return {kind: [i.rpartition("_")[2] for i in ids] for kind, ids in outcome["changes"].items() if ids}

    return send


@pytest.fixture
def rate_on(api, new_id):
    def read(model, day):
        return api.get(f"/v1/hosted-prices/{new_id}_{model}?as_of={day}").json().get("input_per_million")

    return read


@pytest.mark.parametrize(
    ("collection", "query", "fields"),
    [
        ("workloads", {}, {"slo": {"ttft_ms": 1000}, "kind": "agent", "name": "Support chat"}),
        ("profiles", {"gpus": 2}, {"kv_precision": "fp8", "max_batch_size": 16, "notes": "ours"}),
        ("models", {}, {"notes": "ours"}),
        ("hosted-prices", {}, {"batch_discount": 0.5, "max_requests_per_minute": 100}),
        ("hardware-prices", {}, {"notes": "ours"}),
    ],
)
def test_the_same_file_keeps_edits_and_adds_no_version(api, new_id, collection, query, fields):
    first = upload(api, collection, FILES[collection], id=new_id, **query)
    assert first["changes"] == NOTHING | {"added": [new_id]}
    edited = edit(api, f"/v1/{collection}/{new_id}", **fields)
    again = upload(api, collection, FILES[collection], id=new_id)
    assert (again["changes"], again["items"]) == (NOTHING | {"unchanged": [new_id]}, [edited])


def test_a_new_sweep_is_fitted_with_the_stored_setup(api, new_id):
    upload(api, "profiles", FILES["profiles"], id=new_id, gpus=4, model="llama-3.3-70b")
    outcome = upload(api, "profiles", FILES["profiles"].replace("4400", "5000"), id=new_id)
    [profile] = outcome["items"]
    assert (outcome["changes"]["changed"], profile["gpus"], profile["model"]) == (
        [new_id],
        4,
        "llama-3.3-70b@1",
    )
    assert profile["fit"] == api.ok("PUT", f"/v1/profiles/{new_id}-copy", profile)["fit"]


def test_a_grouped_workload_gains_a_price_once_there_is_one_and_keeps_a_chosen_one(api, new_id):
    def current_price():
        log = FILES["workloads"].replace("\n", f",{new_id}\n").replace(new_id, "model", 1)
        [workload] = upload(api, "workloads", log, id=new_id, group_by="model")["items"]
        return workload["id"], workload["current_price"]

    workload_id, price = current_price()
    assert price is None
    upload(api, "hosted-prices", price_list(new_id, (new_id, 1, ""), ("negotiated", 1, "")))
    assert current_price() == (workload_id, f"{new_id}_{new_id}")
    edit(api, f"/v1/workloads/{workload_id}", current_price=f"{new_id}_negotiated")
    assert current_price() == (workload_id, f"{new_id}_negotiated")


@pytest.mark.parametrize(
    "collection", ["models", "profiles", "workloads", "hosted-prices", "hardware-prices"]
)
def test_what_a_list_returns_imports_as_unchanged(api, collection):
    listed = api.get(f"/v1/{collection}?limit=20")
    ids = sorted(item["id"] for item in listed.json()["items"])
    assert upload(api, collection, listed.content)["changes"] == NOTHING | {"unchanged": ids}


def test_a_file_that_contradicts_a_kept_field_is_refused(api, new_id):
    upload(api, "workloads", FILES["workloads"], id=new_id)
    edit(api, f"/v1/workloads/{new_id}", cache_read_tokens=800)
    shorter = FILES["workloads"].replace("1200", "12")
    problem = api.refused(422, "POST", f"/v1/imports/workloads?id={new_id}", content=shorter)
    assert "read from the cache" in problem["detail"]


def test_a_new_rate_keeps_the_discount_but_not_an_end_that_has_passed(api, new_id):
    upload(api, "hosted-prices", price_list(new_id, ("m", 1, "2025-01-01", "0.5")))
    edit(api, f"/v1/hosted-prices/{new_id}_m", valid_to="2025-06-01")
    [price] = upload(api, "hosted-prices", price_list(new_id, ("m", 2, "")))["items"]
    assert (price["input_per_million"], price["batch_discount"], price["valid_to"]) == (2, 0.5, None)


@pytest.mark.parametrize("collection", ["workloads", "hosted-prices"])
def test_a_retired_record_comes_back_only_when_asked(api, new_id, collection):
    upload(api, collection, FILES[collection], id=new_id)
    api.ok("DELETE", f"/v1/{collection}/{new_id}")
    outcome = upload(api, collection, FILES[collection], id=new_id)
    assert (outcome["items"], outcome["changes"]) == ([], NOTHING)
    assert "retired_record_skipped" in [warning["code"] for warning in outcome["warnings"]]
    api.refused(404, "GET", f"/v1/{collection}/{new_id}")
    assert upload(api, collection, FILES[collection], id=new_id, revive=True)["changes"]["added"] == [new_id]
    api.ok("GET", f"/v1/{collection}/{new_id}")


def test_sync_takes_back_a_typo_and_a_deleted_row(sync, rate_on):
    kept, deleted, typo = ("a", 5, "2025-01-01"), ("b", 1, "2025-01-01"), ("a", 50, "2025-03-01")
    assert sync(kept, deleted) == {"added": ["a", "b"]}
    assert sync(kept, typo) == {"changed": ["a"], "withdrawn": ["b"]}
    assert sync(kept) == {"changed": ["a"]}
    assert sync(kept) == {"unchanged": ["a"]}
    assert (rate_on("a", "2025-04-01"), rate_on("b", "2025-04-01")) == (5, None)


def test_after_any_syncs_the_timelines_are_those_of_the_last_file(sync, rate_on):
    draw, days = random.Random(0), ["2025-01-01", "2025-02-01", "2025-03-01"]
    for _ in range(6):
        rows = [(model, draw.randint(1, 2), day) for model in "ab" for day in days if draw.random() < 0.6]
        sync(*rows)
        for model in "ab":
            for day in days:
                begun = [rate for name, rate, start in rows if name == model and start <= day]
                assert rate_on(model, day) == (begun[-1] if begun else None)


def test_sync_clears_its_own_emptied_cell_and_keeps_what_another_source_states(api, new_id, sync):
    upload(api, "hosted-prices", price_list(new_id, ("theirs", 1, "2024-01-01", "0.5")), source="another")
    sync(("ours", 1, "2025-01-01", "0.25"), ("theirs", 2, "2025-01-01"))
    assert sync(("ours", 1, "2025-01-01"), ("theirs", 2, "2025-01-01"))["unchanged"] == ["theirs"]
    prices = api.ok("GET", f"/v1/hosted-prices?provider={new_id}")["items"]
    assert [price["batch_discount"] for price in prices] == [None, 0.5]


def test_an_undated_row_leaves_its_history_alone(sync, rate_on):
    sync(("a", 1, "2025-01-01"), ("a", 9, "2999-01-01"))
    sync(("a", 2, ""))
    assert (rate_on("a", "2025-06-01"), rate_on("a", "2999-06-01")) == (1, 2)


def test_sync_retires_a_record_and_brings_it_back(api, new_id):
    def send(name):
        return upload(api, "models", FILES["models"], id=new_id + name, source=new_id, sync=True)["changes"]

    send("a")
    assert send("b") == NOTHING | {"added": [f"{new_id}b"], "withdrawn": [f"{new_id}a"]}
    assert send("b") == NOTHING | {"unchanged": [f"{new_id}b"]}
    assert send("a") == NOTHING | {"added": [f"{new_id}a"], "withdrawn": [f"{new_id}b"]}


def test_sync_needs_a_source_and_withdraws_nothing_for_a_row_that_it_cannot_read(api, new_id, sync, rate_on):
    sync(("a", 1, "2025-01-01"), ("b", 1, "2025-01-01"))
    broken = price_list(new_id, ("a", 1, "2025-01-01"), ("b", "one", "2025-01-01"))
    path = "/v1/imports/hosted-prices?sync=true"
    assert api.refused(422, "POST", path, content=broken)["field"] == "source"
    assert api.refused(422, "POST", f"{path}&source={new_id}", content=broken)["field"] == "sync"
    assert rate_on("b", "2025-01-01") == 1


def test_syncs_that_race_leave_the_whole_of_one_file(api, new_id):
    def send(model):
        text = price_list(new_id, (model, 1, "2025-01-01"), (f"{model}-too", 1, "2025-01-01"))
        api.ok("POST", f"/v1/imports/hosted-prices?sync=true&source={new_id}", content=text)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(send, "abcd"))
    first, second = api.ok("GET", f"/v1/hosted-prices?provider={new_id}")["items"]
    assert second["provider_model"] == f"{first['provider_model']}-too"
