"""`breakeven import`."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import click
import httpx
import msgspec

from breakeven.cli.client import Service, service_options
from breakeven.cli.contract import contract_part
from breakeven.cli.flags import flag_of
from breakeven.cli.invoices import import_invoices
from breakeven.cli.printing import MOST_ROWS, notices, say, section, table
from breakeven.cli.records import JsonRecord, holds
from breakeven.cli.replies import convert
from breakeven.values import Notice
from breakeven.wording import count

_COLLECTIONS = ["profiles", "hardware-prices", "hosted-prices", "workloads", "models"]
_KINDS = [*_COLLECTIONS, "invoices"]


@cache
def _query_options() -> list[click.Option]:
    """A flag for each query parameter of any import."""
    parameters, takers = {}, defaultdict(list)
    for collection in _KINDS:
        for parameter in contract_part("paths", f"/v1/imports/{collection}", "post", "parameters"):
            parameters[parameter["name"]] = parameter
            takers[parameter["name"]].append(collection)
    return [_option_for(parameter, takers[name]) for name, parameter in parameters.items()]


def _option_for(parameter: dict[str, Any], collections: list[str]) -> click.Option:
    """Values go to the service as text, for it to check."""
    flag, schema = flag_of(parameter["name"]), parameter["schema"]
    description = parameter.get("description", "")
    if collections == _COLLECTIONS:
        description = f"{description} Not for invoices.".strip()
    elif collections != _KINDS:
        description = f"{description} For {', '.join(collections)}.".strip()
    if schema["type"] == "boolean":
        return click.Option([flag], flag_value="true", type=str, help=description)
    if "enum" in schema:
        return click.Option([flag], metavar=f"[{'|'.join(schema['enum'])}]", help=description)
    metavar = schema.get("format", schema["type"]).replace("string", "text").upper()
    return click.Option([flag], metavar=metavar, help=description)


class _ImportCommand(click.Command):
    """Makes its flags only when it runs, so that the other commands start sooner."""

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        return [*_query_options(), *super().get_params(context)]


@click.command("import", cls=_ImportCommand)
@click.argument("collection", type=click.Choice(_KINDS))
@click.argument(
    "files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@service_options
def import_files(
    collection: str, files: tuple[Path, ...], url: str, key: str | None, as_json: bool, **query: str | None
) -> None:
    """Import benchmarks, prices, traffic logs, model configs or a cloud's invoices.

    The options give what the files do not say.
    """
    service = Service(url, key, as_json)
    parameters = {name: value for name, value in query.items() if value is not None}
    if collection == "invoices":
        import_invoices(service, files, parameters)
    else:
        show_import(service, service.upload(f"/v1/imports/{collection}", parameters, files), collection)


class _ImportReply(msgspec.Struct):
    """The part of an import's reply that is printed."""

    format: str
    items: list[JsonRecord]
    skipped: list[dict[str, str]]
    warnings: list[Notice]
    changes: dict[str, list[str]] | None = None


def show_import(service: Service, reply: httpx.Response, collection: str) -> None:
    service.show(reply, _ImportReply, lambda outcome: _print(outcome, collection))


def _print(outcome: _ImportReply, collection: str) -> None:
    items, changes = outcome.items, outcome.changes or {}
    done = "Read" if items and items[0]["version"] is None else "Imported"
    counts = ", ".join(f"{len(ids):,} {change}" for change, ids in changes.items() if ids)
    say(f"{done} {count(len(items), 'record')} for {collection} ({outcome.format}).")
    if counts:
        say(f"{'Changes if imported:' if done == 'Read' else 'Changes:'} {counts}.")
    change_of = {record_id: change for change, ids in changes.items() for record_id in ids}
    shown = sorted(items, key=lambda item: change_of.get(item["id"]) == "unchanged")[:MOST_ROWS]
    rows = [
        (item["id"], _with_assumptions(item), item["version"], change_of.get(item["id"])) for item in shown
    ]
    table(["Id", "Holds", "Version", "Change"], rows, text_columns=2)
    if len(items) > MOST_ROWS:
        say(f"and {len(items) - MOST_ROWS:,} more: see --json")
    section("Withdrawn", changes.get("withdrawn", ()))
    section("Skipped", [f"{row['where']}: {row['reason']}" for row in outcome.skipped])
    fits = [convert(item["fit"]["warnings"], list[Notice]) for item in items if item.get("fit")]
    # The reply repeats the gravest warnings of a fit, behind the profile's id.
    repeated = " ".join(warning.detail for warning in outcome.warnings)
    of_fits = [warning for fit in fits for warning in fit if warning.detail not in repeated]
    notices("Warnings", [*outcome.warnings, *of_fits])


def _with_assumptions(item: JsonRecord) -> str | None:
    return f"{holds(item)}; assumed: {', '.join(item['assumed'])}" if item.get("assumed") else holds(item)
