"""What a column's title means. Every reader of tables matches titles through a `Vocabulary`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from propcache.api import cached_property

from breakeven.errors import InvalidError
from breakeven.readers.files.accents import unaccented
from breakeven.readers.files.glossary import in_english

MAX_TITLE = 200
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")

Spelling = str | re.Pattern[str]
"""A title as someone might type it, or a `pattern` of many."""


def words(title: str) -> tuple[str, ...]:
    """`Tokens/s per GPU`, `tokensPerS_per_gpu` and `Jetons/s par GPU` are all (tokens, per, s, per, gpu)."""
    return _words(title[:MAX_TITLE])


@lru_cache(maxsize=4096)
def _words(title: str) -> tuple[str, ...]:
    title = unaccented(title)
    title = re.sub(r"(?<=[a-z])(?=[A-Z][a-z]|[A-Z]\b|S_)", " ", title).casefold().replace("/", " per ")
    return tuple(in_english(" ".join(re.findall(r"[^\W_]+|[$€£¥₹₩%#]", title))).split())


def key(title: str) -> str:
    """A title or a label with no case, accents, spaces or punctuation, to compare it by."""
    return "".join(words(title))


def keys_of(title: str) -> tuple[str, ...]:
    """The `key` of the whole title, and then of the title without its brackets, if it has any."""
    return tuple(dict.fromkeys((key(title), key(_BRACKETED.sub(" ", title)))))


def pattern(expression: str) -> re.Pattern[str]:
    """A regular expression for a title's `key`. Its spaces are only there to be read."""
    return re.compile(expression.replace(" ", ""))


@dataclass(frozen=True)
class TableColumn:
    index: int
    title: str

    @property
    def words(self) -> tuple[str, ...]:
        return words(self.title)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        return keys_of(self.title)

    @property
    def unit(self) -> str:
        """What the title has in brackets, as typed."""
        return " ".join(_BRACKETED.findall(self.title)).strip()

    @property
    def label(self) -> str:
        """How messages name the column."""
        return f"column {self.title[:60]!r}"


@dataclass(frozen=True)
class Match:
    """A column that could have a role. Of a role's matches, the one of the lowest rank fits best."""

    column: TableColumn
    role: str
    rank: tuple[int, ...]


_M = TypeVar("_M", bound=Match)


class Vocabulary:
    """The roles that a kind of table has for its columns, each with its spellings from the likeliest down."""

    def __init__(self, roles: Mapping[str, Sequence[Spelling]]) -> None:
        self._titles: dict[str, dict[str, int]] = defaultdict(dict)
        self._patterns: list[tuple[re.Pattern[str], str, int]] = []
        for role, spellings in roles.items():
            for rank, spelling in enumerate(spellings):
                if isinstance(spelling, str):
                    self._titles[key(spelling)].setdefault(role, rank)
                else:
                    self._patterns.append((spelling, role, rank))

    def meanings(self, title_key: str) -> Iterator[tuple[str, int]]:
        """Each role that a title could have, with the rank of the spelling that it matches."""
        yield from self._titles.get(title_key, {}).items()
        yield from ((role, rank) for each, role, rank in self._patterns if each.fullmatch(title_key))

    def matches(self, columns: Iterable[TableColumn]) -> Iterator[Match]:
        """Whole titles rank above those that match only without their brackets."""
        for column in columns:
            for lacks_brackets, title_key in enumerate(column.keys):
                for role, rank in self.meanings(title_key):
                    yield Match(column, role, (rank, lacks_brackets))


def by_role(matches: Iterable[_M]) -> dict[str, list[_M]]:
    """Each role's matches, the best first. A role that has none gives an empty list."""
    ranked: dict[str, list[_M]] = defaultdict(list)
    for match in sorted(matches, key=lambda match: match.rank):
        ranked[match.role].append(match)
    return ranked


def refuse_a_tie(ranked: Sequence[Match]) -> None:
    """Raise InvalidError if the best two of a role's matches fit equally well."""
    if len(ranked) > 1 and ranked[0].rank == ranked[1].rank:
        first, second = ranked[0].column, ranked[1].column
        raise InvalidError(f"{first.label} and {second.label} say the same thing: keep one")


def best_column(ranked: Sequence[Match]) -> TableColumn | None:
    refuse_a_tie(ranked)
    return ranked[0].column if ranked else None
