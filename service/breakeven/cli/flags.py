"""The flags that spell out a request, which several commands share. Each is named after its field."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any, TypeVar

import click
import msgspec

from breakeven.cli.contract import contract_part

_F = TypeVar("_F", bound=Callable[..., Any])


class _FiniteNumber(click.ParamType[float]):
    """JSON would send an infinity or a NaN as null, and so drop it."""

    name = "number"

    def convert(self, value: Any, parameter: click.Parameter | None, context: click.Context | None) -> float:
        number: float = click.FLOAT.convert(value, parameter, context)
        if not math.isfinite(number):
            self.fail("must be a finite number", parameter, context)
        return number


NUMBER = _FiniteNumber()
_FLAG_TYPES = {"number": NUMBER, "integer": int, "boolean": bool}


def flag_of(field: str) -> str:
    return "--" + field.replace("_", "-")


class Flags:
    """Flags that fill the fields of one object in a request. Use it to decorate a command."""

    def __init__(self, **fields: tuple[Any, str]) -> None:
        """Each field has its type, or a tuple of its choices, and its help."""
        self.fields = fields

    def __call__(self, command: _F) -> _F:
        for field, (kind, text) in reversed(self.fields.items()):
            kind = click.Choice(kind) if isinstance(kind, tuple) else kind
            settings = {"is_flag": True, "default": None} if kind is bool else {"type": kind}
            command = click.option(flag_of(field), help=text, **settings)(command)
        return command

    def __or__(self, other: "Flags") -> "Flags":
        return Flags(**self.fields | other.fields)

    def only(self, *names: str) -> "Flags":
        return Flags(**{name: self.fields[name] for name in names})

    def given(self, flags: Mapping[str, Any]) -> dict[str, Any]:
        return given(**{field: flags.get(field) for field in self.fields})


def _flags_of(*shapes: str) -> Iterator[Flags]:
    """For each of these shapes in the contract, a flag for every field that holds a single value."""
    for shape in shapes:
        fields = {}
        for name, optional in contract_part("components", "schemas", shape, "properties").items():
            field = next(each for each in optional["anyOf"] if each.get("type") != "null")
            if kind := tuple(field.get("enum", ())) or _FLAG_TYPES.get(field.get("type")):
                fields[name] = kind, field.get("description", "")
        yield Flags(**fields)


WORKLOAD, SLO = _flags_of("WorkloadOverrides", "SloOverrides")
VOLUME = WORKLOAD.only("requests_per_s", "requests_per_month", "total_requests")
LENGTHS = WORKLOAD.only(
    *("input_tokens", "input_tokens_cv", "max_input_tokens", "cache_read_tokens"),
    *("output_tokens", "output_tokens_cv", "max_output_tokens"),
)
ROUTING = Flags(
    routing=(("random", "sticky", "round_robin", "least_loaded"), "How the balancer picks a replica.")
)
LOADING = ROUTING | Flags(
    max_utilization=(NUMBER, "The most of its capacity that a replica may use: 0.9 by default."),
)
BATCHING = Flags(
    max_wait_ms=(NUMBER, "How long a static batch waits to fill."),
    extrapolate=(bool, "Allow batch sizes past the measured range."),
)


def request_options(command: _F) -> _F:
    """The flags that spell out a workload, and --request for all that flags do not cover."""
    for option in (
        click.option("--details", is_flag=True, help="Print every warning and assumption, and the sums."),
        click.option("--request", type=click.File("rb"), help="A JSON request to start from; - reads stdin."),
        click.option("--as-of", metavar="YYYY-MM-DD", help="The day whose prices apply."),
        WORKLOAD | SLO,
    ):
        command = option(command)
    return command


def given(**fields: Any) -> dict[str, Any]:
    """The fields that hold something."""
    return {name: value for name, value in fields.items() if value not in (None, (), [], {})}


def workload_from(flags: Mapping[str, Any]) -> dict[str, Any]:
    return WORKLOAD.given(flags) | given(slo=SLO.given(flags))


def is_whole(workload: Mapping[str, Any]) -> bool:
    """Whether these fields make a workload by themselves, and are not only changes to another."""
    return bool(VOLUME.given(workload)) and {"input_tokens", "output_tokens"} <= workload.keys()


def with_overrides(request: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The request with these changes to its workloads, on top of any that it already has."""
    if not changes:
        return request
    return request | {"workload_overrides": _merged(request.get("workload_overrides"), changes)}


def _merged(base: Any, changes: Mapping[str, Any]) -> dict[str, Any]:
    """An object from a request file, with the fields that flags give replaced at any depth."""
    fields = dict(base) if isinstance(base, dict) else {}
    for name, value in changes.items():
        fields[name] = _merged(fields.get(name), value) if isinstance(value, dict) else value
    return fields


def request_from(file: IO[bytes] | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        raw = file.read()
        return msgspec.json.decode(raw.decode(json.detect_encoding(raw)), type=dict[str, Any])
    except ValueError as error:
        raise click.BadParameter(f"must hold a JSON object: {error}", param_hint="--request") from error
