"""A model's record, worked out from its config."""

import re

from breakeven.capacity.profile import Model
from breakeven.codes import Code
from breakeven.errors import InvalidError
from breakeven.readers.files.fields import Fields
from breakeven.readers.ids import make_id
from breakeven.readers.models import decoder, vision
from breakeven.readers.models.families import FAMILIES
from breakeven.readers.models.feed_forward import EXPERTS, experts_per_token
from breakeven.readers.models.precision import weights_of
from breakeven.readers.models.shape import Shape
from breakeven.readers.models.unread import NotedFields, unread_keys
from breakeven.readers.options import ModelOptions
from breakeven.values import Notice

_MAX_SETTINGS_TEXT = 100_000
"""A config that describes each of 162 layers apart takes about half of this."""
_MAX_NAMED = 6
_NESTED = ("text_config", "llm_config", "language_config")
_ENCODER = re.compile("bert|electra|vit|clip|wav2vec|mpnet|ForMaskedLM|Classification")
_SPARSE_CAPABILITY = 9.0
"""vLLM 0.36 has kernels for DeepSeek's sparse attention, which has an indexer, only from Hopper on."""
_BY_HAND = "PUT /v1/models/{id} with parameters and kv_bytes_per_token from its documentation"


def _language_model(config: Fields) -> tuple[str, NotedFields]:
    """Its family, and its config over that family's defaults."""
    text = config.object(*_NESTED) or config
    family = (text.text("model_type") or config.text("model_type") or "").lower()
    if not re.fullmatch("[a-z0-9][a-z0-9_.-]{0,59}", family):
        raise InvalidError("model_type is not the name of an architecture")
    settings = {key: value for key, value in text.values.items() if key != "quantization_config"}
    if len(str(settings)) > _MAX_SETTINGS_TEXT:
        raise InvalidError("is too long for a model's config")
    is_encoder = config.flag("is_encoder_decoder") or _ENCODER.search(
        f"{family} {config.get('architectures')}"
    )
    if is_encoder and family not in FAMILIES:
        raise InvalidError(f"{family} is not a decoder-only language model")
    return family, NotedFields(FAMILIES.get(family, {}) | settings)


def to_model(config: Fields, weights: Fields, options: ModelOptions) -> tuple[Model, list[Notice]]:
    """The model, and warnings about it. `weights` is the document that states the precision."""
    family, settings = _language_model(config)
    shape = Shape(settings, family)
    if family in FAMILIES:
        return _sized(shape, config, weights, options)
    try:
        sized = _sized(shape, config, weights, options)
        if unread := unread_keys(shape, settings):
            raise InvalidError(f"its size may depend on {', '.join(key[:60] for key in unread[:_MAX_NAMED])}")
    except InvalidError as error:
        raise InvalidError(f"the size of a {family} model is not known here ({error}): {_BY_HAND}") from error
    return sized


def _sized(
    shape: Shape, config: Fields, weights: Fields, options: ModelOptions
) -> tuple[Model, list[Notice]]:
    # A multimodal config's own setting decides, where it has one.
    tied = config.flag("tie_word_embeddings")
    size, matrices = decoder.measure(
        shape, tied=bool(shape.config.flag("tie_word_embeddings") if tied is None else tied)
    )
    outer_type = config.text("model_type") or ""
    encoder = vision.parameters(config.object("vision_config"), shape.hidden, outer_type)
    parameters = options.parameters or size.parameters + (encoder or 0)
    # An image encoder rests while text is generated. A given total scales the share that does not.
    active = (size.parameters - size.idle_parameters) * parameters // (size.parameters + (encoder or 0))
    stored = weights_of(weights, matrices)
    precision = options.weight_precision or stored.precision
    scale = parameters / (size.parameters + (encoder or 0))
    unquantized = max(0, round(parameters - scale * stored.quantized_parameters))
    stored_bytes = stored.quantized_bytes if precision == stored.precision else None
    state_dtype = shape.config.text("mamba_ssm_dtype", "mamba_ssm_cache_dtype")
    is_latent = bool(shape.count("kv_lora_rank"))
    label = f"{parameters / 1e9:.3g}B" if parameters < 9.995e11 else f"{parameters / 1e12:.3g}T"
    family = re.sub("[^a-z0-9.]+", "-", (outer_type.lower() or shape.family)[:60].removesuffix("_text"))
    model = Model(
        id=make_id(family, label, *filter(None, (precision, shape.context))),
        name=" ".join(filter(None, (family, label, precision))),
        parameters=parameters,
        kv_bytes_per_token=2 * size.full_cache,
        sliding_kv_bytes_per_token=2 * size.sliding_cache,
        sliding_window=shape.window if size.sliding_cache else None,
        recurrent_state_bytes=size.state * (4 if state_dtype == "float32" else 2),
        latent_attention=is_latent,
        kv_heads=None if is_latent else shape.kv_heads,
        layers=shape.layers,
        active_parameters=active if size.idle_parameters else None,
        experts=shape.count(*EXPERTS) if size.idle_parameters else None,
        experts_per_token=experts_per_token(shape) if size.idle_parameters else None,
        weight_precision=precision,
        max_context_tokens=shape.context,
        attention_heads=shape.heads,
        hidden_size=shape.hidden,
        vocabulary_size=shape.vocabulary,
        unquantized_parameters=unquantized,
        min_compute_capability=_SPARSE_CAPABILITY if shape.count("index_head_dim") else None,
        checkpoint_bytes=round(2 * unquantized + scale * stored_bytes) if stored_bytes else None,
    )
    warnings = {}
    if shape.family not in FAMILIES:
        sized = "KV bytes assume" if options.parameters else "parameters and KV bytes assume"
        warnings[Code.UNKNOWN_ARCHITECTURE] = (
            f"this architecture is not known here, so its {sized} layers like Llama's. Check them against "
            "its documentation; `parameters` sets the count."
        )
    uncounted = config.get("audio_config", "sound_config") or (config.get("vision_config") and not encoder)
    if uncounted and not options.parameters:
        warnings[Code.ENCODER_NOT_COUNTED] = (
            "its audio or image encoder is not counted. `parameters` sets the total."
        )
    if precision is None:
        warnings[Code.WEIGHT_PRECISION_UNKNOWN] = (
            "the config gives no one precision that it would be served in. `weight_precision` sets it."
        )
    return model, [Notice(code=code, detail=f"{model.name}: {text}") for code, text in warnings.items()]
