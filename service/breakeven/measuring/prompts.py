"""Prompts of a wanted length in tokens, written without a tokenizer."""

import random
from dataclasses import dataclass, field

_WORDS = """
able area back ball bank base bear bird blue boat body book call card care case city club cold cook cost dark
deal deep door draw drop east easy edge face fact fall farm fast film find fire fish five food foot form four
free full game gift give gold good grow hair half hall hand hard head hear heat help high hill hold home hope
hour idea iron join keep kind king lake land last late lead left life lift line list live long look main make
mark milk mind moon move name near need news next note open page park part past path plan play pull rain read
real rest rich ride ring rise road rock room rule safe salt sand seat send ship shop show side sign size slow
snow soft song star stay step stop talk tall team tell test time town tree true turn view wait walk wall warm
wave week west wide wild wind wood word work yard year
""".split()  # noqa: SIM905
"""Common words of one length, so that any run of them comes to nearly the same number of tokens."""

_FEWEST_NEW_WORDS = 1


@dataclass
class PromptWriter:
    """Assumes that tokens = template_tokens + tokens_per_word × words, which `calibrate` learns.

    Every prompt is drawn afresh, in each process too, so a prefix cache holds only its `cached_share`.
    """

    cached_share: float = 0
    miss_chance: float = 0
    """This share of the prompts stand for cache misses, and have only the `shared_share` in common."""
    shared_share: float = 0
    template_tokens: float = 0
    tokens_per_word: float = 1
    _dice: random.Random = field(default_factory=random.Random)
    _common_prefix: list[str] = field(default_factory=list)

    def words_for(self, tokens: float) -> int:
        return max(_FEWEST_NEW_WORDS, round((tokens - self.template_tokens) / self.tokens_per_word))

    def write(self, tokens: float) -> str:
        words = self.words_for(tokens)
        common = 0
        if share := self.shared_share if self._dice.random() < self.miss_chance else self.cached_share:
            common = min(self.words_for(tokens * share), words - _FEWEST_NEW_WORDS)
            self._common_prefix += self._dice.choices(_WORDS, k=max(0, common - len(self._common_prefix)))
        return " ".join([*self._common_prefix[:common], self.new_text(words - common)])

    def new_text(self, words: int) -> str:
        return " ".join(self._dice.choices(_WORDS, k=words))

    def calibrate(self, shorter: tuple[int, int], longer: tuple[int, int]) -> None:
        """Draw the line through two prompts, each given as (words, the tokens that the server counted)."""
        self.tokens_per_word = (longer[1] - shorter[1]) / (longer[0] - shorter[0])
        self.template_tokens = longer[1] - self.tokens_per_word * longer[0]
