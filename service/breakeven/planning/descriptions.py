"""An option in words, with the lines that serve it and measure it, and the profile that reproduces it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from breakeven.capacity.latency.weights import weight_precision
from breakeven.capacity.profile import Accelerator, Model, Profile, Serving, Setup
from breakeven.cost.billing.money import label
from breakeven.cost.billing.prices import HostedPrice
from breakeven.cost.comparison import Option
from breakeven.cost.fleets.answer import fleet_option
from breakeven.cost.fleets.plan import FleetPlan
from breakeven.cost.fleets.terms import AskedFleet
from breakeven.cost.option import WorkloadMix
from breakeven.cost.output_length import with_output_times
from breakeven.cost.plans import TODAY, Asked, HostedPlan, Plan
from breakeven.engines.commands import measure_command, serve_command
from breakeven.planning.estimated_setups import setup_id
from breakeven.planning.providers import provider_name
from breakeven.values import Versioned, split_reference

_USUAL_WORDS = re.compile(r"^(NVIDIA|AMD) | SXM$")
"""People say "H200" for the SXM part, and name the form only of a card."""
_OTHER_ENGINES = {"sglang": "SGLang", "trtllm": "TensorRT-LLM", "llama_cpp": "llama.cpp"}


def described(plan: FleetPlan | HostedPlan, mix: WorkloadMix) -> Option:
    """What the answer says about the workloads that move, with commands and a setup."""
    found_by_search = plan.asked.found_by_search
    if isinstance(plan, HostedPlan):
        return replace(plan.moved.summary(), name=plan.name, found_by_search=found_by_search)
    profile = plan.asked.profile
    summary = replace(
        fleet_option(plan),
        found_by_search=found_by_search,
        setup=_setup(profile) if found_by_search else None,
    )
    if summary.batch_size is None:
        return summary
    largest = max(summary.pools, key=lambda pool: pool.replicas).workload
    served = [with_output_times(each, plan.asked.terms.output_multiplier) for each in mix.workloads]
    workload = served[mix.names.index(largest) if largest in mix.names else 0]
    is_guess = summary.basis == "estimated"
    profile_id = setup_id(profile.model, profile.accelerator, profile.gpus, weight_precision(profile))
    return replace(
        summary,
        serve_command=serve_command(profile, served, summary.batch_size),
        measure_command=measure_command(profile, workload, summary.batch_size, profile_id)
        if is_guess
        else None,
    )


def distinct_titles(plans: Sequence[Plan], model_names: Mapping[str, str]) -> list[str]:
    """Each option's best title that no other option could have. Its name, the last resort, is its own."""
    choices = [titles_of(plan.asked, model_names) for plan in plans]
    uses = Counter(title for titles in choices for title in set(titles))
    return [next((title for title in titles if uses[title] == 1), titles[-1]) for titles in choices]


def titles_of(asked: Asked | None, model_names: Mapping[str, str]) -> list[str]:
    """What an option may be called, best first, and ending with its name. None stands for today's bill."""
    if asked is None:
        return ["Today's bill", TODAY]
    if asked.terms.name:
        return [asked.name]
    titles = (
        [_fleet_title(asked)] if isinstance(asked, AskedFleet) else _hosted_titles(asked.price, model_names)
    )
    return [*filter(None, titles), asked.name]


def _hosted_titles(price: HostedPrice, model_names: Mapping[str, str]) -> list[str | None]:
    """By the price's own name, then the model's, and then the host's id for the model."""
    model_id = split_reference(price.model)[0] if price.model else ""
    models = price.name, model_names.get(model_id), price.provider_model or model_id
    host = price.provider and provider_name(price.provider)
    return [f"{model} at {host}" if model and host else model for model in models]


def _fleet_title(fleet: AskedFleet) -> str | None:
    """Such as "Qwen3 32B FP8 on 2 x H200 at Crusoe". None if neither the model nor the GPU has a name."""
    profile, hardware = fleet.profile, fleet.hardware
    priced = hardware.accelerator if isinstance(hardware.accelerator, Accelerator) else None
    model, gpu = _name(profile.model), _name(profile.accelerator) or _name(priced) or hardware.gpu_name
    if model is None and gpu is None:
        return None
    title = model or profile.name or profile.id or "Self-hosted"
    precision = profile.weight_precision or (profile.model and profile.model.weight_precision)
    if model and precision and precision not in model.lower():
        title += f" {precision.upper()}"
    title += f" on {profile.gpus} x {_USUAL_WORDS.sub('', gpu or 'GPU')}"
    if hardware.provider:
        title += f" at {provider_name(hardware.provider)}"
    if engine := _OTHER_ENGINES.get(profile.engine_family or ""):
        title += f" with {engine}"
    unusual = (each for each in (hardware.billing, fleet.terms.scaling) if each not in ("on_demand", "fixed"))
    return ", ".join([title, *unusual])


def _name(record: Model | Accelerator | None) -> str | None:
    return (record.name or record.id) if record else None


def _setup(profile: Profile) -> Setup | None:
    """The profile with its model and accelerator at their versions, and without its own id."""
    model, gpu = profile.model, profile.accelerator
    if model is None or gpu is None:
        return None
    fields = (field for field in Serving.__struct_fields__ if field not in Versioned.__struct_fields__)
    settings = {field: getattr(profile, field) for field in fields}
    return Setup(**settings, gpus=profile.gpus, model=label(model) or model, accelerator=label(gpu) or gpu)
