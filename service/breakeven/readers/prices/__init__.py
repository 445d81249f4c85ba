"""Price lists, for hosted models and for hardware."""

from collections.abc import Sequence
from typing import TypeVar

from breakeven.readers.formats import Formats
from breakeven.readers.options import HardwarePriceOptions, HostedPriceOptions, PriceOptions
from breakeven.readers.prices.price_list import PriceList
from breakeven.readers.reading import Reading, UnknownFormatError
from breakeven.readers.upload import Upload

_Options = TypeVar("_Options", bound=PriceOptions)

_HOSTED = Formats[Upload[HostedPriceOptions], PriceList](f"{__name__}.hosted_formats", "a price list")
_HARDWARE = Formats[Upload[HardwarePriceOptions], PriceList](f"{__name__}.hardware_formats", "a price list")


def read_hosted(uploads: Sequence[Upload[HostedPriceOptions]]) -> Reading:
    return _read(uploads, _HOSTED)


def read_hardware(uploads: Sequence[Upload[HardwarePriceOptions]]) -> Reading:
    return _read(uploads, _HARDWARE)


def _read(uploads: Sequence[Upload[_Options]], formats: Formats[Upload[_Options], PriceList]) -> Reading:
    all_prices, names = PriceList(uploads[0].options, uploads[0].allowances), set()
    for upload in uploads:
        if not (found := formats.read(upload)):
            raise UnknownFormatError(f"{upload.where} {formats.refusal(upload)}")
        name, prices = found
        names.add(name)
        all_prices.extend(prices)
    return all_prices.reading("+".join(sorted(names)))
