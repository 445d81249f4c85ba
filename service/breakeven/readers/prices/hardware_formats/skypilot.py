"""The vms.csv of SkyPilot's catalog: an hour of a whole instance, with a row for each zone.

The file states no currency. The published catalog is in USD.
"""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from breakeven.catalog.names import accelerator_id
from breakeven.cost.billing.prices import OnDemandHardware, SpotHardware
from breakeven.errors import InvalidError
from breakeven.readers.files.header import Header
from breakeven.readers.files.table import Row
from breakeven.readers.files.titles import TableColumn
from breakeven.readers.formats import Format
from breakeven.readers.options import HardwarePriceOptions
from breakeven.readers.prices.gpu_counts import require_whole
from breakeven.readers.prices.price_list import PriceList, money
from breakeven.readers.prices.units import unit_of
from breakeven.readers.reading import Skips
from breakeven.readers.upload import Upload

_PRICES = {"Price": OnDemandHardware, "SpotPrice": SpotHardware}
_REQUIRED = ("InstanceType", "AcceleratorName", "AcceleratorCount", "Price")
_OPTIONAL = ("SpotPrice", "Region", "AvailabilityZone")


# GCP prices a machine and its GPUs in separate rows. These machines come with fixed GPUs, by SkyPilot's
# gcp_catalog.py. The count ends the name, or for G2 follows from the number of CPUs that does.
_GCP_FAMILIES = {
    "a2-highgpu": "A100",
    "a2-megagpu": "A100",
    "a2-ultragpu": "A100-80GB",
    "a3-highgpu": "H100",
    "a3-megagpu": "H100-MEGA",
    "a3-ultragpu": "H200",
    "a4-highgpu": "B200",
}
_GCP_MACHINES = {
    **{f"{family}-{n}g": (gpu, n) for family, gpu in _GCP_FAMILIES.items() for n in (1, 2, 4, 8, 16)},
    **{f"g2-standard-{cpus}": ("L4", 1) for cpus in (4, 8, 12, 16, 32)},
    **{f"g2-standard-{12 * n}": ("L4", n) for n in (2, 4, 8)},
}


class _Instance(NamedTuple):
    sku: str | None
    region: str | None
    gpu_name: str
    gpus: int
    price_column: str


class _ZonePrice(NamedTuple):
    where: str
    zone: str | None
    instance: _Instance
    price: Decimal
    is_part: bool
    """The price is of a GCP machine without its GPUs, or, with no SKU, of the GPUs alone."""


def read(upload: Upload[HardwarePriceOptions]) -> PriceList | None:
    prices = PriceList(upload.options, upload.allowances)
    tables = upload.tables(_is_catalog)
    offers: list[_ZonePrice] = []
    for table in tables:
        columns = {name: table.header.find(name) for name in (*_REQUIRED, *_OPTIONAL)}
        for row in table:
            with prices.at(row.where):
                offers += _offers(row, columns, upload.options.currency or "USD")
    by_zone: dict[_Instance, list[_ZonePrice]] = defaultdict(list)
    for offer in _whole_servers(offers, prices.skips):
        if offer.zone:
            by_zone[offer.instance].append(offer)
        else:
            _add(prices, [offer], upload.options)
    for zones in by_zone.values():
        _add(prices, zones, upload.options)
    return prices if tables else None


def _is_catalog(header: Header) -> bool:
    return all(map(header.has, _REQUIRED)) and (header.has("GpuInfo") or header.has("SpotPrice"))


def _offers(row: Row, columns: dict[str, TableColumn | None], currency: str) -> list[_ZonePrice]:
    sku, gpu_name = row.text(columns["InstanceType"]), row.text(columns["AcceleratorName"])
    is_part = not (sku and gpu_name)
    gpus = row.number(columns["AcceleratorCount"]) if gpu_name else None
    if not gpu_name and sku in _GCP_MACHINES:
        gpu_name, gpus = _GCP_MACHINES[sku]
    if not gpu_name or not gpus:
        raise InvalidError("has no GPU")
    if gpus % 1 or gpus < 0:
        raise InvalidError("is a fraction of a GPU")
    require_whole(gpu_name, sku)
    region, zone = row.text(columns["Region"]), row.text(columns["AvailabilityZone"])
    listed = {name: _price(row, columns[name], name, currency) for name in _PRICES}
    # GCP charges nothing for some machines apart from their GPUs. Any other 0 stands for unknown.
    is_free_host = is_part and sku is not None and listed["Price"] == 0
    offers = []
    for name, price in listed.items():
        if price is not None and (price or is_free_host):
            instance = _Instance(sku, region, gpu_name, int(gpus), name)
            offers.append(_ZonePrice(row.where, zone, instance, price, is_part))
    if not offers:
        raise InvalidError("has no price, and unknown is not free")
    return offers


def _price(row: Row, column: TableColumn | None, name: str, currency: str) -> Decimal | None:
    if (quantity := row.quantity(column)) is None:
        return None
    unit = unit_of(quantity.unit)
    stated = unit.currency or {"$": "USD", None: currency}.get(unit.sign)
    if stated != currency or unit.rest or unit.period not in (None, "hour") or unit.basis or unit.tokens:
        raise InvalidError(f"{name} is not in {currency} an hour: give the currency if it is another")
    return money(quantity.value, name)


def _whole_servers(offers: list[_ZonePrice], skips: Skips) -> Iterator[_ZonePrice]:
    """The offers of whole servers, with each GCP machine joined to its GPUs in the same zone."""
    gpus_alone = {(offer.zone, offer.instance): offer for offer in offers if not offer.instance.sku}
    used = set()
    for offer in offers:
        if not offer.is_part:
            yield offer
        elif offer.instance.sku and (gpus := gpus_alone.get((offer.zone, offer.instance._replace(sku=None)))):
            used |= {offer.where, gpus.where}
            yield offer._replace(price=money(offer.price + gpus.price, offer.instance.price_column))
    for where, sku in {offer.where: offer.instance.sku for offer in offers if offer.is_part}.items():
        if where not in used:
            part = "a machine without its GPUs" if sku else "an accelerator without the machine that it needs"
            skips.add(where, f"prices {part}: add the two up in a plain table")


def _add(prices: PriceList, zones: list[_ZonePrice], options: HardwarePriceOptions) -> None:
    """A region's price is that of its dearest zone."""
    where, _, instance, price, _ = max(zones, key=lambda offer: offer.price)
    factor = instance.gpus if options.price_per == "gpu" else 1
    price, cheapest = price * factor, min(offer.price for offer in zones) * factor
    linked = accelerator_id(f"{instance.gpu_name} {instance.sku}")
    server = _PRICES[instance.price_column](
        sku=instance.sku,
        region=instance.region,
        gpu_name=instance.gpu_name,
        gpus=prices.stated_or_option(where, "gpus", instance.gpus),
        accelerator=linked,
        price_per_hour=price,
        currency=options.currency or "USD",
        source="SkyPilot's catalog",
        notes=f"The dearest zone of the region. The cheapest is {cheapest}." if cheapest < price else None,
    )
    prices.add(where, server)


FORMAT = Format("skypilot", "SkyPilot's vms.csv", read)
