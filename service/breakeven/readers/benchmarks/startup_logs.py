"""The start-up log of vLLM or SGLang, which states the setup that a benchmark's client cannot see."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from breakeven.catalog.names import model_id
from breakeven.errors import InvalidError
from breakeven.readers.benchmarks.formats import sglang, vllm
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, KvMemory
from breakeven.readers.checkpoints import last_part, precision_in
from breakeven.readers.files.fields import Fields
from breakeven.readers.upload import Upload
from breakeven.values import MAX_BATCH_SIZE

_MAX_START_BYTES = 4 * 2**20  # The rest of a longer log is about the requests that it served.
_VLLM_STARTS = (b"API server version", b"non-default args:", b" LLM engine (v")
_SGLANG_START = b"server_args="
_SERVER_LINE = re.compile(
    rb"API server version|non-default args:| LLM engine \(v|server_args=|KV [Cc]ache (?:size|memory|is alloc)"
    rb"|\((?:APIServer|EngineCore\w*) pid=|Load weight begin|Starting to load model|Model loading took"
)
_ARGUMENT_LINE = re.compile(
    r"(?:args: |with config: |server_args=|Chunked prefill is enabled with )([^\n]{0,50000})"
)
# `name=value` or `'name': value`. Of a list or an object, only the opening is kept.
_ARGUMENT = re.compile(r"""\b([a-z_]{2,40})(?:=|['"]: )\[?(?:['"]([^'"\n]{0,300})['"]|([^\s,()'"]{1,80}))""")
_VLLM_ARGUMENTS = (
    *("model", "quantization", "kv_cache_dtype", "enable_prefix_caching", "max_num_seqs"),
    *("max_num_batched_tokens", "tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
)
_GIB = r"([0-9]{1,6}(?:\.[0-9]+)?) ?Gi?B"
_VLLM_MEMORY = re.compile(
    r"(?:Available KV cache memory: |reserved for KV Cache is |kv_cache_size="
    rf"|reserved (?=\S+ ?GiB memory for KV)){_GIB}"
)
_VLLM_TOKENS = re.compile(r"GPU KV cache size: ([0-9,]{1,13}) tokens")
_VLLM_VERSION = re.compile(r"(?:server version |LLM engine \(v)([0-9]{1,3})\.([0-9]{1,3})")
# Before 0.9, vLLM kept every token in every layer, so its count of tokens has only one meaning.
_FIRST_HYBRID_VERSION = (0, 9)
_SGLANG_POOL = re.compile(r"KV Cache is allocated\.[^\n]{0,100}?#tokens: ([0-9]{1,10})")
_SGLANG_FULL_POOL = re.compile(r"(?:full_layer_tokens=|max_total_num_tokens=)([0-9]{1,10})")
_SGLANG_SLIDING_POOL = re.compile(r"swa_layer_tokens=([0-9]{1,10})")
# The cap that the scheduler resolved, and the slots for recurrent state. A request takes at least one slot.
_SGLANG_REQUESTS = re.compile(
    r"(?:max_total_num_tokens=[^\n]{0,200}?max_running_requests=|allocated\. +max_mamba_cache_size: )"
    r"([0-9]{1,9})"
)
_FIELDS_THAT_MUST_AGREE = ("gpus", "engine", "max_batch_size", "max_batched_tokens", "kv_precision")


@dataclass(frozen=True)
class StartupLog:
    where: str = field(compare=False)
    setup: BenchmarkSetup
    served_name: str | None
    memory: KvMemory

    def describes(self, setup: BenchmarkSetup) -> bool:
        """Whether nothing that a run states of its server contradicts the log."""
        names = {_model_key(name) for name in (self.setup.model, self.served_name) if name}
        if setup.model and names and _model_key(setup.model) not in names:
            return False
        # A client's `--backend vllm` names only the API, which SGLang offers too.
        theirs = setup if setup.gpus else replace(setup, engine=None)
        pairs = ((getattr(theirs, name), getattr(self.setup, name)) for name in _FIELDS_THAT_MUST_AGREE)
        return all(None in pair or pair[0] == pair[1] for pair in pairs)

    def completed(self, run: BenchmarkRun) -> BenchmarkRun:
        setup = replace(run.setup, **self.setup.stated)
        return replace(
            run,
            setup=replace(setup, variant=run.setup.variant or self.setup.variant),
            memory=self.memory,
        )


def is_startup_log(upload: Upload) -> bool:
    return _SERVER_LINE.search(upload.printed, 0, _MAX_START_BYTES) is not None


def count_starts(upload: Upload) -> int:
    return max(map(upload.printed.count, (*_VLLM_STARTS[1:], _SGLANG_START)))


def read(upload: Upload) -> StartupLog:
    """The server's last start. Raises InvalidError, which names the file, unless it gives the KV memory."""
    is_sglang = _SGLANG_START in upload.printed or b"KV Cache is allocated" in upload.printed
    marks = (_SGLANG_START,) if is_sglang else _VLLM_STARTS
    start = next((found for mark in marks if (found := upload.printed.rfind(mark)) >= 0), 0)
    text = upload.printed[start : start + _MAX_START_BYTES].decode(errors="ignore")
    described = f"{upload.where} is a start-up log of {'SGLang' if is_sglang else 'vLLM'}"
    try:
        log = (_from_sglang if is_sglang else _from_vllm)(upload.where, text, _arguments(text))
    except InvalidError as error:
        raise InvalidError(f"{described} that cannot be read: {error}") from error
    if not (log.memory.kv_capacity_gib or log.memory.kv_capacity_tokens):
        line = "KV Cache is allocated" if is_sglang else "Available KV cache memory"
        raise InvalidError(
            f"{described} that does not give the KV memory: send the whole log of a server that started, "
            f'with its line "{line}", or leave it out'
        )
    return log


def completed_runs(runs: Sequence[BenchmarkRun], logs: Sequence[StartupLog]) -> list[BenchmarkRun]:
    """Each run with the setup of the one log that describes it. Every log must describe some run."""
    logs_of = {setup: [log for log in logs if log.describes(setup)] for setup in {run.setup for run in runs}}
    for log in logs:
        if not any(log in fitting for fitting in logs_of.values()):
            raise InvalidError(
                f"{log.where} is the start-up log of a server that none of the runs measured, "
                "by their model, GPUs and limits: send a log with its own benchmark"
            )
    for first, *others in filter(None, logs_of.values()):
        if other := next((log for log in others if log != first), None):
            raise InvalidError(
                f"{first.where} and {other.where} are start-up logs of different servers, and the runs "
                "do not say which they measured: import each log with its own benchmark"
            )
    return [fitting[0].completed(run) if (fitting := logs_of[run.setup]) else run for run in runs]


def _model_key(name: str) -> str:
    return model_id(name) or (last_part(name) or "").casefold()


def _arguments(text: str) -> dict[str, Any]:
    """The settings that the server printed. A later line has the values that it resolved, and wins."""
    found: dict[str, Any] = {}
    for line in _ARGUMENT_LINE.findall(text)[:100]:
        settings = ((name, quoted or bare.rstrip(".}]")) for name, quoted, bare in _ARGUMENT.findall(line))
        # Within a line the first wins, since nested settings may reuse a name.
        found |= dict(reversed(list(settings)))
    return found


def _from_vllm(where: str, text: str, arguments: dict[str, Any]) -> StartupLog:
    settings = Fields(arguments)
    setup = vllm.setup_of(Fields({name: arguments.get(name) for name in _VLLM_ARGUMENTS}))
    is_unquantised = "quantization" in settings and settings.get("quantization") is None
    precision = setup.weight_precision or precision_in(last_part(setup.model))
    variant = "speculative" if settings.get("speculative_config") else None
    if not precision and settings.get("quantization"):
        variant = f"{variant or ''} quantised".strip()
    gib = min(map(float, _VLLM_MEMORY.findall(text)), default=None)
    version = _VLLM_VERSION.search(text)
    has_plain_count = version and (int(version[1]), int(version[2])) < _FIRST_HYBRID_VERSION
    # A later version's count is kept only beside the bytes, which stand in for it if the model is hybrid.
    tokens = _least(_VLLM_TOKENS, text, setup) if gib or has_plain_count else None
    return StartupLog(
        where=where,
        setup=replace(
            setup,
            engine="vllm",
            gpus=setup.gpus or _vllm_workers(text, settings),
            weight_precision=precision or (precision_in(settings.text("dtype")) if is_unquantised else None),
            gpu_memory_utilization=settings.number("gpu_memory_utilization"),
            variant=variant,
        ),
        served_name=settings.text("served_model_name"),
        memory=KvMemory(kv_capacity_gib=gib, kv_capacity_tokens=tokens),
    )


def _least(limit: re.Pattern[str], text: str, setup: BenchmarkSetup) -> int | None:
    """The replica's total of a limit that each data-parallel rank logs, going by the smallest."""
    logged = (int(count.replace(",", "") or 0) for count in limit.findall(text))
    return min(logged, default=0) * (setup.data_parallel_ranks or 1) or None


def _vllm_workers(text: str, settings: Fields) -> int | None:
    """The GPUs of a log that does not name its tensor-parallel size.

    A whole list of the arguments that differ from their defaults would name any size but 1. Failing that,
    earlier versions log the loading once for each GPU.
    """
    if re.search(r"non-default args: \{[^\n]*\} *$", text, re.MULTILINE):
        return (settings.integer("pipeline_parallel_size") or 1) * (
            settings.integer("data_parallel_size") or 1
        )
    workers = text.count("Model loading took")
    return workers if workers > 1 and "[repeated " not in text else None


def _from_sglang(where: str, text: str, arguments: dict[str, Any]) -> StartupLog:
    """SGLang fixes a pool for full attention, and one more for sliding-window or recurrent layers."""
    settings = Fields(arguments)
    if settings.text("disaggregation_mode"):
        raise InvalidError(
            "it is of one pool of a disaggregated server; give the replica's GPUs and the tokens that its "
            "KV cache holds"
        )
    setup = sglang.colocated_setup(settings)
    full, sliding = (_least(pool, text, setup) for pool in (_SGLANG_FULL_POOL, _SGLANG_SLIDING_POOL))
    # An excerpt may hold only the allocations, of which the sliding pool's comes first.
    allocated = [int(count) * (setup.data_parallel_ranks or 1) for count in _SGLANG_POOL.findall(text)]
    if allocated:
        full = full or allocated[-1]
        sliding = sliding or (allocated[0] if allocated[0] != allocated[-1] else None)
    caps = [cap for cap in (setup.max_batch_size, _least(_SGLANG_REQUESTS, text, setup)) if cap]
    return StartupLog(
        where=where,
        setup=replace(setup, max_batch_size=min(*caps, MAX_BATCH_SIZE) if caps else None),
        served_name=settings.text("served_model_name"),
        memory=KvMemory(kv_capacity_tokens=full, kv_sliding_tokens=sliding),
    )
