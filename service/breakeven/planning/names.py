"""The names of a comparison's options and workloads."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeVar

from breakeven.capacity.workload import Workload
from breakeven.cost.billing.terms import AskedApi
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.plans import TODAY
from breakeven.errors import InvalidError
from breakeven.planning.question import Question

_Asked = TypeVar("_Asked", AskedFleet, AskedApi)

_MOST_NAMES_LISTED = 10


def default_name(option: AskedFleet | AskedApi) -> str:
    """Name an option by ids without versions, so that the name survives repricing."""
    if isinstance(option, AskedApi):
        price = option.price
        described = " ".join(filter(None, (price.provider, price.provider_model)))
        return price.id or price.name or described or "hosted"
    profile, hardware = option.profile, option.hardware
    billing = hardware.billing.replace("_", "-")
    server = hardware.id or hardware.name or " ".join(filter(None, (hardware.provider, billing, "servers")))
    scaling = "" if option.terms.scaling == "fixed" else f", {option.terms.scaling}"
    return f"{profile.id or profile.name or 'self-hosted'} on {server}{scaling}"


def claim_name(wanted: str, taken: set[str]) -> str:
    """Number the name if it is taken, and add it to those that are."""
    name, count = wanted, 1
    while name in taken:
        count += 1
        name = f"{wanted} ({count})"
    taken.add(name)
    return name


def with_names(question: Question) -> Question:
    """Give each listed option its name and its field. A name that the caller chose is never changed."""
    taken = {TODAY} if question.knows_todays_bill else set()
    for field, options in ("self_hosted", question.self_hosted), ("hosted", question.hosted):
        for index, name in enumerate(option.terms.name for option in options):
            if name in taken:
                raise InvalidError(
                    f"{name!r} is the name of today's bill; give this option another"
                    if name == TODAY and question.knows_todays_bill
                    else f"another option is named {name!r}; give each its own name",
                    field=f"{field}[{index}].name",
                )
            if name:
                taken.add(name)

    def named(option: _Asked, field: str) -> _Asked:
        return replace(option, name=option.terms.name or claim_name(default_name(option), taken), field=field)

    fleets = [named(each, f"self_hosted[{index}]") for index, each in enumerate(question.self_hosted)]
    hosts = [named(each, f"hosted[{index}]") for index, each in enumerate(question.hosted)]
    by_name: dict[str | None, AskedApi] = {host.name: host for host in hosts}
    fleets = [replace(each, overflow_to=by_name.get(each.terms.overflow_to)) for each in fleets]
    return replace(question, self_hosted=tuple(fleets), hosted=tuple(hosts))


def workload_names(workloads: Sequence[Workload]) -> tuple[str, ...]:
    taken: set[str] = set()
    return tuple(claim_name(w.id or w.name or f"workload {n}", taken) for n, w in enumerate(workloads, 1))


def moved_workloads(workloads: Sequence[Workload], serves: Sequence[str] | None) -> tuple[int, ...]:
    """The indexes of the workloads that `serves` names, as the answer names them or by their `name`.

    Until the `best` ones are chosen, any of them may move.
    """
    if serves is None or serves == "best":
        return tuple(range(len(workloads)))
    names, moved = workload_names(workloads), set()
    for place, wanted in enumerate(serves):
        meant = [index for index, each in enumerate(workloads) if each.name == wanted]
        if not (meant := [names.index(wanted)] if wanted in names else meant):
            nearest = get_close_matches(wanted, names, _MOST_NAMES_LISTED, cutoff=0)
            detail = f"no workload is named {wanted!r}; give one of {', '.join(map(repr, nearest))}"
            raise InvalidError(detail, field=f"serves[{place}]", choices=nearest)
        moved.update(meant)
    return tuple(sorted(moved))
