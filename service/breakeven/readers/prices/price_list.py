"""The prices of one import: their ids, their timelines, and what the options say about them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from breakeven.codes import Code
from breakeven.cost.billing.prices import HostedPrice, Quote, ReservedHardware, Server
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.accents import unaccented
from breakeven.readers.files.allowance import Allowances
from breakeven.readers.files.dates import DateReader
from breakeven.readers.ids import make_id
from breakeven.readers.options import PriceOptions
from breakeven.readers.prices.server_checks import unusual_prices
from breakeven.readers.reading import Reading, Skips
from breakeven.values import Notice

_MAX_PRICES = 20_000
_MAX_PRICE = Decimal("1e12")
_FINEST = Decimal("1e-10")
_T = TypeVar("_T")


def price_id(price: Quote, *more: str | None) -> str:
    """From the provider, the model or SKU, the billing with its term, and the region.

    Letter case, accents and the choice of separator do not count, so `Together_AI` is `together-ai`.
    """
    if isinstance(price, Server):
        product = price.sku or f"{price.gpu_name or price.accelerator or 'gpu'} x{price.gpus}"
        key = [price.provider, product, _billing(price), price.region]
    else:
        assert isinstance(price, HostedPrice)
        key = [price.provider, price.provider_model, price.region]
    return make_id(*(_plain(part) for part in (*key, *more) if part))


def _plain(name: str) -> str:
    return re.sub(r"(?:\.?[-\s_/:@~(),])+", "-", unaccented(name)).strip("-.")


def _billing(server: Server) -> str:
    billing = server.billing
    if isinstance(server, ReservedHardware) and server.term_months:
        billing += f" {server.term_months}m"
        if server.upfront_price:
            billing += " part upfront" if server.price_per_hour else " upfront"
    return billing


def money(value: Decimal, name: str) -> Decimal:
    """Round to ten decimal places, which drops the noise of binary floats, and strip trailing zeros."""
    if not value.is_finite() or not 0 <= value <= _MAX_PRICE:
        raise InvalidError(f"{name} is negative or out of range")
    return Decimal(f"{abs(value).quantize(_FINEST).normalize():f}")


class _ListedPrice(NamedTuple):
    where: str
    price: Quote
    stated: frozenset[str]
    """The fields that the file states even if they hold their defaults."""


class PriceList:
    """Collects prices, what was skipped and what to warn of."""

    def __init__(self, options: PriceOptions, allowances: Allowances) -> None:
        self.options = options
        self.dates = DateReader(allowances.dates_in_words)
        self.skips = Skips()
        self.day = options.valid_from or datetime.now(UTC).date()
        """The day on which an undated price holds."""
        self.placeholders: set[str] = set()
        """The fields that a format fills from what it knows of a provider, and not from the file."""
        self.model_names: set[str] = set()
        """The cells of a table that may be the ids of the user's own models."""
        self._allowance = allowances.price_figures
        self._entries: list[_ListedPrice] = []
        self._warnings: dict[tuple[Code, str, str | None], list[str]] = defaultdict(list)

    def at(self, where: str) -> AbstractContextManager[None]:
        """Read one row or entry, and skip it if the block raises InvalidError."""
        self.spend()
        return self.skips.at(where)

    def spend(self, count: int = 1) -> None:
        """Count work towards the import's limit, whether or not it ends in a price."""
        self._allowance.spend(count)

    def check_room(self, count: int) -> None:
        """Refuse the import at once if this many more prices would be too many."""
        if len(self._entries) + count > _MAX_PRICES:
            raise TooLargeError(f"an import takes at most {_MAX_PRICES:,} prices: split the file")

    def add(self, where: str, price: Quote, stated: Iterable[str] = ()) -> None:
        self.check_room(1)
        self._entries.append(
            _ListedPrice(where, price, frozenset(stated).intersection(price.__struct_fields__))
        )

    def extend(self, other: "PriceList") -> None:
        """Take in the list of a further file."""
        for entry in other._entries:
            self.add(*entry)
        self.placeholders |= other.placeholders
        self.model_names |= other.model_names
        for warning, places in other._warnings.items():
            self._warnings[warning] += places
        self.skips.extend(other.skips)

    def warn(self, where: str, code: Code, detail: str, option: str | None = None) -> None:
        """One warning is given for each detail, with the first place and a count of the others.

        `option` is the import's option that the warning is about.
        """
        self._warnings[code, detail, option].append(where)

    def stated_or_option(self, where: str, option: str, in_file: _T | None) -> _T | None:
        """What the file says, or else the option. Overriding a stated unit would change the price."""
        given: _T | None = getattr(self.options, option)
        if in_file is not None and given not in (None, in_file):
            detail = f"The file says “{in_file}”, which was kept in place of “{given}”."
            self.warn(where, Code.OPTION_NOT_USED, detail, option)
        return given if in_file is None else in_file

    def reading(self, format: str) -> Reading:
        timelines = _by_id(self._with_options())
        kept = [entry for entries in timelines.values() for entry in self._timeline(entries)]
        for where, detail in unusual_prices([(entry.where, entry.price) for entry in kept]):
            self.warn(where, Code.UNUSUAL_PRICE, detail)
        warnings = tuple(
            Notice(code=code, detail=f"{detail} ({_places(places)})", field=option)
            for (code, detail, option), places in list(self._warnings.items())[:100]
        )
        return Reading(
            format=format,
            items=tuple(entry.price for entry in kept),
            skipped=self.skips.listed(),
            warnings=warnings,
            stated_defaults={
                id: frozenset.intersection(*(entry.stated for entry in entries))
                for id, entries in timelines.items()
            },
            placeholders=frozenset(self.placeholders),
            model_names=frozenset(self.model_names),
        )

    def _with_options(self) -> Iterator[_ListedPrice]:
        options = self.options
        for option, name in ("model", "provider_model"), ("accelerator", "gpu_name"):
            if getattr(options, option, None) and self._several(name):
                raise InvalidError(
                    f"the file has unlike products: give each its own in a column named {option}",
                    field=option,
                )
        several_providers = self._several("provider")
        for where, price, stated in self._entries:
            changes: dict[str, Any] = {"currency": self.stated_or_option(where, "currency", price.currency)}
            if several_providers:
                changes["provider"] = self.stated_or_option(where, "provider", price.provider)
            elif options.provider:
                changes["provider"] = options.provider
            link = "accelerator" if isinstance(price, Server) else "model"
            changes[link] = getattr(options, link) or getattr(price, link)
            if isinstance(price, Server) and not changes[link]:
                detail = (
                    "The GPU's name does not tell which accelerator it is, so searches pass the price over. "
                    "Choose the GPU for the import, or add a column named accelerator."
                )
                self.warn(where, Code.ACCELERATOR_NOT_LINKED, detail, "accelerator")
            yield _ListedPrice(
                where, replace(price, **changes), stated | {"currency"} if options.currency else stated
            )

    def _several(self, field: str) -> bool:
        return len({getattr(entry.price, field, None) for entry in self._entries} - {None}) > 1

    def _timeline(self, entries: list[_ListedPrice]) -> Iterator[_ListedPrice]:
        """One price for each date. The option `valid_from` redates the one in force on it, or the first."""
        by_day: dict[date | None, list[_ListedPrice]] = defaultdict(list)
        for entry in entries:
            by_day[entry.price.valid_from].append(entry)
        if None in by_day and self.day in by_day:
            by_day[self.day] += by_day.pop(None)
        days = sorted(by_day, key=lambda day: day or self.day)
        first = max((n for n, day in enumerate(days) if (day or self.day) <= self.day), default=0)
        for number, day in enumerate(days):
            where, price, stated = by_day[day][0]
            if self._disagree(by_day[day]):
                continue
            with self.skips.at(where):
                if self.options.valid_from and number < first:
                    raise InvalidError(f"a later price had replaced this one by {self.day}")
                redated = self.options.valid_from and number == first
                if (redated or day is None) and price.valid_to and price.valid_to <= self.day:
                    raise InvalidError(
                        f"the price ended on {price.valid_to}: give an earlier day from which it is in force"
                    )
                yield _ListedPrice(where, replace(price, valid_from=self.day) if redated else price, stated)

    def _disagree(self, entries: list[_ListedPrice]) -> bool:
        """Whether entries for one id and date differ. Nothing tells which is right, so all are skipped."""
        figures = [_figures(entry.price) for entry in entries]
        other = next((n for n, each in enumerate(figures) if each != figures[0]), None)
        if other is None:
            return False
        for (where, price, _), each in zip(entries, figures, strict=True):
            rival = entries[other if each == figures[0] else 0].where
            self.skips.add(
                where,
                f"{rival} gives other figures for {price.id} on the same date: keep one, "
                "or tell them apart by id, name, region or date",
            )
        return True


def _by_id(entries: Iterable[_ListedPrice]) -> dict[str, list[_ListedPrice]]:
    """Give each price its id. Different products that would share one get longer ids, which differ."""
    groups: dict[str, list[_ListedPrice]] = defaultdict(list)
    for entry in entries:
        groups[entry.price.id or price_id(entry.price)].append(entry)
    timelines: dict[str, list[_ListedPrice]] = defaultdict(list)
    for shared_id, group in groups.items():
        traits = [_traits(entry.price) for entry in group] if len(group) > 1 else [()]
        days = [entry.price.valid_from for entry in group]
        telling = [
            index
            for index, values in enumerate(zip(*traits, strict=True))
            if len(set(zip(days, values, strict=True))) > len(set(days))
        ]
        for entry, own in zip(group, traits, strict=True):
            price = entry.price
            id = (
                price_id(price, *(own[index] for index in telling)) if telling and not price.id else shared_id
            )
            timelines[id].append(entry._replace(price=replace(price, id=id)))
    return timelines


def _traits(price: Quote) -> tuple[str, ...]:
    """What can tell two products apart beyond their usual id: the name, and a server's GPUs."""
    traits = [price.name or ""]
    if isinstance(price, Server):
        traits += [str(price.accelerator or price.gpu_name or ""), f"x{price.gpus}"]
    return tuple(_plain(trait).casefold() for trait in traits)


def _figures(price: Quote) -> Quote:
    """The price without its labels, which may be spelled in several ways."""
    labels = "id", "name", "notes", "source", "provider", "provider_model", "sku", "gpu_name", "region"
    return replace(price, valid_from=None, **{name: None for name in labels if hasattr(price, name)})


def _places(places: list[str]) -> str:
    others = len(set(places)) - 1
    return places[0] + (f", and {others:,} more" if others else "")
