"""Changes to a workload that hold for one request, so that a stored workload can be asked about "what if"."""

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, defstruct
from msgspec.structs import asdict, fields, replace

from breakeven.capacity.workload import VOLUME_FIELDS, Slo, Workload
from breakeven.errors import InvalidError
from breakeven.values import Record, Value

_W = TypeVar("_W", bound=Workload)

_NEVER_OVERRIDDEN = {*Record.__struct_fields__, "hourly_shape", "assumed", "trace", "team"}
_SET_BY_A_TRACE = {
    *("input_tokens", "input_tokens_cv", "max_input_tokens", "arrival_cv"),
    *("output_tokens", "output_tokens_cv", "max_output_tokens", "peak_factor"),
}


def overrides_of(
    name: str, shapes: Iterable[type[Value]], description: str, left_out: Container[str], **other_types: Any
) -> type:
    """A shape with the fields, bounds and descriptions of these, in which every field is optional."""
    types = {field.name: field.type for shape in shapes for field in fields(shape)} | other_types
    optional: Any = [(key, kind | None, None) for key, kind in types.items() if key not in left_out]
    name, namespace = f"{name}Overrides", {"__doc__": description}
    return defstruct(name, optional, bases=(Value,), module=__name__, namespace=namespace, kw_only=True)


if TYPE_CHECKING:  # A type checker cannot follow a class that is made as the program runs.
    SloOverrides = Any
    WorkloadOverrides = Any
else:
    SloOverrides = overrides_of("Slo", [Slo], "Each field that is given replaces the SLO's own.", ())
    WorkloadOverrides = overrides_of(
        "Workload",
        [Workload],
        "Each field that is given replaces the workload's own. New lengths or bursts replace its trace.",
        _NEVER_OVERRIDDEN,
        slo=SloOverrides,
    )


def overridden(workload: _W, overrides: WorkloadOverrides | None) -> _W:
    """The workload with these changes. Apply it before the trace is loaded, since it may drop the trace."""
    if overrides is None:
        return workload
    changes = given_fields(overrides)
    if overrides.slo:
        changes["slo"] = replace(workload.slo or Slo(), **given_fields(overrides.slo))
    if _SET_BY_A_TRACE & changes.keys():
        changes["trace"] = None  # A replayed trace would ignore the change.
    if "peak_factor" in changes and "hourly_shape" in workload.assumptions:
        changes["hourly_shape"] = None  # A stated peak replaces the assumed one, and does not multiply it.
    if changes.keys() & VOLUME_FIELDS:
        changes = dict.fromkeys(VOLUME_FIELDS) | changes
    if overrides.total_requests:
        changes = {"trace": None, "hourly_shape": None, "peak_factor": 1} | changes
    try:
        return replace(workload, **changes)
    except InvalidError as error:
        field = ".".join(filter(None, ["workload_overrides", error.field]))
        raise InvalidError(error.detail, field=field) from error


def given_fields(overrides: Struct) -> dict[str, Any]:
    return {name: value for name, value in asdict(overrides).items() if value is not None}
