"""A deployment's status in plain sentences."""

from collections.abc import Iterator

from breakeven.codes import Code
from breakeven.deployments.answers import DeploymentStatus
from breakeven.wording import count, figure

_DRIFT = 0.15
"""Two engines on the same hardware differ by this much, so a smaller drift is not worth a sentence."""


def summary_of(status: DeploymentStatus) -> str:
    return " ".join([*_about_cost(status), *_about_headroom(status)])


def _at_least(status: DeploymentStatus) -> str:
    """A load that hardly varied shows only a lower bound of the headroom, and so of the idle cost."""
    return "at least " if any(each.code == Code.LOAD_HARDLY_VARIED for each in status.warnings) else ""


def _about_cost(status: DeploymentStatus) -> Iterator[str]:
    if not status.observed_hours:
        yield "Nothing was observed in this period: run `breakeven observe`, or ask for other days."
        return
    currency, hours = status.currency, f"{status.observed_hours:,.2f}".rstrip("0").rstrip(".")
    spent = f"In {hours} observed {'hour' if hours == '1' else 'hours'}"
    spent += f" the fleet served {status.requests:,.0f} requests"
    spent += f" for {currency} {status.cost:,.2f}"
    if status.cost_per_million_tokens is not None:
        spent += f", or {currency} {figure(status.cost_per_million_tokens)} a million tokens"
    yield f"{spent}."
    if status.idle_cost and status.cost:
        yield f"Idle servers took {_at_least(status)}{status.idle_cost / status.cost:.0%} of that."
    if status.saving is not None:
        difference = f"{currency} {abs(status.saving):,.2f} {'less' if status.saving < 0 else 'more'}"
        yield f"The API would have cost {difference if status.saving else 'the same'}."


def _about_headroom(status: DeploymentStatus) -> Iterator[str]:
    needed, peak, most = status.replicas_needed, status.peak_requests_per_s, status.max_requests_per_s
    if needed is None:
        yield "No number of replicas is safe."
        yield from (reason.detail for reason in status.reasons[:1])
        return
    source = "its own latencies" if status.is_fitted else "the stated profile"
    if status.replicas is None or peak is None or most is None:
        yield f"By {source}, the expected traffic needs {count(needed, 'replica')}."
        return
    fleet, one_lost = count(status.replicas, "replica"), figure(status.max_requests_per_s_one_lost)
    yield f"By {source}, it safely serves {_at_least(status)}{figure(most)} requests a second"
    yield f"on {fleet} ({one_lost} with one lost)."
    if peak:
        room = "is over that" if peak > most else f"can grow by {most / peak - 1:.0%}"
        yield f"The peak of {figure(peak)} {room}, and needs {count(needed, 'replica')}."
    if status.runs_out_on and peak <= most:
        yield f"At its trend, it reaches the headroom on {status.runs_out_on}."
    if status.latency_ratio and abs(status.latency_ratio - 1) > _DRIFT:
        yield f"Requests take {status.latency_ratio:.2f} times as long as the stated profile predicts."
