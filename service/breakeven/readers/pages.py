"""Replies of an API that came in pages, and whether all of them were sent.

Pages that are cut by row can split any day, so a missing one makes every figure too low. Pages that are cut
by time hold whole periods, which are right by themselves, and so are the service's own records.

A page gives its number, says whether more follow, or has a cursor for the next. A cursor shows only that the
last page is missing, since no page says which cursor led to it.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from breakeven.codes import Code
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.fields import Fields
from breakeven.readers.files.records import Record, lists_in
from breakeven.readers.options import ImportOptions
from breakeven.readers.upload import Upload
from breakeven.values import Notice

_NUMBER = ("page", "currentpage", "pagenumber")
_TOTAL = ("totalpages", "lastpage", "numpages")
_HAS_MORE = ("hasmore", "hasnext", "hasnextpage")
_CURSOR = re.compile(
    "(?:@odata.)?next(?:page)?(?:cursor|token|link|ur[il]|offset|marker|key)?"
    "|continuation(?:token)?|lastevaluatedkey"
)
_MARK = re.compile(f'"(?:{"|".join((*_TOTAL, *_HAS_MORE, _CURSOR.pattern, "cursor"))})"'.encode())
_MARKED_BYTES = 2**16  # A page says what it is at its start or its end.
_ENVELOPES = ("metadata", "meta", "responsemetadata", "pagination", "paging", "pageinfo", "links", "cursors")
# Where a file holds several documents, only pages with their rows under one of these keys are read as pages.
_LISTS = ("data", "results", "usage", "items")
_MAX_NAMED = 10


class _Page(NamedTuple):
    number: int | None
    total: int | None
    has_more: bool | None
    """None if the page does not say."""
    is_cut_by_time: bool
    list_name: str | None

    @property
    def is_marked(self) -> bool:
        return self.total is not None or self.has_more is not None


def check(uploads: Sequence[Upload[ImportOptions]], *, are_stored_records: bool) -> tuple[Notice, ...]:
    """Raises InvalidError if a missing page makes the result wrong, and warns of any other."""
    pages = _pages(uploads)
    if not (missing := _missing(pages)):
        return ()
    if not (are_stored_records or all(page.is_cut_by_time for page in pages)):
        harm = "its figures would be incomplete"
    elif uploads[0].options.sync:
        harm = "`sync` would withdraw what it lacks"
    else:
        sent = "records" if are_stored_records else "periods"
        detail = f"The export lacks {missing}. The figures cover only the {sent} that were sent."
        return (Notice(code=Code.PAGES_MISSING, detail=detail),)
    raise InvalidError(
        f"the export lacks {missing}, so {harm}: "
        "send all its pages together, or ask for a page size that holds all the rows"
    )


def without_empty(uploads: Sequence[Upload[ImportOptions]]) -> list[Upload[ImportOptions]]:
    """Some APIs end with a page that has no rows, from which no reader could tell the format."""
    names = {page.list_name.lower() for page in _pages(uploads) if page.list_name}

    def is_empty(upload: Upload) -> bool:
        documents = upload.documents() if names and len(upload.utf8) < _MARKED_BYTES else []
        return len(documents) == 1 and Fields(documents[0].value).get(*names) == []

    return [upload for upload in uploads if not is_empty(upload)] or list(uploads)


def may_leave_gaps(uploads: Sequence[Upload]) -> bool:
    """Whether a period with no row may be on a page that was not sent, and so was not idle.

    APIs that page by cursor do not say so, but they write a row for an idle period.
    """
    pages = [page for page in _pages(uploads) if page.is_cut_by_time]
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
    return "its last page (each one sent points to another)" if _lack_the_last(pages) else None


def _lack_the_last(pages: Sequence[_Page]) -> bool:
    return bool(pages) and all(page.has_more for page in pages)


def _pages(uploads: Sequence[Upload]) -> list[_Page]:
    """The replies that say that they are pages. Many APIs leave the cursor out of the last one, so a reply
    that says nothing, and keeps its rows under the same key as the others, is taken for that."""
    pages = [
        page for upload in filter(_may_be_marked, uploads) for page in _replies(upload) if page.is_marked
    ]
    if _lack_the_last(pages) and not any(page.total for page in pages):
        names = {None, *(page.list_name for page in pages)}  # The last page may have no rows.
        unmarked = (page for upload in uploads for page in _replies(upload) if not page.is_marked)
        pages += (page for page in unmarked if page.list_name in names)
    return pages


def _may_be_marked(upload: Upload) -> bool:
    ends = upload.utf8[:_MARKED_BYTES] + upload.utf8[-_MARKED_BYTES:]
    return _MARK.search(ends.lower().translate(None, b"_-")) is not None


def _replies(upload: Upload) -> Iterator[_Page]:
    """The documents that may be pages. A logged call is none, even if its metadata names a page of a book."""
    try:
        documents = upload.documents()
    except (InvalidError, TooLargeError):
        return  # It is a long or damaged log, whose lines are read one by one.
    for document in documents:
        reply = _in_any_spelling(document.value)
        if len(documents) == 1 or any(isinstance(reply.get(name), list) for name in _LISTS):
            yield _page(reply)


def _page(reply: Fields) -> _Page:
    name, rows, _ = max(
        lists_in(reply.values), key=lambda listed: len(listed.records), default=(None, [], {})
    )
    holders = [reply]
    for step in (name or "").split(".")[:-1]:
        holders.append(_in_any_spelling(holders[-1].get(step.lower().replace("_", ""))))
    envelopes = _envelopes(holders)
    envelopes += _envelopes(envelopes)
    about = Fields(dict(ChainMap(*(each.values for each in (*holders, *envelopes)))))
    total, has_more = _count(about, _TOTAL), about.flag(*_HAS_MORE)
    if total is None and has_more is None:
        # Langfuse calls the next page's cursor `meta.cursor`. Beside a `next`, that name means this page's.
        cursors = [about.get(key) for key in about.values if _CURSOR.fullmatch(key)]
        cursors = cursors or [each.get("cursor") for each in envelopes if "cursor" in each]
        has_more = any(cursor and cursor not in ("0", "-1", -1) for cursor in cursors) if cursors else None
    is_cut_by_time = all(map(_is_whole_period, rows)) and (bool(rows) or [] in reply.values.values())
    return _Page(_count(about, _NUMBER), total, has_more, is_cut_by_time, name)


def _envelopes(objects: Sequence[Fields]) -> list[Fields]:
    return [_in_any_spelling(each.get(name)) for each in objects for name in _ENVELOPES if name in each]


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
