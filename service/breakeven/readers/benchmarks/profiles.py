"""Runs, grouped into one profile for each setup."""

import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from breakeven.capacity.profile import MeasuredCurve, Point
from breakeven.catalog.names import accelerator_id, model_id
from breakeven.catalog.records import ProfileRecord
from breakeven.codes import Code
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.benchmarks.points import CAVEATS, CheckedRun, check_run
from breakeven.readers.benchmarks.run import BenchmarkRun, BenchmarkSetup, KvMemory
from breakeven.readers.benchmarks.sweeps import sweeps_in
from breakeven.readers.checkpoints import last_part, precision_in
from breakeven.readers.ids import make_id
from breakeven.readers.options import ProfileOptions
from breakeven.readers.reading import Reading, Skips, not_read
from breakeven.values import MAX_POINTS, Notice, some_of, split_reference

_MAX_PROFILES = 200
_MAX_PLACES = 5
_DISAGREEMENT = 1.5  # Repeats of one run differ by a smaller factor, unless the first was cold.
_OPTIONS = tuple(
    name for name in BenchmarkSetup.__struct_fields__ if name in ProfileOptions.__struct_fields__
)
_REFERENCES = ("model", "accelerator")
_HAVE_DEFAULTS = {
    *("batching", "topology", "prefix_caching", "kv_precision", "gpu_memory_utilization"),
    *("data_parallel_ranks", "data_parallel_attention", "expert_parallel"),
}
# The fields of a point whose digest names a profile. A field added to them would change existing ids.
_NAMING_FIELDS = (
    *(
        "input_tokens",
        "output_tokens",
        "concurrency",
        "requests_per_s",
        "arrival_cv",
        "latency_ms",
        "ttft_ms",
    ),
    *("tpot_ms", "output_tokens_per_s"),
)
_UNKNOWN_WIDTH = re.compile("gguf|gptq|dynamic|quantised", re.IGNORECASE)


def to_profiles(runs: Iterable[BenchmarkRun], options: ProfileOptions, skips: Skips, format: str) -> Reading:
    """The profiles in the order of their ids. Unusable and repeated runs go to `skips`."""
    usable = []
    for run in _with_one_spelling([replace(run, setup=_normalized(run.setup)) for run in runs]):
        with skips.at(run.where):
            usable.append(check_run(run, options))
    groups = _grouped(usable, skips)
    _check_size(groups)
    groups, splits = _by_sweep(groups, skips)
    _check_size(groups)
    warnings = (*_overrides(list(groups), options), *splits, *_caveats(list(groups.values())))
    profiles = [(_profile(setup, group, options), setup) for setup, group in groups.items()]
    given = {name for name in _OPTIONS if getattr(options, name) is not None}
    # The limits on memory are of one start of the server, so none of the stored ones stays beside new ones.
    restated = {setup for setup, group in groups.items() if _least_memory(group, options)}
    return Reading(
        format=format,
        items=tuple(sorted((profile for profile, _ in profiles), key=lambda profile: profile.id or "")),
        skipped=skips.listed(),
        warnings=warnings,
        stated_defaults={
            str(profile.id): frozenset(_HAVE_DEFAULTS & (given | setup.stated.keys())).union(
                KvMemory.__struct_fields__ if setup in restated else ()
            )
            for profile, setup in profiles
        },
        placeholders=frozenset({"name"}),
    )


def _check_size(groups: dict[BenchmarkSetup, list[CheckedRun]]) -> None:
    if len(groups) > _MAX_PROFILES or any(len(group) > MAX_POINTS for group in groups.values()):
        raise TooLargeError(f"an import takes {_MAX_PROFILES} profiles of {MAX_POINTS:,} runs each: split it")


def _with_one_spelling(runs: Sequence[BenchmarkRun]) -> list[BenchmarkRun]:
    """Names that give one id, such as `Llama 3` and `llama-3`, all take their commonest spelling."""
    spellings: dict[str, str] = {}
    counts = Counter(name for run in runs for name in _names(run.setup).values())
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spellings.setdefault(_id_of([name]), name)
    chosen = {name: spellings[_id_of([name])] for name in counts}
    return [
        replace(
            run,
            setup=replace(run.setup, **{field: chosen[name] for field, name in _names(run.setup).items()}),
        )
        for run in runs
    ]


def _names(setup: BenchmarkSetup) -> dict[str, str]:
    return {field: name for field in (*_REFERENCES, "engine", "variant") if (name := getattr(setup, field))}


def _id_of(words: Iterable[str]) -> str:
    return make_id(*(word.replace(" ", "-").replace("_", "-") for word in words))


def _normalized(setup: BenchmarkSetup) -> BenchmarkSetup:
    model = last_part(setup.model)
    return replace(
        setup,
        model=model,
        accelerator=last_part(setup.accelerator),
        engine=last_part(unicodedata.normalize("NFKC", (setup.engine or "")[:200]).lower().rstrip(".")),
        weight_precision=setup.weight_precision or precision_in(model),
    )


def _grouped(usable: Sequence[CheckedRun], skips: Skips) -> dict[BenchmarkSetup, list[CheckedRun]]:
    """Group the runs by setup, and skip repeats.

    A run may be sent both as JSON and in a log, which rounds its figures and states less of its setup.
    """
    groups: dict[BenchmarkSetup, list[CheckedRun]] = defaultdict(list)
    seen: dict[tuple[object, ...], dict[BenchmarkSetup, str]] = defaultdict(dict)
    for each in sorted(usable, key=_most_detailed_first):
        setup, point = each.run.setup, each.point
        lengths = round(point.input_tokens, 2), round(point.output_tokens, 2)
        figures = point.requests_per_s, point.ttft_ms, point.tpot_ms, point.output_tokens_per_s
        latency = None if all(figures[1:]) else point.latency_ms
        same_figures = seen[point.concurrency, *lengths, *(x and round(x, 2) for x in (*figures, latency))]
        original = same_figures.get(setup)
        if original is None and len(same_figures) < _MAX_PLACES:
            original = next(
                (where for other, where in same_figures.items() if _is_subset(setup, other)), None
            )
        if original:
            skips.add(each.run.where, f"repeats the run at {original}")
        else:
            same_figures[setup] = each.run.where
            groups[setup].append(each)
    return groups


def _by_sweep(
    groups: dict[BenchmarkSetup, list[CheckedRun]], skips: Skips
) -> tuple[dict[BenchmarkSetup, list[CheckedRun]], list[Notice]]:
    """Sweeps that disagree become setups of their own, which are numbered from the fastest."""
    apart, warnings = {}, []
    for setup, group in groups.items():
        sweeps, unplaced = sweeps_in(group)
        if len(sweeps) == 1:
            apart[setup] = group
            continue
        for number, sweep in enumerate(sweeps, 1):
            variant = " ".join(filter(None, (setup.variant, f"sweep {number}")))
            apart[replace(setup, variant=variant)] = sweep
        for each in unplaced:
            skips.add(each.run.where, "could belong to any of the sweeps that disagree: import them apart")
        listed = " ".join(f"Sweep {number}: {_places(sweep)}." for number, sweep in enumerate(sweeps, 1))
        detail = f"The runs differ too much for one server, so they are {len(sweeps)} setups, fastest first."
        warnings.append(Notice(code=Code.RUNS_DISAGREE, detail=f"{detail} {listed}"))
    return apart, warnings


def _is_subset(setup: BenchmarkSetup, other: BenchmarkSetup) -> bool:
    return setup.stated.items() <= other.stated.items()


def _most_detailed_first(each: CheckedRun) -> tuple[int, int, bytes, str]:
    encoded = msgspec.json.encode(each.point)
    return -len(each.run.setup.stated), -len(encoded), encoded, repr(each.run.setup)


def _profile(stated: BenchmarkSetup, group: Sequence[CheckedRun], options: ProfileOptions) -> ProfileRecord:
    """Options win over the file. The id keeps the file's own words, so that two setups never share one."""
    given = {name: value for name in _OPTIONS if (value := getattr(options, name)) is not None}
    points = tuple(sorted((each.point for each in group), key=_by_load))
    named: dict[str, Any] = {name: split_reference(given[name])[0] for name in _REFERENCES if name in given}
    key = _labels(BenchmarkSetup(**given | named | stated.stated))
    if stated.model is None and options.model is None:
        # With no model to go by, unrelated imports would otherwise replace each other.
        means = [{name: getattr(point, name) for name in _NAMING_FIELDS} for point in points]
        key = ["benchmark", *key, hashlib.sha256(msgspec.json.encode(means)).hexdigest()[:8]]
    fields: dict[str, Any] = stated.stated | _links(stated, options) | given
    fields.pop("variant", None)
    if fields.get("topology") != "disaggregated" or fields.get("gpus", 0) <= fields.get("prefill_gpus", 0):
        fields.pop("prefill_gpus", None)  # An option overrode the layout that it was part of.
    if fields.get("gpus", 1) % fields.get("data_parallel_ranks", 1) and "gpus" in fields:
        if options.data_parallel_ranks:
            raise InvalidError(f"must divide the {fields['gpus']:,} GPUs evenly", field="data_parallel_ranks")
        del fields["data_parallel_ranks"]
    words = _labels(BenchmarkSetup(**stated.stated | given | named))
    return ProfileRecord(
        id=_id_of(key),
        name=", ".join(words)[:300] or None,
        curve=MeasuredCurve(points=points, drift=max(each.run.drift for each in group)),
        **_least_memory(group, options),
        **fields,
    )


def _least_memory(group: Sequence[CheckedRun], options: ProfileOptions) -> dict[str, Any]:
    """The smallest of each limit that the runs state, unless an option replaces them all."""
    if options.kv_capacity_tokens or options.kv_capacity_gib:
        return {"kv_capacity_tokens": options.kv_capacity_tokens, "kv_capacity_gib": options.kv_capacity_gib}
    return {
        name: min(limits)
        for name in KvMemory.__struct_fields__
        if (limits := [limit for each in group if (limit := getattr(each.run.memory, name))])
    }


def _by_load(point: Point) -> tuple[float, float, float, float, bytes]:
    load = point.requests_per_s or 0, point.concurrency or 0
    return *load, point.input_tokens, point.output_tokens, msgspec.json.encode(point)


def _labels(setup: BenchmarkSetup) -> list[str]:
    """Everything that tells one setup from another."""
    spelled_in_name = setup.weight_precision == precision_in(setup.model)
    words = (
        setup.model,
        None if spelled_in_name else setup.weight_precision,
        setup.accelerator,
        setup.gpus and f"{setup.gpus} GPU",
        setup.engine,
        setup.batching,
        setup.topology,
        setup.kv_precision and f"{setup.kv_precision} KV",
        setup.max_batch_size and f"batch {setup.max_batch_size}",
        setup.max_batched_tokens and f"chunk {setup.max_batched_tokens}",
        None if setup.prefix_caching is None else "cached" if setup.prefix_caching else "uncached",
        "expert parallel" if setup.expert_parallel else None,
        setup.variant,
    )
    return [word for word in words if word]


def _links(setup: BenchmarkSetup, options: ProfileOptions) -> dict[str, str | None]:
    """Starter records that the names certainly mean. Weights of unknown width would misjudge memory."""
    quantised = setup.engine == "llama.cpp" or _UNKNOWN_WIDTH.search(f"{setup.model} {setup.variant}")
    width_known = setup.weight_precision or options.weight_precision or not quantised
    return {
        "model": model_id(setup.model) if setup.model and width_known else None,
        "accelerator": accelerator_id(setup.accelerator) if setup.accelerator else None,
    }


def _overrides(setups: Sequence[BenchmarkSetup], options: ProfileOptions) -> Iterator[Notice]:
    for name in _OPTIONS:
        given = getattr(options, name)
        stated = sorted({str(value) for setup in setups if (value := getattr(setup, name)) is not None})
        if given is None or stated in ([], [str(given)]):
            continue
        listed = ", ".join(stated[:_MAX_PLACES])
        if name == "gpus" and len(stated) > 1:
            raise InvalidError(f"leave it out, since the runs state different counts: {listed}", field=name)
        if name not in _REFERENCES or len(stated) > 1:
            yield Notice(
                code=Code.OPTION_OVERRIDES_FILE, detail=f"{name}={given} replaces the stated {listed}."
            )


def _caveats(groups: Sequence[Sequence[CheckedRun]]) -> Iterator[Notice]:
    for code, text in CAVEATS.items():
        if affected := [each for group in groups for each in group if code in each.caveats]:
            yield Notice(code=code, detail=f"{text} ({_places(affected)}).")
    if unread := {each.run.unread_columns for group in groups for each in group} - {()}:
        yield Notice(code=Code.COLUMNS_NOT_READ, detail=not_read(sorted(set[str]().union(*unread))))
    if under_headings := [each for group in groups for each in group if each.run.heading is not None]:
        text = "Runs under different headings were taken to be of one server; if not, import them apart"
        yield Notice(code=Code.SEVERAL_SETUPS, detail=f"{text} ({_places(under_headings)}).")
    if conflicting := [each for group in groups for each in _conflicting(group)]:
        text = (
            "Runs at one load and length differ widely; if they are of different servers, import them apart"
        )
        yield Notice(code=Code.RUNS_DISAGREE, detail=f"{text} ({_places(conflicting)}).")


def _conflicting(group: Sequence[CheckedRun]) -> Iterator[CheckedRun]:
    repeats: dict[tuple[object, ...], list[tuple[float, CheckedRun]]] = defaultdict(list)
    for each in group:
        point = each.point
        if time := point.tpot_ms or point.latency_ms:
            lengths = round(point.input_tokens), round(point.output_tokens)
            repeats[point.concurrency, point.requests_per_s, *lengths, not point.tpot_ms].append((time, each))
    for runs in repeats.values():
        if max(time for time, _ in runs) > _DISAGREEMENT * min(time for time, _ in runs):
            yield from (each for _, each in runs)


def _places(runs: Sequence[CheckedRun]) -> str:
    places = sorted({each.run.where for each in runs}, key=lambda where: (len(where), where))
    return some_of(places, _MAX_PLACES)
