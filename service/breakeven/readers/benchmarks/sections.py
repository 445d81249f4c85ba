"""A page may hold the results of several servers, which only its headings and its prose tell apart."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, groupby, islice

from msgspec.structs import replace

from breakeven.readers.benchmarks.run import MAX_RUNS, BenchmarkRun, BenchmarkSetup
from breakeven.readers.benchmarks.table_checks import is_near
from breakeven.readers.upload import Upload

_MAX_PAGE_BYTES = 4 * 2**20  # Nobody writes headings into anything longer.
_MAX_COMPARED_RUNS = 500
_SIMILAR_LENGTHS = 1.25
# A Markdown heading, or else a label: a short line, perhaps in bold, right above a table or a result block.
# A label holds no dots, slashes or at signs, so it is no path, host or address.
_HEADING = re.compile(
    r"^(?P<marks>#{1,6}) +(?P<heading>[^\n]{1,200})$"
    r"|^[*_ -]{0,4}(?P<label>\w(?:[\w ,()+×-]|(?<=\d)\.(?=\d[^.])){0,80})[*:` ]{0,4}\n"
    r"(?=(?: {0,8}\n|```\w{0,20}\n){0,4}(?:\||=====|main: n_kv_max))",
    re.MULTILINE,
)
_LABEL_LEVEL = 7
_LOADS = (
    r"(?:max(?:imum)?[ _-]?)?(?:conc(?:urrency|urrent)?|users?|clients?|batch(?:[ _-]?size)?|bs"
    r"|(?:request[ _-]?)?rate|[qr]ps|req/s|requests?|prompts?|run|try|trial|attempt|repeat|round|seed"
    r"|[io]sl|in(?:put)?|out(?:put)?|tokens?|len(?:gth)?|[cn])"
)
_AMOUNT = r"(?:[0-9]+(?:\.[0-9]+)?k?|inf)"
# What a heading says of the load or the lengths, as in "concurrency 8", "32 users" or "1024/256".
_LOAD_PHRASE = re.compile(
    rf"\b(?:(?:{_LOADS}[ _=:#-]*){{1,3}}{_AMOUNT}|{_AMOUNT}(?:[ -]*{_LOADS}){{1,3}}"
    rf"|[0-9]{{2,}}k? ?[/x] ?[0-9]{{2,}}k?|continued|page [0-9]+(?: of [0-9]+)?)\b",
    re.IGNORECASE,
)
_SETUP_WORD = re.compile(
    r"\b(?:server|machine|node|host|setup|config\w*|vllm|sglang|tgi|tensorrt|trtllm|rtx|gpus?|cpu|awq|gptq"
    r"|(?:\d+x)?(?:g?[abhl]\d{1,3}s?|mi\d{3}\w?|t4|v100)|[tpde]p ?=? ?\d+|(?:nv|mx)?fp\d+|bf16|int[48]|q\d\w*"
    r"|\d+b)\b",
    re.IGNORECASE,
)
_LINE = re.compile(r"line ([0-9]+)$")
_MAX_CAPTION = 60
_ADDRESS = re.compile(r"[/@\\]|\w\.[^\W\d]|\d\.\d+\.\d")

_Sections = dict[tuple[str, ...], list[BenchmarkRun]]
"""Runs by the headings that they stand under, from the outermost in."""


def split_by_heading(runs: Sequence[BenchmarkRun], upload: Upload) -> list[BenchmarkRun]:
    """Each table gets a setup of its own, unless only its load or its lengths set it apart.

    Single runs under different headings are parted only if the headings or the runs show different servers.
    Otherwise they stay one setup, and each keeps its `heading` for a warning.
    """
    if len(runs) < 2 or upload.is_json or len(upload.utf8) > _MAX_PAGE_BYTES:
        return list(runs)
    headings = list(islice(_headings(upload.printed.decode()), MAX_RUNS))
    sections: dict[BenchmarkSetup, _Sections] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        line = int(found[1]) if (found := _LINE.search(run.where)) else 0
        above = bisect_left(headings, line, key=lambda heading: heading[0])
        path = headings[above - 1][1] if above else ()
        caption = _caption(run)
        sections[run.setup][path if caption in ("", *path) else (*path, caption)].append(run)
    return [run for of_one_setup in sections.values() for run in _told_apart(_by_table(of_one_setup))]


def _words(text: str) -> str:
    """What a heading says besides a load or lengths."""
    return " ".join(re.findall(r"\w+(?:\.\d+\w*)?", _LOAD_PHRASE.sub(" ", text)))


def _caption(run: BenchmarkRun) -> str:
    """The prose above a run's table, or the table's number if that is long or may name a host or a path."""
    text = _LOAD_PHRASE.sub(" ", run.caption[:1000])
    is_a_label = len(text) <= _MAX_CAPTION and not _ADDRESS.search(text)
    return _words(text) if is_a_label or text.startswith("#") else f"table {run.table}"


def _by_table(sections: _Sections) -> _Sections:
    """Tables that nothing names are still of different servers if they measure the same load."""
    parted: _Sections = {}
    for path, runs in sections.items():
        tables = [list(of_table) for _, of_table in groupby(runs, lambda run: run.table)]
        if _are_sweeps(tables) and _repeats_a_load(tables):
            parted |= {(*path, f"table {table[0].table}"): table for table in tables}
        else:
            parted[path] = runs
    return parted


def _are_sweeps(sections: Collection[Sequence[BenchmarkRun]]) -> bool:
    """Whether each is a table of several runs. A tool prints one sweep as a block for each run."""
    return all(len(runs) > 1 and runs[0].table for runs in sections)


def _headings(text: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The line of each heading, with its own words and those of the headings that it stands under."""
    path: dict[int, str] = {}
    line, counted = 1, 0
    for found in _HEADING.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        level = len(found["marks"] or "") or _LABEL_LEVEL
        words = _words(found["heading"] or found["label"])
        path = {higher: each for higher, each in path.items() if higher < level} | {level: words}
        yield line, tuple(filter(None, path.values()))


def _told_apart(sections: _Sections) -> Iterator[BenchmarkRun]:
    if len(sections) == 1:
        yield from next(iter(sections.values()))
        return
    shared = set.intersection(*map(set, sections))
    names = {path: " ".join(part for part in path if part not in shared)[:100] for path in sections}
    setup_words = {frozenset(_SETUP_WORD.findall(name.casefold())) for name in names.values()}
    names_servers = len(setup_words) > 1 or any("server" in words for words in setup_words)
    is_split = names_servers or _are_sweeps(sections.values()) or _repeats_a_load(list(sections.values()))
    for path, runs in sections.items():
        for run in runs:
            if is_split:
                variant = " ".join(filter(None, (run.setup.variant, names[path]))) or None
                yield replace(run, setup=replace(run.setup, variant=variant))
            else:
                yield replace(run, heading=names[path])


def _repeats_a_load(sections: Sequence[Sequence[BenchmarkRun]]) -> bool:
    """One sweep measures a load once, at given lengths."""
    numbered = islice(((n, run) for n, runs in enumerate(sections) for run in runs), _MAX_COMPARED_RUNS)
    return any(
        section != other_section
        and (run.concurrency, run.requests_per_s) == (other.concurrency, other.requests_per_s)
        and is_near(run.input_tokens or 0, other.input_tokens or 0, _SIMILAR_LENGTHS)
        and is_near(run.output_tokens or 0, other.output_tokens or 0, _SIMILAR_LENGTHS)
        for (section, run), (other_section, other) in combinations(numbered, 2)
    )
