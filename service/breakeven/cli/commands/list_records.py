"""`breakeven list`."""

import textwrap
from typing import Any

import click
import msgspec

from breakeven.cli.client import Service, service_options
from breakeven.cli.flags import given
from breakeven.cli.printing import WIDTH, say
from breakeven.cli.records import JsonRecord, holds

_COLLECTIONS = [
    "accelerators",
    "models",
    "hardware-prices",
    "hosted-prices",
    "profiles",
    "workloads",
    "scenarios",
    "deployments",
]
_WIDEST_ID_COLUMN = 60
_NARROWEST_DESCRIPTION = 12


class _Listing(msgspec.Struct):
    items: list[JsonRecord]
    next_cursor: str | None


@click.command("list")
@click.argument("collection", type=click.Choice(_COLLECTIONS))
@click.argument("words", nargs=-1)
@click.option("--limit", type=int, default=100, show_default=True, help="The most records to list.")
@click.option("--cursor", metavar="ID", help="List those after this id.")
@click.option("--as-of", metavar="YYYY-MM-DD", help="The day whose prices apply.")
@service_options
def list_records(
    collection: str, words: tuple[str, ...], url: str, key: str | None, as_json: bool, **query: Any
) -> None:
    """List the ids in a collection. With WORDS, only the records whose id or names hold them all."""
    service = Service(url, key, as_json)
    reply = service.get(f"/v1/{collection}", **given(q=" ".join(words).strip() or None, **query))
    service.show(reply, _Listing, lambda page: _print(page, collection, words))


def _print(page: _Listing, collection: str, words: tuple[str, ...]) -> None:
    """One line for each record, for grep and cut. An id is never folded or cut short."""
    if not page.items:
        click.echo(
            f"No {collection} match: try fewer words." if words else f"There are no {collection}.", err=True
        )
        return
    id_width = min(_WIDEST_ID_COLUMN, max(len(item["id"]) for item in page.items))
    for item in page.items:
        start = f"{item['id']:<{id_width}}  "
        name = (item["request"] if collection == "scenarios" else item)["name"]
        description = "; ".join(filter(None, [holds(item), name]))
        room = max(_NARROWEST_DESCRIPTION, WIDTH - len(start))
        say(start + textwrap.shorten(description, room, placeholder=" ..."))
    if page.next_cursor:
        click.echo(f"There are more: add words, or pass --cursor {page.next_cursor}", err=True)
