"""What every use case works with."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from breakeven.store.database import Database
from breakeven.usecases.pool import ComputePool


@dataclass(frozen=True)
class Context:
    database: Database
    pool: ComputePool
    today: date
    author: str | None = None
    """The name of the caller's key."""
    stated: Callable[[str], bool] = lambda _: False
    """Whether the caller gave a field, such as `workloads[0].slo`, or left it to its default."""
