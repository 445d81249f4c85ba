"""The numbers in a config that could change a model's size, and that sizing it never read.

For a known family these are known not to matter. For any other, a size that ignores one may be several times
too large or too small.
"""

import re
from typing import Any

from breakeven.readers.files.fields import Fields
from breakeven.readers.models.feed_forward import EXPERT_WIDTH
from breakeven.readers.models.shape import Shape

_ABOUT_SIZE = re.compile(
    "expert|moe|routed|dense|ffn|mlp|intermediate|inner|hidden|width|^d_|_dim|embed|layer|block"
    "|attention|attn|head|query|kv_|_kv|_rank|window|compress|cla_share"
    "|mamba|ssm_|state_size|conv_|lru_|linear_|hybrid"
)
# Settings of training or of arithmetic, routing among the same experts, and layers that only draft tokens.
_HARMLESS = re.compile(
    "(?:^|_)(?:dropout|pdrop|eps|epsilon|bias|scale|scaling|scalar|multiplier|norm|layernorm|std|range|alpha"
    "|rope|rotary|theta|position|softcapping|clip|temperature|limits?|loss|coef|jitter|noise|capacity"
    "|expert_groups?|nextn|mtp|max_window|ids?)(?:_|$)"
)
# Configs with latent attention still state these, which it has no use for.
_BESIDE_LATENT = ("head_dim", "qk_head_dim", "num_key_value_heads")


class NotedFields(Fields):
    """Notes which of its keys gave a value that was asked for."""

    def __init__(self, value: object) -> None:
        super().__init__(value)
        self.keys_read: set[str] = set()

    def _find(self, paths: tuple[str, ...]) -> tuple[str, Any]:
        name, value = super()._find(paths)
        self.keys_read.update(path for path in paths if self.values.get(path) == value)
        return name, value


def unread_keys(shape: Shape, config: NotedFields) -> list[str]:
    """Call this after the model has been sized from `config`."""
    settled = set(config.keys_read)
    if "kv_lora_rank" in settled and shape.count("kv_lora_rank"):
        settled.update(_BESIDE_LATENT)
    if any(name in settled and shape.count(name) for name in EXPERT_WIDTH):
        settled.add("intermediate_size")  # Every layer may have experts, and then none has this width.
    if shape.window is None:
        settled.add("sliding_window")
    return [
        key
        for key, value in config.values.items()
        if _ABOUT_SIZE.search(key) and not _HARMLESS.search(key) and _holds_a_number(value)
        # Only a known family's own keys are read from an object, and it may hold others.
        if key not in settled or isinstance(value, dict)
    ]


def _holds_a_number(value: object) -> bool:
    """A list of layers may be written as text, and a list or an object may hold any number."""
    if isinstance(value, str):
        return re.fullmatch("[0-9, ]*[1-9][0-9, ]*", value) is not None
    return bool(value) and not isinstance(value, bool)
