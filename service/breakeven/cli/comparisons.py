"""A comparison for the terminal: the verdict, the options, and on request the sums behind them."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from breakeven.cli.printing import (
    command_line,
    money,
    paragraph,
    say,
    section,
    small_print,
    table,
    worded,
)
from breakeven.cost.comparison import Comparison, Option, Pool
from breakeven.values import SECONDS_PER_MONTH
from breakeven.wording import count, figure

_MOST_OF_A_KIND = 4
"""The fleets, and the hosts, that are listed without --details."""


class _Movement(msgspec.Struct):
    detail: str
    code: str | None = None
    option: str | None = None


class SavedScenario(msgspec.Struct):
    """The part of a scenario that commands print. The classes of its request would load NumPy and SciPy."""

    id: str
    version: int | None
    result: Comparison
    changes: list[_Movement]
    causes: list[_Movement]


def print_comparison(answer: Comparison, details: bool) -> None:
    options = {option.name: option for option in answer.options}
    ranked = [*(options.pop(name) for name in answer.verdict.ranking), *options.values()]
    shown = ranked if details else _best_of_each_kind(ranked)
    paragraph(answer.verdict.summary)
    paragraph(" ".join(_beside_the_verdict(answer)))
    if shown:
        _print_table(answer, shown)
    if len(shown) < len(ranked):
        say(f"and {len(ranked) - len(shown):,} more: see --details")
    if len(teams := answer.verdict.teams) > 1:
        table(
            ["Team", "What moves", "Today", "Under the winner", "Difference"],
            [
                [
                    t.team or "No team",
                    ", ".join(t.moves) or None,
                    *map(money, (t.today, t.under_winner, t.difference)),
                ]
                for t in teams
            ],
            text_columns=2,
        )
    section("Cannot serve", [f"{each.title}: {worded(why)}" for each in shown for why in each.reasons])
    if fleet := next((each for each in ranked if each.pools), None):
        section(f"The best fleet is {fleet.title}", [*_about(fleet), *filter(None, map(_speed, fleet.pools))])
        command_line("To serve one replica", fleet.serve_command)
        command_line("To confirm its estimated speed", fleet.measure_command)
    if details:
        for option in ranked:
            _print_bill(option)
    small_print(answer.warnings, answer.assumptions, details)


def _best_of_each_kind(ranked: Sequence[Option]) -> list[Option]:
    """An option that the user named is always among them."""
    shown: list[Option] = []
    for option in ranked:
        if not option.found_by_search or sum(each.kind == option.kind for each in shown) < _MOST_OF_A_KIND:
            shown.append(option)
    return shown


def _beside_the_verdict(answer: Comparison) -> Iterator[str]:
    verdict = answer.verdict
    if (rate := verdict.break_even_requests_per_s) is not None:
        # A job's rate is its size over a month.
        is_job = verdict.period == "job"
        scale, unit = (SECONDS_PER_MONTH, "requests in the job") if is_job else (1, "requests a second")
        now = figure(scale * answer.requests_per_s)
        yield f"The two would swap places at {figure(scale * rate)} {unit}, against {now} now."
    for pair in answer.horizon.payback if answer.horizon and verdict.period == "horizon" else ():
        if (pair.self_hosted, pair.hosted) == (verdict.option, verdict.baseline):
            month = pair.payback_month
            yield (
                f"It pays back in month {month}." if month else "In cash, it does not pay back in that time."
            )
    if verdict.sensitive_to:
        yield f"The winner could change with: {', '.join(verdict.sensitive_to).replace('_', ' ')}."
    yield f"Prices are those of {answer.as_of}."


def _about(fleet: Option) -> Iterator[str]:
    yield f"It runs {_fleet(fleet)}."
    if fleet.max_requests_per_s:
        yield (
            f"That safely serves a peak of {figure(fleet.max_requests_per_s)} requests a second, or "
            f"{figure(fleet.max_requests_per_s_one_lost)} with a replica down."
        )
    yield from (each.detail for each in fleet.warnings if each.code == "room_for_more_replicas")
    if (band := fleet.monthly_cost_range) and band.low != band.high:
        yield f"Its speed is {fleet.basis}, so it may cost from {money(band.low)} to {money(band.high)}."
    elif fleet.basis in ("estimated", "extrapolated"):
        yield f"Its speed is {fleet.basis}: measure it before you buy."


def _speed(pool: Pool) -> str | None:
    times = {"TTFT": pool.ttft_ms, "TPOT": pool.tpot_ms, "latency": pool.latency_ms}
    known = [f"{name} {figure(ms)} ms" for name, ms in times.items() if ms is not None]
    known += [] if pool.cache_hit_share is None else [f"{pool.cache_hit_share:.0%} cache hits"]
    return (
        f"For {pool.workload}, at p{pool.percentile:g}: {', '.join(known)}."
        if known and pool.percentile
        else None
    )


def _fleet(option: Option) -> str | None:
    if option.provisioned_units:
        return f"on {count(option.provisioned_units, 'provisioned unit')}"
    if option.servers is None or option.replicas is None:
        return None
    words = f"{count(option.replicas, 'replica')} at batch size {option.batch_size}"
    words += f" on {count(option.servers, 'server')}"
    if option.spare_replicas or option.spare_servers:
        words += " with the spares"
    if option.base_servers not in (None, option.servers):
        words += f", of which {option.base_servers:,} are kept all month"
    if option.job_hours is not None:
        words += f", for {figure(option.job_hours)} hours"
    if option.cold_start_share:
        words += f", and {option.cold_start_share:.1%} of requests wait for a cold start"
    return words


def _print_table(answer: Comparison, options: Sequence[Option]) -> None:
    """A column that no option fills is left out, and the titles take its room."""
    flows = answer.horizon.options if answer.horizon and answer.verdict.period == "horizon" else ()
    values = {flow.option: flow.npv for flow in flows}
    chances = (
        {each.option: each.chance_cheapest for each in answer.uncertainty.options}
        if answer.uncertainty
        else {}
    )
    columns: dict[str, Callable[[Option], object]] = {
        "The job" if answer.verdict.period == "job" else "A month": lambda option: money(option.monthly_cost),
        "Paid once": lambda option: None if values else money(option.one_off_cost),
        "Per 1k": lambda option: None if values else figure(option.cost_per_1k_requests),
        "Present value": lambda option: money(values.get(option.name)),
        "Saving": lambda option: money(option.monthly_saving),
        "Wins": lambda option: f"{chances[option.name]:.0%}" if option.name in chances else None,
        "Hours": lambda option: figure(option.job_hours),
        "GPUs": lambda option: option.gpus,
        "SLO": lambda option: None if option.slo_status == "none" else option.slo_status,
    }
    filled = {name: cell for name, cell in columns.items() if any(cell(each) is not None for each in options)}
    table(
        ["Option", *filled], [[_label(each), *(cell(each) for cell in filled.values())] for each in options]
    )


def _label(option: Option) -> str:
    if option.basis != "estimated":
        return option.title
    band = option.monthly_cost_range
    span = f": {figure(band.low)} to {figure(band.high)}" if band and band.low != band.high else ""
    return f"{option.title} (estimated{span})"


def _print_bill(option: Option) -> None:
    if not option.lines:
        return
    records = ", ".join(filter(None, [option.profile, option.price, option.peak_price]))
    facts = [f"Named {option.name}.", records and f"From {records}."]
    if fleet := _fleet(option):
        facts.append(f"It runs {fleet}.")
    sums = [
        f"{line.name}{f' for {line.workload}' if line.workload else ''}: "
        f"{line.quantity:,f} {line.unit} x {line.unit_price:,f} = {money(line.amount)}"
        for line in option.lines
    ]
    lines = [*filter(None, facts), *sums]
    section(option.title, lines, most=len(lines))
