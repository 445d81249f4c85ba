"""`breakeven observe`."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click
from rich.console import Console
from rich.progress import track

from breakeven.cli.client import Service, record_path, service_options
from breakeven.cli.deployments import period_options, period_query, show_status
from breakeven.cli.printing import printable
from breakeven.cli.replies import decode
from breakeven.wording import count

if TYPE_CHECKING:
    from breakeven.capacity.workload import Slo
    from breakeven.catalog.deployment import Deployment
    from breakeven.observing.prometheus import Prometheus

_WEEK_S = 7 * 86_400
_SETTLING_S = 60
"""The last scrapes take this long to reach a store that is written to remotely."""
_HEADER = re.compile(r"\s*([\w-]+)\s*:\s*([ -~]*?)\s*", re.ASCII)


@click.command()
@click.argument("prometheus_url")
@click.option("--deployment", required=True, metavar="ID", help="The stored deployment that the fleet is.")
@period_options("By default it goes on from the last stored window, or takes the last week.")
@click.option(
    "--prometheus-key",
    envvar="BREAKEVEN_PROMETHEUS_KEY",
    show_envvar=True,
    help="A Bearer token. It goes to Prometheus alone.",
)
@click.option(
    "--header", multiple=True, metavar="'NAME: VALUE'", help="For Prometheus, such as X-Scope-OrgID."
)
@click.option("--prefix", help="The metrics' prefix, such as vllm:, if the selector matches several.")
@service_options
def observe(url: str, key: str | None, as_json: bool, **flags: Any) -> None:
    """Read a fleet's past from PROMETHEUS_URL, store it, and print the deployment's status."""
    from breakeven.catalog.deployment import Deployment
    from breakeven.observing.prometheus import Prometheus, PrometheusError

    service, start, end = Service(url, key, as_json), flags["start"], flags["end"]
    headers = _headers(flags["header"], flags["prometheus_key"])
    try:
        with Prometheus(flags["prometheus_url"], headers) as prometheus:
            reply = service.get(record_path("deployments", flags["deployment"]))
            deployment = decode(reply.content, Deployment)
            if span := _span(service, deployment, start, end):
                _copy_windows(prometheus, service, deployment, span, flags["prefix"])
            else:
                click.echo("No window has ended since the last one that is stored.", err=True)
    except PrometheusError as error:
        raise click.ClickException(printable(str(error))) from error
    show_status(service, str(deployment.id), start, end)


def _headers(lines: Sequence[str], key: str | None) -> dict[str, str]:
    """A mistake is not quoted, since it may hold a credential."""
    matches = [_HEADER.fullmatch(line) for line in lines]
    if not all(matches):
        raise click.BadParameter("must be like 'X-Scope-OrgID: team-a'", param_hint="--header")
    if key:
        matches.append(_HEADER.fullmatch(f"Authorization: Bearer {key.strip()}"))
        if matches[-1] is None:
            raise click.BadParameter("is not a key: copy it again", param_hint="--prometheus-key")
    return {match[1]: match[2] for match in matches if match}


def _span(service: Service, deployment: "Deployment", start: datetime | None, end: datetime | None) -> range:
    """The Unix seconds to read, cut to whole windows that have ended. It is empty if none is new."""
    from breakeven.deployments.windows import WindowPage
    from breakeven.observing.reading import WINDOW_S

    latest = time.time() - _SETTLING_S
    stop = int(min(end.timestamp(), latest) if end else latest) // WINDOW_S * WINDOW_S
    if start:
        if span := range(int(start.timestamp()) // WINDOW_S * WINDOW_S, stop):
            return span
        raise click.BadParameter(
            "must be at least five minutes before --to, and before now", param_hint="--from"
        )
    path = f"{record_path('deployments', str(deployment.id))}/observations"
    last = decode(service.get(path, limit=1, **period_query(None, end)).content, WindowPage).items
    if not last:
        return range(stop - _WEEK_S, stop)
    # Rounding up leaves alone a window that was sent by other means, and ends inside one of these.
    return range(-(-int(last[0].end.timestamp()) // WINDOW_S) * WINDOW_S, stop)


def _copy_windows(
    prometheus: "Prometheus", service: Service, deployment: "Deployment", span: range, prefix: str | None
) -> None:
    """Each page is stored as soon as it is read, oldest first, so an interrupted run has lost nothing."""
    from breakeven.catalog.deployment import matchers_of
    from breakeven.observing.discovery import discover
    from breakeven.observing.reading import Page, pages

    source = discover(prometheus, matchers_of(deployment.selector), deployment.replica_label, span, prefix)
    slo, stored, reached = _slo_of_a_request(service, deployment), 0, span.start
    path = f"{record_path('deployments', str(deployment.id))}/observations"
    batch = {"metric_names": {"engine": source.engine, "prefix": source.prefix}, "slo": slo}
    try:
        for ends in _with_progress(pages(span)):
            if windows := list(Page(prometheus, source, slo, ends).windows()):
                service.send("POST", path, batch | {"windows": windows})
            stored, reached = stored + len(windows), ends[-1]
    finally:
        if stored or reached == span.stop:
            rest = "" if reached == span.stop else f" Go on with --from {_shown(reached)}."
            click.echo(f"Stored {count(stored, 'window')} up to {_shown(reached)}.{rest}", err=True)
    if source.metrics.running not in source.names:
        gauge = source.prefix + source.metrics.running
        click.echo(printable(f"The engine does not export {gauge}, which an autoscaler needs."), err=True)


def _slo_of_a_request(service: Service, deployment: "Deployment") -> "Slo | None":
    """An agent's limit on latency is for its whole task, which an engine does not see."""
    from msgspec.structs import replace

    from breakeven.catalog.records import WorkloadRecord

    workload = deployment.workload
    if isinstance(workload, str):
        workload = decode(service.get(record_path("workloads", workload)).content, WorkloadRecord)
    slo = workload.slo
    return replace(slo, latency_ms=None) if slo and workload.calls_per_task > 1 else slo


def _with_progress(pages: Sequence[range]) -> Iterator[range]:
    """A bar on a terminal, and else a line for each page of a long run."""
    console = Console(stderr=True)
    if console.is_terminal:
        yield from track(pages, "Reading Prometheus", console=console, transient=True)
        return
    for number, ends in enumerate(pages, 1):
        if len(pages) > 1:
            click.echo(f"Reading up to {_shown(ends[-1])} ({number} of {len(pages)})", err=True)
        yield ends


def _shown(unix_time: int) -> str:
    return f"{datetime.fromtimestamp(unix_time, UTC):%Y-%m-%dT%H:%MZ}"
