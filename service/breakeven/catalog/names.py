"""Sellers' and tools' names for accelerators and open models, mapped to ids of the starter set.

A wrong link prices one product as another, so a name that leaves any doubt maps to None.
"""

import re

_LONGEST_NAME = 300

# The chips that come in one form, with the memory sizes in GB that sellers print beside them.
_ONE_FORM = {
    "l4": {24},
    "a30": {24},
    "l40s": {48},
    "b200": {180, 192},
    "b300": {262, 268, 270, 288},
    "mi300x": {192},
    "mi325x": {256},
    "mi355x": {288},
}
_CHIP = re.compile(r"(?<![a-z])(?:\d+x)?(g?[abh]\d{2,4}|l40?s?|t4|v100|mi\d{3}[ax]?)(?![a-z0-9])")
_GIGABYTES = re.compile(r"(?<![\d.])(\d{1,3}) ?gi?b?(?![a-z0-9])")
_PART_OF_A_GPU = re.compile(r"(?<![a-z])(mig|vgpu)(?![a-z])|\dg \d+gb")

# What a cloud's instance family says about its GPU, where the cloud's name for the GPU does not.
_FAMILIES = {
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
    words += "".join(f" {facts}" for family, facts in _FAMILIES.items() if re.search(family, words))
    # Sizes under 10 are counts (a3-highgpu-8g), and those over 300 are the host's memory.
    sizes = {size for size in map(int, _GIGABYTES.findall(words)) if 10 <= size <= 300}
    if re.search(r"\dvcpu \d+gb|a2 megagpu 16g", words):
        sizes = {40} if "megagpu" in words else set()
    if chip in _ONE_FORM:
        return chip if sizes <= _ONE_FORM[chip] else None
    return _form_of(chip, words, sizes)


def _form_of(chip: str, words: str, sizes: set[int]) -> str | None:
    sxm = bool(re.search(r"sxm|hgx|dgx|80gb hbm3\b", words))
    pcie, nvl = "pcie" in words, bool(re.search(r"\bnvl\b", words))
    if chip == "a100" and sizes == {40}:
        return "a100-40gb"
    if chip == "a100" and sizes == {80} and sxm != pcie:
        return "a100-80gb-sxm" if sxm else "a100-80gb-pcie"
    if chip == "h100" and nvl and not sxm and sizes <= {94}:
        return "h100-nvl"
    if chip == "h100" and sxm != pcie and not nvl and sizes <= {80}:
        return "h100-sxm" if sxm else "h100-pcie"
    # The driver and the sellers call the SXM part plain "H200", and always name the NVL card.
    if chip == "h200" and not (pcie or nvl) and sizes <= {141}:
        return "h200-sxm"
    return None


# Each model's name with everything but letters and digits taken out.
_MODELS = {
    "llama27b": "llama-2-7b",
    "llama318b": "llama-3.1-8b",
    "llama3170b": "llama-3.1-70b",
    "llama31405b": "llama-3.1-405b",
    "llama3370b": "llama-3.3-70b",
    "gptoss20b": "gpt-oss-20b",
    "gptoss120b": "gpt-oss-120b",
    "qwen257b": "qwen2.5-7b",
    "qwen306b": "qwen3-0.6b",
    "qwen332b": "qwen3-32b",
    "qwen330ba3b": "qwen3-30b-a3b",
    "qwen3235ba22b": "qwen3-235b-a22b",
    "qwen3next80ba3b": "qwen3-next-80b-a3b",
    "qwen3vl8b": "qwen3-vl-8b",
    "qwen3527b": "qwen3.5-27b",
    "mixtral8x7b": "mixtral-8x7b",
    "deepseekv3": "deepseek-v3",
    "gemma327b": "gemma-3-27b",
    "gemma426ba4b": "gemma-4-26b-a4b",
    "nemotron3nano30b": "nemotron-3-nano-30b-a3b",
    "nemotronnano330b": "nemotron-3-nano-30b-a3b",
    "nemotron3nano30ba3b": "nemotron-3-nano-30b-a3b",
}
# Words that name a maker, a host or a cloud's region in front of a model.
_BEFORE = re.compile(
    r"((us|eu|apac|global|meta|openai|google|nvidia|mistral|databricks|snowflake)[._-]|qwen\.)*"
)
# Words that name the maker's own chat tuning, a precision or a host's serving tier behind a model.
_AFTER = re.compile(
    r"([._-](instruct|it|chat|hf|turbo|fast|versatile|instant|maas|gguf|awq|gptq|dynamic|kv"
    r"|bf16|fp16|fp8|fp4|mxfp4|nvfp4|int8|int4|v0[.:]1|v?1:0))*$"
)


def model_id(text: str) -> str | None:
    """The starter model that a name certainly means, at any precision.

    Fine-tunes, distillations, later revisions, other sizes and variants such as `:free` give None.
    """
    if len(text) > _LONGEST_NAME:
        return None
    name = re.sub(r"\s+", "-", text.strip().lower().rstrip("/").rpartition("/")[2])
    name = _AFTER.sub("", _BEFORE.sub("", name, count=1), count=1)
    name = re.sub(r"(?<=\d)p(?=\d)|(?<=^llama)-v(?=\d)", "", name)  # Fireworks writes 3.3 as v3p3
    return _MODELS.get(re.sub(r"[._:-]", "", name))
