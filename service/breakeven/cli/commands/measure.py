"""`breakeven measure`."""

import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from breakeven.cli.client import Service, ServiceAwayError, service_options
from breakeven.cli.commands.import_files import show_import
from breakeven.cli.flags import LENGTHS, NUMBER, SLO, Flags, flag_of
from breakeven.cli.load_testing import endpoint_options, load_test, target_of, workload_to_offer
from breakeven.cli.printing import printable
from breakeven.wording import count, figure

if TYPE_CHECKING:
    from breakeven.capacity.profile import Point
    from breakeven.measuring.generator import LoadGenerator

_IMPORT = "/v1/imports/profiles"
_REHEARSAL_TIMEOUT_S = 5
_LONGEST_WAIT_S = 120
_INTERRUPTED = 130
"""The shell's exit code for a command that Ctrl-C ended."""

_SETUP = Flags(
    model=(str, "The catalog's id of the model, so that memory is checked and a search finds the profile."),
    accelerator=(str, "The catalog's id of the GPU."),
    engine=(str, "The engine, if the endpoint does not say."),
    weight_precision=(str, "Such as bf16, fp8 or int4."),
    kv_precision=(str, "Of the KV cache."),
    max_batch_size=(int, "The engine's limit on running requests."),
    max_batched_tokens=(int, "The engine's limit on tokens in a step."),
    gpu_memory_utilization=(NUMBER, "The share of GPU memory that the engine may use."),
    kv_capacity_tokens=(int, "The size of the KV cache."),
    kv_capacity_gib=(NUMBER, "The KV memory of one GPU."),
    data_parallel_ranks=(int, "The schedulers that share the GPUs. The limits above are their totals."),
    data_parallel_attention=(bool, "The ranks split only attention."),
    expert_parallel=(bool, "Each GPU holds some of the experts whole."),
    checkpoint=(str, "The repository or path that the weights were loaded from."),
)


@click.command()
@endpoint_options(default_seconds=600)
@click.option("--id", "profile_id", required=True, metavar="ID", help="The profile to store.")
@click.option("--gpus", required=True, type=click.IntRange(1, 1024), help="The GPUs behind the endpoint.")
@click.option("--workload", metavar="ID", help="A stored workload to follow. The flags below change it.")
@LENGTHS
@SLO
@_SETUP
@click.option(
    "--prefix-caching", is_flag=True, default=None, help="The engine caches prefixes, if a test cannot tell."
)
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file for the finished runs: ID-DATE-TIME.runs.jsonl by default.",
)
@service_options
def measure(url: str, key: str | None, as_json: bool, profile_id: str, gpus: int, **flags: Any) -> None:
    """Measure one replica at an OpenAI-compatible ENDPOINT, and store its profile."""
    deadline = time.monotonic() + flags["max_seconds"]
    target = target_of(flags)
    service = Service(url, key, as_json)
    # The sweep chooses its own loads, so a workload that flags spell out needs no rate of its own.
    workload = workload_to_offer(service, flags if flags["workload"] else flags | {"requests_per_s": 1})
    parameters = {"id": profile_id} | _SETUP.given(flags)
    _rehearse_import(Service(url, key, as_json, _REHEARSAL_TIMEOUT_S), parameters, gpus)
    path = _new_file(flags["output"], profile_id)
    try:
        first_token_s = min(_LONGEST_WAIT_S, flags["max_seconds"] / 4)
        sweep = partial(_sweep, gpus=gpus, path=path, prefix_caching=flags["prefix_caching"])
        notes = load_test(target, workload, deadline - time.monotonic(), first_token_s, sweep)
        if not path.stat().st_size:
            raise click.ClickException(printable(f"no run of {target.address} is usable. {' '.join(notes)}"))
        for note in notes:
            _tell(note)
        reply = service.upload(_IMPORT, parameters, [path])
    except KeyboardInterrupt:
        _tell("Interrupted.")
        _say_what_is_kept(path, parameters)
        sys.exit(_INTERRUPTED)
    except Exception:
        _say_what_is_kept(path, parameters)
        raise
    _tell(f"The runs are in {path}.")
    show_import(service, reply, "profiles")


def _rehearse_import(service: Service, parameters: dict[str, Any], gpus: int) -> None:
    """A dry run of one made-up point finds a mistyped id or a refused key before the minutes are spent."""
    from breakeven.capacity.profile import Point
    from breakeven.measuring.runs_file import RunLine, append

    point = Point(input_tokens=100, output_tokens=100, concurrency=1, latency_ms=1000)
    with tempfile.TemporaryDirectory() as folder:
        append(path := Path(folder, "run"), RunLine(gpus=gpus, point=point))
        try:
            service.upload(_IMPORT, parameters | {"dry_run": "true"}, [path])
        except ServiceAwayError:
            _tell(
                f"The service at {service.url} is away. Measuring goes on, and the runs are kept in a file."
            )


def _new_file(given: Path | None, profile_id: str) -> Path:
    """An older file is neither overwritten nor added to, since it may be of another server."""
    path = given or Path(f"{profile_id}-{datetime.now(UTC):%Y%m%d-%H%M%S}.runs.jsonl")
    try:
        path.touch(exist_ok=False)
    except OSError as error:
        raise click.ClickException(f"cannot create {path} ({error.strerror}): name a new --output") from error
    return path


async def _sweep(
    generator: "LoadGenerator",
    announce: Callable[[str], None],
    gpus: int,
    path: Path,
    prefix_caching: bool | None,
) -> list[str]:
    """Write each run to the file as it ends. Returns the sweep's notes."""
    from breakeven.measuring.runs_file import RunLine, append
    from breakeven.measuring.sweep import LoadSweep

    sweep = LoadSweep(generator, announce, prefix_caching)
    async for run in sweep.runs():
        line = RunLine(
            model=generator.endpoint.model,
            gpus=gpus,
            engine=generator.endpoint.engine,
            prefix_caching=sweep.prefix_caching,
            failed=run.failures.total(),
            point=run.point(sweep.cached_share),
            drift=sweep.drift,
        )
        append(path, line)
        _tell(f"  {run.load}: {_summary(line.point)}")
    return sweep.notes


def _summary(point: "Point") -> str:
    figures = (
        (point.output_tokens_per_s, "{} tokens/s"),
        (point.ttft_ms, "TTFT {} ms"),
        (point.tpot_ms, "TPOT {} ms"),
        (point.latency_ms, "latency {} ms"),
    )
    known = [words.format(figure(value)) for value, words in figures if value]
    return ", ".join([count(point.request_count or 0, "request"), *known])


def _say_what_is_kept(path: Path, parameters: dict[str, Any]) -> None:
    from breakeven.engines.launch import options

    if not path.stat().st_size:
        path.unlink()
        return
    flags = options({flag_of(name): value for name, value in parameters.items()})
    _tell(f"The finished runs are in {path}. To store them:")
    _tell("  " + shlex.join(["breakeven", "import", "profiles", str(path), *flags]))


def _tell(text: str) -> None:
    """Standard output is kept for the result. This looks sys.stderr up each time, as the bar replaces it."""
    print(printable(text), file=sys.stderr, flush=True)
