"""The API's contract, from which flags are made. It loads far more quickly than the service's classes."""

from functools import cache
from typing import Any

import msgspec

from breakeven import shipped


def contract_part(*keys: str) -> Any:
    """The value that these keys lead to. The rest of the contract is left as text."""
    return msgspec.json.decode(_members(keys[:-1])[keys[-1]])


@cache
def _members(keys: tuple[str, ...]) -> dict[str, msgspec.Raw]:
    text = _members(keys[:-1])[keys[-1]] if keys else shipped.CONTRACT.read_bytes()
    return msgspec.json.decode(text, type=dict[str, msgspec.Raw])
