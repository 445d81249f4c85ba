"""What the commands about a running fleet share: their period, and the status in print."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

from breakeven.cli.client import Service, record_path
from breakeven.cli.printing import money, notices, paragraph, table
from breakeven.errors import InvalidError
from breakeven.moments import moment_of
from breakeven.wording import figure

if TYPE_CHECKING:
    from breakeven.deployments.answers import DeploymentStatus

_F = TypeVar("_F", bound=Callable[..., Any])


def _read_moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    try:
        return moment_of(text, "") if text else None
    except InvalidError as error:
        raise click.BadParameter(error.detail) from error


def period_options(default_start: str) -> Callable[[_F], _F]:
    """--from and --to, as `start` and `end`."""

    def decorate(command: _F) -> _F:
        for flag, name, text in (
            ("--to", "end", "Exclusive, and now by default."),
            ("--from", "start", f"A date or a timestamp, in UTC unless it has a zone. {default_start}"),
        ):
            command = click.option(flag, name, metavar="TIME", callback=_read_moment, help=text)(command)
        return command

    return decorate


def period_query(start: datetime | None, end: datetime | None) -> dict[str, str]:
    moments = {"from": start, "to": end}
    return {name: moment.astimezone(UTC).isoformat() for name, moment in moments.items() if moment}


def show_status(service: Service, deployment: str, start: datetime | None, end: datetime | None) -> None:
    from breakeven.deployments.answers import DeploymentStatus

    reply = service.get(f"{record_path('deployments', deployment)}/status", **period_query(start, end))
    service.show(reply, DeploymentStatus, _print)


def _print(status: "DeploymentStatus") -> None:
    paragraph(status.summary)
    card, missed, currency = status.rate_card, status.slo_missed_share, status.currency
    rows = [
        ("Mean requests a second", figure(status.requests_per_s)),
        ("Mean tokens in", figure(status.input_tokens)),
        ("Mean tokens read from the cache", figure(status.cache_read_tokens or None)),
        ("Mean tokens out", figure(status.output_tokens)),
        ("Mean latency, ms", figure(status.latency_ms)),
        ("Mean TTFT, ms", figure(status.ttft_ms)),
        ("Missed the SLO", missed and f"{missed.low:.1%} to {missed.high:.1%}"),
        (f"Idle cost, {currency}", money(status.idle_cost)),
        (f"The API's cost, {currency}", money(status.hosted_cost)),
        (f"A million tokens in, {currency}", card and figure(card.input_per_million)),
        (f"A million read from the cache, {currency}", card and figure(card.cache_read_per_million)),
        (f"A million tokens out, {currency}", card and figure(card.output_per_million)),
    ]
    if status.observed_hours:
        period = f"{status.period_start:%Y-%m-%d %H:%M} to {status.period_end:%Y-%m-%d %H:%M} UTC"
        table([period, ""], [row for row in rows if row[1]])
    notices("Warnings", [warning for warning in status.warnings if warning.severity == "decisive"])
