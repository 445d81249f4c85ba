import pytest

from breakeven.api.routes.examples import RECORDS
from breakeven.store import reads

GPU = {"memory_gib": 80}
STEPS = {"gpus": 1, "curve": {"type": "step_model", "base_ms": 10}}
LOAD = {"requests_per_s": 1, "input_tokens": 100, "output_tokens": 10}


@pytest.mark.parametrize("collection", RECORDS)
def test_what_get_returns_can_be_put_back_and_adds_no_version(api, new_id, collection):
    path = f"/v1/{collection}/{new_id}"
    assert api.put(path, json=RECORDS[collection]).status_code == 201
    read = api.ok("GET", path)
    again = api.put(path, json=read)
    assert (again.status_code, again.json()) == (200, read)
    assert (read["id"], read["version"]) == (new_id, 1)
    assert api.ok("GET", f"{path}/versions")["items"] == [read]


@pytest.mark.parametrize("collection", RECORDS)
def test_every_starter_record_can_be_put_back_unchanged(api, collection):
    for record in api.ok("GET", f"/v1/{collection}?limit=20")["items"]:
        assert api.ok("PUT", f"/v1/{collection}/{record['id']}", record) == record


def test_a_change_adds_a_version_and_the_old_one_stays(api, new_id):
    path = f"/v1/accelerators/{new_id}"
    for gib in 80, 94, 80:
        api.ok("PUT", path, {"memory_gib": gib})
    history = api.ok("GET", f"{path}/versions")["items"]
    assert [(item["version"], item["memory_gib"]) for item in history] == [(1, 80), (2, 94), (3, 80)]
    assert api.ok("GET", f"{path}@2")["memory_gib"] == 94
    assert "version 4" in api.refused(404, "GET", f"{path}@4")["detail"]


def test_null_stands_for_the_default(api, new_id):
    stored = api.ok(
        "PUT", f"/v1/workloads/{new_id}", LOAD | {"peak_factor": None, "slo": {"percentile": None}}
    )
    assert (stored["peak_factor"], stored["slo"]["percentile"], stored["hourly_shape"]) == (1, 95, None)


def test_if_match_lets_only_the_first_of_two_editors_write(api, new_id):
    path = f"/v1/accelerators/{new_id}"
    api.refused(412, "PUT", path, GPU, headers={"If-Match": "*"})
    api.refused(404, "GET", f"{path}/versions")
    seen = {"If-Match": api.put(path, json=GPU).headers["etag"]}
    api.ok("PUT", path, {"memory_gib": 1}, headers=seen)
    assert "version 2" in api.refused(412, "PUT", path, {"memory_gib": 2}, headers=seen)["detail"]
    api.refused(412, "DELETE", path, headers=seen)
    assert api.ok("GET", path)["memory_gib"] == 1


def test_a_retired_record_leaves_lists_but_keeps_its_versions(api, new_id):
    path = f"/v1/profiles/{new_id}"
    api.ok("PUT", path, STEPS)
    api.ok("DELETE", path)
    api.refused(404, "GET", path)
    api.refused(404, "DELETE", path)
    assert api.ok("GET", f"/v1/profiles?q={new_id}")["items"] == []
    question = {"workload": LOAD, "batch_size": 1}
    assert "retired" in api.refused(422, "POST", "/v1/estimates", question | {"profile": new_id})["detail"]
    assert api.ok("POST", "/v1/estimates", question | {"profile": f"{new_id}@1"})["stable"]
    assert [(e["version"], e["action"]) for e in api.ok("GET", f"{path}/versions")["endings"]] == [
        (2, "retire")
    ]
    assert api.ok("PUT", path, STEPS)["version"] == 3


def test_a_stored_record_keeps_the_version_that_it_referred_to(api, new_id):
    model = {"parameters": 10**9, "kv_bytes_per_token": 1000}
    api.ok("PUT", f"/v1/models/{new_id}", model)
    assert api.ok("PUT", f"/v1/profiles/{new_id}", STEPS | {"model": new_id})["model"] == f"{new_id}@1"
    api.ok("PUT", f"/v1/models/{new_id}", model | {"parameters": 10**12})
    api.ok("DELETE", f"/v1/models/{new_id}")
    answer = api.ok("POST", "/v1/estimates", {"profile": new_id, "workload": LOAD, "batch_size": 1})
    assert {"collection": "models", "id": new_id, "version": 1} in answer["records"]


def test_a_reference_to_nothing_is_refused_and_nothing_is_stored(api, new_id):
    problem = api.refused(422, "PUT", f"/v1/profiles/{new_id}", STEPS | {"accelerator": "no-such-gpu"})
    assert (problem["field"], "no-such-gpu" in problem["detail"]) == ("accelerator", True)
    trace = {"sha256": "0" * 64, "request_count": 1, "duration_s": 1}
    assert api.refused(422, "PUT", f"/v1/workloads/{new_id}", LOAD | {"trace": trace})["field"] == "trace"
    api.refused(404, "GET", f"/v1/profiles/{new_id}/versions")


def test_a_stored_profile_must_say_how_many_gpus_it_takes(api, new_id):
    for body in {"curve": STEPS["curve"]}, STEPS | {"gpus": None}:
        assert api.refused(400, "PUT", f"/v1/profiles/{new_id}", body)["field"] == "gpus"


def test_a_stored_profile_reports_its_exponent(api, new_id):
    # Latency grows as n^0.25, so throughput grows as n^0.75.
    lengths = {"input_tokens": 100, "output_tokens": 100}
    points = [lengths | {"concurrency": n, "latency_ms": 1000 * n**0.25} for n in (1, 2, 4, 8, 16, 32)]
    stored = api.ok(
        "PUT", f"/v1/profiles/{new_id}", {"gpus": 1, "curve": {"type": "measured", "points": points}}
    )
    assert stored["fit"]["exponent"] == pytest.approx(0.75, abs=0.005)


def pages(api, path, **query):
    while True:
        page = api.ok("GET", path, params=query)
        yield page["items"]
        if page["next_cursor"] is None:
            return
        query["cursor"] = page["next_cursor"]


@pytest.mark.parametrize("collection", ["accelerators", "hardware-prices"])
def test_pages_cover_a_list_once_in_id_order(api, collection):
    whole = [item["id"] for item in api.ok("GET", f"/v1/{collection}?limit=1000")["items"]]
    paged = [item["id"] for page in pages(api, f"/v1/{collection}", limit=7) for item in page]
    assert paged == whole == sorted(set(whole))
    assert len(whole) > 14


def test_a_page_of_large_records_ends_early_and_loses_none(api, new_id, monkeypatch):
    monkeypatch.setattr(reads, "PAGE_BYTES", 3000)
    for i in range(5):
        api.ok("PUT", f"/v1/accelerators/{new_id}", GPU | {"notes": str(i) * 2000})
    found = list(pages(api, f"/v1/accelerators/{new_id}/versions"))
    assert [[item["version"] for item in page] for page in found] == [[1, 2], [3, 4], [5]]


def test_filters_match_the_standing_version_only(api, new_id):
    price = RECORDS["hardware-prices"] | {"provider": new_id}
    api.ok("PUT", f"/v1/hardware-prices/{new_id}", price)
    api.ok("PUT", f"/v1/hardware-prices/{new_id}", price | {"accelerator": "b200"})

    def count(**query):
        return len(
            api.ok("GET", "/v1/hardware-prices", params={"provider": new_id.upper(), **query})["items"]
        )

    assert (count(accelerator="b200"), count(accelerator="h100-sxm"), count(billing="spot")) == (1, 0, 0)
    assert count(billing="on_demand", accelerator="b200@1") == 1
    assert api.refused(400, "GET", "/v1/hardware-prices?billing=on-demand")["field"] == "billing"


def test_search_text_is_never_a_pattern_or_sql(api, new_id):
    name = f"{new_id} Ölwerk 100% '); DROP TABLE heads; -- \\"
    api.ok("PUT", f"/v1/accelerators/{new_id}", GPU | {"name": name})

    def names(q):
        return [item["name"] for item in api.ok("GET", "/v1/accelerators", params={"q": q})["items"]]

    assert names(name) == names("%") == [name]
    assert names(f"{new_id} 1_0") == names(f"{new_id} 1.0") == []
    assert names("ölWERK") == [name]


def test_if_none_match_creates_but_never_overwrites(api, new_id):
    path, only_new = f"/v1/accelerators/{new_id}", {"If-None-Match": "*"}
    api.ok("PUT", path, GPU, headers=only_new)
    assert api.refused(412, "PUT", path, {"memory_gib": 1}, headers=only_new)["field"] == "If-None-Match"
