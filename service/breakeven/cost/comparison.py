"""What a comparison answers. Amounts are in the comparison's currency, and a month is 730 hours."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta

from breakeven.capacity.estimates import CacheHitShare, MaxRate, MaxRateOneLost
from breakeven.capacity.profile import Basis, Setup
from breakeven.values import Amount, Answer, Notice, Value

OptionKind = Literal["self_hosted", "hosted"]
SloStatus = Literal["met", "missed", "unknown", "none"]
Period = Literal["job", "horizon", "month"]

_Label = Annotated[str, Meta(description="`id@version`, or null for a value given inline.")]


class Line(Value, frozen=True, kw_only=True):
    """One item of a monthly bill: quantity × unit_price, rounded half-up to the cent."""

    code: Annotated[str, Meta(description="Stable, from an open set: expect new ones.")]
    name: str
    workload: Annotated[str, Meta(description="Null for a cost that all workloads share.")] | None = None
    quantity: Amount
    unit: str
    unit_price: Annotated[Amount, Meta(description="After discounts and exchange.")]
    amount: Amount
    list_price: Annotated[Amount, Meta(description="The unit price before discounts.")]
    discount: Annotated[Amount, Meta(description="The share taken off list_price. Null for none.")] | None = (
        None
    )
    price: _Label | None = None
    source: str | None = None
    source_date: (
        Annotated[date, Meta(description="The price's source_date, or else its valid_from.")] | None
    ) = None


class Pool(Value, frozen=True, kw_only=True):
    """The replicas that serve one workload, and its latencies in their busiest hour."""

    workload: str
    batch_size: Annotated[int, Meta(description="In its busiest hour.")]
    replicas: Annotated[int, Meta(description="In its busiest hour.")]
    safe_requests_per_s: Annotated[float, Meta(description="What one replica serves within the SLO.")]
    fills_idle_hours: bool
    overflow_share: Annotated[float, Meta(description="Of its requests, sent to the hosted option.")]
    basis: Basis
    capacity_share: Annotated[
        float, Meta(description="Of the safe capacity paid for, the part that it uses. The rest is idle.")
    ] = 0
    cache_hit_share: CacheHitShare | None = None
    percentile: (
        Annotated[float, Meta(description="Of the three latencies: the SLO's, or 95 without one.")] | None
    ) = None
    ttft_ms: float | None = None
    tpot_ms: float | None = None
    latency_ms: Annotated[float, Meta(description="For an agent, of all its steps.")] | None = None


class CostRange(Value, frozen=True, kw_only=True):
    """The monthly cost at each end of the profile's 90% error band."""

    low: Amount
    high: Amount


class Option(Value, frozen=True, kw_only=True):
    """One way to serve all the workloads. One that cannot has `reasons` and no cost."""

    name: str
    kind: OptionKind
    monthly_cost: Annotated[Amount, Meta(description="The sum of the lines.")] | None
    cost_per_1k_requests: Amount | None
    slo_status: Annotated[
        SloStatus, Meta(description="Of the workloads that move. none if they have no SLO.")
    ]
    title: Annotated[
        str, Meta(description="The name to show: the one that the request gave, or else what it is in words.")
    ] = ""
    monthly_saving: (
        Annotated[Amount, Meta(description="Today's bill less monthly_cost, if today's is known.")] | None
    ) = None
    monthly_cost_range: CostRange | None = None
    cost_per_million_tokens: Annotated[Amount, Meta(description="Input and output together.")] | None = None
    one_off_cost: (
        Annotated[Amount, Meta(description="The extra costs paid once. A job or a horizon counts them.")]
        | None
    ) = None
    commitment: Annotated[
        Amount, Meta(description="What signing binds you to: purchases, upfront prices and the terms' rent.")
    ] = Decimal(0)
    serves: (
        Annotated[tuple[str, ...], Meta(description="The workloads that move. Null when all do.")] | None
    ) = None
    starts_in_month: int = 1
    basis: Annotated[Basis, Meta(description="The weakest among the pools.")] | None = None
    relative_error: Annotated[float, Meta(description="The largest among the pools.")] | None = None
    batch_size: Annotated[int, Meta(description="Of the largest pool.")] | None = None
    replicas: Annotated[int, Meta(description="In the busiest hour, without spares.")] | None = None
    max_requests_per_s: MaxRate | None = None
    max_requests_per_s_one_lost: MaxRateOneLost | None = None
    spare_replicas: int | None = None
    servers: Annotated[int, Meta(description="In the busiest hour, with spares.")] | None = None
    gpus: Annotated[int, Meta(description="In all of those servers.")] | None = None
    spare_servers: int | None = None
    base_servers: Annotated[int, Meta(description="Kept all month, with spares.")] | None = None
    provisioned_units: int | None = None
    provisioned_shares: (
        Annotated[
            dict[str, float],
            Meta(description="By workload, the part of the units that it uses. The rest is idle."),
        ]
        | None
    ) = None
    job_hours: Annotated[float, Meta(description="From a job's first start to its end.")] | None = None
    cold_start_share: (
        Annotated[float, Meta(description="Of the requests, those that wait for a server to start.")] | None
    ) = None
    fleet_utilization: (
        Annotated[float, Meta(description="Mean load over the safe load of the servers paid for.")] | None
    ) = None
    pools: tuple[Pool, ...] = ()
    scaling: str | None = None
    routing: str | None = None
    pooling: str | None = None
    billing: str | None = None
    overflow_to: str | None = None
    provider: str | None = None
    model: Annotated[str, Meta(description="The model's id, or else its name.")] | None = None
    profile: _Label | None = None
    price: Annotated[str, Meta(description="The hardware or hosted price, as `id@version`.")] | None = None
    peak_price: Annotated[str, Meta(description="A blend's peak_hardware, as `id@version`.")] | None = None
    found_by_search: bool = False
    setup: Annotated[Setup, Meta(description="The profile of a fleet found by search.")] | None = None
    serve_command: Annotated[str, Meta(description="Starts one replica as the answer assumed.")] | None = None
    measure_command: Annotated[str, Meta(description="Would confirm an estimated setup.")] | None = None
    lines: tuple[Line, ...] = ()
    reasons: tuple[Notice, ...] = ()
    warnings: tuple[Notice, ...] = ()


class Interval(Value, frozen=True, kw_only=True):
    """A range of the total mean rate, with all workloads scaled together."""

    from_requests_per_s: float
    to_requests_per_s: Annotated[float, Meta(description="Null for no upper end.")] | None


class BreakEven(Value, frozen=True, kw_only=True):
    """The volumes at which a self-hosted option costs less than a hosted one."""

    self_hosted: str
    hosted: str
    cheaper_at: Annotated[tuple[Interval, ...], Meta(description="In rising order. Empty for never.")]
    unresolved: (
        Annotated[
            Interval,
            Meta(
                description="A range of near-equal costs, left out of cheaper_at: either may win inside it."
            ),
        ]
        | None
    ) = None
    approximate: Annotated[
        bool,
        Meta(
            description="The edges are close and not exact: the safe rates were found for today's volume, "
            "or the fleet has too many steps to list."
        ),
    ] = False


class ChartSeries(Value, frozen=True, kw_only=True):
    option: str
    monthly_costs: Annotated[tuple[Amount, ...], Meta(description="One for each of the chart's rates.")]


class Chart(Value, frozen=True, kw_only=True):
    """Monthly cost against volume, for each option that has a cost. Best drawn on log axes."""

    requests_per_s: Annotated[tuple[float, ...], Meta(description="Rising, and including today's rate.")]
    series: tuple[ChartSeries, ...]


class Month(Value, frozen=True, kw_only=True):
    month: Annotated[int, Meta(description="From 1, which has today's traffic and prices.")]
    requests_per_s: float
    servers: int | None
    cash_cost: Annotated[Amount, Meta(description="Paid in this month, purchases included, less resales.")]
    amortized_cost: Annotated[Amount, Meta(description="With purchases spread over their life or term.")]
    cumulative_cash_cost: Amount
    new_servers: (
        Annotated[int, Meta(description="Bought or reserved in this month. Null if servers are only rented.")]
        | None
    ) = None
    discount_factor: (
        Annotated[float, Meta(description="What cash_cost is multiplied by in the npv.")] | None
    ) = None


class CashFlow(Value, frozen=True, kw_only=True):
    """One option over the horizon."""

    option: str
    total_cash_cost: Amount
    total_amortized_cost: Amount
    residual_value: Annotated[Amount, Meta(description="Book value, at the end, of what was prepaid.")]
    npv: Annotated[Amount, Meta(description="Present value of the cash costs, less that of residual_value.")]
    months: tuple[Month, ...]
    remaining_commitment: (
        Annotated[Amount, Meta(description="What is still owed after the last month. It is not in npv.")]
        | None
    ) = None


class Payback(Value, frozen=True, kw_only=True):
    """Self-hosting against a hosted option, or bought or reserved servers against rented ones."""

    self_hosted: str
    hosted: Annotated[str, Meta(description="The option that it is set against.")]
    against: Annotated[
        Literal["hosted", "rented"], Meta(description="Whether that is an API, or servers by the hour.")
    ] = "hosted"
    payback_month: (
        Annotated[
            int,
            Meta(
                description="When self-hosting catches up in cash for good, later prepayments aside. "
                "Null if never in the horizon."
            ),
        ]
        | None
    )
    npv_saving: Annotated[Amount, Meta(description="The hosted npv less the self-hosted one.")]


class Projection(Value, frozen=True, kw_only=True):
    """The options that have a cost, month by month."""

    cheapest: Annotated[str, Meta(description="The option with the lowest npv.")] | None
    options: tuple[CashFlow, ...]
    payback: tuple[Payback, ...]


class Swing(Value, frozen=True, kw_only=True):
    """An option's monthly cost with one input moved down and up. Null where it cannot serve."""

    option: str
    low_monthly_cost: Amount | None
    high_monthly_cost: Amount | None
    swing: Annotated[Amount, Meta(description="high_monthly_cost less low_monthly_cost.")] | None


class Flip(Value, frozen=True, kw_only=True):
    """The nearest value of an input at which another option is cheapest, rounded away from today's."""

    factor: Annotated[float, Meta(description="A multiple of the input as given.")]
    value: Annotated[float, Meta(description="The input itself, where it is a single number.")] | None
    cheapest: str | None


class InputSensitivity(Value, frozen=True, kw_only=True):
    """What one input does to the answer, with the others held still."""

    input: Annotated[
        str,
        Meta(
            description="volume, hosted_prices, hardware_prices, throughput, slo or extra_costs; an open set."
        ),
    ]
    unit: Annotated[str, Meta(description="Of a flip's value.")] | None
    low_factor: float
    high_factor: float
    low_cheapest: str | None
    high_cheapest: str | None
    options: tuple[Swing, ...]
    flip_below: Flip | None
    flip_above: Flip | None
    searched_from_factor: float
    searched_to_factor: float
    horizon_flip_below: Annotated[Flip, Meta(description="For the lowest npv.")] | None = None
    horizon_flip_above: Annotated[Flip, Meta(description="For the lowest npv.")] | None = None


class CostSpread(Value, frozen=True, kw_only=True):
    """Percentiles of a cost over the draws."""

    p10: Amount
    p50: Amount
    p90: Amount


class OptionRisk(Value, frozen=True, kw_only=True):
    option: str
    chance_cheapest: Annotated[float, Meta(description="From 0 to 1. Options that tie share a draw.")]
    cost: Annotated[CostSpread, Meta(description="Over the verdict's period: a job, the npv or a month.")]
    loss_p90: Annotated[
        Amount, Meta(description="In nine draws of ten, it costs at most this much more than the best.")
    ]


class Risk(Value, frozen=True, kw_only=True):
    """The options that have a cost, over draws of the uncertain inputs."""

    draws: int
    options: tuple[OptionRisk, ...]


class WorkloadTotals(Value, frozen=True, kw_only=True):
    """A month of one workload. Lines and pools refer to it by `name`."""

    name: str
    team: str | None
    requests: float
    input_tokens: float
    output_tokens: float


class TeamTotal(Value, frozen=True, kw_only=True):
    """What one team is charged for a month at today's volume, or for the job."""

    team: Annotated[str, Meta(description="Null for the workloads that name none.")] | None
    workloads: tuple[str, ...]
    moves: Annotated[tuple[str, ...], Meta(description="Those of its workloads that the winner takes over.")]
    today: Annotated[Amount, Meta(description="Null unless today's bill is known.")] | None
    under_winner: Annotated[Amount, Meta(description="With its share of the idle and common costs.")]
    difference: Annotated[Amount, Meta(description="under_winner less today.")] | None


class Verdict(Value, frozen=True, kw_only=True):
    """Which option wins, and by how much. Options are given by `name`."""

    option: Annotated[str, Meta(description="The winner. Null if nothing can serve the traffic.")] | None
    period: Annotated[Period, Meta(description="What cost and saving are for.")]
    summary: Annotated[str, Meta(description="The verdict in a few plain sentences.")]
    cost: Annotated[Amount, Meta(description="The winner's. For a horizon it is the npv.")] | None = None
    baseline: (
        Annotated[
            str,
            Meta(description="Today's bill, or else the best option of the other kind, or the runner-up."),
        ]
        | None
    ) = None
    saving: Annotated[Amount, Meta(description="The baseline's cost less the winner's.")] | None = None
    confidence: Annotated[
        Literal["clear", "close"],
        Meta(description="close if the winner's range of cost overlaps that of the best of the other kind."),
    ] = "clear"
    commitment: Annotated[Amount, Meta(description="The winner's.")] = Decimal(0)
    break_even_requests_per_s: (
        Annotated[float, Meta(description="The volume nearest today's at which winner and baseline swap.")]
        | None
    ) = None
    ranking: Annotated[tuple[str, ...], Meta(description="The options that have a cost, winner first.")] = ()
    sensitive_to: (
        Annotated[
            tuple[str, ...],
            Meta(
                description="The inputs of sensitivity that change the winner between their low and high "
                "factors. Null if that was not tested."
            ),
        ]
        | None
    ) = None
    teams: Annotated[
        tuple[TeamTotal, ...], Meta(description="They add up to the winner's monthly_cost.")
    ] = ()


class Comparison(Answer, frozen=True, kw_only=True):
    """Self-hosted and hosted ways to serve the same workloads, priced on one day."""

    verdict: Verdict
    as_of: date
    currency: str
    exchange_rates: Annotated[dict[str, Amount], Meta(description="The rates that were used.")]
    requests_per_s: Annotated[float, Meta(description="The mean rate of all workloads together.")]
    options: tuple[Option, ...]
    cheapest: Annotated[str, Meta(description="By monthly_cost. Null if no option has one.")] | None
    break_even: tuple[BreakEven, ...]
    chart: Chart
    horizon: Projection | None = None
    sensitivity: tuple[InputSensitivity, ...] | None = None
    uncertainty: Risk | None = None
    workloads: tuple[WorkloadTotals, ...] = ()

    @property
    def winner(self) -> Option | None:
        return next((option for option in self.options if option.name == self.verdict.option), None)
