"""What a model's name or path says, and the part of it that is safe to keep."""

import re

from breakeven.capacity.profile import Precision

_MAX_NAME = 120
_HUB_CACHE = re.compile(r"models--[^/]*?--([^/]+)")
_OF_THE_CACHE = re.compile(r"kv(cache)?[-_.]?(fp|int)\d+")
# Formats that fix the width of the weights, most specific first: W4AFP8 has 4-bit weights.
_PRECISIONS: dict[str, Precision] = {
    "mxfp4": "mxfp4",
    "nvfp4": "nvfp4",
    "fp4": "fp4",
    "int4|w4a16|w4a8|w4afp8|awq": "int4",
    "fp8|mxfp8|float8|e4m3": "fp8",
    "fp6": "fp6",
    "int8": "int8",
    "bf16|bfloat16": "bf16",
    "fp16|float16|half": "fp16",
    "fp32|float32": "fp32",
}


def last_part(name: str | None) -> str | None:
    """A model's name without its owner, folders, host or query."""
    path = re.sub(r"^\w+://[^/]*|[?#].*", "", (name or "")[-1000:].replace("\\", "/"))
    cached = _HUB_CACHE.search(path)
    part = cached[1] if cached else path.rstrip("/").rpartition("/")[2]
    return "".join(filter(str.isprintable, part)).strip()[:_MAX_NAME] or None


def precision_in(name: str | None) -> Precision | None:
    """The precision that a checkpoint's name, a data type or a quantisation method spells out."""
    words = set(re.findall("[a-z0-9]+", _OF_THE_CACHE.sub("", (name or "")[:1000].lower())))
    if words & {"8bit", "int8"} and "awq" in words:
        return "int8"
    return next((each for names, each in _PRECISIONS.items() if words & set(names.split("|"))), None)
