"""What moved between two answers to the same scenario."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import zip_longest
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from breakeven.catalog.requests import ComparisonRequest
from breakeven.cost.billing.money import EXACT
from breakeven.cost.comparison import Comparison, Line, Option, Projection
from breakeven.schemas import field_path
from breakeven.values import Amount, Value

_ByPair = dict[tuple[str, str], Decimal | None]
"""A figure for each pair of a self-hosted option and another. None stands for never."""
_Path = tuple[str | int, ...]
_Titles = dict[str, str]
"""By the option's name."""


class Change(Value, frozen=True, kw_only=True):
    """One thing that moved. Figures are in `before` and `after`, and names in the two labels."""

    code: Annotated[
        str,
        Meta(
            description="cheapest, horizon_cheapest, option_added, option_removed, monthly_cost, servers, "
            "unit_price, line_added, line_removed, npv, payback_month, break_even, as_of, currency, input, "
            "record or service_version; an open set."
        ),
    ]
    detail: str
    option: str | None = None
    line: Annotated[str, Meta(description="The line's code.")] | None = None
    workload: str | None = None
    before: Amount | None = None
    after: Amount | None = None
    difference: Annotated[Amount, Meta(description="after less before, when both are known.")] | None = None
    before_label: str | None = None
    after_label: (
        Annotated[str, Meta(description="For payback_month and break_even, the other option.")] | None
    ) = None
    field: Annotated[str, Meta(description="An input's path in the request.")] | None = None
    unit: Annotated[str, Meta(description="What a unit price is for.")] | None = None


def changes(
    before: Comparison,
    after: Comparison,
    asked_before: ComparisonRequest | None = None,
    asked_after: ComparisonRequest | None = None,
) -> tuple[Change, ...]:
    """The winners first, then the outcomes, then the inputs and the records behind them."""
    titles = {option.name: option.title for option in (*before.options, *after.options)}
    money = _Money(before.currency, after.currency, titles)
    found = list(_renamed("cheapest", "The cheapest option", before.cheapest, after.cheapest, titles))
    was_best, is_best = (each.horizon.cheapest if each.horizon else None for each in (before, after))
    found += _renamed("horizon_cheapest", "The cheapest option over the horizon", was_best, is_best, titles)
    old, new = ({option.name: option for option in answer.options} for answer in (before, after))
    for name in old | new:
        if name in old and name in new:
            found += _option_changes(old[name], new[name], money)
        elif name in new:
            detail = f"{titles[name]} is a new option."
            found.append(
                Change(code="option_added", detail=detail, option=name, after=new[name].monthly_cost)
            )
        else:
            detail = f"{titles[name]} is no longer an option."
            found.append(
                Change(code="option_removed", detail=detail, option=name, before=old[name].monthly_cost)
            )
    if before.horizon and after.horizon:
        found += _horizon_changes(before.horizon, after.horizon, money)
    # A pair with an option that has lost its cost would only repeat that news.
    priced = {
        name for name in old.keys() & new if None not in (old[name].monthly_cost, new[name].monthly_cost)
    }
    found += _pair_changes(
        "break_even",
        "the first break-even",
        "requests a second",
        titles,
        *(_break_evens(a, priced) for a in (before, after)),
    )
    found += _renamed("as_of", "The date of the prices", str(before.as_of), str(after.as_of))
    found += _renamed("currency", "The currency", before.currency, after.currency)
    if asked_before and asked_after:
        found += _input_changes(asked_before, asked_after)
    was, now = _record_labels(before), _record_labels(after)
    for collection, record in was | now:
        key = collection, record
        found += _renamed("record", f"The record {collection}/{record}", was.get(key), now.get(key))
    found += _renamed("service_version", "The service version", before.service_version, after.service_version)
    return tuple(found)


def _renamed(
    code: str, subject: str, before: str | None, after: str | None, titles: _Titles | None = None
) -> Iterator[Change]:
    if before != after:
        was, now = ((titles[label] if titles else label) if label else "none" for label in (before, after))
        detail = f"{subject} went from {was} to {now}."
        yield Change(code=code, detail=detail, before_label=before, after_label=after)


def _moved(
    code: str,
    subject: str,
    before: Decimal | None,
    after: Decimal | None,
    unit: str = "",
    **about: str | None,
) -> Iterator[Change]:
    """`unit` is for the sentence, and `about` has the fields that say what moved."""
    if before == after:
        return
    was, now = ("none" if figure is None else f"{figure:,f}" for figure in (before, after))
    detail = f"{subject} went from {was} to {now}" + (f" {unit}" if unit and after is not None else "")
    difference = None if before is None or after is None else EXACT.subtract(after, before)
    if difference and before and before > 0 and code in ("monthly_cost", "npv", "unit_price"):
        detail += f": {difference:+,f} ({float(difference) / float(before):+.1%})"
    yield replace(
        Change(code=code, detail=f"{detail}.", before=before, after=after, difference=difference), **about
    )


@dataclass(frozen=True)
class _Money:
    """The currencies of the two answers. Amounts in different ones have no difference."""

    before: str
    after: str
    titles: _Titles

    def moved(
        self,
        code: str,
        subject: str,
        option: str,
        before: Decimal | None,
        after: Decimal | None,
        per: str = "",
    ) -> Iterator[Change]:
        subject = f"{self.titles[option]}: {subject}"
        if self.before == self.after:
            yield from _moved(code, subject, before, after, self.after + per, option=option)
        elif (before, after) != (None, None):
            was, now = (
                "none" if figure is None else f"{figure:,f} {currency}{per}"
                for figure, currency in ((before, self.before), (after, self.after))
            )
            detail = f"{subject} went from {was} to {now}."
            yield Change(code=code, detail=detail, option=option, before=before, after=after)


def _option_changes(before: Option, after: Option, money: _Money) -> Iterator[Change]:
    name = after.name
    yield from money.moved(
        "monthly_cost", "the cost", name, before.monthly_cost, after.monthly_cost, " a month"
    )
    if before.monthly_cost is None or after.monthly_cost is None:
        return
    if before.servers is not None and after.servers is not None:
        counts = Decimal(before.servers), Decimal(after.servers)
        yield from _moved("servers", f"{after.title}: the number of servers", *counts, option=name)
    old, new = _lines(before), _lines(after)
    for key, line in (old | new).items():
        subject = f"{line.name} for {line.workload}" if line.workload else line.name
        if key not in old:
            moved = money.moved("line_added", subject, name, None, line.amount, " a month")
        elif key not in new:
            moved = money.moved("line_removed", subject, name, line.amount, None, " a month")
        elif money.before == money.after:
            prices = old[key].unit_price, line.unit_price
            moved = money.moved(
                "unit_price", f"the unit price of {subject}", name, *prices, f" ({line.unit})"
            )
        else:
            continue
        for change in moved:
            unit = line.unit if change.code == "unit_price" else None
            yield replace(change, line=line.code, workload=line.workload, unit=unit)


def _horizon_changes(before: Projection, after: Projection, money: _Money) -> Iterator[Change]:
    npvs = {flow.option: flow.npv for flow in before.options}
    for flow in after.options:
        if flow.option in npvs:
            yield from money.moved("npv", "the present value", flow.option, npvs[flow.option], flow.npv)
    months = (
        {
            (p.self_hosted, p.hosted): Decimal(p.payback_month) if p.payback_month else None
            for p in each.payback
        }
        for each in (before, after)
    )
    yield from _pair_changes("payback_month", "the payback month", "", money.titles, *months)


def _break_evens(answer: Comparison, among: set[str]) -> _ByPair:
    return {
        (pair.self_hosted, pair.hosted): (
            Decimal(f"{pair.cheaper_at[0].from_requests_per_s:.6g}") if pair.cheaper_at else None
        )
        for pair in answer.break_even
        if {pair.self_hosted, pair.hosted} <= among
    }


def _pair_changes(code: str, subject: str, unit: str, titles: _Titles, *answers: _ByPair) -> Iterator[Change]:
    before, after = answers
    for (own, other), figure in after.items():
        if (own, other) in before:
            about = f"{titles[own]}: {subject} against {titles[other]}"
            yield from _moved(code, about, before[own, other], figure, unit, option=own, after_label=other)


def _input_changes(before: ComparisonRequest, after: ComparisonRequest) -> Iterator[Change]:
    """The date and the currency have codes of their own."""
    requests = (replace(each, as_of=None, currency="USD") for each in (before, after))
    old, new = (msgspec.to_builtins(each, builtin_types=(Decimal,)) for each in requests)
    for path, was, now in _differences((), old, new):
        field = field_path(path)
        if all(each is None or type(each) in (int, float, Decimal) for each in (was, now)):
            was, now = (None if each is None else Decimal(str(each)) for each in (was, now))
            yield from _moved("input", f"The input {field}", was, now, field=field)
        else:
            labels = _label(was), _label(now)
            said = (
                f"went from {labels[0] or 'none'} to {labels[1] or 'none'}"
                if len(set(labels)) > 1
                else "changed"
            )
            detail = f"The input {field} {said}."
            yield Change(
                code="input", detail=detail, field=field, before_label=labels[0], after_label=labels[1]
            )


def _differences(path: _Path, before: Any, after: Any) -> Iterator[tuple[_Path, Any, Any]]:
    """The smallest parts of two documents that differ. A list of numbers, such as a shape, is one part."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _differences((*path, key), before.get(key), after.get(key))
    elif isinstance(before, tuple) and isinstance(after, tuple) and not _is_numbers(before + after):
        for index, pair in enumerate(zip_longest(before, after)):
            yield from _differences((*path, index), *pair)
    else:
        yield path, before, after


def _is_numbers(items: tuple[Any, ...]) -> bool:
    return all(isinstance(item, int | float) for item in items)


def _label(value: Any) -> str | None:
    if isinstance(value, dict):
        return str(value.get("name") or "given")
    if isinstance(value, tuple):
        return (
            f"{len(value)} values" if _is_numbers(value) else ", ".join(str(_label(item)) for item in value)
        )
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _lines(option: Option) -> dict[tuple[str, str, str | None, int], Line]:
    """Key each line by what it is for, and by its place among any others that are for the same."""
    seen: Counter[tuple[str, str, str | None]] = Counter()
    lines = {}
    for line in option.lines:
        key = line.code, line.name, line.workload
        seen[key] += 1
        lines[*key, seen[key]] = line
    return lines


def _record_labels(answer: Comparison) -> dict[tuple[str, str], str]:
    """One answer may use several versions of a record."""
    versions: dict[tuple[str, str], list[str]] = {}
    for record in sorted(answer.records, key=lambda record: (record.collection, record.id, record.version)):
        versions.setdefault((record.collection, record.id), []).append(f"{record.id}@{record.version}")
    return {key: ", ".join(labels) for key, labels in versions.items()}
