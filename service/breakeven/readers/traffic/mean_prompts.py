"""The mean prompt of each model, by which an export that counts only tokens gives its requests."""

from collections.abc import Sequence

import numpy as np

from breakeven.arrays import Floats
from breakeven.errors import InvalidError
from breakeven.readers.traffic.layout import Arrays
from breakeven.readers.traffic.origins import Origin, id_of, without_snapshot
from breakeven.values import MAX_INPUT_TOKENS

_MAX_NAMED = 10


def mean_prompts(
    given: float | str, origins: Sequence[Origin], arrays: Arrays, *, is_grouped: bool
) -> Floats:
    """Each row's mean prompt, from one figure or from a list such as `model-a=1200,model-b=30000`.

    One figure can be the mean over a whole export, which then gives the right total of requests. It cannot
    be the mean of each of several models, so it is refused if the export is grouped.
    """
    used = np.unique(arrays["origin"][arrays["input"] > 0])
    models = sorted({origins[number].model or "other" for number in used})
    if "=" not in str(given):
        if is_grouped and len(models) > 1:
            raise _ask_for(models, "one figure does not fit several models")
        return np.full(len(arrays["input"]), _tokens(given))
    pairs = (pair.rpartition("=") for pair in str(given).split(","))
    figures = {_key(name.strip()): _tokens(tokens) for name, _, tokens in pairs}

    def figure(model: str) -> float | None:
        return figures.get(_key(model)) or figures.get(_key(without_snapshot(model)))

    if missing := [model for model in models if not figure(model)]:
        raise _ask_for(missing, "some models have no figure")
    by_origin: Floats = np.array([figure(origin.model or "other") or 1 for origin in origins])[
        arrays["origin"]
    ]
    return by_origin


def _key(model: str) -> str:
    return id_of([model.replace(".", "-")])


def _tokens(figure: float | str) -> float:
    if not 1 <= float(figure) <= MAX_INPUT_TOKENS:
        raise InvalidError(f"a mean prompt has 1 to {MAX_INPUT_TOKENS:,} tokens", field="input_tokens")
    return float(figure)


def _ask_for(models: Sequence[str], cause: str) -> InvalidError:
    example = ",".join(f"{model[:60]}=1200" for model in models[:_MAX_NAMED])
    return InvalidError(f"{cause}: give the mean prompt of each, as in {example}", field="input_tokens")
