"""Replies of an API that came in pages, and whether all of them were sent.

Pages that are cut by row can split any day, so a missing one makes every figure too low. Pages that are cut
by time hold whole periods, which are right by themselves.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from breakeven.codes import Code
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.fields import Fields
from breakeven.readers.files.records import Record, lists_in
from breakeven.readers.upload import Upload
from breakeven.values import Notice

_NUMBER = ("page", "currentpage", "pagenumber")
_TOTAL = ("totalpages", "lastpage", "numpages")
_HAS_MORE = ("hasmore", "hasnext", "hasnextpage")
_MARK = re.compile(f'"(?:{"|".join(_TOTAL + _HAS_MORE)})"'.encode())
_MARKED_BYTES = 2**16  # A page says what it is at its start or its end.
_ENVELOPES = ("metadata", "meta", "pagination", "paging", "pageinfo")
_MAX_NAMED = 10


class _Page(NamedTuple):
    number: int | None
    total: int | None
    has_more: bool
    is_cut_by_time: bool


def check(uploads: Sequence[Upload]) -> tuple[Notice, ...]:
    """Raises InvalidError if a page that is cut by row is missing, and warns of one that is cut by time."""
    pages = [page for upload in uploads for page in _pages(upload)]
    if not (missing := _missing(pages)):
        return ()
    if all(page.is_cut_by_time for page in pages):
        detail = f"The export lacks {missing}. The figures cover only the periods that were sent."
        return (Notice(code=Code.PAGES_MISSING, detail=detail),)
    raise InvalidError(
        f"the export lacks {missing}, so its figures would be incomplete: "
        "send all its pages together, or ask for a page size that holds all the rows"
    )


def may_leave_gaps(uploads: Sequence[Upload]) -> bool:
    """Whether a period with no row may be on a page that was not sent, and so was not idle.

    APIs that page by cursor do not say so, but they write a row for an idle period.
    """
    pages = [page for upload in uploads for page in _pages(upload) if page.is_cut_by_time]
    return bool(_missing(pages)) or any(page.has_more and page.number is None for page in pages)


def _missing(pages: Sequence[_Page]) -> str | None:
    """Where no page gives the total, the highest number does. Pages with no number count from 1."""
    numbers: dict[int, set[int]] = defaultdict(set)
    highest = max((page.number or 0 for page in pages), default=0)
    for page in pages:
        if total := highest if page.total is None else page.total:
            numbers[total].add(len(numbers[total]) + 1 if page.number is None else page.number)
    for total, sent in numbers.items():
        if len(sent) < total:
            first = min(1, *sent)
            named = range(first, first + min(total, len(sent) + _MAX_NAMED))
            absent = [str(number) for number in named if number not in sent]
            more = ", …" if len(absent) < total - len(sent) else ""
            of_total = f" of {total:,}" if any(page.total for page in pages) else ""
            return f"{'pages' if len(absent) > 1 else 'page'} {', '.join(absent)}{more}{of_total}"
    return "its last page" if pages and all(page.has_more for page in pages) else None


def _pages(upload: Upload) -> Iterator[_Page]:
    ends = upload.utf8[:_MARKED_BYTES] + upload.utf8[-_MARKED_BYTES:]
    if not _MARK.search(ends.lower().replace(b"_", b"")):
        return
    try:
        documents = upload.documents()
    except (InvalidError, TooLargeError):
        return  # It is a long or damaged log, whose lines are read one by one.
    for document in documents:
        fields = _in_any_spelling(document.value)
        rows = next((listed.records for listed in lists_in(fields.values)), [])
        for about in fields, *(_in_any_spelling(fields.get(name)) for name in _ENVELOPES):
            total, has_more = _count(about, _TOTAL), about.flag(*_HAS_MORE)
            if total is not None or has_more is not None:
                yield _Page(_count(about, _NUMBER), total, bool(has_more), all(map(_is_whole_period, rows)))
                break


def _in_any_spelling(value: object) -> Fields:
    """An object in which `total_pages` and `totalPages` are both `totalpages`."""
    return Fields({name.replace("_", ""): each for name, each in Fields(value).values.items()})


def _count(about: Fields, names: Sequence[str]) -> int | None:
    """Some APIs use these names for a flag or a link, which counts nothing."""
    with suppress(InvalidError):
        return about.integer(*names)
    return None


def _is_whole_period(row: Record) -> bool:
    """A bucket of OpenAI or Anthropic, or a day of Langfuse. LiteLLM's days are sums of one page's rows."""
    has_start = any(name in row for name in ("start_time", "starting_at", "date"))
    return has_start and any(isinstance(row.get(name), list) for name in ("results", "usage"))
