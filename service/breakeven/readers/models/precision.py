"""The precision in which a checkpoint's weights are served, and how many of them stay at 16 bits."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from breakeven.capacity.latency.weights import BYTES_PER_VALUE
from breakeven.capacity.profile import Precision
from breakeven.readers.checkpoints import precision_in
from breakeven.readers.files.fields import Fields
from breakeven.readers.models.module_names import ModuleSelection
from breakeven.readers.models.shape import Matrix

_WIDTHS: dict[tuple[str | None, int | None], Precision] = {
    ("int", 4): "int4",
    ("int", 8): "int8",
    ("float", 4): "fp4",
    ("float", 8): "fp8",
}
_USUAL_GROUP = 128
_PLACES = ("quantization_config", "text_config.quantization_config", "compression_config", "quantization")
_LEFT_OUT = (
    "ignore",
    "ignored_layers",
    "exclude",
    "exclude_modules",
    "modules_to_not_convert",
    "llm_int8_skip_modules",
)
"""Each quantizer's name for the modules that it leaves as they are."""


class Weights(NamedTuple):
    precision: Precision | None
    """That of most of the quantized weights. None if unstated, and for 32 bits, which engines load at 16."""
    quantized_parameters: int
    quantized_bytes: float | None = None
    """What those take, where `precision` alone does not tell: with mixed formats, or other scales."""


def weights_of(config: Fields, matrices: Sequence[Matrix]) -> Weights:
    """A 16-bit model gets the count that a usual quantization would give: all but the output layer."""
    quantization = config.object(*_PLACES)
    if not quantization:
        stated = precision_in(
            config.text("dtype", "torch_dtype", "text_config.dtype", "text_config.torch_dtype")
        )
        return Weights(None if stated == "fp32" else stated, _in_layers(matrices))
    schemes = list(_schemes(config, quantization))
    left_out = ModuleSelection(entry for key in _LEFT_OUT for entry in quantization.array(key))
    counts: Counter[Precision] = Counter()
    for matrix in matrices:
        if not _is_selected(matrix, left_out):
            for precision, selection in schemes:
                if _is_quantized(matrix, selection):
                    counts[precision] += matrix.parameters
                    break
    if not counts:
        return Weights(None, _in_layers(matrices))
    main = max(counts, key=counts.__getitem__)
    widths = BYTES_PER_VALUE | {"int4": _int4_bytes(quantization)}
    if len(counts) == 1 and widths[main] == BYTES_PER_VALUE[main]:
        return Weights(main, counts[main])
    return Weights(main, counts.total(), sum(count * widths[each] for each, count in counts.items()))


def _int4_bytes(quantization: Fields) -> float:
    """Groups smaller than the usual 128 values have more scales: 16 bits each, and 4 for a zero point."""
    stating = [group.object("weights") for group in _groups(quantization)] or [quantization]
    size = stating[0].get("group_size", "q_group_size")
    if not isinstance(size, int) or not 0 < size < _USUAL_GROUP:
        return BYTES_PER_VALUE["int4"]
    return 1 / 2 + (2 if stating[0].flag("symmetric") else 2.5) / size


def _in_layers(matrices: Sequence[Matrix]) -> int:
    return sum(matrix.parameters for matrix in matrices if matrix.layer is not None)


def _is_selected(matrix: Matrix, selection: ModuleSelection) -> bool:
    return any(selection.selects(matrix.layer, name) for name in matrix.names)


def _is_quantized(matrix: Matrix, selection: ModuleSelection | None) -> bool:
    """A scheme that lists no modules covers those of every layer."""
    return _is_selected(matrix, selection) if selection else matrix.layer is not None


def _schemes(config: Fields, quantization: Fields) -> Iterator[tuple[Precision, ModuleSelection | None]]:
    """Each precision with the modules that have it. The first that selects a matrix decides."""
    if (experts := precision_in(config.text("expert_dtype"))) and BYTES_PER_VALUE[experts] < 2:
        # DeepSeek V4's "fp4" has a power-of-two scale for every 32 values.
        yield "mxfp4" if experts == "fp4" else experts, ModuleSelection(["experts"])
    if layers := quantization.object("quantized_layers"):
        names: dict[Precision | None, list[str]] = {}
        for name, layer in layers.values.items():
            names.setdefault(precision_in(Fields(layer).text("quant_algo")), []).append(name)
        yield from ((precision, ModuleSelection(each)) for precision, each in names.items() if precision)
    elif precision := _one_precision(quantization):
        yield precision, _targets(_groups(quantization))
    else:
        listed = [(_width(group), _targets([group])) for group in _groups(quantization)]
        if sum(targets is None for _, targets in listed) <= 1:  # Two that each cover all leave a doubt.
            listed.sort(key=lambda scheme: scheme[1] is None)
            yield from ((width, targets) for width, targets in listed if width)


def _groups(quantization: Fields) -> list[Fields]:
    groups = map(Fields, quantization.object("config_groups").values.values())
    return [group for group in groups if group.object("weights")]


def _targets(groups: Sequence[Fields]) -> ModuleSelection | None:
    """None if the groups cover every matrix, as those do that name no module or the class of them all."""
    targets = [target for group in groups for target in group.array("targets") or ["Linear"]]
    return ModuleSelection(targets) if targets and "Linear" not in targets else None


def _width(group: Fields) -> Precision | None:
    weights = group.object("weights")
    return precision_in(group.text("format")) or _WIDTHS.get(
        (weights.text("type"), weights.integer("num_bits"))
    )


def _one_precision(quantization: Fields) -> Precision | None:
    """None if it is unknown, or differs from module to module."""
    if algorithm := quantization.text("quant_algo"):
        return precision_in(algorithm)
    if groups := _groups(quantization):
        widths = set(map(_width, groups))
        return (precision_in(quantization.text("format")) or widths.pop()) if len(widths) == 1 else None
    if quantization.flag("load_in_4bit") or quantization.flag("load_in_8bit"):
        return "int4" if quantization.flag("load_in_4bit") else "int8"
    if bits := quantization.integer("bits", "w_bit"):
        return _WIDTHS.get(("int", bits))
    return precision_in(quantization.text("quant_method"))
