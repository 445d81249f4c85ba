"""One kind of server in a fleet: the replicas that it holds, and what its use costs."""

from decimal import Decimal

import numpy as np
from propcache.api import cached_property

from breakeven.arrays import Floats
from breakeven.capacity.profile import Profile
from breakeven.cost.billing.commitments import CommitmentTerms
from breakeven.cost.billing.hardware import commitment_terms, hardware_charges, is_paid_by_the_hour
from breakeven.cost.billing.money import ONE
from breakeven.cost.billing.prices import Hardware
from breakeven.cost.comparison import Line
from breakeven.cost.fleets.hardware import ServerGroup
from breakeven.cost.option import Factor
from breakeven.values import HOURS_PER_MONTH


class Servers:
    def __init__(
        self, profile: Profile, hardware: Hardware, exchange_rate: Decimal, scale_up_minutes: Decimal
    ) -> None:
        self._hardware, self._exchange_rate = hardware, exchange_rate
        self.group = ServerGroup.of(profile, hardware)
        self.charges = hardware_charges(hardware, exchange_rate, scale_up_minutes)
        self.are_paid_by_the_hour = is_paid_by_the_hour(hardware)
        # For a server-hour, a start and a busy hour: what moves with hardware prices, and what does not.
        self._unit_prices = np.zeros((2, 3))
        for charge in self.charges:
            per_unit = np.array([charge.per_server_hour, charge.per_start, charge.per_busy_hour])
            row = 0 if charge.follows_hardware_prices else 1
            self._unit_prices[row] += float(charge.unit_price) * per_unit

    @cached_property
    def commitment_terms(self) -> CommitmentTerms | None:
        return commitment_terms(self._hardware, self._exchange_rate)

    def lines(
        self, server_hours: float, starts: float, busy_hours: float, price_factor: Decimal = ONE
    ) -> list[Line]:
        """Bill a month of these servers. Every route prices hardware through this method."""
        return [
            charge.line(quantity, price_factor if charge.follows_hardware_prices else ONE)
            for charge in self.charges
            if (quantity := charge.quantity(server_hours, starts, busy_hours)) > 0
        ]

    def cost(self, server_hours: Floats, starts: Floats, busy_hours: Floats, price_factor: Factor) -> Floats:
        moving, steady = self._unit_prices @ np.array([server_hours, starts, busy_hours])
        cost: Floats = moving * price_factor + steady
        return cost

    @property
    def monthly_prices(self) -> tuple[float, float, float]:
        """What one group costs in a month: to run, to start in every hour, and on top when fully busy."""
        running, starting, busy = self._unit_prices.sum(axis=0) * HOURS_PER_MONTH * self.group.servers
        return running, starting, busy
