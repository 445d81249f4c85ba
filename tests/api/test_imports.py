from datetime import UTC, datetime

from breakeven.api.routes.examples import FILES
from breakeven.store.writes import Ledger
from tests.support.postgres import sql

SWEEP = "concurrency,input_tokens,output_tokens,latency_ms\n"


def upload(api, collection, text, **query):
    return api.ok("POST", f"/v1/imports/{collection}", content=text, params=query)


def quotes(provider, **rates):
    rows = "".join(f"{provider},{model},{rate},4\n" for model, rate in rates.items())
    return f"provider,model,input_per_million,output_per_million\n{rows}"


def test_a_dry_run_needs_no_parameters_and_stores_nothing(api, new_id):
    [profile] = upload(api, "profiles", FILES["profiles"], dry_run=True, id=new_id)["items"]
    assert (profile["gpus"], profile["version"]) == (None, None)
    api.refused(404, "GET", f"/v1/profiles/{new_id}/versions")
    question = {"profile": profile, "input_tokens": 500, "output_tokens": 200, "concurrency": [8]}
    assert round(api.ok("POST", "/v1/curves", question)["points"][0]["latency_ms"], -2) == 2600


def test_a_stored_import_asks_for_what_the_file_does_not_say(api):
    assert api.refused(422, "POST", "/v1/imports/profiles", content=FILES["profiles"])["field"] == "gpus"
    unknown = "/v1/imports/profiles?gpus=1&accelerator=nothing"
    assert api.refused(422, "POST", unknown, content=FILES["profiles"])["field"] == "accelerator"


def test_several_files_make_one_profile_and_a_repeat_adds_nothing(api, new_id):
    files = [("files", ("run", f"{SWEEP}{n},500,200,{2000 + 50 * n}\n")) for n in (1, 4, 16)]
    path = f"/v1/imports/profiles?id={new_id}&gpus=2&model=llama-3.3-70b"
    first, second = (api.ok("POST", path, files=given)["items"] for given in (files, files[::-1]))
    assert first == second == [api.ok("GET", f"/v1/profiles/{new_id}")]
    assert (len(first[0]["curve"]["points"]), first[0]["model"]) == (3, "llama-3.3-70b@1")


def test_the_contract_says_that_a_form_takes_no_other_part(api):
    body = api.ok("GET", "/openapi.json")["paths"]["/v1/imports/models"]["post"]["requestBody"]
    assert body["content"]["multipart/form-data"]["schema"]["additionalProperties"] is False


def test_a_broken_form_is_refused(api):
    path = "/v1/imports/profiles?dry_run=true"
    assert "`files`" in api.refused(400, "POST", path, files={"file": FILES["profiles"].encode()})["detail"]
    for kind in "multipart/form-data", "multipart/form-data; boundary=x":
        api.refused(400, "POST", path, content=b"--x\r\ncut off", headers={"Content-Type": kind})
    api.refused(422, "POST", path, content=b"")


def test_an_undated_import_appends_only_the_prices_that_changed(api, new_id):
    upload(api, "hosted-prices", quotes(new_id, steady=1, cut=2), valid_from="2025-01-01")
    items = upload(api, "hosted-prices", quotes(new_id, steady=1, cut=1.5))["items"]
    found = {item["provider_model"]: (item["version"], item["valid_from"]) for item in items}
    assert found == {"steady": (1, "2025-01-01"), "cut": (2, str(datetime.now(UTC).date()))}


def test_an_import_that_fails_while_writing_leaves_nothing(own_api, database_url, monkeypatch):
    real = Ledger.flush

    async def flush_then_fail(self):
        await real(self)
        raise OSError

    monkeypatch.setattr(Ledger, "flush", flush_then_fail)
    own_api.refused(500, "POST", "/v1/imports/workloads?id=half", content=FILES["workloads"])
    assert sql(database_url, "SELECT id FROM heads WHERE id = 'half' UNION SELECT sha256 FROM traces") == []


def test_an_imported_trace_is_replayed_request_by_request(api, new_id):
    upload(api, "workloads", FILES["workloads"], id=new_id)
    profile = {"curve": {"type": "step_model", "base_ms": 1}}
    replay = api.ok("POST", "/v1/simulations", {"profile": profile, "batch_size": 1, "workload": new_id})
    # Seconds apart, and a millisecond a token: 200, 350 and 90 ms.
    assert (replay["completed"], round(replay["latency_ms"]["mean"], 3)) == (3, 213.333)


def test_a_link_to_a_retired_record_is_dropped_with_a_warning(own_api):
    own_api.ok("DELETE", "/v1/accelerators/h100-sxm")
    outcome = upload(own_api, "hardware-prices", FILES["hardware-prices"])
    assert outcome["items"][0]["accelerator"] is None
    assert "link_dropped" in [warning["code"] for warning in outcome["warnings"]]


def test_an_import_says_when_a_later_entry_keeps_it_out_of_force(api, new_id):
    def codes(rate, day, **more):
        outcome = upload(api, "hosted-prices", quotes(new_id, m=rate), valid_from=day, **more)
        return [warning["code"] for warning in outcome["warnings"]]

    assert "price_superseded" not in codes(2, "2025-06-01")
    assert "price_superseded" not in codes(1, "2025-07-01", dry_run="true")
    assert "price_superseded" in codes(1, "2025-01-01", dry_run="true")
    assert "price_superseded" in codes(1, "2025-01-01")


def test_a_file_that_leaves_a_question_open_names_the_parameter_that_settles_it(api):
    text = "Provider,GPU,GPUs,Price per hour\nAcme,H100 SXM,8,2.10\n"
    assert "price_per" in api.refused(422, "POST", "/v1/imports/hardware-prices", content=text)["detail"]


def test_a_price_is_linked_to_the_users_own_model_of_that_id(api, new_id):
    api.ok("PUT", f"/v1/models/{new_id}", {"parameters": 10**9, "kv_bytes_per_token": 1000})
    table = f"Vendor;Model name;Input €/1M;Output €/1M\nAcme;{new_id.upper()};1;2\nAcme;nobodys;1;2\n"
    outcome = api.ok("POST", "/v1/imports/hosted-prices?dry_run=true", content=table)
    assert ([price["model"] for price in outcome["items"]], outcome["warnings"]) == (
        [f"{new_id}@1", None],
        [],
    )
