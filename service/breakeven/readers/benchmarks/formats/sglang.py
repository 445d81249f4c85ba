"""The JSON Lines of SGLang's serving benchmark: vLLM's figures, and the server's own settings."""

from msgspec.structs import replace

from breakeven.readers.benchmarks.formats import vllm
from breakeven.readers.benchmarks.run import (
    BenchmarkRun,
    BenchmarkSetup,
    KvMemory,
    Runs,
    json_runs,
    ranks_above_one,
)
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.fields import Fields
from breakeven.readers.formats import Format, Precedence
from breakeven.readers.upload import Upload
from breakeven.values import MAX_BATCH_SIZE


def read(upload: Upload) -> Runs:
    return json_runs(upload, lambda result: "mean_e2e_latency_ms" in result and "completed" in result, _run)


def _run(where: str, result: Fields) -> BenchmarkRun:
    """`server_info` also holds keys and hosts, so only named settings are taken from it."""
    server = result.object("server_info")
    prefill, decode = ([Fields(each) for each in server.array(role)] for role in ("prefill", "decode"))
    if decode:
        counts = [_gpus(each) for each in (*prefill, *decode)]
        gpus = sum(filter(None, counts)) if prefill and all(counts) else None
        prefill_gpus = sum(filter(None, counts[: len(prefill)])) if gpus else None
        setup = _setup(decode[0], f"prefill{prefill_gpus}" if prefill_gpus else None)
        setup = replace(setup, gpus=gpus, prefill_gpus=prefill_gpus, topology="disaggregated")
        return vllm.run(where, result, setup)
    if server.text("disaggregation_mode"):
        return vllm.run(where, result, replace(_setup(server), topology="disaggregated"))
    if "model_path" not in server:
        return vllm.run(where, result)
    setup = colocated_setup(server)
    capacity = (setup.data_parallel_ranks or 1) * (server.integer("max_total_num_tokens") or 0)
    return replace(vllm.run(where, result, setup), memory=KvMemory(kv_capacity_tokens=capacity or None))


def colocated_setup(server: Fields) -> BenchmarkSetup:
    """From a server's arguments. Only with data-parallel attention is its cap on requests a total."""
    ranks, shares_gpus = _ranks(server)
    cap = (server.integer("max_running_requests") or 0) * (1 if shares_gpus else ranks)
    is_chunked = str(server.get("chunked_prefill_size")) != "-1"
    chunk = server.integer("chunked_prefill_size") if is_chunked else None
    return replace(
        _setup(server, f"DP{ranks}" if ranks > 1 and not shares_gpus else None),
        gpus=_gpus(server),
        max_batch_size=min(cap, MAX_BATCH_SIZE) or None,
        max_batched_tokens=chunk * ranks if chunk else None,
        data_parallel_ranks=ranks_above_one(ranks),
        data_parallel_attention=(ranks > 1 and shares_gpus) or None,
        expert_parallel=(server.integer("ep_size") or 1) > 1 or None,
    )


def _ranks(server: Fields) -> tuple[int, bool]:
    """The data-parallel ranks, and whether they split only attention.

    Since release 1.0 such ranks are `attn_dp_size`. Before, they were `dp_size` with `enable_dp_attention`.
    """
    if (attention_ranks := server.integer("attn_dp_size") or 1) > 1:
        return attention_ranks, True
    return server.integer("dp_size") or 1, bool(server.flag("enable_dp_attention"))


def _gpus(server: Fields) -> int | None:
    """Data-parallel attention shares the tensor-parallel GPUs; plain data parallelism copies them."""
    ranks, shares_gpus = _ranks(server)
    copies = 1 if shares_gpus else ranks
    return (server.integer("tp_size") or 0) * (server.integer("pp_size") or 1) * copies or None


def _setup(server: Fields, layout: str | None = None) -> BenchmarkSetup:
    quantization, uncached = server.text("quantization"), server.flag("disable_radix_cache")
    traits = {
        "speculative": server.get("speculative_algorithm"),
        "DP attention": _ranks(server)[1],
        "quantised": quantization and not precision_in(quantization),
    }
    return BenchmarkSetup(
        model=server.text("model_path"),
        engine="sglang",
        prefix_caching=None if uncached is None else not uncached,
        weight_precision=precision_in(quantization),
        kv_precision=precision_in(server.text("kv_cache_dtype")),
        variant=" ".join(filter(None, (*filter(traits.get, traits), layout))) or None,
    )


FORMAT = Format("sglang", "SGLang's JSON", read, Precedence.EXTENSION)
