"""Short ways to read a file that a test has just written."""

import json
from datetime import date

from breakeven.readers.dispatch import read
from breakeven.readers.options import HardwarePriceOptions, HostedPriceOptions

DAY = date(2026, 6, 1)


def hosted(content, **options):
    text = content if isinstance(content, str) else json.dumps(content)
    return read("hosted-prices", [text.encode()], HostedPriceOptions(**options))


def hardware(text, **options):
    return read("hardware-prices", [text.encode()], HardwarePriceOptions(**options))


def only(reading):
    assert reading.skipped == ()
    [item] = reading.items
    return item


def figures(price, *fields):
    """The fields, with Decimals as text, so that a test also pins their digits."""
    return tuple(None if (value := getattr(price, field)) is None else str(value) for field in fields)


def token_rates(price):
    return figures(price, "input_per_million", "output_per_million")


def codes(reading):
    return {warning.code for warning in reading.warnings}
