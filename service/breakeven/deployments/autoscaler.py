"""A KEDA ScaledObject whose threshold comes from the SLO.

KEDA hands Kubernetes the requests in flight, and Kubernetes runs ⌈in flight / threshold⌉ replicas. It acts
only once the two are 10% apart, and a new replica takes minutes to start. So the threshold is the number in
flight on a replica that can still take both of those before it reaches its safe rate.

Missing metrics give an error and not a zero, and Kubernetes leaves the fleet as it is while a metric fails.
There is no `fallback`, since KEDA before 2.17 can only fall back to a fixed size, which may be smaller.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, Context
from typing import Any

import numpy as np

from breakeven.budget import Budget
from breakeven.capacity.safe_rates import SafeRates
from breakeven.catalog.deployment import matchers_of
from breakeven.deployments.fleet import RunningFleet
from breakeven.deployments.headroom import FleetSizing
from breakeven.deployments.windows import MetricNames
from breakeven.engines import ENGINES
from breakeven.errors import InvalidError
from breakeven.values import HOURS_PER_WEEK, Value

KUBERNETES_NAME = "[a-z0-9]([a-z0-9.-]*[a-z0-9])?"
_LONGEST_NAME = 54
"""KEDA names its HorizontalPodAutoscaler `keda-hpa-` and this, which may have 63 characters in all."""

_TOLERANCE = 1.1
"""Kubernetes' default `--horizontal-pod-autoscaler-tolerance`."""
_LEAST_GROWTH, _MOST_GROWTH = 1.05, 1.5
"""Hourly means hide some growth, and a threshold cannot make up for a load that jumps."""
_SMALL_FLEETS_SHARE = 0.75
_ROOM_TO_SPARE = 1.25
_SCALE_DOWN_PERIOD_S = 120
_FOUR_DIGITS = Context(prec=4, rounding=ROUND_DOWN)
_LEAST_THRESHOLD = 0.001
"""Kubernetes compares metrics in thousandths."""
_MOST_REPLICAS = 2**31 - 1


class _KubernetesValue(Value, frozen=True, kw_only=True, rename="camel"):
    pass


class ScaleTarget(_KubernetesValue, frozen=True, kw_only=True):
    name: str


class ScaleTrigger(_KubernetesValue, frozen=True, kw_only=True):
    type: str = "prometheus"
    metric_type: str = "AverageValue"
    metadata: dict[str, str]


class ScaledObjectSpec(_KubernetesValue, frozen=True, kw_only=True):
    scale_target_ref: ScaleTarget
    min_replica_count: int
    max_replica_count: int
    advanced: dict[str, Any]
    triggers: tuple[ScaleTrigger, ...]


class ScaledObject(_KubernetesValue, frozen=True, kw_only=True):
    """KEDA's resource, as `kubectl apply` takes it."""

    api_version: str = "keda.sh/v1alpha1"
    kind: str = "ScaledObject"
    metadata: dict[str, Any]
    spec: ScaledObjectSpec


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Where the autoscaler runs."""

    target: str
    prometheus_url: str
    tenant: str | None
    scale_up_minutes: float


def scaled_object(
    fleet: RunningFleet, names: MetricNames | None, cluster: Cluster, budget: Budget
) -> ScaledObject:
    matchers = matchers_of(fleet.deployment.selector)
    query, sizing = _query(fleet, names, matchers), FleetSizing(fleet, budget)
    workload, safe_rates = fleet.workload, sizing.headroom.safe_rates
    if safe_rates is None:
        why = " ".join(reason.detail for reason in sizing.headroom.reasons)
        raise InvalidError(f"no load on a replica is safe, so there is no threshold. {why}", field="workload")

    rates = _rates_by_hour(fleet)
    fewest = _fewest_replicas(safe_rates, min(rates.values()), workload.peak_rate)
    # A larger fleet may take more on each replica, so the smallest one sets the threshold.
    least_served = float(safe_rates.served_by(fewest))
    growth = _growth(rates, least_served, cluster.scale_up_minutes)
    load = least_served / fewest / growth
    in_flight = sizing.in_flight(load, fewest) or sizing.batch_size
    threshold = _FOUR_DIGITS.create_decimal_from_float(max(_LEAST_THRESHOLD, in_flight / _TOLERANCE))
    most = max(fewest, math.ceil(workload.peak_rate * _ROOM_TO_SPARE * _TOLERANCE / load)) + 1

    trigger = {"serverAddress": cluster.prometheus_url, "query": query, "threshold": f"{threshold:f}"}
    trigger |= {"ignoreNullValues": "false"}
    trigger |= {"customHeaders": f"X-Scope-OrgID={cluster.tenant}"} if cluster.tenant else {}
    source = "its observed latencies" if sizing.is_fitted else "its stated profile"
    explanation = (
        f"By {source}, a replica of {fleet.deployment.id} safely serves {least_served / fewest:.3g} requests "
        f"a second. The threshold lets the load grow by {growth - 1:.0%} while a replica starts."
    )
    metadata = {"name": cluster.target[:_LONGEST_NAME].rstrip(".-"), **_namespace(matchers)}
    return ScaledObject(
        metadata={**metadata, "annotations": {"kubernetes.io/description": explanation}},
        spec=ScaledObjectSpec(
            scale_target_ref=ScaleTarget(name=cluster.target),
            min_replica_count=fewest,
            max_replica_count=min(most, _MOST_REPLICAS),
            advanced={"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": _scale_down(cluster)}}},
            triggers=(ScaleTrigger(metadata=trigger),),
        ),
    )


def _query(fleet: RunningFleet, names: MetricNames | None, matchers: Sequence[str]) -> str:
    """A profile that names no engine is taken to be vLLM's, as it is for the command that starts it."""
    engine = ENGINES.get(names.engine if names else fleet.stated_profile.engine_family or "vllm")
    if engine is None or engine.METRICS is None:
        detail = (
            "names an engine whose metrics are not known: an autoscaler needs those of vLLM, SGLang or "
            "TensorRT-LLM, which `breakeven observe` finds under any prefix"
        )
        raise InvalidError(detail, field="profile.engine")
    return engine.METRICS.in_flight_query(names.prefix if names else engine.METRICS.prefix, matchers)


def _rates_by_hour(fleet: RunningFleet) -> dict[int, float]:
    """The mean rate in each hour of the week that was seen, or else the expected one in every hour."""
    if not fleet.history.sums.requests:
        return dict(enumerate(fleet.workload.hourly_rates))
    return {hour: requests / seconds for hour, (seconds, requests) in fleet.history.hours_of_week.items()}


def _fewest_replicas(safe_rates: SafeRates, quietest: float, peak: float) -> int:
    """Enough for the quietest hour. Under bursts a very small fleet takes far less on each replica, and would
    drag down the threshold of every larger one, so the fleet does not shrink that far."""
    least, at_peak = (max(1, int(each)) for each in safe_rates.replicas_for([quietest, peak]))
    sizes = sorted({least, at_peak, *(size for size in safe_rates.fleet_sizes if least < size < at_peak)})
    each = safe_rates.served_by(sizes) / sizes
    return min(sizes[int(np.argmax(each >= _SMALL_FLEETS_SHARE * each[-1]))], _MOST_REPLICAS)


def _growth(rates: Mapping[int, float], least_served: float, minutes: float) -> float:
    """The most that the load is multiplied by in these minutes, as it rises evenly from one hour to the next.

    Growth within what the smallest fleet serves waits for no replica, and so does not count.
    """
    steepest = max(
        (rates.get((hour + 1) % HOURS_PER_WEEK, rate) - rate) / max(rate, least_served)
        for hour, rate in rates.items()
    )
    return min(max(1 + steepest * minutes / 60, _LEAST_GROWTH), _MOST_GROWTH)


def _scale_down(cluster: Cluster) -> dict[str, Any]:
    """A replica is kept for as long as it would take to get back. Then the fleet shrinks slowly, so that
    replicas whose metrics go missing for a while do not take the others with them."""
    return {
        "stabilizationWindowSeconds": min(3600, max(300, round(60 * cluster.scale_up_minutes))),
        "policies": [
            {"type": "Pods", "value": 1, "periodSeconds": _SCALE_DOWN_PERIOD_S},
            {"type": "Percent", "value": 5, "periodSeconds": _SCALE_DOWN_PERIOD_S},
        ],
    }


def _namespace(matchers: Sequence[str]) -> dict[str, str]:
    """The object must be in its target's namespace, which the selector may name."""
    found = (re.fullmatch(r"namespace=.([a-z0-9-]{1,63}).", matcher) for matcher in matchers)
    return next(({"namespace": match[1]} for match in found if match), {})
