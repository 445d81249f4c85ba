"""How many GPUs a seller's name for a server says that it has, and whether they are whole."""

import re

from breakeven.errors import InvalidError

_WORDS = {
    "one": 1,
    "single": 1,
    "two": 2,
    "dual": 2,
    "three": 3,
    "four": 4,
    "quad": 4,
    "five": 5,
    "six": 6,
    "seven": 7,
    "eight": 8,
    "octa": 8,
    "ten": 10,
    "sixteen": 16,
}
_NUMBER = rf"(?<![\w.])([0-9]{{1,3}}|{'|'.join(_WORDS)})"
_COUNTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NUMBER} ?[x×*] ?(?=[^\W0-9]|[0-9]{{4}})",  # 8x H100
        r"(?:(?<=[ 0-9])[x×*] ?|:)([0-9]{1,2})$",  # H100 x8 and H100:8
        r"\([x×] ?([0-9]{1,2})\)",  # H100 (x8)
        rf"\({_NUMBER} ?(?:[x×]|gpus?|cards?)\)",  # H100 (8 GPUs)
        # A bare "Gaudi 3 GPU" is a name, so the count needs a plural, a hyphen or the first place.
        rf"{_NUMBER}(?: ?(?:gpus|cards)|-?gpu|-way)\b",  # 8-GPU H100
        rf"^{_NUMBER}[ -](?!gi?b?\b|slot)",  # 8 H100s
    )
]
# The L40S and the V100S end in an S that is no plural.
_PLURAL = re.compile(r"(?<=[0-9])(?<!l40)(?<!v100)'?s\b|\b(?:gpus?|cards?)\b", re.IGNORECASE)
# Oracle's BM.GPU.H100.8, Google's a2-highgpu-8g, Lambda's gpu_8x_h100 and Nebius's 8gpu-128vcpu.
_COUNT_IN_SKU = re.compile(
    r"gpu\.\w+\.([1248])$|gpu-([1248]|16)g$|(?:^|[-_. ])([1248]|16)(?:x(?!large)|gpu)", re.IGNORECASE
)
_GPU_NAME = re.compile(
    r"\b(?:[0-9]{1,2} ?[x×] ?)?(?:G?[ABH][0-9]{2,4}G?|L40?S?|T4|V100|MI[0-9]{3}[AX]?"
    r"|RTX(?: PRO)? ?A?[0-9]{4})"
    r"(?:[ -]\(?(?:SXM[0-9]?|PCIe|NVL|Ada|[0-9]{2,3} ?GB)\b\)?)*(?!\w)",
    re.IGNORECASE,
)
_FRACTION = re.compile(
    r"(?<![\w./])(?:[1-7] ?[/⁄] ?(?:[2-9]|1[0-6])(?:th)?|0[.,][0-9]+|[0-9]{1,2} ?%)(?![0-9/]| ?gi?b)|[¼½¾⅓⅛]"
    r"|(?<![a-z])(?:half(?![ -](?:height|length))|quarter|fraction(?:al)?|slice)(?![a-z])"
    r"|(?<![a-z])(?<!no )mig(?![a-z]|[ -](?:capable|ready|support))|(?<![a-z0-9])[1-7]g[. ][0-9]+gb",
    re.IGNORECASE,
)


def gpu_named_in(heading: str) -> str | None:
    """`## 8x H100 SXM 80GB prices` gives `8x H100 SXM 80GB`. None unless the heading names just one GPU."""
    names = _GPU_NAME.findall(heading[:200])
    return names[0] if len(names) == 1 and not _FRACTION.search(heading[:200]) else None


def split_count(name: str) -> tuple[int | None, str]:
    """`8x H100`, `eight H100s` and `H100 (8 GPUs)` each give 8 and "H100"."""
    for index, pattern in enumerate(_COUNTS):
        if found := pattern.search(name):
            rest = name[: found.start()] + name[found.end() :]
            if index > 1 and (singular := " ".join(_PLURAL.sub("", rest).split()).strip(",- ")):
                rest = singular
            return _WORDS.get(found[1].lower()) or int(found[1]), rest.strip()
    return None, name


def count_in_sku(sku: str | None) -> int | None:
    found = _COUNT_IN_SKU.search(sku or "")
    return int("".join(found.groups(""))) if found else None


def require_whole(*names: str | None) -> None:
    """A share of a GPU, such as `1/2 L40S` or the MIG slice `3g.40gb`, would pass for a cheap whole one."""
    if any(_FRACTION.search(name) for name in names if name):
        raise InvalidError("is a fraction of a GPU")
