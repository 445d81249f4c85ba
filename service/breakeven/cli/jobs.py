"""`breakeven import`, `recommend` and `compare`, against a running service."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import quote

import click
import httpx
import msgspec

from breakeven.cli import printing
from breakeven.cli.client import Service, service_options

_F = TypeVar("_F", bound=Callable[..., Any])

_COLLECTIONS = ["profiles", "hardware-prices", "hosted-prices", "workloads", "models"]
_SLO_FIELDS = {
    "ttft_ms": "The SLO on time to first token.",
    "tpot_ms": "The SLO on time per output token.",
    "latency_ms": "The SLO on the whole request.",
    "percentile": "The percentile that the SLO holds at: 95 by default.",
}
_WORKLOAD_FIELDS = {
    "requests_per_s": "The mean rate.",
    "requests_per_month": "The volume, in place of a rate.",
    "input_tokens": "The mean prompt length.",
    "output_tokens": "The mean answer length.",
    "input_tokens_cv": "How prompt lengths vary: standard deviation over mean.",
    "output_tokens_cv": "How answer lengths vary.",
    "peak_factor": "The peak rate over the mean.",
}


def _request_options(command: _F) -> _F:
    """The flags that spell out a workload, and --request for all that flags do not cover."""
    options = [
        *(
            click.option("--" + field.replace("_", "-"), type=float, help=text)
            for field, text in (_WORKLOAD_FIELDS | _SLO_FIELDS).items()
        ),
        click.option("--kind", type=click.Choice(["interactive", "agent", "offline"])),
        click.option("--as-of", metavar="YYYY-MM-DD", help="The day whose prices apply."),
        click.option("--request", type=click.File("rb"), help="A JSON request to start from; - reads stdin."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _workload(flags: dict[str, Any]) -> dict[str, Any]:
    for field in *_WORKLOAD_FIELDS, *_SLO_FIELDS:
        if not math.isfinite(flags[field] or 0):  # JSON would send it as null, and so drop it
            raise click.BadParameter("must be a finite number", param_hint="--" + field.replace("_", "-"))
    slo = _given(**{field: flags[field] for field in _SLO_FIELDS})
    return _given(**{field: flags[field] for field in (*_WORKLOAD_FIELDS, "kind")}, slo=slo)


def _request(file: IO[bytes] | None) -> dict[str, Any]:
    if file is None:
        return {}
    try:
        raw = file.read()
        return msgspec.json.decode(raw.decode(json.detect_encoding(raw)), type=dict[str, Any])
    except ValueError as error:
        raise click.BadParameter(f"must hold a JSON object: {error}", param_hint="--request") from error


def _import_parameters(extra: Sequence[str]) -> tuple[list[tuple[str, str]], list[Path]]:
    """Split `--valid-from 2026-01-01 a.csv` into query parameters and files."""
    parameters, paths = [], []
    words = iter(extra)
    for word in words:
        if not word.startswith("--"):
            paths.append(Path(word))
            continue
        name, equals, value = word.removeprefix("--").partition("=")
        value = value if equals else next(words, "--")
        if value.startswith("--"):
            raise click.UsageError(f"--{name} needs a value")
        parameters.append((name.replace("-", "_"), value))
    if missing := [path for path in paths if not path.is_file()]:
        raise click.UsageError(f"{missing[0]} is not a file")
    if not paths:
        raise click.UsageError("name at least one file")
    return parameters, paths


@click.command("import", context_settings={"ignore_unknown_options": True})
@click.argument("collection", type=click.Choice(_COLLECTIONS))
@click.argument("files", nargs=-1, type=click.UNPROCESSED)
@click.option("--dry-run", is_flag=True, help="Show what the files hold, and store nothing.")
@service_options
def import_files(collection: str, files: tuple[str, ...], dry_run: bool, **connection: Any) -> None:
    """Import benchmarks, prices, traffic logs or model configs.

    Every query parameter of POST /v1/imports is a flag here too, for what the files do not say:
    --id, --gpus, --model, --accelerator, --provider, --valid-from and so on.
    """
    service = Service(**connection)
    parameters, paths = _import_parameters(files)
    parameters += [("dry_run", "true")] if dry_run else []
    reply = service.upload(f"/v1/imports/{collection}", parameters, paths)
    service.show(reply, lambda outcome: printing.imported(outcome, collection))


@click.command()
@click.option("--profile", metavar="ID")
@click.option("--hardware", metavar="ID", help="A hardware price, to show costs.")
@click.option("--replicas", type=int, help="Keep the fleet at this size.")
@click.option("--workload", metavar="ID", help="A stored workload, in place of the flags below.")
@_request_options
@service_options
def recommend(url: str, key: str | None, as_json: bool, **flags: Any) -> None:
    """Choose a batch size and a number of replicas."""
    if flags["workload"] and _workload(flags):
        raise click.UsageError("give --workload or spell one out, not both")
    request = _request(flags["request"]) | _given(
        workload=flags["workload"] or _workload(flags),
        **{field: flags[field] for field in ("profile", "hardware", "replicas", "as_of")},
    )
    service = Service(url, key, as_json)
    service.show(service.send("POST", "/v1/recommendations", request), printing.recommendation)


@click.command()
@click.option("--profile", metavar="ID", help="The profile to host.")
@click.option("--hardware", metavar="ID", multiple=True, help="A hardware price to host it on. Repeatable.")
@click.option("--spare-replicas", type=int, help="Spares for each --hardware.")
@click.option("--hosted", metavar="ID", multiple=True, help="A hosted price. Repeatable.")
@click.option("--search", metavar="MODEL", help="Add the catalog's best options for this model.")
@click.option("--months", type=int, help="Add cash flow and payback over this horizon.")
@click.option(
    "--save", metavar="ID", help="Save it as a scenario, with a sensitivity analysis and a report page."
)
@click.option("--workload", metavar="ID", multiple=True, help="A stored workload. Repeatable.")
@_request_options
@service_options
def compare(url: str, key: str | None, as_json: bool, save: str | None, **flags: Any) -> None:
    """Compare self-hosting with hosted APIs."""
    if bool(flags["profile"]) != bool(flags["hardware"]):
        raise click.UsageError("--profile and --hardware go together")
    fleet = _given(profile=flags["profile"], spare_replicas=flags["spare_replicas"])
    if fleet and not flags["hardware"]:
        raise click.UsageError("--spare-replicas goes with --profile and --hardware")
    request = _request(flags["request"]) | _given(
        workloads=[*flags["workload"], *filter(None, [_workload(flags)])],
        self_hosted=[fleet | {"hardware": hardware} for hardware in flags["hardware"]],
        hosted=[{"price": price} for price in flags["hosted"]],
        search=_given(model=flags["search"]),
        horizon=_given(months=flags["months"]),
        as_of=flags["as_of"],
    )
    service = Service(url, key, as_json)
    if save is None:
        service.show(service.send("POST", "/v1/comparisons", request), printing.comparison)
    else:
        reply = _save(service, save, {"sensitivity": {}} | request)
        service.show(reply, lambda scenario: printing.scenario(scenario, service.url))


def _save(service: Service, scenario_id: str, request: dict[str, Any]) -> httpx.Response:
    """Saving the same request again changes nothing, so reprice it if its answer has moved since."""
    path = f"/v1/scenarios/{quote(scenario_id, safe='')}"
    reply = service.send("PUT", path, request)
    if reply.status_code == httpx.codes.CREATED:
        return reply
    saved, fresh = reply.json()["result"], service.send("POST", "/v1/comparisons", request).json()
    if all(saved[field] == fresh[field] for field in ("records", "as_of", "service_version")):
        return reply
    return service.send("POST", f"{path}/reprice", {"as_of": request.get("as_of")})
