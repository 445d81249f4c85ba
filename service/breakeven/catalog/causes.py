"""Why two answers to the same scenario differ: one line for each cause, however many figures it moved.

A stored price's effect on a bill is the change in each unit price × the later quantity. What is left of the
bill's change is put down to the other causes that touch its option, and serves only to order them.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Annotated

from msgspec import Meta

from breakeven.catalog.changes import PRICE_COLLECTIONS, Change, keyed_lines
from breakeven.cost.billing.money import cents
from breakeven.cost.comparison import Comparison, Line, Option
from breakeven.cost.plans import TODAY
from breakeven.planning.providers import provider_name
from breakeven.values import Value, some_of

_Sized = tuple[Decimal, "Cause"]
"""A cause, after the most that it moves any option's bill."""
_NOTHING = Decimal(0)


class Cause(Value, frozen=True, kw_only=True):
    """One reason why the answer moved."""

    detail: str
    edit: Annotated[Change, Meta(description="Given if the cause is an edit of the request.")] | None = None


def causes(before: Comparison, after: Comparison, moved: Sequence[Change]) -> tuple[Cause, ...]:
    """Largest first. `moved` has the changes between the two answers."""
    found = sorted(_Explanation(before, after, moved).causes(), key=lambda each: -each[0])
    return tuple(dict.fromkeys(cause for _, cause in found))


def _id(label: str | None) -> str | None:
    """A change's label lists every version that an answer used, as in `h200@1, h200@2`."""
    return label and label.partition("@")[0]


def _titles(options: Sequence[Option]) -> str:
    return some_of([option.title for option in options], most=2)


def _rate(price: Decimal) -> str:
    """To six digits, and with cents at least."""
    rounded = Decimal(f"{price:.6g}").normalize()
    return f"{rounded:,.2f}" if rounded == round(rounded, 2) else f"{rounded:,f}"


class _Explanation:
    def __init__(self, before: Comparison, after: Comparison, moved: Sequence[Change]) -> None:
        self._before, self._after, self._moved = before, after, moved
        self._old, self._new = ({each.name: each for each in answer.options} for answer in (before, after))
        self._unexplained = {
            change.option: change.difference
            for change in moved
            if change.code == "monthly_cost" and change.difference
        }
        """By option, the change in its bill that no price accounts for."""

    def causes(self) -> Iterator[_Sized]:
        """Prices come first, since the size of every other cause is what they leave unexplained."""
        records = [change for change in self._moved if change.code == "record"]
        prices = [each for each in records if each.collection in PRICE_COLLECTIONS]
        yield from map(self._price, prices)
        yield from (self._record(each) for each in records if each not in prices)
        yield from self._ability_to_serve()
        yield from self._shortlist()
        for change in self._moved:
            if change.code == "input":
                yield self._size_of_edit(change), Cause(detail=change.detail, edit=change)
            elif change.code in ("currency", "service_version"):
                yield self._left_over(), Cause(detail=change.detail)
            elif (change.code, change.option) in (("serves", self._after.verdict.option), ("ended", None)):
                yield _NOTHING, Cause(detail=change.detail)
        if unpriced := [str(each.workload) for each in self._moved if each.code == "ended" and each.option]:
            names = some_of(unpriced, separator=", ")
            detail = f"Today's price for {names} was retired or has ended. Its last rates are used."
            yield _NOTHING, Cause(detail=detail)
        yield from ((_NOTHING, Cause(detail=each.detail)) for each in self._moved if each.code == "as_of")

    def _left_over(self, option: str | None = None) -> Decimal:
        amounts = (amount for name, amount in self._unexplained.items() if option in (None, name))
        return max(map(abs, amounts), default=_NOTHING)

    def _size_of_edit(self, change: Change) -> Decimal:
        if change.field == "name":
            return _NOTHING
        if (change.field or "").startswith("horizon"):
            flows = self._after.horizon.options if self._after.horizon else ()
            months = len(flows[0].months) if flows else 1
            present_values = (abs(each.difference or _NOTHING) for each in self._moved if each.code == "npv")
            return max(present_values, default=_NOTHING) / months
        return self._left_over(change.option)

    def _price(self, change: Change) -> _Sized:
        price_id, effects, rates = _id(change.after_label), dict[str, Decimal](), dict[str, None]()
        for option in self._new.values():
            for old, new in self._lines_at(price_id, option):
                if old and old.unit_price != new.unit_price:
                    effect = (new.unit_price - old.unit_price) * new.quantity
                    words = f"{new.name} went from {_rate(old.unit_price)} to {_rate(new.unit_price)}"
                    rates.setdefault(f"{words} {self._after.currency} per {new.unit}")
                elif old is None:
                    effect = new.amount
                    rates.setdefault(f"{new.name} is now billed")
                else:
                    continue
                effects[option.name] = effects.get(option.name, _NOTHING) + effect
        subject = self._price_in_words(price_id)
        if not effects:
            return _NOTHING, Cause(detail=f"{subject} has a new entry, with the same rates for now.")
        for name, effect in effects.items():
            self._unexplained[name] = self._unexplained.get(name, _NOTHING) - effect
        detail = f"{subject} changed: {'; '.join(rates)}. {self._effect_in_words(effects)}"
        return max(map(abs, effects.values())), Cause(detail=detail)

    def _lines_at(self, price_id: str | None, option: Option) -> Iterator[tuple[Line | None, Line]]:
        """Each line that is billed at this price, after the same line of the earlier bill.

        A line that is new counts only if the same workloads were billed at this price before.
        """
        earlier = self._old.get(option.name)
        if earlier is None or self._before.currency != self._after.currency:
            return
        old = {key: line for key, line in keyed_lines(earlier).items() if _id(line.price) == price_id}
        billed = {line.workload for line in old.values()}
        for key, line in keyed_lines(option).items():
            if _id(line.price) == price_id and line.workload in billed:
                yield old.get(key), line

    def _price_in_words(self, price_id: str | None) -> str:
        options = self._new.values()
        paid_today = [
            line.workload
            for option in options
            for line in option.lines
            if option.name == TODAY and line.workload and _id(line.price) == price_id
        ]
        if paid_today:
            return f"Today's price for {some_of(list(dict.fromkeys(paid_today)), separator=', ')}"
        priced = [option for option in options if price_id in (_id(option.price), _id(option.peak_price))]
        if len(priced) > 1 and priced[0].provider:
            return f"A price at {provider_name(priced[0].provider)}"
        return f"The price of {priced[0].title}" if priced else "A price"

    def _effect_in_words(self, effects: dict[str, Decimal]) -> str:
        name, largest = max(effects.items(), key=lambda each: abs(each[1]))
        period = "for the job" if self._after.verdict.period == "job" else "a month"
        amount = f"{cents(abs(largest)):,} {self._after.currency} {period}"
        verb, preposition = ("adds", "to") if largest > 0 else ("takes", "off")
        if len(effects) > 1:
            return f"That {verb} up to {amount} {preposition} each of {len(effects)} options."
        return f"That {verb} {amount} {preposition} {self._new[name].title}."

    def _record(self, change: Change) -> _Sized:
        record_id = _id(change.after_label)
        users = [option for option in self._new.values() if _id(option.profile) == record_id]
        if change.collection == "profiles" and users:
            detail = f"The profile of {_titles(users)} has a new version."
            return max(self._left_over(option.name) for option in users), Cause(detail=detail)
        detail = f"The {str(change.collection).removesuffix('s')} {record_id} has a new version"
        old, new = (
            next((each for each in answer.workloads if each.name == record_id), None)
            for answer in (self._before, self._after)
        )
        if change.collection == "workloads" and old and new and old.requests != new.requests:
            detail += f", with {new.requests:,.0f} requests in place of {old.requests:,.0f}"
        return self._left_over(), Cause(detail=f"{detail}.")

    def _ability_to_serve(self) -> Iterator[_Sized]:
        """Options that are ruled out for the same reason share a line."""
        ruled_out: dict[str, list[Option]] = {}
        for name, new in self._new.items():
            if (old := self._old.get(name)) and old.monthly_cost is not None and new.reasons:
                ruled_out.setdefault(new.reasons[0].detail, []).append(old)
            elif old and old.reasons and new.monthly_cost is not None:
                yield self._weight([new]), Cause(detail=f"{new.title} can serve this traffic again.")
        for reason, options in ruled_out.items():
            titles = _titles(options)
            yield self._weight(options), Cause(detail=f"{titles} can no longer serve this traffic. {reason}")

    def _shortlist(self) -> Iterator[_Sized]:
        joined, left = (
            [option for name, option in some.items() if option.found_by_search and name not in others]
            for some, others in ((self._new, self._old), (self._old, self._new))
        )
        if joined:
            joined.sort(key=lambda option: option.name != self._after.verdict.option)
            detail = f"The search now lists {_titles(joined)}."
            yield self._lead_of_newcomer(joined[0]), Cause(detail=detail)
        for winner in [option for option in left if option.name == self._before.verdict.option]:
            left.remove(winner)
            detail = (
                f"{winner.title} cannot be priced again: its price or its profile has ended, or the search "
                "no longer covers it."
            )
            yield self._weight([winner]), Cause(detail=detail)
        if left:
            detail = f"{_titles(left)} left the search's shortlist."
            yield _NOTHING, Cause(detail=detail)

    def _weight(self, options: Sequence[Option]) -> Decimal:
        """An option that comes or goes counts for its whole bill, if it is one of the two winners."""
        winners = self._before.verdict.option, self._after.verdict.option
        return max(
            (each.monthly_cost or _NOTHING for each in options if each.name in winners), default=_NOTHING
        )

    def _lead_of_newcomer(self, option: Option) -> Decimal:
        """What it saves on the earlier winner's earlier bill."""
        earlier = self._old.get(self._before.verdict.option or "")
        if earlier is None or earlier.monthly_cost is None or option.monthly_cost is None:
            return _NOTHING
        return max(earlier.monthly_cost - option.monthly_cost, _NOTHING)
