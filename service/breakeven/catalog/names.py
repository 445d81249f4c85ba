"""Sellers' and tools' names for accelerators and open models, mapped to ids of the starter set.

A wrong link prices one product as another, so a name that leaves any doubt maps to None.
"""

import re
from typing import Literal

from breakeven.catalog.starter import starter_aliases, starter_ids
from breakeven.values import Value

_LONGEST_NAME = 300

_Trait = Literal["sxm", "pcie", "nvl", "memory"]


class _AcceleratorAlias(Value, frozen=True, kw_only=True):
    """The names that mean one accelerator. starter/accelerators.toml explains the fields."""

    chip: str
    memory_gb: frozenset[int]
    requires: frozenset[_Trait] = frozenset()
    excludes: frozenset[_Trait] = frozenset()

    def matches(self, chip: str, sizes_gb: set[int], traits: set[str]) -> bool:
        has_traits = self.requires <= traits and self.excludes.isdisjoint(traits)
        return chip == self.chip and sizes_gb <= self.memory_gb and has_traits


_ACCELERATORS = starter_aliases("accelerators", _AcceleratorAlias)
_FORM_FACTORS = {"sxm": r"sxm|hgx|dgx|80gb hbm3\b", "pcie": "pcie", "nvl": r"\bnvl\b"}
_CHIP = re.compile(r"(?<![a-z])(?:\d+x)?(g?[abh]\d{2,4}|l40?s?|t4|v100|mi\d{3}[ax]?)(?![a-z0-9])")
_GIGABYTES = re.compile(r"(?<![\d.])(\d{1,3}) ?gi?b?(?![a-z0-9])")
_PART_OF_A_GPU = re.compile(r"(?<![a-z])(mig|vgpu)(?![a-z])|\dg \d+gb")

# What a cloud's instance family says about its GPU, where the cloud's name for the GPU does not.
_INSTANCE_FAMILIES = {
    r"p4d \d+xlarge|nd96asr( a100)? v4|a2 (high|mega)gpu": "40gb",
    r"p4de \d+xlarge|nd96ams?r? a100 v4|a2 ultragpu": "80gb sxm",
    r"nc\d+ads a100 v4": "80gb pcie",
    r"p5 \d+xlarge|nd96isr? h100 v5|a3 (high|mega|edge)gpu|bm gpu h100|h100 80s": "sxm",
    r"ncc?\d+adi?s h100 v5": "nvl",
}


def accelerator_id(text: str) -> str | None:
    """The starter accelerator that a GPU's name, a SKU, or both in one string, certainly mean.

    A bare "H100" or "A100" is sold in several forms, so it gives None.
    """
    words = " ".join(re.findall(r"[a-z0-9]+", text[: 2 * _LONGEST_NAME].lower()))
    words = re.sub(r"(?<=00)(?=sxm|pcie|nvl)|(?<=nvidia)|(?<=hgx)", " ", words)
    chips = set(_CHIP.findall(words))
    if len(chips) != 1 or _PART_OF_A_GPU.search(words):
        return None
    [chip] = chips
    words += "".join(f" {facts}" for family, facts in _INSTANCE_FAMILIES.items() if re.search(family, words))
    sizes_gb = _memory_sizes_gb(words)
    traits = {form for form, pattern in _FORM_FACTORS.items() if re.search(pattern, words)}
    if sizes_gb:
        traits.add("memory")
    found = [record_id for record_id, alias in _ACCELERATORS.items() if alias.matches(chip, sizes_gb, traits)]
    return found[0] if len(found) == 1 else None


def _memory_sizes_gb(words: str) -> set[int]:
    """The sizes in a name that could be the GPU's memory."""
    if re.search(r"\dvcpu \d+gb|a2 megagpu 16g", words):
        # These names give the host's memory, or a count of sixteen 40 GB GPUs.
        return {40} if "megagpu" in words else set()
    # Sizes under 10 are counts (a3-highgpu-8g), and those over 300 are the host's memory.
    return {size for size in map(int, _GIGABYTES.findall(words)) if 10 <= size <= 300}


def _without_punctuation(name: str) -> str:
    return re.sub(r"[._:-]", "", name)


_MODEL_ALIASES = starter_aliases("models", list[str])
_MODELS = {
    _without_punctuation(name): record_id
    for record_id in starter_ids("models")
    for name in (record_id, *_MODEL_ALIASES.get(record_id, ()))
}
# Words that name a maker, a host or a cloud's region in front of a model.
_MODEL_PREFIXES = re.compile(
    r"((us|eu|apac|global|meta|openai|google|nvidia|mistral|databricks|snowflake|zai)[._-]|qwen\.)*"
)
# Words that name the maker's own chat tuning, a precision or a host's serving tier behind a model.
_MODEL_SUFFIXES = re.compile(
    r"([._-](instruct|it|chat|hf|turbo|fast|versatile|instant|maas|gguf|awq|gptq|dynamic|kv"
    r"|bf16|fp16|fp8|fp4|mxfp4|nvfp4|int8|int4|v0[.:]1|v?1:0))*$"
)
# These look like a starter model and a suffix, but are Bedrock's DeepSeek-V3.1 and a closed model of Z.ai's.
_LOOKALIKES = ("deepseek.v3-v1:0", "glm-5-turbo")


def model_id(text: str) -> str | None:
    """The starter model that a name certainly means, at any precision.

    Fine-tunes, distillations, later revisions, other sizes and variants such as `:free` give None.
    """
    if len(text) > _LONGEST_NAME:
        return None
    name = re.sub(r"\s+", "-", text.strip().lower().rstrip("/").rpartition("/")[2])
    if name.endswith(_LOOKALIKES):
        return None
    name = _MODEL_SUFFIXES.sub("", _MODEL_PREFIXES.sub("", name, count=1), count=1)
    name = re.sub(r"(?<=\d)p(?=\d)|(?<=^llama)-v(?=\d)", "", name)  # Fireworks writes 3.3 as v3p3.
    return _MODELS.get(_without_punctuation(name))
