"""Which option wins, against what, and by how much.

It is worked out from the answer's own figures, so a stored result gets its verdict in the same way.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from breakeven.codes import Code
from breakeven.cost.billing.money import EXACT
from breakeven.cost.chargeback import team_totals
from breakeven.cost.comparison import BreakEven, Comparison, Option, Period, Verdict
from breakeven.cost.plans import TODAY

UNDECIDED = Verdict(option=None, period="month", summary="")
"""Holds the verdict's place in an answer until the answer's other figures are known."""

FindSwap = Callable[[str, str], float | None]
"""Given a winner and its baseline by name, the requests a second nearest today's at which they swap."""

_WHY_NO_FLEET_WAS_FOUND = Code.SEARCH_LEFT_OUT, Code.NO_SETUP_FOUND
_MOST_NAMES = 10


class _Standing(NamedTuple):
    """An option, and its cost over the verdict's period."""

    option: Option
    cost: Decimal

    def cost_range(self) -> tuple[Decimal, Decimal]:
        """The error in a profile's speed is taken to move every month of the period by the same share."""
        band, month = self.option.monthly_cost_range, self.option.monthly_cost
        if not (band and month):
            return self.cost, self.cost
        return self.cost * band.low / month, self.cost * band.high / month

    def overlaps(self, other: "_Standing") -> bool:
        (low, high), (other_low, other_high) = self.cost_range(), other.cost_range()
        return low <= other_high and other_low <= high


def verdict_on(
    answer: Comparison, own_names: Sequence[str | None], *, is_job: bool, find_swap: FindSwap | None = None
) -> Verdict:
    """`own_names` has each workload's `name`, since the answer knows a stored workload by its id.

    `find_swap` is asked when the answer's `break_even`, which is for one month, does not have the swap.
    """
    period: Period = "job" if is_job else "horizon" if answer.horizon else "month"
    standings = _standings(answer, period)
    if not standings:
        return Verdict(option=None, period=period, summary=_why_nothing_wins(answer))
    winner, *others = standings
    today = next((each for each in others if _is_todays_bill(each.option)), None)
    rival = next((each for each in others if each.option.kind != winner.option.kind), None)
    baseline = today or rival or next(iter(others), None)
    is_close = rival is not None and winner.overlaps(rival)
    return Verdict(
        option=winner.option.name,
        period=period,
        summary=" ".join(_Summary(answer, period, own_names).sentences(winner, baseline, rival)),
        cost=winner.cost,
        baseline=baseline.option.name if baseline else None,
        saving=EXACT.subtract(baseline.cost, winner.cost) if baseline else None,
        confidence="close" if is_close else "clear",
        commitment=winner.option.commitment,
        break_even_requests_per_s=_swap(answer, period, winner.option, baseline.option, find_swap)
        if baseline
        else None,
        ranking=tuple(each.option.name for each in standings),
        sensitive_to=_sensitive_to(answer, period) if others else None,
        teams=team_totals(
            winner.option, next(filter(_is_todays_bill, answer.options), None), answer.workloads
        ),
    )


def job_costs(options: Sequence[Option]) -> dict[str, Decimal]:
    """Each bill with what is paid once, by the option's name."""
    return {
        each.name: EXACT.add(each.monthly_cost, each.one_off_cost or 0)
        for each in options
        if each.monthly_cost is not None
    }


def _is_todays_bill(option: Option) -> bool:
    """When today's bill is not known, a request may give its name to an option of its own."""
    return option.name == TODAY and option.monthly_saving is not None


def _standings(answer: Comparison, period: Period) -> list[_Standing]:
    """Cheapest first. A tie goes to the option that the answer calls cheapest.

    An option that starts after the horizon's last month is today's bill in all but name, and is left out.
    """
    costs = {each.name: each.monthly_cost for each in answer.options if each.monthly_cost is not None}
    incumbent = answer.cheapest
    if period == "job":
        costs = job_costs(answer.options)
    elif answer.horizon:
        starts = {each.name: each.starts_in_month for each in answer.options}
        costs = {f.option: f.npv for f in answer.horizon.options if starts[f.option] <= len(f.months)}
        incumbent = answer.horizon.cheapest
    standings = (_Standing(each, costs[each.name]) for each in answer.options if each.name in costs)
    return sorted(standings, key=lambda each: (each.cost, each.option.name != incumbent))


def _swap(
    answer: Comparison, period: Period, winner: Option, baseline: Option, find_swap: FindSwap | None
) -> float | None:
    ranks_by_the_bills = period == "month" or (
        period == "job" and winner.one_off_cost == baseline.one_off_cost
    )
    for pair in answer.break_even:
        if ranks_by_the_bills and {pair.self_hosted, pair.hosted} == {winner.name, baseline.name}:
            return _nearest_edge(pair, answer.requests_per_s)
    return find_swap(winner.name, baseline.name) if find_swap else None


def _nearest_edge(pair: BreakEven, requests_per_s: float) -> float | None:
    """Inside an unresolved range, the nearest swap is not known."""
    if (doubt := pair.unresolved) and doubt.from_requests_per_s <= requests_per_s <= (
        doubt.to_requests_per_s or math.inf
    ):
        return None
    return min(edges_of(pair), key=lambda rate: abs(rate - requests_per_s), default=None)


def edges_of(pair: BreakEven) -> list[float]:
    """The volumes at which a month's costs swap. The ends of an unresolved range are not among them."""
    edges = {rate for each in pair.cheaper_at for rate in (each.from_requests_per_s, each.to_requests_per_s)}
    if doubt := pair.unresolved:
        edges -= {doubt.from_requests_per_s, doubt.to_requests_per_s}
    return sorted(filter(None, edges))


def _sensitive_to(answer: Comparison, period: Period) -> tuple[str, ...] | None:
    if not answer.sensitivity:
        return None
    inputs = []
    for each in answer.sensitivity:
        flips = each.flip_below, each.flip_above
        if period == "horizon":
            flips = each.horizon_flip_below, each.horizon_flip_above
        if any(flip and each.low_factor <= flip.factor <= each.high_factor for flip in flips):
            inputs.append(each.input)
    return tuple(inputs)


def _why_nothing_wins(answer: Comparison) -> str:
    if any(option.monthly_cost is not None for option in answer.options):
        return "Every option starts after the horizon's last month. Look further ahead."
    return " ".join(
        filter(
            None,
            ["No option can serve this traffic.", _first_reason(answer.options) or _why_no_fleet(answer)],
        )
    )


def _first_reason(options: Sequence[Option]) -> str | None:
    return next((f"{each.title}: {reason.detail}" for each in options for reason in each.reasons), None)


def _why_no_fleet(answer: Comparison) -> str | None:
    """None if a fleet can serve the traffic, or if none was asked for."""
    fleets = [option for option in answer.options if option.kind == "self_hosted"]
    if any(fleet.monthly_cost is not None for fleet in fleets):
        return None
    of_the_search = (each.detail for each in answer.warnings if each.code in _WHY_NO_FLEET_WAS_FOUND)
    return _first_reason(fleets) or next(of_the_search, None)


class _Summary:
    """The verdict in words: who wins, what that saves and commits to, and what the figures leave out."""

    def __init__(self, answer: Comparison, period: Period, own_names: Sequence[str | None]) -> None:
        self._answer, self._period = answer, period
        self._titles = {
            each.name: own if own and own_names.count(own) == 1 else each.name
            for each, own in zip(answer.workloads, own_names, strict=True)
        }
        """What to call each workload: its own name, unless another has that name too."""
        self._months = len(answer.horizon.options[0].months) if answer.horizon and period == "horizon" else 1
        months = f"{self._months} months" if self._months > 1 else "1 month"
        self._span = {"job": "for the job", "month": "a month", "horizon": f"over {months}"}[period]

    def sentences(
        self, winner: _Standing, baseline: _Standing | None, rival: _Standing | None
    ) -> Iterator[str]:
        """`rival` is the best option of the other kind."""
        option = winner.option
        cost = f"{self._money(winner.cost)} {self._span}"
        cost += ", in present value" if self._period == "horizon" else ""
        cost += self._who_moves(option)
        yield f"{option.title} is cheapest, at {cost}." if baseline else f"{option.title} costs {cost}."
        clauses = [self._lead(winner, baseline) if baseline else "It is the only option with a cost"]
        if option.one_off_cost and self._period == "month":
            clauses.append(f"before {self._money(option.one_off_cost)} that is paid once")
        if option.commitment:
            clauses.append(f"and signing commits you to {self._money(option.commitment)}")
        yield f"{', '.join(clauses)}."
        if reason := _why_no_fleet(self._answer):
            yield f"No fleet can serve this traffic. {reason}"
        elif rival and option.kind == "self_hosted" and all(e.code != "extra_cost" for e in option.lines):
            yield self._staff(rival.cost - winner.cost, None if rival is baseline else rival.option)

    def _who_moves(self, option: Option) -> str:
        if option.serves is None or len(self._answer.workloads) == 1:
            return ""
        moving = _listed([self._titles[name] for name in option.serves])
        staying = [title for name, title in self._titles.items() if name not in option.serves]
        if not staying:
            return f", if {moving} move to it"
        verb = "moves" if len(option.serves) == 1 else "move"
        rest = f"{_listed(staying)} stays" if len(staying) == 1 else "the rest stay"
        return f", if {moving} {verb} to it and {rest}"

    def _lead(self, winner: _Standing, baseline: _Standing) -> str:
        saving, title = baseline.cost - winner.cost, _in_a_sentence(baseline.option)
        if not saving:
            return f"That is the same as {title}"
        share = (
            f" ({saving / baseline.cost:.0%})" if baseline.cost > 0 and saving * 200 > baseline.cost else ""
        )
        return f"That is {self._money(saving)}{share} less than {title}"

    def _staff(self, saving: Decimal, against: Option | None) -> str:
        """The staff that would use up the fleet's lead over the cheapest hosted option."""
        lead = f"its lead over {_in_a_sentence(against)}" if against else "the saving"
        amount = self._money(saving / self._months) + ("" if self._period == "job" else " a month")
        return f"No staff is counted: {lead} would pay for {amount} of it."

    def _money(self, amount: Decimal) -> str:
        """Cents are shown only where they matter, which is below 1,000."""
        places = 2 if abs(amount) < 1000 and amount != round(amount) else 0
        return f"{amount:,.{places}f} {self._answer.currency}"


def _listed(names: Sequence[str]) -> str:
    """A name with a comma is quoted, or it would read as two."""
    names = [f'"{name}"' if "," in name else name for name in names]
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} more"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _in_a_sentence(option: Option) -> str:
    return "today's bill" if _is_todays_bill(option) else option.title
