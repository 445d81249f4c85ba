"""`breakeven check`."""

import sys
from decimal import Decimal
from typing import TYPE_CHECKING

import click

from breakeven.cli.client import Service, record_path, service_options
from breakeven.cli.flags import NUMBER, given
from breakeven.cli.invoices import check_last_month
from breakeven.cli.printing import money, paragraph, section
from breakeven.cli.replies import decode

if TYPE_CHECKING:
    from breakeven.cli.comparisons import SavedScenario
    from breakeven.cost.comparison import Comparison

_FAILED = 3
"""1 is an error, and 2 is a mistake in the flags."""


def _percent(context: click.Context, parameter: click.Parameter, text: str | None) -> Decimal | None:
    if text is None:
        return None
    percent = NUMBER.convert(text.removesuffix("%"), parameter, context)
    if percent < 0:
        raise click.BadParameter("must be at least 0")
    return Decimal(str(percent))


@click.command()
@click.argument("scenario", required=False)
@click.option("--deployment", metavar="ID", help="Check this deployment's invoice, in place of a scenario.")
@click.option(
    "--max-increase",
    metavar="PERCENT",
    callback=_percent,
    help="The most that the winner's cost may rise, or that an invoice may run over its plan.",
)
@click.option("--as-of", metavar="YYYY-MM-DD", help="The day whose prices apply.")
@service_options
def check(
    scenario: str | None,
    deployment: str | None,
    max_increase: Decimal | None,
    as_of: str | None,
    url: str,
    key: str | None,
    as_json: bool,
) -> None:
    """Reprice a saved SCENARIO, or hold an invoice against its plan, as a gate in CI.

    Nothing is stored. Exits with 3 if the winner changed, or if its cost rose by more than --max-increase.
    With --deployment, exits with 3 if the last whole month ran over its plan by more than that.
    """
    service = Service(url, key, as_json)
    if scenario and not deployment:
        passed = _check_scenario(service, scenario, max_increase, as_of, as_json)
    elif scenario or not deployment:
        raise click.UsageError("give either a SCENARIO or --deployment")
    elif max_increase is None:
        raise click.UsageError("--deployment needs --max-increase: the percent that a month may run over")
    elif as_of:
        raise click.UsageError("--as-of goes with a SCENARIO: an invoice has its own prices")
    else:
        passed = check_last_month(service, deployment, max_increase, as_json)
    sys.exit(0 if passed else _FAILED)


def _check_scenario(
    service: Service, scenario: str, max_increase: Decimal | None, as_of: str | None, as_json: bool
) -> bool:
    from breakeven.cli.comparisons import SavedScenario

    path = record_path("scenarios", scenario)
    saved = decode(service.get(path).content, SavedScenario)
    reply = service.send("POST", f"{path}/reprice?dry_run=true", given(as_of=as_of))
    fresh = decode(reply.content, SavedScenario)
    passed, finding = _judge(saved.result, fresh.result, max_increase)
    if as_json:
        click.echo(reply.text)
    else:
        paragraph(f"{'Passed' if passed else 'Failed'}: {finding}")
        section(f"Since version {saved.version}", _what_moved(saved, fresh))
    return passed


def _what_moved(saved: "SavedScenario", fresh: "SavedScenario") -> list[str]:
    """The causes, and then the costs of the earlier winner and of the present one."""
    winners = saved.result.verdict.option, fresh.result.verdict.option
    costs = [
        each for each in fresh.changes if each.code in ("monthly_cost", "npv") and each.option in winners
    ]
    return [*(cause.detail for cause in fresh.causes), *(change.detail for change in costs)]


def _judge(before: "Comparison", after: "Comparison", max_increase: Decimal | None) -> tuple[bool, str]:
    """Whether the decision stands, and why."""
    was, now = before.winner, after.winner
    if now is None:
        return False, after.verdict.summary
    if was is None or was.name != now.name:
        return False, f"the winner changed from {was.title if was else 'none'}. {after.verdict.summary}"
    # A rise that is announced for later moves only the horizon's cost, and a long horizon dilutes one now.
    costs = {"cost": (before.verdict.cost, after.verdict.cost)}
    if after.verdict.period == "horizon":
        costs = {"monthly cost": (was.monthly_cost, now.monthly_cost), "present value": costs["cost"]}
    for subject, (old, new) in costs.items():
        if max_increase is not None and old is not None and new and new * 100 > old * (100 + max_increase):
            rise = f"{new / old - 1:+.1%}" if old else "from nothing"
            return False, (
                f"{now.title} still wins, but its {subject} went from {money(old)} to {money(new)} "
                f"{after.currency} ({rise}), past the {max_increase.normalize():f}% allowed."
            )
    return True, f"the winner held. {after.verdict.summary}"
