"""The records that a new database starts with, read from the TOML files beside this module.

A collection is in `COLLECTION.toml`, and in any `COLLECTION.SOURCE.toml` that a script writes.
A file is a list of groups. A group's `records` maps ids to fields, and its other keys are fields
that all those records share. One id in two groups is two entries of a price's timeline.
A file may end with `aliases`, which tell imports the names of its records and are never stored.

Two keys are shorthand: a profile's `sweeps` for its measured points, and a server's `sold_with_gpus`
for one price of each size.

`tests/support/starter_profiles.py` and `starter_hosted_prices.py` write the profiles and the hosted prices.
After any change to a record, raise `STARTER_EDITION` and add the new digest to
`tests/catalog/test_starter.py`, which fails until you do. A database takes a newer edition at start-up,
except for the ids that a user has written. A new accelerator needs an entry in `aliases`, and a model needs
one only for names other than its id.

For NVIDIA GPUs, `memory_gib` is the total that `nvidia-smi` reports with ECC on, which is what an engine
takes its share of: 79.65 for an "80 GB" H100, and 44.99 for a "48 GB" L40S. For AMD GPUs it is the nominal
size. Bandwidth, dense FLOPS and power are the makers' figures, taken from public repositories that quote
their product pages and datasheets. The B200's bandwidth is its datasheet's 7,700 GB/s, which NVIDIA's DGX
page gives as 8,000. `link_gb_per_s` is for one direction. Cards have their PCIe link, since NVLink bridges
are optional and join only pairs.

A price that is quoted per GPU is stored for each size of server that is sold. Withdrawn offers stay, so
that old usage exports still have a price.
"""

import tomllib
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from breakeven.catalog.collections import COLLECTIONS
from breakeven.values import Record

STARTER_EDITION = 3
"""It rises whenever a record changes, so that a database can tell that it holds an older set."""

FOLDER = Path(__file__).parent

_T = TypeVar("_T")
_Fields = dict[str, Any]


def starter_records() -> dict[str, tuple[Record, ...]]:
    """Each collection's records. A collection comes after those that it refers to."""
    return {name: records_of(name) for name in COLLECTIONS if (FOLDER / f"{name}.toml").exists()}


@cache
def records_of(collection: str) -> tuple[Record, ...]:
    groups = (group for path in sorted(FOLDER.glob(f"{collection}.*toml")) for group in _read(path)["group"])
    return tuple(
        msgspec.convert(fields, COLLECTIONS[collection].shape) for group in groups for fields in expand(group)
    )


def starter_ids(collection: str) -> list[str]:
    groups = _read(FOLDER / f"{collection}.toml")["group"]
    return [record_id for group in groups for record_id in group["records"]]


def starter_aliases(collection: str, shape: type[_T]) -> dict[str, _T]:
    """The file's `aliases`, by the id that each stands for."""
    aliases = _read(FOLDER / f"{collection}.toml")["aliases"]
    return {record_id: msgspec.convert(alias, shape) for record_id, alias in aliases.items()}


def _read(path: Path) -> _Fields:
    return tomllib.loads(path.read_text(encoding="utf-8"), parse_float=Decimal)


def expand(group: _Fields) -> Iterator[_Fields]:
    """The fields of each of a group's records, with the shorthand written out."""
    shared = {key: value for key, value in group.items() if key != "records"}
    for record_id, own in group["records"].items():
        fields = shared | own | {"id": record_id}
        if "notes" in shared and "notes" in own:
            fields["notes"] = f"{shared['notes']} {own['notes']}"
        if sweeps := fields.pop("sweeps", None):
            fields["curve"] = {"type": "measured", "points": list(_points(sweeps))}
        sizes = fields.pop("sold_with_gpus", [1])
        yield from (fields if gpus == 1 else _server_of(gpus, fields) for gpus in sizes)


def _points(sweeps: list[Any]) -> Iterator[_Fields]:
    for input_tokens, output_tokens, runs in sweeps:
        lengths = {"input_tokens": input_tokens, "output_tokens": output_tokens}
        for concurrency, ttft_ms, tpot_ms in runs:
            yield lengths | {"concurrency": concurrency, "ttft_ms": ttft_ms, "tpot_ms": tpot_ms}


def _server_of(gpus: int, one_gpu: _Fields) -> _Fields:
    """The count goes in front of the SKU, and so after the provider in the id."""
    return one_gpu | {
        "id": one_gpu["id"].replace("_", f"_{gpus}x-", 1),
        "sku": f"{gpus}x {one_gpu['sku']}",
        "gpus": gpus,
        "price_per_hour": gpus * one_gpu["price_per_hour"],
    }
