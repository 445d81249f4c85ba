"""Finds which engine's metrics a selector matches, and refuses a selector that would count wrongly."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import UTC, datetime

from breakeven.engines import ENGINES
from breakeven.engines.metrics import Metrics, selection
from breakeven.observing.prometheus import Prometheus, PrometheusError
from breakeven.values import some_of

_DAY_S = 86_400
_MOST_NAMED = 6
_COPY_LABELS = "job", "namespace", "cluster"
"""A replica's name under two values of one of these is one replica scraped twice, or two of one name."""
_METRICS = {family: engine.METRICS for family, engine in ENGINES.items() if engine.METRICS}


@dataclass(frozen=True, kw_only=True)
class Source:
    """One fleet's series in Prometheus."""

    engine: str
    metrics: Metrics
    prefix: str
    names: Set[str]
    """Those that exist, without the prefix."""
    matchers: Sequence[str]
    replica_label: str

    def series(self, name: str, *matchers: str | None) -> str:
        return selection(self.prefix + name, [*self.matchers, *matchers])

    def first_of(self, names: Iterable[str | None], suffix: str = "") -> str | None:
        return next((name for name in names if name and name + suffix in self.names), None)

    @property
    def heartbeat(self) -> str:
        """Series that a replica exports for as long as it runs. SGLang's counters begin with its first
        request, and TensorRT-LLM's gauges are optional."""
        return self.series(self.first_of([self.metrics.running]) or self.metrics.prompt_tokens)


def discover(
    prometheus: Prometheus, matchers: Sequence[str], replica_label: str, span: range, prefix: str | None
) -> Source:
    """`span` is the Unix seconds to look at. With no `prefix`, any will do if only one has samples."""
    endings = "|".join(sorted({name for metrics in _METRICS.values() for name in _names_of(metrics)}))
    known = f'__name__=~".*({endings})(_sum|_count|_bucket)?"'
    names = prometheus.metric_names(selection("", [*matchers, known]), span.start, span.stop)
    sources = [each for each in _sources(names, matchers, replica_label) if prefix in (None, each.prefix)]
    found = [(source, labels) for source in sources if (labels := _labels_of(prometheus, source, span))]
    if not found:
        raise PrometheusError(_why_none(prometheus, matchers, span, names, has_counter=bool(sources)))
    if len(found) > 1:
        prefixes = _listed(repr(source.prefix) for source, _ in found)
        raise PrometheusError(
            f"{_shown(matchers)} matches metrics under the prefixes {prefixes}: narrow the deployment's "
            "selector, or choose one with --prefix"
        )
    _check_one_fleet(*found[0])
    return found[0][0]


def _names_of(metrics: Metrics) -> set[str]:
    counters = metrics.requests, metrics.prompt_tokens, metrics.generation_tokens, *metrics.cached_tokens
    histograms = metrics.ttft, metrics.latency, *metrics.tpot, metrics.input_lengths, metrics.output_lengths
    return set(filter(None, (*counters, *histograms, metrics.running, metrics.waiting)))


def _sources(names: Sequence[str], matchers: Sequence[str], replica_label: str) -> Iterator[Source]:
    """One for each prefix that has an engine's three counters. Engines share some names, so the one that
    explains most of them is taken."""
    counters = {metrics.requests for metrics in _METRICS.values()}
    for prefix in sorted(
        {name.removesuffix(end) for name in names for end in counters if name.endswith(end)}
    ):
        own = {name.removeprefix(prefix) for name in names if name.startswith(prefix)}
        plain = {name.removesuffix("_count") for name in own}
        scores = {
            family: (len(_names_of(metrics) & plain), prefix.endswith(metrics.prefix))
            for family, metrics in _METRICS.items()
            if {metrics.requests, metrics.prompt_tokens, metrics.generation_tokens} <= own
        }
        if scores:
            engine = max(scores, key=scores.__getitem__)
            yield Source(
                engine=engine,
                metrics=_METRICS[engine],
                prefix=prefix,
                names=own,
                matchers=matchers,
                replica_label=replica_label,
            )


def _labels_of(prometheus: Prometheus, source: Source, span: range) -> list[Mapping[str, str]]:
    """Each combination of the labels that tell models and replicas apart, asked for a day at a time."""
    labels = ", ".join({"model_name", source.replica_label, *_COPY_LABELS})
    found: dict[frozenset[tuple[str, str]], Mapping[str, str]] = {}
    for start in range(span.start, span.stop, _DAY_S):
        end = min(start + _DAY_S, span.stop)
        query = f"count by ({labels}) (count_over_time({source.heartbeat}[{end - start - 1}s]))"
        found |= {frozenset(each.labels.items()): each.labels for each in prometheus.at(query, end)}
    return list(found.values())


def _check_one_fleet(source: Source, found: Sequence[Mapping[str, str]]) -> None:
    selector, replica_label = _shown(source.matchers), source.replica_label
    if len(models := sorted({labels["model_name"] for labels in found if "model_name" in labels})) > 1:
        raise PrometheusError(
            f"{selector} matches several models ({_listed(models)}): add one to the deployment's selector, "
            f'as in model_name="{models[0]}"'
        )
    if any(replica_label not in labels for labels in found):
        raise PrometheusError(
            f"{source.heartbeat} has series with no label {replica_label}: set the deployment's "
            "replica_label to the one that tells replicas apart, such as instance"
        )
    for label in _COPY_LABELS:
        values: dict[str, set[str]] = defaultdict(set)
        for labels in found:
            values[labels[replica_label]].add(labels.get(label, ""))
        for replica, its_values in values.items():
            if len(its_values) > 1:
                raise PrometheusError(
                    f"replica {replica} appears under several values of {label} ({_listed(its_values)}), and "
                    "would be miscounted: add one to the deployment's selector, "
                    f'as in {label}="{max(its_values)}"'
                )


def _why_none(
    prometheus: Prometheus, matchers: Sequence[str], span: range, names: Sequence[str], *, has_counter: bool
) -> str:
    start, end = (f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}" for at in (span.start, span.stop))
    nothing = f"{_shown(matchers)} matches no engine's metrics from {start} to {end} UTC"
    if has_counter:
        return f"{nothing}, though it does near that time: check --from and --to"
    if names:
        return (
            f"{_shown(matchers)} matches {_listed(names)}, but not the counters of requests and tokens. "
            "vLLM, SGLang and TensorRT-LLM have them. llama.cpp counts no requests, so it cannot be observed"
        )
    if matchers and (others := prometheus.metric_names(selection("", matchers), span.start, span.stop)):
        return f"{nothing}, only {_listed(others)}: check the selector, and that the engine is scraped"
    counters = "|".join(sorted({metrics.requests for metrics in _METRICS.values()}))
    if elsewhere := prometheus.metric_names(f'{{__name__=~".*({counters})"}}', span.start, span.stop):
        return f"{nothing}. Other series have {_listed(elsewhere)}: check the deployment's selector"
    return f"{nothing}, and no other series has any: check --from and --to, and that the engine is scraped"


def _shown(matchers: Sequence[str]) -> str:
    return f"the selector {selection('', matchers)}" if matchers else "the empty selector"


def _listed(names: Iterable[str]) -> str:
    return some_of(sorted(names), _MOST_NAMED, ", ")
