"""What the titles of a plain benchmark table mean.

A title is a known name, with an optional statistic and an optional unit. Any other word, as in
`Prefill tokens/s`, makes it another quantity, which is not read.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace

from breakeven.readers.benchmarks.tails import PERCENTILES
from breakeven.readers.files.dates import MILLISECONDS
from breakeven.readers.files.header import Header
from breakeven.readers.files.titles import Match, TableColumn, Vocabulary, by_role, key, pattern, refuse_a_tie

TIMES = ("latency", "ttft", "tpot")

MEAN = frozenset(("mean", "avg", "average"))
_OTHER_STATISTIC = re.compile(
    r"p[0-9]+|[0-9]+(?:th)?|%|percentile|pct|median|med|max|min|std|stddev|stdev|sd"
)
_KEPT_PERCENTILES = [f"p{percentile}" for percentile in PERCENTILES]
_SYNONYMS = {
    **dict.fromkeys(("tokens", "token", "toks", "tok", "tk"), "tok"),
    **dict.fromkeys(("requests", "request", "reqs", "req", "queries"), "req"),
    **dict.fromkeys(("second", "seconds", "sec", "secs"), "s"),
    **dict.fromkeys(("length", "len"), "len"),
    **dict.fromkeys(("number", "no", "n", "#", "count"), "num"),
    "of": "",
    "tput": "throughput",
}
_PER_MINUTE = re.compile(r"\b(?:per min(?:ute)?|rpm|tpm)\b")
_PER_SECOND = {"rpm": "rps", "tpm": "tps"}
_SPEED = "(tok per s|tok s|t per s|tps)"
_RATE = "(req per s|req s|rps|qps)"
_OUTPUT = "(output|out|generation|generated|gen|completion)"
_THROUGHPUT = (
    f"({_OUTPUT}? ((tok)? throughput|speed) {_OUTPUT}? {_SPEED}"
    f"|{_OUTPUT}? {_SPEED} (throughput)?|{_OUTPUT} (tok)? throughput)"
)
_ONE_USER = "per (user|req|stream|sequence|seq)"
_LENGTH = "(num)? ({0}) (tok|len|size|seq len|sequence len|tok len|len tok|tok num|tok per req)?|tok ({0})"

# Patterns of a whole title, once `_SYNONYMS` have replaced its words.
_ROLES = {
    "concurrency": (
        "(max|num)? concurrency (level|req|users)?|conc"
        "|(num)? (concurrent|parallel) (req|users|clients|streams)",
        "(num)? (users|clients|streams|vus)",
    ),
    "batch_size": ("(batch (size)?|bs|bsz) (req)?",),
    "offered_rate": (
        f"(offered|target|arrival|req) (req)? (rate|load) {_RATE}?|(offered|target) {_RATE}"
        f"|({_RATE}|(req)? rate) (offered|target)",
    ),
    "rate": (f"(rate|load)? {_RATE}|rate",),
    "achieved_rate": (f"(achieved|actual|completed) {_RATE}|(req)? throughput {_RATE}|req throughput",),
    "arrival_cv": ("arrival cv",),
    "input": (_LENGTH.format("input|prompt|in") + "|isl (tok)?",),
    "output": (_LENGTH.format(f"{_OUTPUT}|response|new") + "|osl (tok)?",),
    "lengths": (
        f"(tok|len|seq len)? (isl|input|prompt|in) (tok|len)? (per|and|x)? (osl|{_OUTPUT}|response)"
        "(tok|len|size|seq len|tok len|len tok)? (each)?|(io|i per o) (tok|len)",
    ),
    "input_cv": ("(input|prompt|isl) (tok|len)? cv",),
    "output_cv": ("(output|osl) (tok|len)? cv",),
    "cache_read": ("(cache read|cached|cache hit) (input|prompt)? tok|cached prefix (tok|len)?",),
    "request_count": ("req num|num (req|prompts)|(completed|successful) (req)?|(succeed|success) req",),
    "failed": ("(num)? (failed|errored) (req)?|failures",),
    "outcomes": ("total per success per failed",),
    "latency": (
        "(e2e|end to end|req|total)? latency|e2e (l|time|req latency)?|response time",
        "batch (time|latency)|(time|latency)? per batch",
        "(e2e|end to end|total)? latency per req|time per req",  # perhaps a batch's time over its size
        "(batch|req)? (inference|service|processing) time (per batch|per req)?",
    ),
    "ttft": ("ttft|time to first tok (ttft)?|first tok latency",),
    "tpot": (
        "tpot (per tok)?|time per (output)? tok (tpot)?|per tok latency|(latency)? per (output)? tok",
        "itl|inter tok latency (itl)?|tbt|time between tok",
    ),
    "speed": (f"(aggregate|system|server|overall|total (?={_OUTPUT}))? {_THROUGHPUT} (per replica)?",),
    "gpu_speed": (f"{_THROUGHPUT} per gpu|({_OUTPUT}? throughput)? per gpu {_THROUGHPUT}",),
    "user_speed": (f"{_THROUGHPUT} {_ONE_USER}|(speed|throughput)? {_ONE_USER} {_THROUGHPUT}",),
    "unclear_speed": (f"total (tok)? (throughput {_SPEED}?|{_SPEED})|throughput",),
    "unclear_time": ("(total|elapsed|wall|generation)? time|duration",),
    "statistic": ("stat|statistic|percentiles?|quantile|aggregation",),
    "model": ("model (name|id)?|llm",),
    "accelerator": ("(accelerator|gpu) (type|model|name)?", "hardware|device"),
    "gpus": ("gpus (per replica)?|num gpus?|gpu num",),
    "tensor_parallel": ("(tp|tensor parallel(ism)?) (size)?",),
    "pipeline_parallel": ("(pp|pipeline parallel(ism)?) (size)?",),
    "data_parallel": ("(dp|data parallel(ism)?) (size)?",),
    "prefill_gpus": ("(num)? prefill gpus?",),
    "replicas": ("(num)? replicas",),
    "engine": ("(inference|serving)? engine", "framework|backend|runtime"),
    "batching": ("batching", "mode"),
    "topology": ("topology",),
    "weight_precision": ("weights? precision|quanti[sz]ation|quant", "precision", "dtype"),
    "kv_precision": ("kv (cache)? (precision|dtype)",),
    "max_batch_size": ("max batch (size)?|max num seqs",),
    "max_batched_tokens": ("max (num)? batched tok",),
    "kv_capacity_tokens": ("kv capacity tok",),
    "variant": ("variant|setup (id)?|config|configuration",),
}
_VOCABULARY = Vocabulary({role: list(map(pattern, patterns)) for role, patterns in _ROLES.items()})
_TIMED_ROLES = (*TIMES, "unclear_time")
MEASURES = (*TIMES[::2], "speed", "gpu_speed", "user_speed", "achieved_rate")
UNCLEAR = ("unclear_speed", "unclear_time")
_DISPENSABLE = (*UNCLEAR, "request_count", "failed", "cache_read", "lengths")
_LOADS = ("concurrency", "batch_size", "offered_rate", "rate")


@dataclass(frozen=True)
class Title(Match):
    is_mean: bool
    """False for a percentile, an extreme or a spread."""
    milliseconds: float | None
    """The milliseconds in the title's unit of time, if it has one."""
    statistic: str | None = None
    """Which of those it is, if it is `std` or a percentile such as `p99`."""
    per_s: float = 1
    """The factor that turns the column's rate or speed into one per second."""


def titles(header: Header) -> list[Title]:
    return [title for column in header if (title := _title(column))]


def has_load(header: Header) -> bool:
    return any(title.role in _LOADS for title in titles(header))


def has_measure(header: Header) -> bool:
    return any(title.role in MEASURES + UNCLEAR for title in titles(header))


def is_header(header: Header, *, needs_load: bool) -> bool:
    return has_measure(header) and (has_load(header) or not (needs_load or header.has("timestamp")))


def means(header: Header) -> dict[str, Title]:
    """The column of means for each role. One time may stand in two units, but nothing else stands twice."""
    found = by_role(title for title in titles(header) if title.is_mean)
    for role, (best, *others) in found.items():
        if role not in _DISPENSABLE:
            refuse_a_tie([best, *(other for other in others if not _in_two_units(best, other))])
    return {role: ranked[0] for role, ranked in found.items()}


def _in_two_units(first: Title, second: Title) -> bool:
    return bool(first.milliseconds and second.milliseconds and first.milliseconds != second.milliseconds)


def statistics(header: Header) -> dict[tuple[str, str], Title]:
    """The column for each role and statistic that a point keeps, unless two columns claim it.

    The percentiles of ITL are over single gaps, and so are not those of TPOT, though the means agree.
    """
    claims: dict[tuple[str, str], list[Title]] = defaultdict(list)
    for title in titles(header):
        is_gap = title.role == "tpot" and title.rank > (0,)
        is_tail = title.role in TIMES and title.statistic in _KEPT_PERCENTILES and not is_gap
        if title.statistic and (is_tail or (title.role in ("input", "output") and title.statistic == "std")):
            claims[title.role, title.statistic].append(title)
    return {claim: found[0] for claim, found in claims.items() if len(found) == 1}


def _title(column: TableColumn) -> Title | None:
    words = [_SYNONYMS.get(word, word) for word in column.words if word not in MEAN]
    if column.unit and key(column.unit) in ("count", "n", "#", "number"):
        words.pop()
    if plain := _match(column, words, is_mean=True):
        return plain
    each_second, found = _PER_MINUTE.subn(lambda unit: _PER_SECOND.get(unit[0], "per s"), " ".join(words))
    if found and (rate := _match(column, each_second.split(), is_mean=True)):
        return replace(rate, per_s=1 / 60)
    other = _match(column, [word for word in words if not _OTHER_STATISTIC.fullmatch(word)], is_mean=False)
    return other and replace(other, statistic=_statistic(" ".join(filter(_OTHER_STATISTIC.fullmatch, words))))


def _statistic(words: str) -> str | None:
    if words in ("std", "stddev", "stdev", "sd"):
        return "std"
    if words in ("median", "med"):
        return "p50"
    percentile = re.fullmatch(r"(?:p|percentile |pct )?([0-9]+)(?:th)?(?: %| percentile| pct)*", words)
    return f"p{percentile[1]}" if percentile else None


def _match(column: TableColumn, words: list[str], *, is_mean: bool) -> Title | None:
    units = [MILLISECONDS[word] for word in words if word in MILLISECONDS]
    without_unit = "".join(word for word in words if word not in MILLISECONDS).removesuffix("in")
    for role, rank in _VOCABULARY.meanings("".join(words)):
        if role not in _TIMED_ROLES:
            return Title(column, role, (rank,), is_mean, None)
    for role, rank in _VOCABULARY.meanings(without_unit):
        if role in _TIMED_ROLES and len(units) <= 1:
            return Title(column, role, (rank,), is_mean, units[0] if units else None)
    return None
