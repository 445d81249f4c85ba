"""What every reader gives back."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from msgspec import field
from msgspec.structs import fields

from breakeven.capacity.workload import Trace, Workload
from breakeven.errors import InvalidError
from breakeven.values import (
    Notice,
    Record,
    Value,
)

MAX_SKIPPED = 1000


class UnknownFormatError(InvalidError):
    """No reader of the collection recognises the file."""


class AmbiguousError(InvalidError):
    """The file reads two ways, and the parameter in `field` settles it. Never a reason to skip a row."""


class Skipped(Value, frozen=True, kw_only=True):
    where: str
    reason: str


class ModelUsage(Value, frozen=True, kw_only=True):
    """Some rows of a log that went to one model, which the catalog may have a price for."""

    workload_id: str | None
    """Its workload, if the log is grouped. The one workload of another log is priced only by a spend."""
    model: str | None
    provider: str | None
    tier: str | None
    spend: float
    """What the log says that they cost, in US dollars."""
    rows: Workload | None
    """All of them, as the traffic of one month. None if the log has no column of spend."""
    billed: Workload | None
    """The rows that state their spend, as the traffic of one month."""


class Reading(Value, frozen=True, kw_only=True):
    """Records without versions. What neither the file nor the options say is None, never a guess."""

    format: str
    items: tuple[Record, ...]
    skipped: tuple[Skipped, ...] = ()
    warnings: tuple[Notice, ...] = ()
    traces: tuple[Trace, ...] = ()
    usage: tuple[ModelUsage, ...] = ()
    """If there is any, `traffic.bill.with_current_prices` completes the reading."""
    stated_defaults: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By id, the fields that the files state though they may hold their defaults, such as a discount of 0."""
    placeholders: frozenset[str] = frozenset()
    """Fields that the reader made up, such as a name. They fill a new record, and change no stored one."""
    model_names: frozenset[str] = frozenset()
    """A price whose `provider_model` is among these is linked to the model of that id, if there is one."""

    def stated_fields(self, item: Record) -> frozenset[str]:
        """The fields of an item that the files or the options state. A stored record keeps its others."""
        differing = {each.name for each in _fields(type(item)) if getattr(item, each.name) != each.default}
        return frozenset(differing.union(self.stated_defaults.get(item.id or "", ())) - self.placeholders)


_fields = cache(fields)  # msgspec resolves a class's annotations at every call


def not_read(titles: Sequence[str]) -> str:
    """The text of the warning `columns_not_read`."""
    return f"Not read: {', '.join(repr(title[:40]) for title in titles[:20])}."


class Skips:
    """Collects what was left out. It lists the first MAX_SKIPPED, and counts the rest."""

    def __init__(self) -> None:
        self._listed: list[Skipped] = []
        self.count = 0

    def add(self, where: str, reason: str) -> None:
        self.count += 1
        if self.count <= MAX_SKIPPED:
            self._listed.append(Skipped(where=where, reason=reason))

    def extend(self, other: "Skips") -> None:
        self._listed = (self._listed + other._listed)[:MAX_SKIPPED]
        self.count += other.count

    @contextmanager
    def at(self, where: str) -> Iterator[None]:
        """Skip what is at this place if the block raises InvalidError."""
        try:
            yield
        except AmbiguousError:
            raise
        except InvalidError as error:
            self.add(where, str(error))

    def listed(self) -> tuple[Skipped, ...]:
        if self.count <= MAX_SKIPPED:
            return tuple(self._listed)
        rest = Skipped(where="elsewhere", reason=f"{self.count - MAX_SKIPPED:,} more were skipped")
        return (*self._listed, rest)
