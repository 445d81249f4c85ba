"""Which of a model's matrices a list in its quantization config selects.

Such lists hold module names, shell patterns, or regular expressions after "re:". Families differ in what
comes before "layers.", so only the layer's number and what follows it are compared.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import product
from math import prod

from breakeven.errors import InvalidError

_MAX_PATTERNS = 500
"""Distinct ones, once layers' and experts' numbers are set apart. Real configs have a few dozen."""
_LONGEST_PATTERN = 300
_MOST_ALTERNATIVES = 100

_IN_A_LAYER = re.compile(r"(?P<before>.*?)layers\.(?P<layer>[\d*?\[\]-]+)(?P<dot>\.?)(?P<module>.*)")
_NOT_THE_DECODER = re.compile("vis|audio|sound|encoder|projector|mtp|draft")
_LATER_EXPERT = re.compile(r"experts\.[1-9]")
_CHOICE = re.compile(r"\((?:\?:)?([^()]*)\)")
_AS_SHELL_PATTERN = {".*": "*", ".+": "*", r"\d+": "*", "[0-9]+": "*", r"\d": "[0-9]", r"\.": ".", "^": ""}


class ModuleSelection:
    """The first expert of a layer stands for them all."""

    def __init__(self, entries: Iterable[object]) -> None:
        self._layers_of: dict[str, set[str]] = {}
        self._patterns_of: dict[str, list[str]] = {}
        for entry in entries:
            if isinstance(entry, str) and len(entry) <= _LONGEST_PATTERN and not _LATER_EXPERT.search(entry):
                for pattern in _shell_patterns(entry.strip().lower()):
                    self._add(pattern)
        layer_patterns = {layer for each in self._layers_of.values() for layer in each if not layer.isdigit()}
        if len(self._layers_of) + len(layer_patterns) > _MAX_PATTERNS:
            raise InvalidError(f"its quantization lists over {_MAX_PATTERNS} kinds of module")

    def selects(self, layer: int | None, name: str) -> bool:
        """`name` is the matrix's within its layer, such as "self_attn.q_proj". The output has no layer."""
        if name not in self._patterns_of:
            modules = (module for module in self._layers_of if _names(module, name))
            self._patterns_of[name] = list({each for module in modules for each in self._layers_of[module]})
        layers = self._patterns_of[name]
        if layer is None:
            return "any" in layers
        number = str(layer)
        return "any" in layers or any(e == number if e.isdigit() else fnmatchcase(number, e) for e in layers)

    def _add(self, pattern: str) -> None:
        found = _IN_A_LAYER.fullmatch(pattern)
        if _NOT_THE_DECODER.search(found["before"] if found else pattern):
            return
        if found is None:
            module, layer = "lm_head" if "lm_head" in pattern else pattern, "any"
        else:
            module, layer = found["module"] if found["dot"] else f"*{found['module']}", found["layer"]
        self._layers_of.setdefault(module or "*", set()).add(layer)


def _names(module: str, name: str) -> bool:
    """Whether the pattern matches whole parts of the name, so that "gate" does not select "gate_proj"."""
    return fnmatchcase(f".{name}.", f"*.{module.lstrip('.')}.*") or fnmatchcase(f".{name}", module)


def _shell_patterns(entry: str) -> Iterator[str]:
    """A regular expression from a file could take for ever to match, so it is turned into shell patterns."""
    if not entry.startswith("re:"):
        yield entry
        return
    pieces = [piece.split("|") for piece in _CHOICE.split(entry.removeprefix("re:"))]
    if prod(map(len, pieces)) > _MOST_ALTERNATIVES:
        raise InvalidError(f"a pattern in its quantization has over {_MOST_ALTERNATIVES} alternatives")
    for chosen in product(*pieces):
        pattern = "".join(chosen)
        for regular, shell in _AS_SHELL_PATTERN.items():
            pattern = pattern.replace(regular, shell)
        yield pattern.removesuffix("$") if pattern.endswith("$") else f"{pattern}*"
