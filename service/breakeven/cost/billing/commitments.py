"""What signing for a server, or for a unit of hosted throughput, binds the buyer to."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True, kw_only=True)
class CommitmentTerms:
    """The terms for one unit: a reserved or owned server, or a unit of provisioned throughput."""

    months: int | None
    """None for no set term. Such a unit is kept, and nothing is owed on it."""
    rent: Decimal
    """Cash for each month of the term."""
    write_offs: tuple[Decimal, ...] = ()
    """The lines of each month's bill that are not cash, such as depreciation."""
    prepaid: Decimal = Decimal(0)
    """Due at the start of the term."""
    resale: Decimal = Decimal(0)
    """Returned at its end."""
    is_purchase: bool = False
