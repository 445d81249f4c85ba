"""Saving a comparison, and pricing it again."""

from dataclasses import dataclass
from dataclasses import replace as with_fields
from datetime import date
from typing import Any

import msgspec
from msgspec.structs import replace

from breakeven.catalog.causes import causes
from breakeven.catalog.changes import changes
from breakeven.catalog.collections import COLLECTIONS, SCENARIOS
from breakeven.catalog.preconditions import Precondition
from breakeven.catalog.requests import ComparisonRequest
from breakeven.catalog.scenario import Scenario
from breakeven.errors import ConflictError, InvalidError
from breakeven.schemas import is_given, load
from breakeven.store import reads
from breakeven.usecases import records
from breakeven.usecases.comparing import compare
from breakeven.usecases.context import Context
from breakeven.usecases.resolver import pins_of
from breakeven.usecases.writing import writing
from breakeven.values import RecordVersion


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A scenario as its writer sent it."""

    document: dict[str, Any]
    """The comparison request, as JSON."""
    was_read: bool
    """Whether it came inside a scenario as it was read."""
    assumed: frozenset[str] | None
    """The fields that the result which came with it lists as assumed."""
    records: frozenset[RecordVersion] | None
    """The versions that the answer must rest on."""

    def is_saved_as(self, scenario: Scenario, request: ComparisonRequest) -> bool:
        return scenario.request == request and self.records in (None, frozenset(scenario.result.records))


async def save(
    context: Context, scenario_id: str, draft: Draft, precondition: Precondition
) -> tuple[Scenario, bool]:
    """Return the scenario, and whether its id is new. The same request again leaves it as it was priced."""
    request = load(draft.document, ComparisonRequest)
    async with context.database.snapshot() as connection:
        found = await reads.find(connection, SCENARIOS, scenario_id, None, context.today)
    if found:
        precondition.check(f"scenario '{scenario_id}'", found.last_version)
        if draft.is_saved_as(found.value, request):
            return found.value, False
    before = found.value if found else None
    scenario = await _computed(_as_first_stated(context, draft, before), request, before, draft.records)
    async with writing(context) as connection:
        ledger = await records.lock(connection, context, SCENARIOS, scenario_id, precondition)
        if found := await reads.find(connection, SCENARIOS, scenario_id, None, context.today):
            if draft.is_saved_as(found.value, request):
                return found.value, False
            scenario = _following(found.value, scenario)
        saved = ledger.put(scenario_id, scenario)
        await ledger.flush()
    return saved, saved.version == 1


async def reprice(
    context: Context, scenario_id: str, as_of: date | None, precondition: Precondition, *, dry_run: bool
) -> tuple[Scenario, int]:
    """Compare again with the records as they stand now. Return the scenario, and its id's last version.

    The prices are those of `as_of`, or else of today, unless the scenario is dated later.
    """
    before, last = await records.get(context, SCENARIOS, scenario_id, context.today)
    precondition.check(f"scenario '{scenario_id}'", last)
    day = as_of or (before.request.as_of and max(before.request.as_of, context.today))
    request = replace(before.request, as_of=day)
    context = _stating(context, msgspec.to_builtins(request), _assumed_by(before))
    scenario = _following(before, await _computed(context, request, before))
    if dry_run:
        return replace(scenario, id=scenario_id), last
    if not _has_moved(before, scenario) and as_of in (None, before.result.as_of):
        return before, last
    async with writing(context) as connection:
        ledger = await records.lock(connection, context, SCENARIOS, scenario_id, precondition)
        if ledger.last_versions[scenario_id] != last:
            raise ConflictError(f"scenario '{scenario_id}' changed while it was being repriced: try again")
        saved = ledger.put(scenario_id, scenario)
        await ledger.flush()
    return saved, last + 1


def _following(before: Scenario, scenario: Scenario) -> Scenario:
    moved = changes(before.result, scenario.result, before.request, scenario.request)
    return replace(scenario, changes=moved, causes=causes(before.result, scenario.result, moved))


def _has_moved(before: Scenario, after: Scenario) -> bool:
    """A new date is no news. Nor is the loss of a runner-up, which may have been only a past winner."""
    runners_up = {each.name for each in before.result.options if each.found_by_search}
    runners_up.discard(before.result.verdict.option or "")
    return not all(
        change.code == "as_of" or (change.code == "option_removed" and change.option in runners_up)
        for change in after.changes
    )


async def _computed(
    context: Context,
    request: ComparisonRequest,
    before: Scenario | None,
    shown: frozenset[RecordVersion] | None = None,
) -> Scenario:
    """Answer from the catalog as it stands or, if that has moved, from the versions that were `shown`."""
    try:
        result, pins = await compare(context, request, before=before)
        if shown in (None, frozenset(result.records)):
            return Scenario(request=request, result=result, pins=pins)
    except InvalidError:
        if shown is None:
            raise
    as_shown = pins_of(sorted(shown or (), key=lambda record: record.version), COLLECTIONS)
    result, pins = await compare(context, request, as_shown, before=before)
    if frozenset(result.records) == shown:
        return Scenario(request=request, result=result, pins=pins)
    raise ConflictError("this request does not rest on them: compare again, and save that", field="records")


def _as_first_stated(context: Context, draft: Draft, stored: Scenario | None) -> Context:
    """A request that was read back spells out every default, so only a result knows which were assumed."""
    is_spelled_out = draft.was_read or draft.document.keys() >= set(ComparisonRequest.__struct_fields__)
    if draft.assumed is not None:
        return _stating(context, draft.document, draft.assumed)
    if is_spelled_out and stored:
        return _stating(context, draft.document, _assumed_by(stored))
    return _stating(context, None if draft.was_read else draft.document, frozenset())


def _assumed_by(scenario: Scenario) -> frozenset[str]:
    return frozenset(assumption.field for assumption in scenario.result.assumptions)


def _stating(context: Context, document: Any, assumed: frozenset[str]) -> Context:
    return with_fields(context, stated=lambda field: field not in assumed and is_given(document, field))
