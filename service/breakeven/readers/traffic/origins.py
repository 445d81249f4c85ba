"""What a row says beside its time and tokens: whose request it was, to which model, and what it cost.

None of it is needed for a workload, so a cell that cannot be read counts as empty.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.readers.files import cell_arrays
from breakeven.readers.files.allowance import Allowance
from breakeven.readers.files.cell_arrays import Cells
from breakeven.readers.files.fields import keyword
from breakeven.readers.files.numerals import without_footnote_mark
from breakeven.readers.files.terminal import as_shown
from breakeven.readers.ids import make_id

_NOTHING = ("", "?", "-", "null", "none", "nan", "n/a", "unknown")
_YES = ("true", "yes", "wahr", "vrai", "verdadero")
_NO_OUTPUT = re.compile(r"embed|rerank|moderation|classif|\b(?:bge|e5|gte)-")
# Langfuse logs these steps of a trace beside its model calls.
_OTHER_STEPS = ("span", "event", "agent", "tool", "chain", "retriever", "evaluator", "guardrail")
_BEDROCK_MODEL = re.compile(
    r"^arn:aws|^(?:[a-z]+\.)?(?:anthropic|amazon|meta|mistral|cohere|openai|qwen)\.[a-z]"
)
_SNAPSHOT = re.compile(r"[-@](?:20[0-9]{2}-?[01][0-9]-?[0-3][0-9]|latest)\b")
_OTHER_TIERS = ("flex", "priority", "scale")
_SHORTEST_GENERATED_ID = 16
_MAX_DOLLARS = 1e15
_MAX_ID_BYTES = 256
_ID_WEIGHTS = np.random.default_rng(0).integers(2**63, size=_MAX_ID_BYTES, dtype=np.uint64) * 2 + 1


class Origin(NamedTuple):
    model: str | None = None
    provider: str | None = None
    team: str | None = None
    tier: str | None = None
    """`batch`, or another tier with prices of its own."""
    has_no_output: bool = False
    """An embedding or the like, which did not fail although it wrote nothing."""
    is_other_step: bool = False
    is_replayed: bool = False
    """A gateway says that it answered from its own cache."""
    server: str = ""
    """The labels of the process that kept the row's counters."""


class Origins:
    """Numbers the origins of one import's rows. Number 0 says nothing."""

    def __init__(self, slow_cells: Allowance) -> None:
        self._numbers = {Origin(): 0}
        self._spellings: dict[str, str] = {}
        self._slow_cells = slow_cells

    @property
    def listed(self) -> list[Origin]:
        return list(self._numbers)

    def rows_where(self, numbers: NDArray[np.int32], holds: Callable[[Origin], bool]) -> NDArray[np.bool_]:
        return np.array(list(map(holds, self._numbers)), dtype=np.bool_)[numbers]

    def numbers(
        self, labels: Mapping[str, Sequence[Cells]], seller: str | None, size: int
    ) -> NDArray[np.int32]:
        """The number of each row's origin, from the cells of the columns for each label."""
        which = np.zeros(size, np.int64)
        firsts = np.zeros(min(size, 1), np.int64)
        for cells in (cells for columns in labels.values() for cells in columns):
            if (cells != cells[:1]).any():
                distinct, places = np.unique(cells, return_inverse=True)
                _, firsts, which = np.unique(
                    which * len(distinct) + places, return_index=True, return_inverse=True
                )
        self._slow_cells.spend(len(firsts) // 4)
        texts = (
            {name: [_text(cells[row]) for cells in columns] for name, columns in labels.items()}
            for row in firsts
        )
        origins = (self._origin(each, seller) for each in texts)
        numbers = [self._numbers.setdefault(origin, len(self._numbers)) for origin in origins]
        return np.array(numbers, np.int32)[which]

    def _origin(self, texts: Mapping[str, Sequence[str]], seller: str | None) -> Origin:
        model, provider, team = (
            next(filter(None, texts.get(name, ())), None) for name in ("model", "provider", "team")
        )
        if model and not provider and _BEDROCK_MODEL.search(model):
            provider = "aws"
        if model and model.startswith("arn:"):  # It holds the number of an account.
            model = model.rpartition("/")[2]
        tiers, kinds = ([text.lower() for text in texts.get(name, ())] for name in ("tier", "kind"))
        is_batch = any(text in _YES or "batch" in text for text in tiers) or any("batch" in k for k in kinds)
        return Origin(
            model=self._one_spelling(model),
            provider=seller or (provider and keyword(provider)),
            team=self._one_spelling(team),
            tier="batch" if is_batch else next((tier for tier in tiers if tier in _OTHER_TIERS), None),
            has_no_output=bool(_NO_OUTPUT.search(" ".join([(model or "").lower(), *kinds]))),
            is_other_step=model is None and any(kind in _OTHER_STEPS for kind in kinds),
            is_replayed=any(text.lower() in _YES for text in texts.get("is_replayed", ())),
            server=" ".join(texts.get("server", ())),
        )

    def _one_spelling(self, name: str | None) -> str | None:
        return name and self._spellings.setdefault(id_of([name]), name)


def id_of(names: Sequence[str]) -> str:
    """Letter case and the choice of separator do not tell two names apart."""
    return make_id(*(re.sub(r"[\s_/:@-]+", "-", name.rstrip(".")) for name in names))


def without_snapshot(model: str) -> str:
    """A model's name in lower case, with no date such as `-20251001`, and no `-latest`."""
    return _SNAPSHOT.sub("", model.lower())


def _text(cell: bytes) -> str:
    shown = unicodedata.normalize("NFKC", as_shown(cell).decode(errors="replace"))
    text = " ".join("".join(filter(str.isprintable, word)) for word in shown.split())
    return "" if text.lower() in _NOTHING else text


def request_ids(cells: Cells, *, is_named: bool, file_number: int) -> NDArray[np.uint64]:
    """A 64-bit hash of each id, or 0 for none.

    A column that is not named for requests, such as `id`, counts only where it holds long, generated ids.
    Plain numbers may start again in each file, so they match only within one.
    """
    cells = np.char.strip(cells)
    characters = cell_arrays.characters(cells)[:, :_MAX_ID_BYTES]
    hashes = characters @ _ID_WEIGHTS[: characters.shape[1]]
    hashes += np.char.isdigit(cells) * np.uint64(file_number)
    is_id = np.char.str_len(cells) >= (1 if is_named else _SHORTEST_GENERATED_ID)
    for word in _NOTHING:
        for spelling in {word, word.upper(), word.capitalize()}:
            is_id &= cells != spelling.encode()
    return np.where(is_id, hashes, np.uint64(0))


def dollars(cells: Cells, *, has_decimal_comma: bool) -> Floats:
    """Amounts of money, with NaN for a cell that is empty, in another currency or in words."""
    amounts = _amounts(cells, has_decimal_comma)
    return np.where(np.abs(amounts) < _MAX_DOLLARS, amounts, np.nan)


def _amounts(cells: Cells, has_decimal_comma: bool) -> Floats:
    with suppress(ValueError):
        if not has_decimal_comma:
            return np.where(cells == b"", b"nan", cells).astype(float)
    distinct, which = np.unique(cells, return_inverse=True)
    amounts = np.full(len(distinct), np.nan)
    for index, cell in enumerate(distinct.tolist()):
        text = unicodedata.normalize("NFKC", without_footnote_mark(cell.decode(errors="replace")))
        plain = text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", "")
        with suppress(ValueError):
            amounts[index] = float(plain.replace("$", "").replace("USD", ""))
    return amounts[which]


def counts_something(cells: Cells) -> bool:
    """Whether any cell is a number above 0."""
    characters = cell_arrays.characters(cells)
    is_positive = ((characters > ord("0")) & (characters <= ord("9"))).any(axis=1)
    return bool((is_positive & np.isin(characters, list(b"0123456789.,' \0")).all(axis=1)).any())
