"""Five-minute windows, summed over the fleet by Prometheus.

Each series' increase is taken before the sum, so that a counter that restarts loses nothing. The answers to
the queries are joined on their timestamps, each of which is the end of a window.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from breakeven.capacity.workload import Slo
from breakeven.deployments.windows import ShareRange, Window
from breakeven.observing.buckets import Buckets, share_above, spread
from breakeven.observing.discovery import Source
from breakeven.observing.prometheus import Prometheus, PrometheusError
from breakeven.values import MAX_CV

WINDOW_S = 300

_PAGE_WINDOWS = 288
"""A day. Prometheus allows 11,000 steps in a query, but a short one fails less and is kept sooner."""
_ROLL_CALL_S = 30
_LEAST_SEEN_S = 150
"""A window in which the fleet was seen for less than this stays unknown."""
_LATE_SCRAPES = 1.5
"""A replica counts as running for this many scrape intervals after a scrape. Prometheus itself would go on
showing a dead one for five minutes."""
_LEAST_MS = 0.001

_Values = Mapping[int, float]


def pages(span: range) -> list[range]:
    """The ends of the windows in a span of Unix seconds, a page at a time."""
    ends = range(span.start + WINDOW_S, span.stop + 1, WINDOW_S)
    return [ends[first : first + _PAGE_WINDOWS] for first in range(0, len(ends), _PAGE_WINDOWS)]


class Page:
    """The windows that end at these times."""

    def __init__(self, prometheus: Prometheus, source: Source, slo: Slo | None, ends: range) -> None:
        self._prometheus, self._source, self._slo, self._ends = prometheus, source, slo or Slo(), ends

    def windows(self) -> Iterator[Window]:
        seen = self._replicas_and_seconds()
        if not seen:
            return
        metrics, source = self._source.metrics, self._source
        requests = self._increase(metrics.requests, metrics.served)
        prompts, answers = self._increase(metrics.prompt_tokens), self._increase(metrics.generation_tokens)
        cached = self._increase(source.first_of(metrics.cached_tokens))
        inputs, outputs = self._mean(metrics.input_lengths), self._mean(metrics.output_lengths)
        input_buckets, output_buckets = map(self._buckets, (metrics.input_lengths, metrics.output_lengths))
        latencies, ttfts = self._mean(metrics.latency), self._mean(metrics.ttft, metrics.streamed)
        tpots, missed = self._mean(self._tpot, metrics.streamed), self._missed_shares()

        for end, (replicas, seconds) in sorted(seen.items()):
            start, count = datetime.fromtimestamp(end - WINDOW_S, UTC), round(requests.get(end, 0), 2)
            if not count:
                yield Window(start=start, seconds=seconds, replicas=replicas, requests=0)
                continue
            # The counters also hold the tokens of aborted requests, so the histograms' means come first.
            prompt = max(1, inputs.get(end, prompts.get(end, 0) / count))
            answer = outputs.get(end, answers.get(end, 0) / count)
            hit_share = min(1, cached.get(end, 0) / prompts[end]) if prompts.get(end) else 0
            latency_ms, ttft_ms, tpot_ms = _times_ms(
                latencies.get(end), ttfts.get(end), tpots.get(end), answer
            )
            yield Window(
                start=start,
                seconds=seconds,
                replicas=replicas,
                requests=count,
                input_tokens=prompt,
                output_tokens=answer,
                cache_read_tokens=prompt * hit_share,
                input_tokens_cv=_bounded_cv(input_buckets.get(end, {})),
                output_tokens_cv=_bounded_cv(output_buckets.get(end, {})),
                latency_ms=latency_ms,
                ttft_ms=ttft_ms,
                tpot_ms=tpot_ms,
                slo_missed_share=missed.get(end),
            )

    def _replicas_and_seconds(self) -> dict[int, tuple[float, float]]:
        """The mean replicas of each window, and its seconds in which any was seen, by a roll call every 30 s.

        A replica is counted once, however many data-parallel ranks export a series for it.
        """
        source = self._source
        scrapes = self._values(f"max(count_over_time({source.heartbeat}[{WINDOW_S}s]))")
        if not scrapes:
            return {}
        usual = statistics.median_high(scrapes.values())
        if usual < 2 < len(scrapes):
            raise PrometheusError(
                f"{source.heartbeat} has too few samples: scrape it at least every two minutes"
            )
        recent_s = round(_LATE_SCRAPES * WINDOW_S / max(usual, 2))
        present = (
            f"count(count by ({source.replica_label}) (count_over_time({source.heartbeat}[{recent_s}s])))"
        )
        # The range is a second short, since Prometheus 2 includes its start and Prometheus 3 does not.
        roll_calls = f"{present}[{WINDOW_S - 1}s:{_ROLL_CALL_S}s]"
        replicas, calls = (self._values(f"{each}_over_time({roll_calls})") for each in ("avg", "count"))
        seen = {end: min(WINDOW_S, _ROLL_CALL_S * count) for end, count in calls.items() if end in replicas}
        return {end: (replicas[end], seconds) for end, seconds in seen.items() if seconds >= _LEAST_SEEN_S}

    def _missed_shares(self) -> dict[int, ShareRange]:
        """For each window, the share that missed the limit that most requests missed."""
        metrics, slo = self._source.metrics, self._slo
        brackets: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for limit_ms, histogram, matcher in (
            (slo.ttft_ms, metrics.ttft, metrics.streamed),
            (slo.tpot_ms, self._tpot, metrics.streamed),
            (slo.latency_ms, metrics.latency, None),
        ):
            for end, buckets in self._buckets(histogram if limit_ms else None, matcher).items():
                if limit_ms and (bracket := share_above(buckets, limit_ms / 1000)):
                    brackets[end].append(bracket)
        return {
            end: ShareRange(low=max(low for low, _ in each), high=max(high for _, high in each))
            for end, each in brackets.items()
        }

    @property
    def _tpot(self) -> str | None:
        return self._source.first_of(self._source.metrics.tpot, "_count")

    def _increase(self, counter: str | None, matcher: str | None = None) -> _Values:
        """A metric that the engine does not export has no values, here and below."""
        if counter is None or counter not in self._source.names:
            return {}
        return self._values(f"sum(increase({self._source.series(counter, matcher)}[{WINDOW_S}s]))")

    def _mean(self, histogram: str | None, matcher: str | None = None) -> _Values:
        if histogram is None:
            return {}
        sums, counts = (self._increase(f"{histogram}_{part}", matcher) for part in ("sum", "count"))
        return {end: total / counts[end] for end, total in sums.items() if counts.get(end)}

    def _buckets(self, histogram: str | None, matcher: str | None = None) -> Mapping[int, Buckets]:
        """An edge is read as a number, since some clients and releases write 1 and others 1.0."""
        buckets: dict[int, dict[float, float]] = defaultdict(lambda: defaultdict(float))
        if self._source.first_of([histogram], "_bucket"):
            series = self._source.series(f"{histogram}_bucket", matcher, 'le!=""')
            for each in self._prometheus.over(f"sum by (le) (increase({series}[{WINDOW_S}s]))", self._ends):
                for end, count in each.values.items():
                    buckets[end][float(each.labels["le"])] += count
        return buckets

    def _values(self, query: str) -> _Values:
        series = self._prometheus.over(query, self._ends)
        return {end: value for each in series for end, value in each.values.items() if end in self._ends}


def _times_ms(
    latency_s: float | None, ttft_s: float | None, tpot_s: float | None, output_tokens: float
) -> tuple[float | None, float | None, float | None]:
    """Latency, TTFT and TPOT. The requests that began in a window are not quite those that ended in it, so
    a part can come out longer than the whole. It is then left out."""
    if tpot_s is None and latency_s and ttft_s and output_tokens >= 2:
        tpot_s = (latency_s - ttft_s) / (output_tokens - 1)

    def in_ms(seconds: float | None) -> float | None:
        is_possible = seconds and 1000 * seconds >= _LEAST_MS and seconds <= (latency_s or seconds)
        return 1000 * seconds if seconds and is_possible else None

    return in_ms(latency_s), in_ms(ttft_s), in_ms(tpot_s)


def _bounded_cv(buckets: Buckets) -> float | None:
    cv = spread(buckets)
    return cv and min(cv, MAX_CV)
