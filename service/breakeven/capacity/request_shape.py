"""What an engine does for a request of given lengths."""

from typing import NamedTuple


class RequestShape(NamedTuple):
    """A request's lengths, or the means of many. No other code tells an embedding by its lengths."""

    input_tokens: float
    output_tokens: float

    @property
    def is_embedding(self) -> bool:
        """It has no output, and ends with its prompt. Reranking and classifying count too."""
        return self.output_tokens == 0

    @property
    def timed_output_tokens(self) -> float:
        """An embedding takes as long as an answer of one token, which also comes straight from prefill."""
        return max(1, self.output_tokens)

    @property
    def decode_steps(self) -> float:
        """The steps after the first token. A request that has none has no TPOT and no stalls."""
        return self.timed_output_tokens - 1

    @property
    def kv_tokens(self) -> float:
        """The tokens that it holds in the KV cache when it ends."""
        return 0 if self.is_embedding else self.input_tokens + self.output_tokens
