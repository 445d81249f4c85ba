"""Hugging Face configs, to models."""

from collections.abc import Sequence

from msgspec.structs import replace

from breakeven.capacity.profile import Model
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.files.fields import Fields
from breakeven.readers.models.model import to_model
from breakeven.readers.options import ModelOptions
from breakeven.readers.reading import Reading, Skips, UnknownFormatError
from breakeven.readers.upload import Upload
from breakeven.values import Notice, Record

_REFUSAL = "is not a model's config that can be read: send a Hugging Face config.json, which has a model_type"
_MAX_CONFIGS = 50
_STATED_BY_A_CONFIG = frozenset(Model.__struct_fields__) - {*Record.__struct_fields__, "checkpoint"}
"""A config imported over another model's record must clear what that model had and this one lacks."""


def read(uploads: Sequence[Upload[ModelOptions]]) -> Reading:
    """One model for each config. `parameters` and `weight_precision` win over what it implies."""
    options, skips = uploads[0].options, Skips()
    configs: list[tuple[str, Fields]] = []
    quantizations: list[Fields] = []
    for upload in uploads:
        known = len(configs) + len(quantizations)
        for document in upload.documents():
            if "model_type" in (fields := Fields(document.value)):
                configs.append((document.where, fields))
            elif fields.get("quantization.quant_algo") is not None:
                # NVIDIA's Model Optimizer leaves hf_quant_config.json beside a config that still says bf16.
                quantizations.append(fields)
        if len(configs) + len(quantizations) == known:
            skips.add(upload.where, _REFUSAL)
    if not configs:
        raise UnknownFormatError(f"{uploads[0].where} {_REFUSAL}")
    if len(configs) > _MAX_CONFIGS:
        raise TooLargeError(f"an import takes at most {_MAX_CONFIGS} configs")
    if options.parameters and len(configs) > 1:
        raise InvalidError("describes one model: import each config by itself", field="parameters")
    if quantizations and len(configs) + len(quantizations) > 2:
        raise InvalidError("send an hf_quant_config.json with its own config.json and no other")
    models: list[Model] = []
    warnings: list[Notice] = []
    for where, config in configs:
        with skips.at(where):
            model, notices = to_model(config, quantizations[0] if quantizations else config, options)
            models.append(model)
            warnings += notices
    if options.id and len(models) == 1:  # Its user's own word for it says more than its family and size.
        models = [replace(models[0], name=options.id)]
    items = tuple(sorted(models, key=lambda model: model.id or ""))
    return Reading(
        format="hf-config",
        items=items,
        skipped=skips.listed(),
        warnings=tuple(warnings),
        stated_defaults={str(model.id): _STATED_BY_A_CONFIG for model in items},
        placeholders=frozenset({"name", "source"}),
    )
