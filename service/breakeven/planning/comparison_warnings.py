"""The warnings of a comparison as a whole."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from breakeven.codes import Code
from breakeven.cost.comparison import Option, Projection, Verdict
from breakeven.cost.option import WorkloadMix
from breakeven.planning.question import Question
from breakeven.values import Notice, some_of, split_reference

_MAX_NAMES_IN_WARNING = 2
"""Names can be long, so more than this would bury what the warning says."""


def close_call_warnings(verdict: Verdict) -> Iterator[Notice]:
    if verdict.confidence == "close":
        detail = (
            "The cheapest fleet and the cheapest API are so close that either may win. "
            "Measure at this workload's lengths and load before deciding."
        )
        yield Notice(code=Code.TOO_CLOSE_TO_CALL, detail=detail)


def horizon_warnings(
    projection: Projection, options: Sequence[Option], winner: str | None, currency: str
) -> Iterator[Notice]:
    titles = {option.name: option.title for option in options}
    npvs = {flow.option: flow.npv for flow in projection.options}
    if winner and projection.cheapest and projection.cheapest != winner:
        first, last = titles[winner], titles[projection.cheapest]
        if lead := npvs[winner] - npvs[projection.cheapest]:
            outcome = f"{last} is cheaper over the horizon, by {lead:,} {currency} at present value"
        else:
            outcome = "it starts after the horizon's last month. Look further ahead"
        detail = f"The cheapest first month is that of {first}, but {outcome}."
        yield Notice(code=Code.WINNER_CHANGES_OVER_HORIZON, detail=detail)
    for flow in projection.options:
        if flow.remaining_commitment:
            detail = (
                f"{titles[flow.option]} still owes {flow.remaining_commitment:,} {currency} after the last "
                "month, which its present value leaves out. Look as far ahead as the term runs."
            )
            yield Notice(code=Code.COMMITMENT_OUTLASTS_HORIZON, detail=detail, field="horizon.months")


def overall_warnings(question: Question, mix: WorkloadMix, options: Sequence[Option]) -> Iterator[Notice]:
    yield from _unpriced_warnings(question, mix)
    models = sorted({option.model for option in options if option.model})
    current = {
        split_reference(p.model)[0] if p.model else p.provider_model for p in question.current_prices.values()
    }
    if models and question.knows_todays_bill:
        models = sorted({*models, *filter(None, current)})
    if len(models) > 1:
        detail = f"The options run different models ({_some_of(models)}), so their quality may differ."
        yield Notice(code=Code.DIFFERENT_MODELS, detail=detail)
    for index, workload in enumerate(mix.workloads):
        if workload.kind == "offline" and workload.deadline_hours is None:
            detail = "Offline work with no deadline is served as it comes: no idle hours, no batch price."
            notice = Notice(code=Code.NO_DEADLINE, detail=detail, field=f"workloads[{index}].deadline_hours")
            yield from mix.about(index, [notice])


def _unpriced_warnings(question: Question, mix: WorkloadMix) -> Iterator[Notice]:
    unpriced = [index for index in range(len(mix.names)) if index not in question.current_prices]
    if not (unpriced and question.current_prices):
        return
    names, share = some_of([mix.names[index] for index in unpriced]), question.unpriced_share
    field, size = (
        f"workloads[{unpriced[0]}].current_price",
        f"{share:.1%}" if share >= 0.001 else "under 0.1%",
    )
    if question.knows_todays_bill:
        detail = f"Today's bill leaves out what has no current price, which is {size} of the tokens: {names}."
        yield Notice(code=Code.SMALL_WORKLOADS_NOT_BILLED, detail=detail, field=field)
    else:
        detail = (
            f"Today's bill and the savings are not shown, because {size} of the tokens have no current "
            f"price: {names}. Give each its price, or leave it out of the comparison."
        )
        yield Notice(code=Code.TODAYS_BILL_INCOMPLETE, detail=detail, field=field)


def gathered_warnings(options: Sequence[Option], verdict: Verdict) -> Iterator[Notice]:
    """Give each of the options' warnings once, after the options that have it, best first.

    Beyond the best of each kind, an option found by search adds no second wording of a code, or the list
    would be mostly near-repeats.
    """
    places = {name: place for place, name in enumerate(verdict.ranking)}
    having: dict[Notice, list[Option]] = {}
    codes, kinds = set(), set()
    for option in sorted(options, key=lambda option: places.get(option.name, len(places))):
        is_runner_up = option.found_by_search and option.kind in kinds
        kinds.add(option.kind)
        for warning in dict.fromkeys(option.warnings):
            if warning in having or not (is_runner_up and warning.code in codes):
                having.setdefault(warning, []).append(option)
                codes.add(warning.code)
    for warning, some in having.items():
        yield replace(warning, detail=f"{_subject(some, options)}: {warning.detail}")


def _subject(some: Sequence[Option], options: Sequence[Option]) -> str:
    kinds = {option.kind for option in some}
    if len(some) > _MAX_NAMES_IN_WARNING and len(some) == sum(option.kind in kinds for option in options):
        return "Every option" if len(kinds) > 1 else f"Every {some[0].kind.replace('_', '-')} option"
    return _some_of([option.title for option in some])


def _some_of(names: Sequence[str]) -> str:
    if len(names) <= _MAX_NAMES_IN_WARNING:
        return " and ".join(names)
    return f"{names[0]} and {len(names) - 1} more"
