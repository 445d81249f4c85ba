"""What `measure` and `verify` share: the endpoint's flags, the workload, and the progress display."""

import resource
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeVar

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, Task, TextColumn, TimeElapsedColumn
from rich.progress_bar import ProgressBar

from breakeven.cli.client import Service, record_path
from breakeven.cli.flags import SLO, VOLUME, WORKLOAD, flag_of, is_whole
from breakeven.cli.replies import decode
from breakeven.errors import InvalidError

if TYPE_CHECKING:
    from breakeven.catalog.records import WorkloadRecord
    from breakeven.measuring.endpoint import Target
    from breakeven.measuring.generator import LoadGenerator

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])

_LONGEST_RUN_S = 86_400
_SHORTEST_STALL_S, _LONGEST_STALL_S = 2, 30
_OPEN_FILES = 10_240
"""One for each request that may be in flight, and no more than macOS allows."""


def endpoint_options(default_seconds: int) -> Callable[[_F], _F]:
    def decorate(command: _F) -> _F:
        for option in (
            click.option(
                "--max-seconds",
                type=click.IntRange(1, _LONGEST_RUN_S),
                default=default_seconds,
                show_default=True,
                help="The time limit.",
            ),
            click.option("--served-model", metavar="NAME", help="The model, if the endpoint lists several."),
            click.option(
                "--endpoint-key",
                envvar="BREAKEVEN_ENDPOINT_KEY",
                show_envvar=True,
                help="The endpoint's API key. It goes to the endpoint alone.",
            ),
            click.argument("endpoint"),
        ):
            command = option(command)
        return command

    return decorate


def target_of(flags: Mapping[str, Any]) -> "Target":
    from breakeven.measuring.endpoint import Target

    return Target(flags["endpoint"], flags["endpoint_key"], flags["served_model"])


def load_test(
    target: "Target",
    workload: "WorkloadRecord",
    seconds: float,
    first_token_s: float,
    work: Callable[["LoadGenerator", Callable[[str], None]], Awaitable[_T]],
) -> _T:
    """Do the work with a generator that is connected, and a function that says what is being run."""
    import uvloop

    from breakeven.measuring.endpoint import Patience, connect
    from breakeven.measuring.generator import LoadGenerator

    deadline = time.monotonic() + seconds
    # A stalled answer must be given up on well within the time limit, or it would use that up.
    stall_s = min(_LONGEST_STALL_S, max(_SHORTEST_STALL_S, round(seconds) / 4))

    async def run() -> _T:
        async with connect(target, Patience(first_token_s, stall_s)) as endpoint:
            generator = LoadGenerator(endpoint, workload, deadline)
            await generator.introduce()
            with _progress_until(deadline) as announce:
                return await work(generator, announce)

    _allow_many_connections()
    return uvloop.run(run())


def workload_to_offer(service: Service, flags: Mapping[str, Any]) -> "WorkloadRecord":
    """The stored workload with the flags on top, or the flags alone. A trace gives way to its statistics."""
    from msgspec.structs import replace

    from breakeven import schemas
    from breakeven.capacity.workload import Slo
    from breakeven.catalog.overrides import SloOverrides, WorkloadOverrides, overridden
    from breakeven.catalog.records import WorkloadRecord

    fields, slo = WORKLOAD.given(flags), SLO.given(flags)
    if not flags["workload"] and not is_whole(fields):
        rate = "" if VOLUME.given(fields) else "--requests-per-s, "
        raise click.UsageError(f"give --workload, or {rate}--input-tokens and --output-tokens")
    try:
        overrides = WorkloadOverrides(**fields, slo=SloOverrides(**slo) if slo else None)
        schemas.check(overrides)
        if not flags["workload"]:
            return WorkloadRecord(**fields, slo=Slo(**slo) if slo else None)
        stored = decode(service.get(record_path("workloads", flags["workload"])).content, WorkloadRecord)
        return overridden(replace(stored, trace=None, current_price=None), overrides)
    except InvalidError as error:
        if not error.field:
            raise click.UsageError(error.detail) from error
        raise click.BadParameter(error.detail, param_hint=flag_of(error.field.rpartition(".")[2])) from error


def _allow_many_connections() -> None:
    """Raise the limit on open files, which is often 256 or 1,024. If that fails, requests fail and say so."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class _TimeBar(BarColumn):
    def render(self, task: Task) -> ProgressBar:
        return ProgressBar(total=task.total, completed=task.elapsed or 0, width=self.bar_width)


@contextmanager
def _progress_until(deadline: float) -> Iterator[Callable[[str], None]]:
    """Yields the function that says what is being run: beside a bar on a terminal, and else as a line."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda step: click.echo(f"{step} ({deadline - time.monotonic():,.0f} s left)", err=True)
        return
    columns = TextColumn("{task.description:<20}"), _TimeBar(), TimeElapsedColumn()
    # Drawing takes the CPU from the load, so it is done seldom.
    with Progress(*columns, console=console, transient=True, refresh_per_second=2) as progress:
        task = progress.add_task("", total=deadline - time.monotonic())
        yield lambda step: progress.update(task, description=step)
