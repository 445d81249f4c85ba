"""How a profile's replicas fit on some hardware, and what the hardware's price leaves out."""

from dataclasses import dataclass
from datetime import date
from typing import TypeVar

from breakeven.arrays import Floats
from breakeven.capacity.profile import Accelerator, Profile
from breakeven.codes import Code
from breakeven.cost.billing.money import staleness_warnings
from breakeven.cost.billing.prices import Hardware, OwnedHardware, SpotHardware
from breakeven.errors import InvalidError
from breakeven.values import HOURS_PER_MONTH, Notice, split_reference

_Count = TypeVar("_Count", float, Floats)

_SAME_FIGURE_WITHIN = 0.1
"""Sellers round differently: an 80 GB card is listed at anything from 74.5 to 80 GiB."""
_GPUS_IN_FULL_SERVER = 8
"""An HGX board has this many. A replica with more GPUs was measured across servers already."""


@dataclass(frozen=True)
class ServerGroup:
    """A fleet grows by the fewest whole servers that hold a replica. They may hold several."""

    servers: int
    replicas: int

    @classmethod
    def of(cls, profile: Profile, hardware: Hardware) -> "ServerGroup":
        return cls(servers=-(-profile.gpus // hardware.gpus), replicas=max(hardware.gpus // profile.gpus, 1))

    def servers_for(self, replicas: int) -> int:
        return -(-replicas // self.replicas) * self.servers

    def replicas_on(self, servers: int) -> int:
        """The replicas of the fewest whole groups that have this many servers."""
        return -(-servers // self.servers) * self.replicas

    def server_hours(self, replicas: _Count) -> _Count:
        """The server-hours that this many replicas fill in a month, with no rounding to whole servers."""
        return replicas * (HOURS_PER_MONTH * self.servers / self.replicas)


def holds_a_replica(server: Hardware, replica_gpus: int) -> bool:
    """Whether the replica's GPUs are linked as they need to be. Only full servers can be joined."""
    return server.gpus >= min(replica_gpus, _GPUS_IN_FULL_SERVER)


def check_hardware(profile: Profile, hardware: Hardware, field: str = "hardware") -> None:
    """Refuse a server that is known to have another accelerator than the profile's."""
    measured, priced = profile.accelerator, hardware.accelerator
    if measured and priced and _same_accelerator(measured, priced) is False:
        raise InvalidError(
            f"is {_describe(priced)}, but the profile is for {_describe(measured)}; "
            "choose hardware with the profile's accelerator",
            field=f"{field}.accelerator",
        )


def hardware_warnings(profile: Profile, hardware: Hardware, as_of: date) -> tuple[Notice, ...]:
    """Say what is unsure about running the profile on this hardware, and what the price leaves out."""
    return (
        *_accelerator_warnings(profile.accelerator, hardware.accelerator),
        *_span_warnings(profile, hardware),
        *staleness_warnings(hardware, as_of),
        *_omissions(hardware),
    )


def _accelerator_warnings(measured: Accelerator | None, priced: Accelerator | str | None) -> list[Notice]:
    if measured and priced and _same_accelerator(measured, priced):
        return []
    detail = (
        "Nothing shows that the hardware has the accelerator that the profile is for. Give both the same "
        "accelerator."
    )
    return [Notice(code=Code.ACCELERATOR_UNKNOWN, detail=detail, field="hardware.accelerator")]


def _span_warnings(profile: Profile, hardware: Hardware) -> list[Notice]:
    if holds_a_replica(hardware, profile.gpus):
        return []
    detail = (
        f"A replica takes {profile.gpus} GPUs, and this price is for {hardware.gpus}. The profile holds only "
        "if they come linked as they were when it was measured, so check that the seller offers that."
    )
    return [Notice(code=Code.REPLICA_SPANS_SERVERS, detail=detail)]


def _same_accelerator(measured: Accelerator, priced: Accelerator | str) -> bool | None:
    """None when what is known neither shows it nor rules it out."""
    if isinstance(priced, str):
        return measured.id == split_reference(priced)[0] if measured.id else None
    if measured.id and priced.id:
        return measured.id == priced.id
    figures = [
        (measured.memory_gib, priced.memory_gib),
        (measured.bandwidth_gb_per_s, priced.bandwidth_gb_per_s),
        (measured.bf16_tflops, priced.bf16_tflops),
    ]
    if any(a and b and abs(a - b) > _SAME_FIGURE_WITHIN * max(a, b) for a, b in figures):
        return False
    same_name = measured.name and priced.name and measured.name.casefold() == priced.name.casefold()
    return True if same_name or measured == priced else None


def _describe(accelerator: Accelerator | str) -> str:
    if isinstance(accelerator, str):
        return accelerator
    return accelerator.id or accelerator.name or f"one with {accelerator.memory_gib:g} GiB"


def _omissions(hardware: Hardware) -> list[Notice]:
    if isinstance(hardware, SpotHardware) and not hardware.interruption_allowance:
        detail = "Spot servers can be taken back at any time. Give the share that is lost to interruptions."
        return [
            Notice(code=Code.INTERRUPTIONS_LEFT_OUT, detail=detail, field="hardware.interruption_allowance")
        ]
    if not isinstance(hardware, OwnedHardware):
        return []
    notices = []
    power = _left_at_zero(hardware, power_kw="the power", energy_price_per_kwh="the price of a kWh")
    if power:
        detail = f"Energy is not billed. Give {' and '.join(power.values())}, unless running costs cover it."
        notices.append(Notice(code=Code.POWER_LEFT_OUT, detail=detail, field=next(iter(power))))
    others = _left_at_zero(
        hardware,
        resale_value="resale value",
        cost_of_capital_per_year="cost of capital",
        support_per_month="support",
        rack_space_per_month="rack space",
    )
    if not power:
        others |= _left_at_zero(hardware, idle_power_share="power when idle")
    if others:
        detail = f"These count as 0 for the owned server: {', '.join(others.values())}."
        notices.append(Notice(code=Code.OWNERSHIP_COSTS_LEFT_OUT, detail=detail, field=next(iter(others))))
    return notices


def _left_at_zero(hardware: Hardware, **words: str) -> dict[str, str]:
    """The words for those of these fields that are 0, by the field's path."""
    return {f"hardware.{field}": each for field, each in words.items() if not getattr(hardware, field)}
