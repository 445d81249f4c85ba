"""What a workload's conversations ask of the balancer. A conversation's cached tokens are on one replica."""

from collections.abc import Iterator, Sequence

from breakeven.capacity.mix import parts_of
from breakeven.capacity.profile import Profile
from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.values import Notice, Routing

USUAL_THINK_TIME_S = 30
"""The time between a conversation's calls, if a workload gives none. It is a judgement."""


def has_conversations(workloads: Sequence[Workload]) -> bool:
    return any(part.conversation_tokens for workload in workloads for part in parts_of(workload))


def routing_for(asked: Routing | None, workloads: Sequence[Workload]) -> Routing:
    """The routing that was asked for, or else the default."""
    return asked or ("sticky" if has_conversations(workloads) else "random")


def counts_on_conversations(profile: Profile, workloads: Sequence[Workload]) -> bool:
    """Whether a fleet's speed depends on where its conversations go, and on how long they stay cached."""
    return profile.prefix_caching and has_conversations(workloads)


def about_routing(
    profile: Profile, workloads: Sequence[Workload], asked: Routing | None, replicas: int
) -> Iterator[Notice]:
    if replicas > 1 and counts_on_conversations(profile, workloads) and asked in (None, "sticky"):
        detail = (
            "Set the load balancer to keep each conversation on one replica, by a session header or by its "
            "prefix. The cache hits, and so this fleet, depend on it. If it cannot, choose another routing."
        )
        yield Notice(code=Code.STICKY_ROUTING_NEEDED, detail=detail, field="routing")
