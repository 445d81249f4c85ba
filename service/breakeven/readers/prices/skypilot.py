"""The vms.csv of SkyPilot's catalog: USD an hour for a whole instance, with a row for each zone."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

from breakeven.catalog.names import accelerator_id
from breakeven.cost.prices import OnDemandHardware, SpotHardware
from breakeven.errors import InvalidError
from breakeven.readers.header import Column, Header
from breakeven.readers.prices.price_list import PriceList, money
from breakeven.readers.table import Row
from breakeven.readers.upload import Upload

_PRICES = {"Price": OnDemandHardware, "SpotPrice": SpotHardware}
_REQUIRED = ("InstanceType", "AcceleratorName", "AcceleratorCount", "Price")
_OPTIONAL = ("SpotPrice", "Region", "AvailabilityZone")


class _Instance(NamedTuple):
    sku: str
    region: str | None
    gpu_name: str
    gpus: int
    price_column: str


def read(upload: Upload, prices: PriceList) -> bool:
    tables = upload.tables(_is_catalog)
    by_zone: dict[_Instance, list[tuple[str, Decimal]]] = defaultdict(list)
    for table in tables:
        columns = {name: table.header.find(name) for name in (*_REQUIRED, *_OPTIONAL)}
        for row in table:
            with prices.at(row.where):
                for instance, price in _offers(row, columns):
                    if row.text(columns["AvailabilityZone"]):
                        by_zone[instance].append((row.where, price))
                    else:
                        _add(prices, instance, [(row.where, price)])
    for instance, quotes in by_zone.items():
        _add(prices, instance, quotes)
    return bool(tables)


def _is_catalog(header: Header) -> bool:
    return all(map(header.has, _REQUIRED)) and (header.has("GpuInfo") or header.has("SpotPrice"))


def _offers(row: Row, columns: dict[str, Column | None]) -> list[tuple[_Instance, Decimal]]:
    sku, gpu_name = row.text(columns["InstanceType"]), row.text(columns["AcceleratorName"])
    if not gpu_name or not (gpus := row.number(columns["AcceleratorCount"])):
        raise InvalidError("has no GPU")
    if not sku:
        raise InvalidError(
            "prices an accelerator without the machine that it needs, as GCP's list does: "
            "add the two up in a plain table"
        )
    if not gpus.is_integer() or gpus < 0:
        raise InvalidError("is a fraction of a GPU")
    offers = []
    for name in _PRICES:
        quantity = row.quantity(columns[name])
        if quantity and quantity.unit not in ("", "$", "USD", "US$"):
            raise InvalidError(f"{name} is not in USD an hour")
        if quantity and (price := money(quantity.value, name)):
            offers.append((_Instance(sku, row.text(columns["Region"]), gpu_name, int(gpus), name), price))
    if not offers:
        raise InvalidError("has no price, and unknown is not free")
    return offers


def _add(prices: PriceList, instance: _Instance, quotes: list[tuple[str, Decimal]]) -> None:
    """A region's price is that of its dearest zone."""
    where, price = max(quotes, key=lambda quote: quote[1])
    cheapest = min(price for _, price in quotes)
    linked = accelerator_id(f"{instance.gpu_name} {instance.sku}")
    server = _PRICES[instance.price_column](
        sku=instance.sku,
        region=instance.region,
        gpu_name=instance.gpu_name,
        gpus=prices.stated(where, "gpus", instance.gpus),
        accelerator=linked,
        price_per_hour=price,
        source="SkyPilot's catalog",
        notes=f"The dearest zone of the region. The cheapest is {cheapest}." if cheapest < price else None,
    )
    prices.add(where, server)
