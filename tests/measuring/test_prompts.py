from collections import Counter

import pytest

from breakeven.measuring.prompts import PromptWriter


def test_a_prompt_that_stands_for_a_miss_has_only_the_shared_prefix_in_common():
    writer = PromptWriter(cached_share=0.8)
    hit = writer.write(100).split()
    writer.miss_chance, writer.shared_share = 0.3, 0.2

    def words_in_common():
        return next(at for at, word in enumerate(writer.write(100).split()) if word != hit[at])

    # A new word is the common one by chance once in 140, so the lengths are rounded down to tens.
    common = Counter(words_in_common() // 10 for _ in range(2000))
    assert set(common) == {2, 8}
    assert common[2] == pytest.approx(600, abs=120)
