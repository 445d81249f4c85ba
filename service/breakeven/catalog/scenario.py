"""A comparison, saved with everything that it rested on."""

from typing import Annotated

from msgspec import Meta

from breakeven.catalog.causes import Cause
from breakeven.catalog.changes import Change
from breakeven.catalog.requests import ComparisonRequest
from breakeven.cost.comparison import Comparison
from breakeven.values import RecordVersion, Versioned


class Scenario(Versioned, frozen=True, kw_only=True):
    """A saved comparison. Later changes to the catalog never alter it."""

    request: ComparisonRequest
    result: Comparison
    pins: Annotated[
        tuple[RecordVersion, ...],
        Meta(description="What each bare id stood for: for a price, every entry that the horizon used."),
    ]
    changes: Annotated[tuple[Change, ...], Meta(description="What moved since the version before.")] = ()
    causes: Annotated[
        tuple[Cause, ...], Meta(description="Why it moved: each cause once, largest first.")
    ] = ()
