"""`breakeven compare`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import click
import httpx

from breakeven.cli.client import Service, record_path, service_options
from breakeven.cli.flags import (
    BATCHING,
    LOADING,
    NUMBER,
    Flags,
    flag_of,
    given,
    is_whole,
    request_from,
    request_options,
    with_overrides,
    workload_from,
)
from breakeven.cli.printing import say
from breakeven.cli.replies import decode

if TYPE_CHECKING:
    from breakeven.cli.comparisons import SavedScenario

_ANY_FLEET = LOADING | Flags(
    pooling=(("best", "separate", "shared"), "Whether workloads share replicas. The cheaper way by default."),
    spare_replicas=(int, "Replicas beyond the need."),
    spare_servers=(int, "Whole servers beyond the need."),
)
_NAMED_FLEET = BATCHING | Flags(
    scaling=(("fixed", "autoscale", "overflow", "blend", "serverless"), "How the fleet follows the traffic."),
    base_servers=(int, "The servers that are kept all month."),
    overflow_to=(str, "The --hosted price that takes what the fleet cannot."),
    peak_hardware=(str, "The hardware price that a blend rents by the hour."),
    scale_up_minutes=(NUMBER, "How long a new server takes to be ready."),
    idle_timeout_s=(NUMBER, "How long a serverless fleet's last server idles."),
    cold_start_s=(NUMBER, "How long a serverless fleet's first server takes to start."),
    output_multiplier=(NUMBER, "Scales the output tokens on --hardware, as for a thinking model."),
)
_HOST = Flags(
    discount=(NUMBER, "The share off each --hosted price: 0.2 is 20%."),
    provisioning=(("none", "peak", "spillover"), "Whether to buy a --hosted price's provisioned units."),
    minimum_spend_per_month=(NUMBER, "The least that each --hosted price bills."),
    hosted_output_multiplier=(NUMBER, "Scales the output tokens on --hosted."),
)
_SEARCH = Flags(
    estimates=(("if_unmeasured", "always", "never"), "When the search adds setups that nobody measured."),
    limit=(int, "The options of each kind that the search adds: 10 by default."),
)
_FILTERS = "accelerator", "provider", "billing", "weight_precision"
_PAGE = 100


@click.command()
@click.option("--profile", metavar="ID", help="The profile to host.")
@click.option("--hardware", metavar="ID", multiple=True, help="A hardware price to host it on. Repeatable.")
@click.option("--hosted", metavar="ID", multiple=True, help="A hosted price. Repeatable.")
@click.option(
    "--search",
    metavar="MODEL",
    multiple=True,
    help="Add the catalog's best options for this model. Repeatable.",
)
@_SEARCH
@click.option("--accelerator", metavar="ID", multiple=True, help="Search only this GPU. Repeatable.")
@click.option("--provider", metavar="NAME", multiple=True, help="Search only this seller. Repeatable.")
@click.option("--billing", multiple=True, help="Search only on_demand, spot, reserved or owned. Repeatable.")
@click.option("--weight-precision", multiple=True, help="Search only this one, such as fp8. Repeatable.")
@_ANY_FLEET
@click.option("--staff-per-month", type=NUMBER, help="What running a fleet costs beside its servers.")
@_NAMED_FLEET
@_HOST
@click.option("--months", type=int, help="Add cash flow and payback over this horizon.")
@click.option(
    "--save", metavar="ID", help="Save it as a scenario, with a sensitivity analysis and a report page."
)
@click.option(
    "--workload",
    metavar="ID",
    multiple=True,
    help="A stored workload, or a pattern such as 'bill-*'. Repeatable. The flags below change it.",
)
@click.option(
    "--serves",
    metavar="ID",
    multiple=True,
    help="A workload or pattern that moves, or may in a search. Repeatable. `best` moves those that pay.",
)
@click.option("--current-price", metavar="ID", help="The hosted price that the flags' workload pays today.")
@request_options
@service_options
def compare(url: str, key: str | None, as_json: bool, save: str | None, details: bool, **flags: Any) -> None:
    """Compare self-hosting with hosted APIs."""
    from breakeven.cli.comparisons import SavedScenario, print_comparison
    from breakeven.cost.comparison import Comparison

    if bool(flags["profile"]) != bool(flags["hardware"]):
        raise click.UsageError("--profile and --hardware go together")
    request = request_from(flags["request"]) | given(
        self_hosted=[{"profile": flags["profile"], "hardware": hardware} for hardware in flags["hardware"]],
        hosted=[{"price": price} for price in flags["hosted"]],
        search=given(model=flags["search"][0] if len(flags["search"]) == 1 else flags["search"]),
        horizon=given(months=flags["months"]),
        as_of=flags["as_of"],
    )
    service = Service(url, key, as_json)
    flags |= {name: _expanded(service, name, flags[name]) for name in ("workload", "serves")}
    request = _with_terms(_with_workloads(request, flags), flags)
    if save is None:
        reply = service.send("POST", "/v1/comparisons", request)
        service.show(reply, Comparison, lambda answer: print_comparison(answer, details))
    else:
        reply = _save(service, save, {"sensitivity": {}} | request)
        service.show(reply, SavedScenario, lambda scenario: _print_saved(scenario, service.url, details))


def _expanded(service: Service, name: str, given_ids: Sequence[str]) -> list[str]:
    """Each pattern gives way to the stored workloads that it matches. No id has a pattern's characters."""
    ids: list[str] = []
    for each in given_ids:
        is_pattern = any(character in each for character in "*?[")
        found = (
            [match for match in _stored_ids(service, each) if fnmatchcase(match, each)]
            if is_pattern
            else [each]
        )
        if not found:
            detail = f"no stored workload matches {each!r}: `breakeven list workloads` shows them all"
            raise click.BadParameter(detail, param_hint=flag_of(name))
        ids += [match for match in found if not (is_pattern and match in (*ids, *given_ids))]
    return ids


def _stored_ids(service: Service, pattern: str) -> Iterator[str]:
    """At least the workloads that match: those that hold the pattern's fixed start."""
    query = given(q=re.split(r"[*?\[]", pattern)[0] or None, limit=_PAGE)
    while True:
        page = service.get("/v1/workloads", **query).json()
        yield from (item["id"] for item in page["items"])
        if page["next_cursor"] is None:
            return
        query["cursor"] = page["next_cursor"]


def _with_workloads(request: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags that spell out a whole workload add one. Fewer flags change the workloads that are named."""
    spelled, stored = workload_from(flags), list(flags["workload"])
    if is_whole(spelled) or not (stored or request.get("workloads")):
        if stored:
            click.echo("The flags spell out a whole workload, so it is added beside --workload.", err=True)
        spelled |= given(current_price=flags["current_price"])
        return request | given(workloads=[*stored, *filter(None, [spelled])])
    if flags["current_price"]:
        raise click.UsageError("--current-price goes with a workload that flags spell out")
    return with_overrides(request | given(workloads=stored), spelled)


def _with_terms(request: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Every fleet gets the same terms, whether it is named or found, so that they compare."""
    fleets, hosts, search = (request.get(field) for field in ("self_hosted", "hosted", "search"))
    filters = given(**{name: flags[name] for name in _FILTERS})
    staff = given(staff_per_month=flags["staff_per_month"])
    for terms, subject, needed in (
        (_ANY_FLEET.given(flags) | staff, fleets or search, "--search, or with --profile and --hardware"),
        (_NAMED_FLEET.given(flags), fleets, "--profile and --hardware"),
        (_HOST.given(flags), hosts, "--hosted"),
        (_SEARCH.given(flags) | filters, search, "--search"),
    ):
        if terms and not subject:
            raise click.UsageError(f"{flag_of(next(iter(terms)))} goes with {needed}")

    any_fleet = _ANY_FLEET.given(flags)
    if staff:
        any_fleet["extra_costs"] = [{"name": "Staff", "per_month": flags["staff_per_month"]}]
    host = {name.removeprefix("hosted_"): value for name, value in _HOST.given(flags).items()}
    searched = any_fleet | _SEARCH.given(flags) | {f"{name}s": values for name, values in filters.items()}
    # A search chooses the best workloads anyway.
    is_best = flags["serves"] == ["best"]
    serves = given(serves="best" if is_best else flags["serves"])
    return request | given(
        self_hosted=_changed(fleets, any_fleet | _NAMED_FLEET.given(flags) | serves),
        hosted=_changed(hosts, host | serves),
        search=_changed(search, searched | ({} if is_best else serves)),
    )


def _changed(option: Any, terms: dict[str, Any]) -> Any:
    """An option, or each of a list, with these terms. Anything else is left for the service to refuse."""
    if isinstance(option, list):
        return [_changed(each, terms) for each in option]
    if not isinstance(option, dict):
        return option
    if "extra_costs" in terms and isinstance(option.get("extra_costs"), list):
        return option | terms | {"extra_costs": option["extra_costs"] + terms["extra_costs"]}
    return option | terms


def _save(service: Service, scenario_id: str, request: dict[str, Any]) -> httpx.Response:
    """Saving the same request again changes nothing, so reprice it if its answer has moved since."""
    from breakeven.cli.comparisons import SavedScenario
    from breakeven.cost.comparison import Comparison

    path = record_path("scenarios", scenario_id)
    reply = service.send("PUT", path, request)
    if reply.status_code == httpx.codes.CREATED:
        return reply
    saved = decode(reply.content, SavedScenario).result
    fresh = decode(service.send("POST", "/v1/comparisons", request).content, Comparison)
    if (saved.records, saved.as_of, saved.service_version) == (
        fresh.records,
        fresh.as_of,
        fresh.service_version,
    ):
        return reply
    return service.send("POST", f"{path}/reprice", {"as_of": request.get("as_of")})


def _print_saved(saved: "SavedScenario", url: str, details: bool) -> None:
    from breakeven.cli.comparisons import print_comparison

    print_comparison(saved.result, details)
    say()
    say(f"Saved as {saved.id}, version {saved.version}.")
    say(f"Its report, ready to print: {url}/report#scenario={saved.id}")
