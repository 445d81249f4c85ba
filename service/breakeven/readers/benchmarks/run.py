"""What every benchmark format is read into."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeVar

from msgspec import field
from msgspec.structs import asdict

from breakeven.capacity.profile import Precision
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.benchmarks.tails import Tail
from breakeven.readers.files.fields import Fields
from breakeven.readers.reading import AmbiguousError, Skipped
from breakeven.readers.upload import Upload
from breakeven.values import Value

MAX_RUNS = 10_000
_PROBED_DOCUMENTS = 100

_Entry = TypeVar("_Entry")


class BenchmarkSetup(Value, frozen=True, kw_only=True):
    """What was measured, in the file's own words. Runs with equal setups make one profile."""

    model: str | None = None
    accelerator: str | None = None
    gpus: int | None = None
    engine: str | None = None
    batching: Literal["continuous", "static"] | None = None
    topology: Literal["colocated", "disaggregated"] | None = None
    prefix_caching: bool | None = None
    weight_precision: Precision | None = None
    kv_precision: Precision | None = None
    max_batch_size: int | None = None
    max_batched_tokens: int | None = None
    """Like `max_batch_size`, it is the total over all data-parallel ranks."""
    data_parallel_ranks: int | None = None
    data_parallel_attention: bool | None = None
    expert_parallel: bool | None = None
    checkpoint: str | None = None
    prefill_gpus: int | None = None
    gpu_memory_utilization: float | None = None
    variant: str | None = None
    """Any other setting that changes the speed, such as speculative decoding."""

    @property
    def stated(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


class KvMemory(Value, frozen=True, kw_only=True):
    """The limits on its KV cache that a server stated, under the names of a profile's fields."""

    kv_capacity_tokens: int | None = None
    kv_capacity_gib: float | None = None
    kv_sliding_tokens: int | None = None


class BenchmarkRun(Value, frozen=True, kw_only=True):
    """One run as its file reports it, unchecked. Lengths and times are means; None is "not stated"."""

    where: str
    setup: BenchmarkSetup = BenchmarkSetup()
    input_tokens: float | None = None
    output_tokens: float | None = None
    concurrency: float | None = None
    requests_per_s: float | None = None
    arrival_cv: float = 1
    latency_ms: float | None = None
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    output_tokens_per_s: float | None = None
    request_count: float | None = None
    """The requests behind the figures, where `completed` is not set."""
    input_tokens_cv: float | None = None
    output_tokens_cv: float | None = None
    cache_read_tokens: float | None = None
    tails: Mapping[str, Tail] = field(default_factory=dict)
    """Percentiles over requests, under `ttft_ms`, `tpot_ms` or `latency_ms`. Never those of single gaps."""
    finished_per_s: float | None = None
    """The throughput of requests that have no output tokens to count."""
    memory: KvMemory = KvMemory()
    drift: float = 0
    """How far the server's speed moved during the measurement that the run is part of."""

    table: int | None = None
    """Which of a page's plain tables it stands in, counting from 1."""
    caption: str = ""
    """The line of prose above that table."""
    heading: str | None = None
    """Its heading, on a page whose other headings were taken to be of the same setup."""
    unread_columns: tuple[str, ...] = ()
    """The titles in a plain table that mean nothing to us, and may yet tell two setups apart."""
    infer_load: bool = False
    """With no rate and no concurrency, as in a burst, the load is the mean number in flight."""
    completed: float | None = None
    """Set only by tools whose throughput and latency cover the same requests, so that Little's law holds."""
    recounted_output_tokens: float | None = None
    """The mean output as the client counted it in the text. `output_tokens` may be what it asked for."""
    failed: float = 0
    unfinished: float = 0
    """Requests that were still running when the time was up, and so are missing from the means."""


Runs = list[BenchmarkRun | Skipped]
"""All that a format finds in one file."""


def check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise TooLargeError(f"an import takes at most {MAX_RUNS:,} benchmark runs: split it")


def each_run(entries: Iterable[tuple[str, _Entry]], run: Callable[[str, _Entry], BenchmarkRun]) -> Runs:
    """Convert each (place, entry). One for which `run` raises InvalidError is skipped, with the reason."""
    runs: Runs = []
    for where, entry in entries:
        check_count(len(runs) + 1)
        try:
            runs.append(run(where, entry))
        except AmbiguousError:
            raise
        except InvalidError as error:
            runs.append(Skipped(where=where, reason=str(error)))
    return runs


def json_records(upload: Upload, is_record: Callable[[Fields], bool]) -> list[tuple[str, Fields]]:
    """Every JSON document with its place, provided that one of the first is of the format."""
    documents = upload.documents()
    if not any(is_record(Fields(document.value)) for document in documents[:_PROBED_DOCUMENTS]):
        return []
    check_count(len(documents))
    return [(document.where, Fields(document.value)) for document in documents]


def json_runs(
    upload: Upload, is_record: Callable[[Fields], bool], run: Callable[[str, Fields], BenchmarkRun]
) -> Runs:
    """For a format in which each JSON document is one run."""
    return each_run(json_records(upload, is_record), run)


def ranks_above_one(ranks: int | None) -> int | None:
    """One rank is the default, so a file that states it has the same setup as one that does not."""
    return ranks if ranks and ranks > 1 else None


def derived_tpot(
    latency_ms: float | None, ttft_ms: float | None, output_tokens: float | None
) -> float | None:
    """(latency − TTFT) / (output tokens − 1), from means."""
    if not (latency_ms and ttft_ms and output_tokens and output_tokens > 1):
        return None
    return (latency_ms - ttft_ms) / (output_tokens - 1)


def gamma_cv(shape: float | None) -> float:
    """The CV of gamma-distributed gaps, 1 / √shape. Shape 1, the default, is Poisson."""
    return float(shape**-0.5) if shape else 1
