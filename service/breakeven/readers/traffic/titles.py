"""What the titles of a traffic table mean. A nested field's title is its path, and the end of that counts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice, product

from breakeven.errors import InvalidError
from breakeven.readers.files.header import Header
from breakeven.readers.files.titles import (
    Match,
    TableColumn,
    Vocabulary,
    by_role,
    key,
    keys_of,
    pattern,
    refuse_a_tie,
    words,
)
from breakeven.readers.traffic.layout import Layout
from breakeven.readers.traffic.times import DAY, MICROSECONDS, MINUTE, SECOND


def _spell(*parts: str) -> tuple[str, ...]:
    """Every title made of one choice from each part. Choices are split at `|`."""
    return tuple(" ".join(choice) for choice in product(*(part.split("|") for part in parts)))


def _tokens(kinds: str) -> tuple[str, ...]:
    nouns = "tokens|token count|tok|toks|length|len"
    prefixes = "num|n|number of|usage|gen ai usage"
    return _spell(kinds, nouns) + _spell("tokens", kinds) + _spell(prefixes, kinds, "tokens")


def _totals(titles: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(total for title in titles for total in (f"total {title}", f"{title} total", f"sum {title}"))


def _means(titles: tuple[str, ...]) -> tuple[str, ...]:
    forms = ("avg {}", "average {}", "mean {}", "{} avg", "{} mean", "{} per request")
    return tuple(form.format(title) for title in titles for form in forms)


def _of_one_call(kinds: str) -> tuple[str, ...]:
    """Titles that set a call's own usage apart from a running total beside it."""
    return _spell(_OF_ONE_CALL, kinds, "tokens") + _spell(kinds, "tokens delta")


_OF_ONE_CALL = "last|delta|incremental|call|turn|step"
_RATES = {
    **{
        key(title): microseconds
        for unit, microseconds in (MICROSECONDS | {"day": DAY}).items()
        for title in _spell("|mean|avg", "requests|req|calls|queries|request rate", f"per {unit}")
        if microseconds >= SECOND
    },
    **dict.fromkeys(map(key, _spell("|mean|avg", "rps|qps")), SECOND),
    **dict.fromkeys(map(key, _spell("|mean|avg", "rpm|qpm")), MINUTE),
}
_INPUT = (*_tokens("input|prompt|context|in|request|prefill"), "isl", "input", "input usage")
_OUTPUT = (
    *_tokens("output|completion|generated|out|response|decode|generation|candidates"),
    *("osl", "output", "output usage"),
)
UNCACHED = (
    *_spell("uncached|non cached|fresh", "input|prompt", "|tokens"),
    *_spell("|usage", "input|prompt", "|tokens", "uncached|no cache|cache miss", "|tokens"),
    *_spell("input", "w/o|without", "cache|cache write"),
)
# For each role, its titles from the likeliest down.
_TITLES = {
    "time": _spell(
        "timestamp|at|arrival time|arrival|arrived at|start time|started at|starting at|request time"
        "|received at|created at|created|create time|datetime|event time|time generated|ts|start|period start"
        "|time|t|offset|elapsed|aggregation timestamp",
        "|".join(("", "utc", "iso", *MICROSECONDS)),
    ),
    "date": ("date", "day", "usage date", "usage date utc", "hour", "minute", "week", "month", "period"),
    "end": ("end time", "ending at", "end", "period end", "end time iso"),
    "count": (
        "successful requests",
        *_spell("|num|n|number of|no of|total|api|#", "requests|calls|model requests|queries"),
        *_spell("request|requests|call", "count|total"),
        *("request success total", "num requests total", "count", "count observations"),
    ),
    "input": (*_INPUT, *_totals(_INPUT), *UNCACHED, *_means(_INPUT), *_of_one_call("input|prompt")),
    "output": (*_OUTPUT, *_totals(_OUTPUT), *_means(_OUTPUT), *_of_one_call("output|completion")),
    "total": (*_spell("|usage", "total", "tokens|token count"), "tokens total", "total usage", "total"),
    "request_id": (*_spell("|x", "request|generation|response|completion|req", "id"), "message id", "id"),
    "spend": (
        *_spell("spend|cost total|total cost|calculated total cost|response cost|cost", "|usd"),
        "cost details total",
    ),
    "currency": _spell("|cost|spend|billing", "currency"),
    "model": (
        *("model", "model name", "provided model name", "model version", "model permaslug", "model id"),
        "response model",
    ),
    "provider": ("custom llm provider", "provider", "provider name"),
    "team": (
        *_spell("team|project|workspace", "id||name|alias"),
        *("api key name", "key name", "key alias", "department", "cost center"),
    ),
    "tier": ("batch", "is batch", "service tier", "usage type"),
    "kind": ("call type", "operation", "endpoint", "object", "type"),
    "is_replayed": ("cache hit",),
    "server": _spell("instance|pod|host|hostname|server|node|replica|worker|engine|series", "|id|name"),
}
_LABELS = ("model", "provider", "team", "tier", "kind", "is_replayed", "server")
_BEFORE = (
    f"(?:usage|native|total|sum|n|num|{_OF_ONE_CALL})*"
    "(?:input|prompt|output|completion)?(?:tokens?)?(?:details)?"
)
_AFTER = "(?:input|prompt|context|content|output)?(?:tokens?(?:count)?)?(?:total)?"
_WRITE = "(?:w|with)?cache(?:write|writes|written|creation)"
# The parts of the input and the output.
_PARTS = {
    name: [pattern(f"{_BEFORE} ({part}) {_AFTER}")]
    for name, part in {
        "cache_read": "cached|cachereads?|cachehit",
        "cache_write": f"(?:wper)?{_WRITE}",
        "cache_write_5m": f"(?:{_WRITE})?ephemeral5m|{_WRITE}(?:input)?(?:tokens)?5m(?:in)?",
        "cache_write_1h": f"(?:{_WRITE})?ephemeral1h|{_WRITE}(?:input)?(?:tokens)?1h(?:r|our)?",
        "reasoning": "reasoning|thinking|thoughts?",
        "tool_input": "tooluse(?=prompt)",
    }.items()
}
_VOCABULARY = Vocabulary({**_TITLES, **_PARTS})
# Alone, these words may title a text, a flag or a sum of money. Inside a record of usage they count tokens.
_VAGUE = ("input", "output", "total", "cached", "cachehit", "reasoning", "thinking", "thought", "thoughts")
# The only objects in which these may be nested. A nested `user.id`, say, is not the request's id.
_PARENTS: dict[str, list[str]] = {
    "id": ["response"],
    "count": ["usage", "metrics"],
    "end": [],
    "date": [],
}
_CUMULATIVE = re.compile(r"\b(?:cumulative|cum|accumulated|running (?:total|sum)|total token usage)\b")
# Prometheus puts an engine's name before a metric, and its labels after it.
_METRIC_DECORATION = re.compile(r"^[a-z_]+:(?=[a-z])|\{.*\}$")
_OF_TIMES = ("time", "times", "timing", "timestamp", "timestamps")
_US_DOLLARS = re.compile(r"(?:in)?(?:usd?|\$|dollars?)*")
_OF_USAGE = re.compile("usage|token")
_NOT_COUNTS = frozenset(
    (
        *("cost", "costs", "price", "prices", "spend", "usd", "$", "max", "min", "limit", "budget", "per"),
        *("time", "ms", "latency", "id", "ids", "rate", "ratio", "config", "parameters", "first", "saved"),
    )
)
# What is left of the input or output once the other parts are taken out says nothing new.
_REMAINDERS = frozenset(("text", "uncached", "miss"))
_MOST_COLUMNS_OF_A_ROLE = 6


def layout_of(header: Header) -> Layout | None:
    """The layout of any table with times and input tokens."""
    found = _columns_by_role(header)
    if not (found["time"] or found["date"]) or not found["input"]:
        return None
    rate = next((column for column in header if key(column.title) in _RATES), None)
    count = next(iter(found["count"]), rate)
    inputs, outputs = (_of_one_kind(found[role], may_be_means=bool(count)) for role in ("input", "output"))
    if not inputs or (not outputs and key(inputs[0].title) in _VAGUE):
        return None
    if count and outputs and _is_mean(inputs[0]) != _is_mean(outputs[0]):
        raise InvalidError(f"{inputs[0].label} and {outputs[0].label} must both be totals, or both means")
    count_per = _RATES[key(rate.title)] if rate and rate == count else None
    totals = False if _is_mean(inputs[0]) else _is_total(inputs[0]) or None
    if count and count_per and totals is None:
        raise InvalidError(f"beside {count.label}, start the titles of the tokens with `Mean` or `Total`")
    tokens = {"input": inputs, "output": outputs} | {
        role: tuple(column for column in found[role] if totals is not False or not _is_total(column))
        for role in (*_PARTS, "total")
    }
    date = next(iter(found["date"]), None)
    time = next(iter(found["time"]), None) or (header.has("date", "day") and header.find("hour")) or date
    assert time is not None
    read = {column for columns in (*tokens.values(), found["input"], found["output"]) for column in columns}
    return Layout(
        time=time,
        date=date if date != time else None,
        end=next(iter(found["end"]), None) if count else None,
        count=count,
        count_per=count_per,
        tokens={role: columns for role, columns in tokens.items() if columns},
        totals=totals,
        labels={role: tuple(found[role][: 1 if role == "team" else None]) for role in _LABELS if found[role]},
        request_id=None if count else next(iter(found["request_id"]), None),
        spend=min(found["spend"], key=lambda column: not means_dollars(column.unit), default=None),
        currency=next(iter(found["currency"]), None),
        unread=tuple(column for column in header if column not in read and _counts_tokens(column)),
    )


def means_dollars(unit: str) -> bool:
    """Whether a spend with this unit, or with none, is in US dollars."""
    return _US_DOLLARS.fullmatch(key(unit)) is not None


def has_times(header: Header) -> bool:
    found = _columns_by_role(header)
    return bool(found["time"] or found["date"])


def has_input_tokens(header: Header) -> bool:
    return bool(_columns_by_role(header)["input"])


def leaf(column: TableColumn) -> str:
    """The `key` of a title, or of the last step of a path."""
    return key(path_of(column)[-1])


def _columns_by_role(header: Header) -> dict[str, list[TableColumn]]:
    """Each role's columns: the least nested first, and then by their titles' ranks."""
    matches = (match for column in header if (match := next(_matches(column), None)))
    found: dict[str, list[TableColumn]] = defaultdict(list)
    for role, ranked in by_role(matches).items():
        found[role] = [match.column for match in ranked[:_MOST_COLUMNS_OF_A_ROLE]]
        # Nested fields may repeat one another, as a gateway's copy of a provider's usage does.
        if role in ("time", "date", "count", "input", "output") and len(path_of(found[role][0])) == 1:
            refuse_a_tie(ranked)
    return found


def _matches(column: TableColumn) -> Iterator[Match]:
    """The roles that a title could have: by all of it, without its brackets, or by ever less of its path."""
    steps = path_of(column)
    for depth in range(len(steps)):
        parents, rest = " ".join(steps[:depth]), " ".join(steps[depth:])
        is_a_time = depth and steps[depth - 1].lower() in _OF_TIMES
        if not (is_a_time or _NOT_COUNTS.isdisjoint(words(parents))):
            return
        plain = _CUMULATIVE.sub("", " ".join(words(rest)))
        for title in dict.fromkeys((*keys_of(rest), key(plain))):
            is_vague = title in _VAGUE and not _OF_USAGE.search(parents.lower())
            for role, rank in islice(_VOCABULARY.meanings(title), 1):
                allowed_parents = _PARENTS.get("id" if title == "id" else role, [parents])
                is_out_of_place = depth and (parents not in allowed_parents or (is_a_time and role != "time"))
                if not is_out_of_place and not (is_vague and (depth or role in _PARTS)):
                    yield Match(column, role, (is_cumulative(column), is_vague, depth, rank))


def path_of(column: TableColumn) -> list[str]:
    """The steps of a nested field's path. A title with spaces, such as `No. of calls`, is one step."""
    title = _METRIC_DECORATION.sub("", column.title)
    return [title] if " " in title else title.split(".")


def is_cumulative(column: TableColumn) -> bool:
    """Whether the title says outright that the column is a running total."""
    return _CUMULATIVE.search(" ".join(column.words)) is not None


def _of_one_kind(columns: list[TableColumn], *, may_be_means: bool) -> tuple[TableColumn, ...]:
    """The first column, and those that may stand in where it is empty."""
    usable = [column for column in columns if may_be_means or not _is_mean(column)]
    others = (each for each in usable[1:] if _is_mean(each) == _is_mean(usable[0]))
    return (*usable[:1], *(each for each in others if key(each.title) not in _VAGUE))


def _is_mean(column: TableColumn) -> bool:
    is_without = "w" in column.words  # The slash of `w/o` reads as "per".
    return not is_without and not {"avg", "average", "mean", "per"}.isdisjoint(column.words)


def _is_total(column: TableColumn) -> bool:
    return "total" in column.words or "sum" in column.words or is_cumulative(column)


def _counts_tokens(column: TableColumn) -> bool:
    title = set(column.words)
    is_usage = len(path_of(column)) > 1 and key(path_of(column)[-2]) == "usagedetails"
    names_tokens = is_usage or not title.isdisjoint(("token", "tokens", "tok", "toks"))
    # Langfuse names its classes of tokens by these prefixes alone.
    names_tokens |= bool(re.match("(?:input|output)_(?:audio|image|video|cache)", column.title))
    return names_tokens and title.isdisjoint(_NOT_COUNTS) and title.isdisjoint(_REMAINDERS)
