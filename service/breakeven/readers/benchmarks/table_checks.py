"""Columns of a plain benchmark table whose figures show that they mean something else than their title."""

from collections import defaultdict

from breakeven.readers.benchmarks.run import BenchmarkRun
from breakeven.readers.benchmarks.table_titles import Title
from breakeven.readers.options import ProfileOptions

CHECKED_FIELDS = {"latency": "latency_ms", "tpot": "tpot_ms", "speed": "output_tokens_per_s"}
"""The field of a run for each role, times first, since the speed is judged by them."""

_CLOSE = 1.25  # how far a throughput may stray from Little's law, by ramp-up and rounding
_FALL = 1.5  # more than noise takes off a time


def other_meaning(runs: list[BenchmarkRun], title: Title, options: ProfileOptions) -> str | None:
    """What the column seems to hold, and the cure, or None if nothing speaks against its title."""
    sweeps = _sweeps(runs, CHECKED_FIELDS[title.role])
    if title.role == "speed":
        is_explicit = not {"output", "aggregate", "system", "replica"}.isdisjoint(title.column.words)
        return None if is_explicit else _other_speed(runs, sweeps, options)
    if sweeps and all(map(_keeps_falling, sweeps)):
        return "divided by the batch size, since it falls as that grows: give the time that one user waits"
    return None


def has_total_lengths(runs: list[BenchmarkRun]) -> bool:
    """Whether input and output tokens both rise in proportion to the concurrency, over a wide range of it."""
    rows = [(run.concurrency or 0, run.input_tokens or 0, run.output_tokens or 0) for run in runs]
    rows = sorted(filter(all, rows))
    if not rows or rows[-1][0] < 4 * rows[0][0]:
        return False
    return all(is_near(row[n] / row[0], rows[0][n] / rows[0][0], _CLOSE) for row in rows for n in (1, 2))


def is_near(value: float, wanted: float, factor: float) -> bool:
    return wanted / factor <= value <= wanted * factor


def _keeps_falling(times: list[float]) -> bool:
    """A cold first run is slow too, so any later time must also lie well above the last."""
    return all(time > _FALL * times[-1] for time in times[:-1][:2])


def _sweeps(runs: list[BenchmarkRun], field: str) -> list[list[float]]:
    """The field's figures by rising concurrency, for each setup and lengths that has several."""
    found: dict[object, list[tuple[float, float]]] = defaultdict(list)
    for run in runs:
        if run.concurrency and not run.requests_per_s and (figure := getattr(run, field)):
            found[run.setup, run.input_tokens, run.output_tokens].append((run.concurrency, figure))
    return [[figure for _, figure in sorted(each)] for each in found.values() if max(each)[0] > min(each)[0]]


def _other_speed(runs: list[BenchmarkRun], sweeps: list[list[float]], options: ProfileOptions) -> str | None:
    """A bare `Tokens/s` is taken as one replica's output, unless the figures show otherwise.

    By Little's law, output tokens a second = concurrency × output tokens / latency.
    """
    verdicts = set()
    for run in runs:
        input, output = run.input_tokens or options.input_tokens, run.output_tokens or options.output_tokens
        if not (run.concurrency and run.output_tokens_per_s and output) or run.requests_per_s:
            continue
        latency = run.latency_ms or (run.tpot_ms and (run.ttft_ms or 0) + run.tpot_ms * (output - 1))
        if latency and run.concurrency > 1:
            share = run.output_tokens_per_s * latency / (1000 * run.concurrency * output)
            counts_input = share > _CLOSE and is_near(share, 1 + (input or 0) / output, _CLOSE)
            is_one_users = share < 1 / _CLOSE and is_near(share, 1 / run.concurrency, _CLOSE)
            verdicts.add("input" if counts_input else "user" if is_one_users else "")
    if verdicts == {"input"}:
        return "input and output tokens together, so it was left out"
    falls = sweeps and all(max(each) == each[0] > each[-1] for each in sweeps)
    if verdicts == {"user"} or (falls and not verdicts):
        return (
            "one user's speed, so it was left out: title it `Tokens/s per user`, or `Output tokens/s` if not"
        )
    return None
