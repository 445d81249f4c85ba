"""A log's rows by model and team."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breakeven.capacity.workload import Workload
from breakeven.codes import Code
from breakeven.errors import TooLargeError
from breakeven.readers.reading import ModelUsage
from breakeven.readers.traffic.layout import Arrays
from breakeven.readers.traffic.origins import Origin, id_of
from breakeven.readers.traffic.summary import mean_tokens
from breakeven.values import MAX_CV, Notice, some_of

BATCH_WORK: dict[str, Any] = {"kind": "offline", "deadline_hours": 24}
"""The completion window of the batch APIs at OpenAI, Anthropic and Google is 24 hours."""

_MAX_GROUPS = 500


@dataclass(frozen=True)
class Group:
    """Rows that make one workload. `shared` has the parts of their origins that they were grouped by."""

    shared: Origin
    origins: dict[int, Origin]
    """By their numbers in the log's array `origin`."""

    @property
    def names(self) -> list[str]:
        shared = self.shared
        return [name for name in (shared.model, shared.provider, shared.team, shared.tier) if name] or [
            "other"
        ]

    @property
    def id(self) -> str:
        return id_of(self.names)

    def rows(self, arrays: Arrays) -> Arrays:
        chosen = np.isin(arrays["origin"], list(self.origins))
        return arrays if chosen.all() else {name: array[chosen] for name, array in arrays.items()}


def groups_of(arrays: Arrays, origins: Sequence[Origin], group_by: str | None) -> list[Group]:
    """The groups that have requests. A model that several providers sell gets a group for each."""
    requests = np.bincount(arrays["origin"], arrays.get("count"))
    busy = {number: origins[number] for number in np.flatnonzero(requests).tolist()}
    if group_by is None:
        return [Group(Origin(), busy)]
    providers: dict[str | None, set[str]] = defaultdict(set)
    for origin in busy.values():
        providers[origin.model].update(filter(None, [origin.provider]))
    groups: dict[Origin, dict[int, Origin]] = defaultdict(dict)
    for number, origin in busy.items():
        if len(providers[origin.model]) == 1:  # It also sold the rows that name none.
            origin = origin._replace(provider=min(providers[origin.model]))
        shared = Origin(
            model=origin.model if "model" in group_by else None,
            provider=origin.provider if "model" in group_by and len(providers[origin.model]) > 1 else None,
            team=origin.team if "team" in group_by else None,
            tier="batch" if origin.tier == "batch" else None,
        )
        groups[shared][number] = origin
    if len(groups) > _MAX_GROUPS:
        raise TooLargeError(
            f"this grouping gives {len(groups):,} workloads, and an import takes {_MAX_GROUPS}",
            field="group_by",
        )
    return sorted((Group(*each) for each in groups.items()), key=lambda group: group.id)


def group_warnings(groups: Sequence[Group], group_by: str | None) -> Iterator[Notice]:
    blends = ({origin.model for origin in group.origins.values() if origin.model} for group in groups)
    if blended := sorted({model for models in blends if len(models) > 1 for model in models}):
        detail = (
            f"{len(blended):,} models share a workload, which no one price fits ({some_of(blended)}). Group "
            "by model and team for a workload each."
        )
        yield Notice(code=Code.MODELS_BLENDED, detail=detail, field="group_by")
    for name in (group_by or "").split(","):
        if name and not any(getattr(group.shared, name) for group in groups):
            detail = (
                f"Grouping by {name} has no effect, since no row names its {name}. Add a column `{name}`."
            )
            yield Notice(code=Code.OPTION_NOT_USED, detail=detail, field="group_by")


def usage_of(group: Group, rows: Arrays, workload_id: str | None) -> Iterator[ModelUsage]:
    """The group's use of each model. `workload_id` is given if the log is grouped."""
    if not workload_id and "spend" not in rows:
        return
    numbers: dict[tuple[str | None, str | None, str | None], list[int]] = defaultdict(list)
    for number, origin in group.origins.items():
        numbers[origin.model, origin.provider, origin.tier].append(number)
    for (model, provider, tier), of_model in list(numbers.items())[:_MAX_GROUPS]:
        whole = billed = None
        spend = 0.0
        if "spend" in rows:
            own = np.isin(rows["origin"], of_model)
            paying = own & (rows["spend"] > 0)
            whole = billed = _as_one_month(rows, own, is_batch=tier == "batch")
            if (paying != own).any():
                billed = _as_one_month(rows, paying, is_batch=tier == "batch")
            spend = float(rows["spend"][paying].sum())
        yield ModelUsage(
            workload_id=workload_id,
            model=model,
            provider=provider,
            tier=tier,
            spend=spend,
            rows=whole,
            billed=billed,
        )


def _as_one_month(rows: Arrays, chosen: NDArray[np.bool_], *, is_batch: bool) -> Workload | None:
    """The chosen rows as the whole traffic of a month, so that a month's bill is their price."""
    count = float(rows["count"][chosen].sum() if "count" in rows else np.count_nonzero(chosen))
    if not count:
        return None
    fields: dict[str, Any] = mean_tokens({name: array[chosen] for name, array in rows.items()}, count)
    spread = 0 if "count" in rows else float(rows["input"][chosen].std()) / fields["input_tokens"]
    fields |= BATCH_WORK if is_batch else {}
    return Workload(requests_per_month=count, input_tokens_cv=min(spread, MAX_CV), **fields)
