"""Figures that replace some of a stored price's for one request, while the rest follow the catalog."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from msgspec import Struct
from msgspec.structs import replace

from breakeven.catalog.overrides import given_fields, overrides_of
from breakeven.cost.billing.prices import Hardware, HostedPrice, Provisioned, Quote, Server
from breakeven.errors import InvalidError

_Q = TypeVar("_Q", bound=Quote)

# These say what is sold, by whom and in which currency. With other values it would be another price.
_IDENTITY = {*Server.__struct_fields__, "provider_model", "model", "weight_precision", "withdrawn_on"}
_DESCRIPTION = "Each figure that is given replaces the price's own, in the price's currency."

if TYPE_CHECKING:  # A type checker cannot follow a class that is made as the program runs.
    HardwareOverrides = Any
    HostedPriceOverrides = Any
else:
    HardwareOverrides = overrides_of("Hardware", get_args(Hardware), _DESCRIPTION, _IDENTITY)
    HostedPriceOverrides = overrides_of(
        "HostedPrice",
        [HostedPrice],
        _DESCRIPTION,
        _IDENTITY,
        provisioned=overrides_of("Provisioned", [Provisioned], _DESCRIPTION, ()),
    )


def overridden_price(price: _Q, overrides: Struct | None, field: str) -> _Q:
    """The price with these figures, and with a `source` that names them. `field` is where they were given."""
    if overrides is None or not (typed := list(_in_words(price, overrides))):
        return price
    origin = price.source or ("the catalog" if price.id else "given with the question")
    return replace(
        _laid_over(price, overrides, field), source=f"Typed: {'; '.join(typed)}. The rest: {origin}"
    )


def overridden_timeline(entries: Sequence[_Q], overrides: Struct, field: str) -> list[_Q]:
    """A price's entries, each with these figures, for as long as its currency stays the same.

    An entry with another kind of billing stays as it is, since a plan never moves to it.
    """
    first = entries[0]
    return [
        overridden_price(entry, overrides, field) if type(entry) is type(first) else entry
        for entry in takewhile(lambda entry: entry.currency == first.currency, entries)
    ]


def _laid_over(stored: _Q, overrides: Struct, field: str) -> _Q:
    changes = given_fields(overrides)
    for name, value in changes.items():
        if isinstance(stored, Server) and name not in stored.__struct_fields__:
            billing = stored.billing.replace("_", "-")
            detail = f"{billing} servers have no such figure; leave it out, or give the whole price"
            raise InvalidError(detail, field=f"{field}.{name}")
        if isinstance(value, Struct):
            changes[name] = _units(getattr(stored, name), value, f"{field}.{name}")
    try:
        return replace(stored, **changes)
    except InvalidError as error:
        raise InvalidError(error.detail, field=".".join(filter(None, [field, error.field]))) from error


def _units(stored: Provisioned | None, overrides: Struct, field: str) -> Provisioned | None:
    changes = given_fields(overrides)
    if stored or not changes:
        return stored and replace(stored, **changes)
    for name in "price_per_unit_month", "tokens_per_minute":
        if name not in changes:
            raise InvalidError("give this too, since the price sells no units", field=f"{field}.{name}")
    return Provisioned(**changes)


def _in_words(stored: Struct | None, overrides: Struct) -> Iterator[str]:
    """Such as "input per million 0.5, in place of 0.88"."""
    for name, value in given_fields(overrides).items():
        before, words = getattr(stored, name, None), name.replace("_", " ")
        if isinstance(value, Struct):
            yield from _in_words(before, value)
        elif isinstance(value, tuple):
            yield f"the {words}"
        else:
            yield f"{words} {_figure(value)}" + ("" if before is None else f", in place of {_figure(before)}")


def _figure(value: Decimal | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{Decimal(str(value)).normalize():,f}"
