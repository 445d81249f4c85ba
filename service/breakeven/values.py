"""The bounded scalars and base shapes that every layer shares.

Bounds hold at the edges, where the contract or `schemas.check` enforces them.
"""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import force_setattr

from breakeven.codes import Severity, severity_of

HOURS_PER_WEEK = 168
HOURS_PER_MONTH = 730
SECONDS_PER_MONTH = HOURS_PER_MONTH * 3600

MAX_BATCH_SIZE = 4096
MAX_INPUT_TOKENS = 10_000_000
MAX_OUTPUT_TOKENS = 1_000_000
MAX_CV = 20
MAX_POINTS = 2000
MAX_REQUESTS = 2_000_000
MAX_REPLICAS = 1_000_000
MAX_JSON_BYTES = 2 * 2**20
MAX_UPLOAD_BYTES = 128 * 2**20


def number(**bounds: float) -> Meta:
    """Describe a Decimal as a JSON number, with JSON Schema bounds; msgspec would say "string"."""
    return Meta(extra_json_schema={"type": "number", **bounds})


_ID = "[a-z0-9][a-z0-9._-]{0,127}"
NO_NUL_PATTERN = r"^[^\u0000]*$"
YEAR_PATTERN = "^[12]"

Id = Annotated[str, Meta(pattern=f"^{_ID}$", max_length=128)]
Version = Annotated[int, Meta(ge=1, le=999_999_999)]
Reference = Annotated[
    str, Meta(pattern=f"^{_ID}(@[1-9][0-9]{{0,8}})?$", max_length=138, description="`id` or `id@version`.")
]
Name = Annotated[str, Meta(min_length=1, max_length=300, pattern=NO_NUL_PATTERN)]
Text = Annotated[str, Meta(max_length=2000, pattern=NO_NUL_PATTERN)]
Day = Annotated[date, Meta(extra_json_schema={"pattern": YEAR_PATTERN})]
Moment = Annotated[datetime, Meta(tz=True, extra_json_schema={"maxLength": 40})]
Currency = Annotated[str, Meta(pattern="^[A-Z]{3}$", max_length=3, description="An ISO 4217 code.")]

Money = Annotated[Decimal, number(minimum=0, maximum=1e12)]
Share = Annotated[Decimal, number(minimum=0, maximum=1)]
Amount = Annotated[Decimal, number()]
"""A computed Decimal, found only in answers."""

BatchSize = Annotated[int, Meta(ge=1, le=MAX_BATCH_SIZE)]
Replicas = Annotated[int, Meta(ge=1, le=MAX_REPLICAS)]
Gpus = Annotated[int, Meta(ge=1, le=1024)]
InputTokens = Annotated[float, Meta(ge=1, le=MAX_INPUT_TOKENS)]
OutputTokens = Annotated[
    float, Meta(ge=0, le=MAX_OUTPUT_TOKENS, description="0 for embeddings and the like.")
]
PartTokens = Annotated[float, Meta(ge=0, le=MAX_INPUT_TOKENS)]
RequestRate = Annotated[float, Meta(ge=1e-7, le=1e6)]
TokenRate = Annotated[float, Meta(ge=1e-3, le=1e8)]
Milliseconds = Annotated[float, Meta(ge=0, le=1e9)]
PositiveMilliseconds = Annotated[float, Meta(ge=1e-3, le=1e9)]
Cv = Annotated[float, Meta(ge=0, le=MAX_CV, description="Standard deviation over mean.")]
Utilization = Annotated[float, Meta(ge=0.01, le=1)]


Routing = Annotated[
    Literal["random", "sticky", "round_robin", "least_loaded"],
    Meta(description="How the balancer picks a replica: sticky if conversations are cached, else random."),
]


def split_reference(reference: str) -> tuple[str, int | None]:
    """`h100@2` gives ("h100", 2), and `h100` gives ("h100", None)."""
    record_id, _, version = reference.partition("@")
    return record_id, int(version) if version else None


class Value(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Subclasses repeat `frozen=True, kw_only=True`, which neither msgspec nor mypy fully inherits."""


class Versioned(Value, frozen=True, kw_only=True):
    """What the catalog stamps on a stored value. A request may echo these fields, to no effect."""

    id: Id | None = None
    version: Version | None = None
    written_at: Moment | None = None
    written_by: Annotated[Name, Meta(description="The name of the key that wrote this version.")] | None = (
        None
    )


class Record(Versioned, frozen=True, kw_only=True):
    """A value that may be stored in a catalog, with where its figures came from."""

    name: Name | None = None
    source: Text | None = None
    source_date: Day | None = None
    notes: Text | None = None


class Notice(Value, frozen=True, kw_only=True):
    """A warning or a reason."""

    code: Annotated[str, Meta(description="Stable, from an open set: expect new ones.")]
    severity: (
        Annotated[
            Severity,
            Meta(description="`decisive` if it could change the verdict, or move a bill by a tenth."),
        ]
        | UnsetType
    ) = UNSET
    detail: str
    field: Annotated[str, Meta(description="The request's field that it is about.")] | None = None
    minimum: (
        Annotated[float, Meta(description="The least that the field may be, in its own unit.")] | None
    ) = None
    maximum: Annotated[float, Meta(description="The most that the field may be, in its own unit.")] | None = (
        None
    )

    def __post_init__(self) -> None:
        if self.severity is UNSET:
            force_setattr(self, "severity", severity_of(self.code))


def some_of(names: Sequence[str], most: int = 5, separator: str = "; ") -> str:
    """The first few names, and a count of the rest, for a message."""
    return separator.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Assumption(Value, frozen=True, kw_only=True):
    """An optimistic default that the answer rests on."""

    field: str
    value: float | str | bool | None


class RecordVersion(Value, frozen=True, kw_only=True):
    collection: Name
    id: Id
    version: Version


class Answer(Value, frozen=True, kw_only=True):
    """A computed result. The models fill in `warnings`, and the use case the rest."""

    warnings: tuple[Notice, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    records: tuple[RecordVersion, ...] = ()
    service_version: str = ""
