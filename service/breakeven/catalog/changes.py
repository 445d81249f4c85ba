"""What moved between two answers to the same scenario."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from breakeven.catalog.edits import Edit, edits
from breakeven.catalog.requests import ComparisonRequest
from breakeven.codes import Code
from breakeven.cost.billing.money import EXACT
from breakeven.cost.comparison import Comparison, Line, Option, Projection
from breakeven.cost.plans import TODAY
from breakeven.schemas import field_path
from breakeven.values import Amount, Value, split_reference

PRICE_COLLECTIONS = "hosted-prices", "hardware-prices"

_ByPair = dict[tuple[str, str], Decimal | None]
"""A figure for each pair of a self-hosted option and another. None stands for never."""
_Titles = dict[str, str]
"""By the option's name."""


class Change(Value, frozen=True, kw_only=True):
    """One thing that moved. Figures are in `before` and `after`, and names in the two labels."""

    code: Annotated[
        str,
        Meta(
            description="cheapest, horizon_cheapest, option_added, option_removed, monthly_cost, servers, "
            "serves, unit_price, line_added, line_removed, npv, payback_month, break_even, as_of, currency, "
            "input, record, ended or service_version; an open set."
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
    collection: Annotated[str, Meta(description="A record's.")] | None = None
    subject: (
        Annotated[str, Meta(description="The workload or the option that an input belongs to, in words.")]
        | None
    ) = None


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
        found += (_input_change(edit, before, after) for edit in edits(asked_before, asked_after))
    found += _record_changes(before, after)
    already_ended = _ended(before)
    found += (change for key, change in _ended(after).items() if key not in already_ended)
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
    if before.serves and after.serves and set(before.serves) != set(after.serves):
        was, now = ", ".join(before.serves), ", ".join(after.serves)
        for change in _renamed("serves", f"What moves to {after.title}", was, now):
            yield replace(change, option=name)
    old, new = keyed_lines(before), keyed_lines(after)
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


def _input_change(edit: Edit, before: Comparison, after: Comparison) -> Change:
    path, was, now = edit
    is_whole_item = len(path) == 2 and isinstance(path[1], int)
    owner = _owner(edit, before if is_whole_item and now is None else after)
    about = replace(owner, field=field_path(path))
    if owner.subject and is_whole_item and None in (was, now):
        detail = f"{owner.subject[0].upper()}{owner.subject[1:]} was {'added' if now else 'removed'}."
        return replace(about, detail=detail, before_label=_label(was), after_label=_label(now))
    is_part = owner.subject and not is_whole_item
    subject = (
        f"The input {field_path(path[2:])} of {owner.subject}" if is_part else f"The input {about.field}"
    )
    if all(each is None or type(each) in (int, float, Decimal) for each in (was, now)):
        was, now = (None if each is None else Decimal(str(each)) for each in (was, now))
        [moved] = _moved("input", subject, was, now)
        return replace(about, detail=moved.detail, before=was, after=now, difference=moved.difference)
    old, new = _label(was), _label(now)
    said = "changed" if old == new else f"went from {old or 'none'} to {new or 'none'}"
    return replace(about, detail=f"{subject} {said}.", before_label=old, after_label=new)


def _owner(edit: Edit, answer: Comparison) -> Change:
    """An input's change, with only the workload or the option that it belongs to filled in."""
    change = Change(code="input", detail="")
    match edit.path:
        case ("workloads", int(index), *_):
            name = answer.workloads[index].name
            words = name if name == f"workload {index + 1}" else f"the workload {name}"
            return replace(change, workload=name, subject=words)
        case ("self_hosted" | "hosted" as kind, int(index), *_):
            option = [each for each in answer.options if each.kind == kind][index]
            return replace(change, option=option.name, subject=f"the option {option.title}")
    return change


def _record_changes(before: Comparison, after: Comparison) -> Iterator[Change]:
    """New versions of what both answers rest on. What a search only passed over is left out."""
    was, now = _record_labels(before), _record_labels(after)
    billed = _ids_billed(before) & _ids_billed(after)
    for collection, record in (key for key in now if key in was):
        if record in billed or collection not in (*PRICE_COLLECTIONS, "profiles"):
            labels = was[collection, record], now[collection, record]
            for change in _renamed("record", f"The record {collection}/{record}", *labels):
                yield replace(change, collection=collection)


def _ids_billed(answer: Comparison) -> set[str]:
    labels = [label for each in answer.options for label in (each.profile, each.price, each.peak_price)]
    labels += [line.price for option in answer.options for line in option.lines]
    return {split_reference(label)[0] for label in labels if label}


def _ended(answer: Comparison) -> dict[tuple[str, str], Change]:
    """The workloads that were retired, and those whose current price has ended. Neither moves a figure."""
    codes = {(warning.code, warning.field) for warning in answer.warnings}
    found = {}
    for index, workload in enumerate(each.name for each in answer.workloads):
        if (Code.RECORD_RETIRED, f"workloads[{index}]") in codes:
            detail = f"The workload {workload} was retired. It is priced as it last was."
            found["workload", workload] = Change(code="ended", detail=detail, workload=workload)
        if (Code.STALE_PRICE, f"workloads[{index}].current_price") in codes:
            detail = "A price in today's bill was retired or has ended. Its last rates are still used."
            found["price", workload] = Change(code="ended", detail=detail, workload=workload, option=TODAY)
    return found


def _is_numbers(items: tuple[Any, ...]) -> bool:
    return all(isinstance(item, int | float) for item in items)


def _label(value: Any) -> str | None:
    if isinstance(value, dict):
        return str(value.get("name") or "given")
    if isinstance(value, tuple):
        is_counted = _is_numbers(value) or isinstance(value[0], dict)
        return f"{len(value)} values" if is_counted else ", ".join(map(str, value))
    return None if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def keyed_lines(option: Option) -> dict[tuple[str, str, str | None, int], Line]:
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
