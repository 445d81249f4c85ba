import shlex
import subprocess
import sys
from datetime import date

import pytest
from msgspec.structs import replace

from breakeven.budget import Budget
from breakeven.capacity.profile import Model, Profile, StepModelCurve
from breakeven.capacity.sizing.constraints import Constraints
from breakeven.capacity.workload import Workload
from breakeven.engines.commands import serve_command
from breakeven.planning.recommend import SizingQuestion, recommend

MODEL = Model(parameters=8 * 10**9, kv_bytes_per_token=131_072, checkpoint="acme/8b", max_context_tokens=8000)
PROFILE = Profile(curve=StepModelCurve(base_ms=10), model=MODEL, gpus=2)
FOUR_RANKS = replace(PROFILE, gpus=8, data_parallel_ranks=4, max_batched_tokens=32_768)
CHAT = Workload(requests_per_s=1, input_tokens=1000, output_tokens=200)


def command(profile=PROFILE, workload=CHAT, batch_size=64, **changes):
    return serve_command(replace(profile, **changes), [workload], batch_size)


def flags(profile, batch_size, workload=CHAT, **constraints):
    constraints = Constraints(batch_sizes=(batch_size,), **constraints)
    question = SizingQuestion(
        profile=profile, workload=workload, as_of=date(2027, 1, 1), constraints=constraints
    )
    return recommend(question, None, Budget()).engine_flags


def test_the_engines_are_known_without_loading_the_simulator():
    code = "import sys, breakeven.engines; sys.exit('numba' in sys.modules or 'scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_engine_flags_carry_the_choice():
    got = flags(replace(PROFILE, max_batched_tokens=512), 12)
    assert got.vllm == "--max-num-seqs 12 --enable-chunked-prefill --max-num-batched-tokens 512"
    assert got.sglang == "--max-running-requests 12 --chunked-prefill-size 512"
    assert got.llama_cpp == f"--parallel 12 --ctx-size {12 * 2048} --batch-size 512"
    assert got.triton == "max_batch_size: 12"
    assert flags(replace(PROFILE, topology="disaggregated"), 12) is None


def test_triton_gets_the_window_of_a_static_batch():
    got = flags(replace(PROFILE, batching="static"), 64, replace(CHAT, kind="offline"), max_wait_ms=2.5)
    assert got.triton == "max_batch_size: 64\ndynamic_batching { max_queue_delay_microseconds: 2500 }"


def test_the_line_has_every_setting_that_was_assumed():
    line = command(weight_precision="fp8", kv_precision="fp8", prefix_caching=True, max_batched_tokens=4096)
    assert line == (
        "vllm serve acme/8b --tensor-parallel-size 2 --quantization fp8 --kv-cache-dtype fp8 "
        "--gpu-memory-utilization 0.9 --max-model-len 2048 --enable-prefix-caching --max-num-seqs 64 "
        "--enable-chunked-prefill --max-num-batched-tokens 4096 --port 8001"
    )


def test_limits_are_for_one_rank():
    got = flags(FOUR_RANKS, 250)
    assert got.vllm.startswith("--max-num-seqs 63 ")
    assert got.sglang == "--max-running-requests 63 --chunked-prefill-size 8192"
    assert got.trtllm == "--max_batch_size 63 --enable_chunked_prefill --max_num_tokens 8192"
    assert "--tensor-parallel-size 2 --data-parallel-size 4" in command(FOUR_RANKS)
    assert "--tp-size 2 --dp-size 4" in command(FOUR_RANKS, engine="SGLang 0.5")


def test_sglang_divides_totals_itself_under_data_parallel_attention():
    line = command(FOUR_RANKS, batch_size=250, engine="sglang", data_parallel_attention=True)
    assert "--tp-size 8 --dp-size 4 --enable-dp-attention" in line
    assert "--max-running-requests 252 --chunked-prefill-size 32768" in line


def test_llama_cpp_gets_no_flags_for_more_slots_than_it_accepts():
    assert flags(PROFILE, 256).llama_cpp.startswith("--parallel 256 ")
    assert flags(PROFILE, 257).llama_cpp is None
    assert command(batch_size=257, engine="llama.cpp") is None


def test_a_profile_of_tensorrt_llm_gets_that_engine_with_room_for_a_whole_prompt():
    assert command(engine="TensorRT-LLM") == (
        "trtllm-serve acme/8b --tp_size 2 --max_seq_len 2048 --max_num_tokens 2112 --max_batch_size 64 "
        "--port 8001"
    )


def test_the_context_is_within_the_model_and_the_cache():
    varied = replace(CHAT, input_tokens_cv=3)
    assert "--max-model-len 8000 " in command(workload=varied)
    assert "--max-model-len 5000 " in command(workload=varied, kv_capacity_tokens=5000)


def test_the_published_checkpoint_is_never_given_for_another_precision():
    assert shlex.split(command(weight_precision="int4"))[2] == "YOUR_INT4_CHECKPOINT"
    assert shlex.split(command(weight_precision="fp8", engine="trtllm"))[1] == "YOUR_FP8_CHECKPOINT"
    assert shlex.split(command(weight_precision="int4", checkpoint="acme/8b-awq"))[2] == "acme/8b-awq"


@pytest.mark.parametrize(
    "changes", [{"batching": "static"}, {"topology": "disaggregated"}, {"engine": "tgi"}]
)
def test_there_is_no_line_where_no_one_line_would_do(changes):
    assert command(**changes) is None


def test_requests_with_no_output_get_an_engine_that_pools():
    assert "--runner pooling" in command(workload=replace(CHAT, output_tokens=0))
    assert "--runner" not in command()


def test_llama_cpp_embeds_a_whole_prompt_in_one_physical_batch():
    line = command(workload=replace(CHAT, output_tokens=0), engine="llama.cpp")
    assert "--embeddings" in line
    assert "--batch-size 1024 --ubatch-size 1024" in line


def test_a_line_never_leaves_out_the_narrow_cache_that_its_batch_size_relies_on():
    assert "--cache-type-k q8_0 --cache-type-v q8_0" in command(engine="llama.cpp", kv_precision="int8")
    assert command(engine="llama.cpp", kv_precision="fp8") is None
    assert command(kv_precision="int4") is None
