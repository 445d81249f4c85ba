"""Refuses a comparison that makes no sense. No check simulates, so a refusal is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from breakeven.cost.analysis.terms import TRENDS
from breakeven.cost.billing.prices import Quote
from breakeven.cost.fleets.hardware import check_hardware
from breakeven.cost.fleets.kinds import check_scaling
from breakeven.cost.terms import OptionTerms
from breakeven.errors import InvalidError
from breakeven.planning.names import moved_workloads, workload_names
from breakeven.planning.question import Question


def check_question(question: Question) -> None:
    if not question.workloads:
        raise InvalidError("give at least one", field="workloads")
    if not (question.self_hosted or question.hosted or question.found or question.knows_todays_bill):
        raise InvalidError(
            "there is nothing to compare; give a self-hosted option, a hosted one or a search", field="hosted"
        )
    currency = question.terms.currency
    if (question.terms.exchange_rates or {}).get(currency, 1) != 1:
        detail = f"{currency} is the comparison's own currency, so leave it out"
        raise InvalidError(detail, field="exchange_rates")
    _check_workloads(question)
    for trend in TRENDS:
        if getattr(question.terms.uncertainty, trend, None) and question.terms.horizon is None:
            detail = "a trend needs months to act over; add a horizon, or leave this out"
            raise InvalidError(detail, field=f"uncertainty.{trend}")
    if question.found:
        with within("search"):
            _check_move(question, OptionTerms(serves=question.found.serves))
    for host in question.hosted:
        with within(host.field):
            checked_exchange_rate(question, host.price, "price")
            _check_move(question, host.terms)
    for fleet in question.self_hosted:
        with within(fleet.field):
            check_scaling(fleet, question.workloads, [host.name for host in question.hosted])
            checked_exchange_rate(question, fleet.hardware, "hardware")
            check_hardware(fleet.profile, fleet.hardware)
            if fleet.peak_hardware:
                checked_exchange_rate(question, fleet.peak_hardware, "peak_hardware")
            if fleet.overflow_to and not fleet.overflow_to.terms.is_by_the_token:
                detail = "overflow is paid by the token; name an option with no provisioning or minimum spend"
                raise InvalidError(detail, field="overflow_to")
            _check_move(question, fleet.terms)


def _check_workloads(question: Question) -> None:
    for index, workload in enumerate(question.workloads):
        with within(f"workloads[{index}]"):
            if len(question.workloads) > 1 and workload.volume.period != "month":
                detail = "a comparison takes one job, or steady workloads; compare the job on its own"
                raise InvalidError(detail, field="total_requests")
            if index in question.current_prices:
                checked_exchange_rate(question, question.current_prices[index], "current_price")


def _check_move(question: Question, terms: OptionTerms) -> None:
    """Whatever has not moved is paid for at its current price, so it must have one unless it is tiny."""
    moved = moved_workloads(question.workloads, terms.serves)
    for index, name in enumerate(workload_names(question.workloads)):
        if index in question.current_prices or question.knows_todays_bill:
            continue
        if index not in moved:
            detail = f"{name!r} stays behind, at no known price; give it a current price, or list it here"
            raise InvalidError(detail, field="serves")
        if terms.starts_in_month > 1:
            detail = f"today's bill is paid until then; give {name!r} a current price, or leave this out"
            raise InvalidError(detail, field="starts_in_month")


def checked_exchange_rate(question: Question, quote: Quote, field: str) -> Decimal:
    """The exchange rate for a price, which must be in force."""
    as_of, currency = question.as_of, question.terms.currency
    if quote.valid_from and as_of < quote.valid_from:
        raise InvalidError(
            f"the price starts on {quote.valid_from}, after the comparison's date ({as_of}); use a later "
            "date",
            field=f"{field}.valid_from",
        )
    if quote.valid_to and as_of >= quote.valid_to:
        raise InvalidError(
            f"the price ended on {quote.valid_to}, by the comparison's date ({as_of}); use a current price",
            field=f"{field}.valid_to",
        )
    if (rate := question.exchange_rate(quote)) is None:
        raise InvalidError(
            f"the price is in {quote.currency} and the comparison in {currency}; give what one "
            f"{quote.currency} is worth in {currency} as an exchange rate",
            field=f"{field}.currency",
        )
    return rate


@contextmanager
def within(path: str) -> Iterator[None]:
    """Put this path before the field of any refusal."""
    try:
        yield
    except InvalidError as error:
        raise InvalidError(
            error.detail,
            field=f"{path}.{error.field}" if error.field else path,
            code=error.code,
            minimum=error.minimum,
            maximum=error.maximum,
            choices=error.choices,
        ) from error
