import gc
import json
import sys
import typing

import pytest

from breakeven.capacity.workload import Workload
from breakeven.catalog.records import Importable
from breakeven.errors import InvalidError
from breakeven.readers.reading import MAX_SKIPPED, Reading
from tests.readers.saved_files import imported, xlsx

COLLECTIONS = typing.get_args(Importable)
SWEEPS = "model,concurrency,input_tokens,output_tokens,latency_ms\nA,1,100,50,900\nB,1,100,50,1800\n"
LOG = "timestamp,input_tokens,output_tokens\n2026-04-13 10:00:00.5,100,20\n2026-04-13 10:00:02,300,40\n"
CONFIG = {"model_type": "llama", "hidden_size": 64, "intermediate_size": 256, "num_hidden_layers": 2}
CONFIG |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 1000}
RUN = {"backend": "vllm", "model_id": "m", "completed": 40, "duration": 10, "max_concurrency": 4}
RUN |= {"request_rate": "inf", "total_input_tokens": 4000, "total_output_tokens": 2000}
RUN |= {"request_throughput": 4, "output_throughput": 200, "mean_ttft_ms": 20, "mean_tpot_ms": 20}
RATES = {
    "litellm_provider": "acme",
    "mode": "chat",
    "input_cost_per_token": 1e-6,
    "output_cost_per_token": 2e-6,
}
USAGE = {"num_model_requests": 2, "input_tokens": 90, "output_tokens": 8, "input_cached_tokens": 5}
GOOD = [
    ("profiles", SWEEPS),
    (
        "profiles",
        "Lauf\nGPU;Batch size;ISL/OSL;Tokens/s;TTFT\n;;;;ms\n8xH100;1;1k/128;90,5;40\n;4;1k/128;300;55\n",
    ),
    ("profiles", json.dumps(RUN)),
    ("profiles", xlsx(S=[["concurrency", "isl", "osl", "tpot_ms"], [1, 100, 50, 9.5]])),
    ("workloads", LOG),
    (
        "workloads",
        "date;time;prompt_tokens;completion_tokens\n13/04/2026;9:00:01;9;2\n14/04/2026;9:30:00;7;1\n",
    ),
    ("workloads", "day,requests,input tokens,output tokens,cached tokens\n46125,2,90,8,5\n46126,3,70,9,\n"),
    (
        "workloads",
        "".join(f'{{"timestamp":{n},"input_length":9,"output_length":2,"hash_ids":[1]}}\n' for n in (0, 7)),
    ),
    (
        "workloads",
        json.dumps({"data": [{"start_time": 1776038400, "end_time": 1776042000, "results": [USAGE]}]}),
    ),
    (
        "hardware-prices",
        "provider,gpu,gpus,price per server hour (USD),valid_from\nAcme,H100,8,20.5,2026-04-13\n",
    ),
    ("hosted-prices", "provider,model,input_per_million,output_per_million\nAcme,m,0.5,1.5\n"),
    ("hosted-prices", json.dumps({"m": RATES})),
    ("models", json.dumps(CONFIG)),
]


@pytest.mark.parametrize("number", range(len(GOOD)))
def test_a_file_sent_to_the_wrong_collection_is_told_the_right_one(number):
    right, file = GOOD[number]
    for wrong in set(COLLECTIONS) - {right}:
        with pytest.raises(InvalidError, match=f"import it as {right}"):
            imported(wrong, file)


def test_the_id_and_the_name_are_prefixes_only_for_several_records():
    [one] = imported("workloads", LOG, id="chat", name="Chat", source="Gateway").items
    assert (one.id, one.name, one.source) == ("chat", "Chat", "Gateway")
    several = imported("profiles", SWEEPS, id="lab", name="Lab").items
    assert [(each.id, each.name) for each in several] == [("lab-a", "Lab: A"), ("lab-b", "Lab: B")]


def test_a_record_out_of_bounds_is_skipped_with_the_reason():
    reading = imported("profiles", "model,gpus,concurrency,isl,osl,tpot_ms\nA,1,1,9,9,9\nB,5000,1,9,9,9\n")
    assert [item.gpus for item in reading.items] == [1]
    assert "gpus" in reading.skipped[0].reason


def test_with_no_usable_row_the_refusal_gives_the_place_and_the_cause():
    with pytest.raises(InvalidError, match="file 2, line 2: column 'output_tokens' is not a number"):
        imported("workloads", LOG.partition("\n")[0], LOG.replace(",20", ",x").replace(",40", ",y"))


def test_the_list_of_skipped_rows_is_bounded():
    skipped = imported("workloads", LOG + "2026-04-13 10:00:03,5,0\n" * (MAX_SKIPPED + 7)).skipped
    assert (len(skipped), skipped[-1].reason) == (MAX_SKIPPED + 1, "7 more were skipped")


def test_a_log_is_let_go_without_waiting_for_the_garbage_collector():
    file = LOG.encode()
    references = sys.getrefcount(file)
    gc.disable()
    try:
        imported("workloads", file)
        assert sys.getrefcount(file) == references
    finally:
        gc.enable()


def test_a_length_given_for_a_traffic_log_is_not_dropped_in_silence():
    reading = imported("workloads", LOG, output_tokens=500, id="mine", decimal_mark="point")
    [notice] = [notice for notice in reading.warnings if notice.code == "option_not_used"]
    assert (notice.field, notice.code) == ("output_tokens", "option_not_used")
    assert reading.items[0].output_tokens == (20 + 40) / 2


def test_a_reading_tells_stated_fields_from_defaults_and_placeholders():
    item = Workload(id="w", name="made up", requests_per_s=2, input_tokens=9, output_tokens=0, steps=3)
    reading = Reading(
        format="table",
        items=(item,),
        stated_defaults={"w": frozenset({"peak_factor"})},
        placeholders=frozenset({"name"}),
    )
    expected = {"id", "requests_per_s", "input_tokens", "output_tokens", "steps", "peak_factor"}
    assert reading.stated_fields(item) == expected
