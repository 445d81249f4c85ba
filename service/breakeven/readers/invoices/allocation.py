"""From the sums of an export's rows to each deployment's lines, with its share of unused commitments."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal

from breakeven.errors import InvalidError, TooLargeError
from breakeven.invoices.answers import UnmatchedCost
from breakeven.invoices.lines import BillingPeriod, Export, InvoiceLine, Meter
from breakeven.readers.invoices.meters import is_compute, metered
from breakeven.readers.invoices.scan import EITHER_MARK, Charges

MAX_SUMS = 200_000
"""Each takes about a kilobyte until it is stored."""
MAX_PERIODS = 2000

_AS_WRITTEN = "send the export as the cloud wrote it"
_DATE = "a time such as 2026-11-01T00:00:00Z"
_NUMBER = "a plain number such as -1234.5 or 1.2E-7"


class Allocation:
    """Takes in the sums of each file in turn."""

    def __init__(self) -> None:
        self._currency = ""
        self._rows = self._sums = 0
        self._periods: set[BillingPeriod] = set()
        self._days_of_use: dict[tuple[str, date | None], set[date]] = defaultdict(set)
        self._matched: list[tuple[Charges, str]] = []
        self._unmatched: list[Charges] = []
        self._unused: list[Charges] = []
        # The cost of each commitment's use in each billing month, by deployment. None is everyone else.
        self._uses: dict[tuple[str, date | None], dict[str | None, Decimal]] = defaultdict(
            lambda: defaultdict(Decimal)
        )

    def add(self, sums: Iterable[Charges]) -> None:
        for charges in sums:
            self._check(charges)
            self._rows += charges.rows
            is_usage = charges.category.casefold() == "usage"
            if is_usage and charges.is_unused and charges.deployment is None:
                self._unused.append(charges)
                continue
            if is_usage and charges.commitment and not charges.is_unused and not _is_late(charges):
                self._uses[_commitment(charges)][charges.deployment] += _exact(charges.cost)
            if is_usage and not (charges.is_unused or charges.is_correction):
                days = filter(None, (charges.earliest_start, charges.latest_start))
                self._days_of_use[_billing_period(charges)].update(days)
            if charges.deployment is None:
                self._unmatched.append(charges)
            else:
                self._matched.append((charges, charges.deployment))

    def export(self, lacking: dict[str, str]) -> Export:
        if not self._rows:
            raise InvalidError("the export has a header and no rows: send one that holds charges")
        lines = [self._line(charges, deployment) for charges, deployment in self._matched]
        unmatched = [(each, _exact(each.cost)) for each in self._unmatched]
        for charges in self._unused:
            shares = list(self._shares(charges))
            lines += shares
            unmatched.append((charges, _exact(charges.cost) - sum(share.cost for share in shares)))
            _check_count(len(lines), "the export ")
        return Export(
            currency=self._currency,
            rows=self._rows,
            periods=sorted(self._periods),
            lines=lines,
            unmatched=_by_sku(unmatched),
            lacking=lacking,
        )

    def _shares(self, unused: Charges) -> Iterator[InvoiceLine]:
        """A share = the unused cost × the deployment's use ÷ all use of the commitment in that period.

        A correction goes by the use in the month that it corrects, if the export holds that month.
        """
        commitment, period_start = _commitment(unused)
        if unused.day and _is_late(unused) and (commitment, unused.day.replace(day=1)) in self._uses:
            period_start = unused.day.replace(day=1)
        users = self._uses.get((commitment, period_start), {})
        uses = {user: cost for user, cost in users.items() if cost > 0}
        for user, cost in uses.items():
            if user is not None:
                line = self._line(unused, user)
                yield replace(line, cost=line.cost * cost / sum(uses.values()))

    def _line(self, charges: Charges, deployment: str) -> InvoiceLine:
        if not (charges.period_start and charges.day and charges.last_day):
            raise AssertionError("the scan gives dates to every row that may be kept")
        meter, hours = _meter_and_hours(charges)
        days_of_use = self._days_of_use.get(_billing_period(charges)) or {charges.day}
        return InvoiceLine(
            deployment=deployment,
            account=charges.account,
            period_start=charges.period_start,
            day=charges.day,
            last_day=max(charges.day, charges.last_day),
            export_first_day=max(min(days_of_use), charges.period_start),
            export_last_day=max(days_of_use),
            sku=charges.sku,
            description=charges.description,
            meter=meter,
            is_compute=is_compute(charges.service),
            is_correction=charges.is_correction,
            hours=hours,
            cost=_exact(charges.cost),
            currency=charges.currency.upper(),
        )

    def _check(self, charges: Charges) -> None:
        self._sums += 1
        _check_count(self._sums)
        if charges.fault or charges.period_start is None:
            column, _, value = (charges.fault or "").partition(":")
            found = f"has {value!r} in {column}" if value else f"has an empty {column}"
            where = f", in a row of the SKU {charges.sku!r}" if charges.sku else ""
            if re.fullmatch(EITHER_MARK, value):
                raise InvalidError(f"{found}{where}, whose mark may stand for thousands: {_AS_WRITTEN}")
            raise InvalidError(f"{found}{where}: FOCUS needs {_DATE if 'Period' in column else _NUMBER}")
        if not charges.account:
            raise InvalidError("has a row with an empty BillingAccountId: export it again")
        if re.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", charges.account):
            # It would pass for another account, and its month would count twice.
            found = f"has {charges.account!r} in BillingAccountId, as a spreadsheet rounds it"
            raise InvalidError(f"{found}: {_AS_WRITTEN}")
        if (currency := charges.currency.upper()) != self._currency:
            if not re.fullmatch("[A-Z]{3}", currency):
                raise InvalidError(
                    f"has {charges.currency!r} in BillingCurrency: FOCUS needs a code like USD"
                )
            if self._currency:
                both = " and ".join(sorted([self._currency, currency]))
                raise InvalidError(
                    f"mixes currencies, with {both} in BillingCurrency: import each currency's accounts apart"
                )
            self._currency = currency
        self._periods.add(BillingPeriod(charges.account, charges.period_start))
        if len(self._periods) > MAX_PERIODS:
            raise TooLargeError(
                f"has over {MAX_PERIODS:,} billing periods and accounts: send fewer at a time"
            )


def _check_count(sums: int, subject: str = "") -> None:
    if sums > MAX_SUMS:
        detail = f"has over {MAX_SUMS:,} sums by deployment, day and SKU: send one month at a time"
        raise TooLargeError(subject + detail)


def _meter_and_hours(charges: Charges) -> tuple[Meter, Decimal]:
    if charges.category.casefold() != "usage":
        return "not_usage", Decimal(0)
    if charges.is_unused:
        return "unused_commitment", Decimal(0)
    consumed = _exact(charges.consumed), charges.consumed_unit
    return metered(charges.description, consumed, (_exact(charges.priced), charges.pricing_unit))


def _billing_period(charges: Charges) -> tuple[str, date | None]:
    return charges.account.casefold(), charges.period_start


def _commitment(charges: Charges) -> tuple[str, date | None]:
    """Azure does not keep to one letter case in an id."""
    return charges.commitment.casefold(), charges.period_start


def _is_late(charges: Charges) -> bool:
    """Whether it corrects an earlier period, and so says nothing about who used a commitment in this one."""
    is_earlier = charges.day and charges.period_start and charges.day < charges.period_start
    return bool(is_earlier) and charges.is_correction


def _by_sku(costs: list[tuple[Charges, Decimal]]) -> list[UnmatchedCost]:
    """The largest first, be it a charge or a credit."""
    totals: dict[str, Decimal] = defaultdict(Decimal)
    largest: dict[str, Charges] = {}
    for charges, cost in sorted(costs, key=lambda pair: (abs(pair[1]), pair[0].description)):
        totals[charges.sku] += cost
        largest[charges.sku] = charges
    return [
        UnmatchedCost(
            sku=sku,
            description="" if largest[sku].description == sku else largest[sku].description,
            resource_id=largest[sku].costliest_resource or None,
            cost=total,
        )
        for sku, total in sorted(totals.items(), key=lambda pair: (-abs(pair[1]), pair[0]))
    ]


def _exact(total: float) -> Decimal:
    """DuckDB's compensated sum of doubles is right to 15 digits, which gives back the file's own decimals."""
    return Decimal(f"{round(total, 12):.15g}")
