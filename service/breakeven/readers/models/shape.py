"""A decoder's main dimensions, under the many names that configs give them."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from propcache.api import cached_property

from breakeven.errors import InvalidError
from breakeven.readers.files.fields import Fields

_HIDDEN = ("hidden_size", "n_embd", "n_embed", "d_model")
_MAX_LAYERS = 500


class Footprint(NamedTuple):
    """What one block adds to a model. Caches count 16-bit values a token; a state, values a sequence."""

    parameters: int = 0
    idle_parameters: int = 0
    """The parameters of the experts that a token is not routed to."""
    full_cache: int = 0
    sliding_cache: int = 0
    state: int = 0


BlockKind = Literal[
    "attention", "latent_attention", "recurrence", "dense", "experts", "experts_beside_dense", "shared_expert"
]


class Block(NamedTuple):
    kind: BlockKind | None
    """None for what quantizers leave alone: norms, routers and embeddings."""
    footprint: Footprint


class Matrix(NamedTuple):
    """Weights that a quantizer takes or leaves as one."""

    layer: int | None
    """None for the output layer."""
    names: tuple[str, ...]
    """Each spelling of its name within the layer."""
    parameters: int


@dataclass(frozen=True)
class Shape:
    """The language model's config, over its family's defaults."""

    config: Fields
    family: str

    def size(self, *keys: str) -> int:
        """A dimension that must be there."""
        if not (size := self.config.integer(*keys)):
            raise InvalidError(f"{keys[0]} is missing or 0: send the whole config.json")
        return size

    def count(self, *keys: str) -> int:
        """A dimension that is 0 when absent."""
        return self.config.integer(*keys) or 0

    def per_layer(self, *keys: str) -> list[object]:
        """A list with an entry for each layer, or an empty one."""
        entries = self.config.array(*keys)
        if 0 < len(entries) < self.layers:
            raise InvalidError(f"{keys[0]} has {len(entries)} entries for {self.layers} layers")
        return entries[: self.layers]

    @cached_property
    def hidden(self) -> int:
        return self.size(*_HIDDEN)

    @cached_property
    def vocabulary(self) -> int:
        return self.size("vocab_size", "padded_vocab_size")

    @cached_property
    def layers(self) -> int:
        listed = self.config.text("hybrid_override_pattern") or self.config.array("layers_block_type")
        count = len(listed) or self.count("num_hidden_layers", "n_layer", "n_layers", "num_layers")
        if self.family == "longcat_flash":  # Each of its layers is two of ours, with one set of experts.
            count = 2 * self.count("num_layers") or count
        count = count or len(self.config.array("layer_types")) or self.size("num_hidden_layers")
        if count > _MAX_LAYERS:
            raise InvalidError(f"num_hidden_layers is over {_MAX_LAYERS:,}")
        return count

    @cached_property
    def heads(self) -> int:
        return self.size("num_attention_heads", "n_head", "n_heads")

    @cached_property
    def head_dim(self) -> int:
        stated = self.count("head_dim", "kv_channels", "attention_head_dim")
        return stated or self.hidden // self.heads or self.size("head_dim")

    @cached_property
    def kv_heads(self) -> int:
        blocks = (Fields(block) for block in self.config.array("block_configs"))
        if group := max((block.integer("attention.n_heads_in_group") or 0 for block in blocks), default=0):
            return max(1, self.heads // group)
        if self.config.flag("multi_query_attention"):
            return self.size("multi_query_group_num")
        # Falcon's new layout ignores multi_query, and its old one ignores num_kv_heads.
        if self.config.flag("multi_query") and not self.config.flag("new_decoder_architecture"):
            return 1
        return (
            self.count(
                "num_key_value_heads",
                "num_kv_heads",
                "n_head_kv",
                "num_attention_groups",
                "attn_config.kv_n_heads",
            )
            or self.heads
        )

    @cached_property
    def context(self) -> int | None:
        """YaRN may stretch it past `max_position_embeddings`."""
        stated = self.count("max_position_embeddings", "n_positions", "max_seq_len", "seq_length")
        rope = self.config.object("rope_scaling", "rope_parameters")
        if rope.text("rope_type", "type") == "yarn":
            trained = rope.number("original_max_position_embeddings") or 0
            stated = max(stated, int(trained * (rope.number("factor") or 1)))
        return stated or None

    @cached_property
    def window(self) -> int | None:
        """Chunked attention bounds the cache as a window does. One as long as the context bounds nothing."""
        if self.config.flag("use_sliding_window") is False:
            return None
        window = self.count("attention_chunk_size" if self.family == "llama4_text" else "sliding_window")
        return window if 0 < window < (self.context or window + 1) else None
