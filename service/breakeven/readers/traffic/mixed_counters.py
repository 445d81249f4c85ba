"""Whether rows that look like one series are the counters of several servers that the file does not name.

Such rows fall as often as plain usage does. But cut them into rounds that are long enough to hold a reading
of every server, and both the highest and the lowest reading rise from each round to the next. The servers
cannot be told apart where their counters cross, so this only detects them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breakeven.arrays import Floats
from breakeven.readers.traffic.layout import Arrays
from breakeven.readers.traffic.times import HOUR

_SAMPLED_ORIGINS = 20
_SAMPLED_ROWS = 20_000
_ROUND_SIZES = (*range(2, 33), 48, 64, 96, 128, 256, 512, 1024)  # A round may be longer than it need be.
_RISING_SHARE = 0.8  # of the rounds; the others allow for servers that restart, join or leave
_RISES_FOR_EACH_RESTART = 10
_ENOUGH_ROUNDS = 10  # Fewer do for short rounds, in which noise hides more of a slow rise.
# Plain traffic that grows also rises from one whole day, or working day, to the next.
_LONGEST_ROUND = 6 * HOUR


def mixes_counters(rows: Arrays, falls: NDArray[np.bool_]) -> bool:
    """`falls` marks the rows whose input is below that of the row before, in their series."""
    origins, counts = np.unique(rows["origin"][falls], return_counts=True)
    for origin in origins[np.argsort(-counts)[:_SAMPLED_ORIGINS]]:
        own = np.flatnonzero((rows["origin"] == origin) & ~np.isnan(rows["time"]))
        own = own[np.argsort(rows["time"][own], kind="stable")][:_SAMPLED_ROWS]
        # The prompts of several conversations also rise side by side, but their answers do not.
        columns = [rows[name][own] for name in ("input", "output") if rows[name][own].any()]
        for size in _round_sizes(rows["time"][own]):
            # The resets of one counter cannot be this frequent while so many rounds rise.
            falls_often = _rounds(falls[own], size).any(axis=1).mean() > 1 - _RISING_SHARE
            if falls_often and all(_keeps_rising(_rounds(column, size)) for column in columns):
                return True
    return False


def sums_counters(rows: Arrays, is_first: NDArray[np.bool_]) -> bool:
    """Whether the tokens hardly ever fall. A sum of counters falls, but only part of the way to 0, when one
    of its servers restarts or leaves."""
    steps = (np.diff(rows[name])[~is_first[1:]] for name in ("input", "output") if rows[name].any())
    counts = [(int((each > 0).sum()), int((each < 0).sum())) for each in steps]
    return bool(counts) and all(rises >= _RISES_FOR_EACH_RESTART * max(falls, 1) for rises, falls in counts)


def _round_sizes(times: Floats) -> list[int]:
    """The numbers of rows in a round at which plain traffic would hardly keep rising."""
    gaps = np.diff(times)
    if not gaps.any():
        return []
    period = np.quantile(gaps[gaps > 0], 0.25, method="lower")
    rows_per_time = len(times) / (np.count_nonzero(gaps) + 1)
    before_a_pause = int(np.argmax(gaps > gaps.max() / 2)) + 1
    return [
        size
        for size in (*_ROUND_SIZES, before_a_pause)
        if 2 <= size <= len(times) / 2
        and (size / rows_per_time - 1) * period <= _LONGEST_ROUND
        and (len(times) // size >= min(2 * size - 1, _ENOUGH_ROUNDS) or _stand_apart(_rounds(times, size)))
    ]


def _rounds(values: NDArray[Any], size: int) -> NDArray[Any]:
    return values[: len(values) // size * size].reshape(-1, size)


def _stand_apart(times: Floats) -> bool:
    """Whether the pause after each round is longer than any within one. Two such rounds are enough."""
    return bool((times[1:, 0] - times[:-1, -1]).min() > np.diff(times).max())


def _keeps_rising(rounds: Floats) -> bool:
    """An idle server holds the highest or the lowest reading still, so only one of them has to move."""
    highest, lowest = np.diff(rounds.max(axis=1)), np.diff(rounds.min(axis=1))
    return bool(((highest >= 0) & (lowest >= 0) & (highest + lowest > 0)).mean() >= _RISING_SHARE)
