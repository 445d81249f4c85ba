"""What a server costs: its charges, and what is paid ahead for it."""

from dataclasses import dataclass
from decimal import Decimal

from breakeven.cost.billing.commitments import CommitmentTerms
from breakeven.cost.billing.money import ONE, Charge, to_decimal
from breakeven.cost.billing.prices import (
    Hardware,
    OnDemandHardware,
    OwnedHardware,
    ReservedHardware,
    SpotHardware,
)
from breakeven.values import HOURS_PER_MONTH

_PER_MONTH = 1 / HOURS_PER_MONTH


@dataclass(frozen=True, kw_only=True)
class HardwareCharge(Charge):
    """Its quantity is linear in the server-hours paid for, the servers started and the busy server-hours."""

    per_server_hour: float = 0
    per_start: float = 0
    per_busy_hour: float = 0
    follows_hardware_prices: bool = True
    """It moves with hardware prices, as rent and depreciation do and energy does not."""
    is_cash: bool = True
    """It is paid in the month that it is billed for."""

    def quantity(self, server_hours: float, starts: float, busy_hours: float) -> float:
        return self.per_server_hour * server_hours + self.per_start * starts + self.per_busy_hour * busy_hours


def is_paid_by_the_hour(hardware: Hardware) -> bool:
    """Whether a server costs nothing while it is off."""
    return isinstance(hardware, OnDemandHardware | SpotHardware)


def commitment_terms(hardware: Hardware, exchange_rate: Decimal) -> CommitmentTerms | None:
    """None for a server that is paid by the hour."""
    if isinstance(hardware, OwnedHardware):
        months, prepaid, resale = hardware.life_months, hardware.purchase_price, hardware.resale_value
    elif isinstance(hardware, ReservedHardware):
        months, prepaid, resale = hardware.term_months or 1, hardware.upfront_price, Decimal(0)
    else:
        return None
    monthly = [
        (charge.is_cash, charge.unit_price * to_decimal(charge.quantity(HOURS_PER_MONTH, 0, 0)))
        for charge in hardware_charges(hardware, exchange_rate)
        if charge.follows_hardware_prices
    ]
    return CommitmentTerms(
        months=months,
        rent=sum((amount for is_cash, amount in monthly if is_cash), Decimal(0)),
        write_offs=tuple(amount for is_cash, amount in monthly if not is_cash),
        prepaid=prepaid * exchange_rate,
        resale=resale * exchange_rate,
        is_purchase=isinstance(hardware, OwnedHardware),
    )


def hardware_charges(
    hardware: Hardware, exchange_rate: Decimal = ONE, scale_up_minutes: Decimal = Decimal(0)
) -> list[HardwareCharge]:
    if isinstance(hardware, OwnedHardware):
        return _ownership_charges(hardware, exchange_rate)

    def rent(code: str, name: str, per_server_hour: float, per_start: float) -> HardwareCharge:
        return HardwareCharge(
            code=code,
            name=name,
            unit="server-hour",
            unit_price=hardware.price_per_hour * exchange_rate,
            quote=hardware,
            per_server_hour=per_server_hour,
            per_start=per_start,
        )

    start_hours = float(scale_up_minutes) / 60
    charges = [rent("server_hours", "Servers", 1, 0), rent("scale_up", "Servers starting up", 0, start_hours)]
    if isinstance(hardware, SpotHardware):
        lost = float(hardware.interruption_allowance)
        charges.append(rent("interruptions", "Spot interruptions", lost, lost * start_hours))
    if isinstance(hardware, ReservedHardware) and hardware.upfront_price and hardware.term_months:
        charges.append(
            HardwareCharge(
                code="upfront",
                name="Upfront price, over the term",
                unit="server-month",
                unit_price=hardware.upfront_price * exchange_rate / hardware.term_months,
                quote=hardware,
                per_server_hour=_PER_MONTH,
                is_cash=False,
            )
        )
    return charges


def _ownership_charges(server: OwnedHardware, exchange_rate: Decimal) -> list[HardwareCharge]:
    """Depreciation is a straight line, so the capital tied up averages (purchase + resale) / 2.

    kWh = power_kw × pue × (idle share × server-hours + (1 − idle share) × busy server-hours), which
    assumes that power rises in a straight line from idle to the safe load.
    """

    def monthly(code: str, name: str, price: Decimal, *, capital: bool = False) -> HardwareCharge:
        return HardwareCharge(
            code=code,
            name=name,
            unit="server-month",
            unit_price=price * exchange_rate,
            quote=server,
            per_server_hour=_PER_MONTH,
            follows_hardware_prices=capital,
            is_cash=not capital,
        )

    depreciation = (server.purchase_price - server.resale_value) / server.life_months
    interest = (server.purchase_price + server.resale_value) / 2 * server.cost_of_capital_per_year / 12
    kw, idle = float(server.power_kw * server.pue), float(server.idle_power_share)
    optional = [
        monthly("cost_of_capital", "Cost of capital", interest, capital=True),
        monthly("running_cost", "Running cost", server.running_cost_per_month),
        monthly("support", "Support", server.support_per_month),
        monthly("rack_space", "Rack space", server.rack_space_per_month),
        HardwareCharge(
            code="energy",
            name="Energy",
            unit="kWh",
            unit_price=server.energy_price_per_kwh * exchange_rate,
            quote=server,
            per_server_hour=kw * idle,
            per_busy_hour=kw * (1 - idle),
            follows_hardware_prices=False,
        ),
    ]
    given = [charge for charge in optional if charge.unit_price]
    return [monthly("depreciation", "Depreciation", depreciation, capital=True), *given]
