"""Where a replica computes its prompts: on the GPUs that decode, or on a pool of their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from msgspec.structs import replace

from breakeven.capacity.profile import Profile


class Topology(ABC):
    is_one_server: bool
    """If so, one command starts the replica, and its GPUs are divided evenly among its ranks."""
    has_known_pools = True
    """False when the profile does not say how many of its GPUs decode."""

    def __init__(self, profile: Profile) -> None:
        self.decode_pool = profile
        """The GPUs that decode, as a profile of their own."""
        self.prefill_pool: Profile | None = None
        """The GPUs that only compute prompts, if any are known to."""

    @abstractmethod
    def prefill_in_steps(self, prefill_ms: float) -> float:
        """The part of this prefill that lengthens the steps of the requests that are decoding."""

    @abstractmethod
    def prefill_in_pool(self, find_prefill_ms: Callable[[], float]) -> float:
        """The time for which a prompt holds the prefill pool. It is worked out only if there is one."""


class Colocated(Topology):
    is_one_server = True

    def prefill_in_steps(self, prefill_ms: float) -> float:
        return prefill_ms

    def prefill_in_pool(self, find_prefill_ms: Callable[[], float]) -> float:
        return 0


class Disaggregated(Topology):
    is_one_server = False

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.has_known_pools = profile.prefill_gpus is not None
        if profile.prefill_gpus:
            self.decode_pool, self.prefill_pool = (
                replace(profile, gpus=gpus, prefill_gpus=None, topology="colocated")
                for gpus in (profile.decode_gpus, profile.prefill_gpus)
            )

    def prefill_in_steps(self, prefill_ms: float) -> float:
        return 0

    def prefill_in_pool(self, find_prefill_ms: Callable[[], float]) -> float:
        return find_prefill_ms()


_TOPOLOGIES: dict[str, type[Colocated | Disaggregated]] = {
    "colocated": Colocated,
    "disaggregated": Disaggregated,
}


def topology_of(profile: Profile) -> Topology:
    return _TOPOLOGIES[profile.topology](profile)
