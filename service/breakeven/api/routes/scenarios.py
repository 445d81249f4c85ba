"""Saving and repricing scenarios. They are read and retired like any other record."""

from breakeven.api.operation import Call, route
from breakeven.api.reply import Reply
from breakeven.api.routes import examples
from breakeven.api.routes.records import operation_on, precondition, record_reply
from breakeven.catalog.collections import SCENARIOS
from breakeven.catalog.requests import AsOf, ComparisonRequest
from breakeven.catalog.scenario import Scenario
from breakeven.schemas import load
from breakeven.usecases import scenarios
from breakeven.values import Id, Value


class RepriceRequest(Value, frozen=True, kw_only=True):
    as_of: AsOf | None = None


@route(
    operation_on(
        SCENARIOS,
        "put_{}",
        "/{id}",
        "Compute a comparison and save it as a {}",
        description="The body is a comparison request, or a scenario as it was read. The same request adds "
        "no version, even if prices have moved: reprice it for that.",
        method="PUT",
        access="write",
        path_types={"id": Id},
        conditional=True,
        body=(ComparisonRequest, Scenario),
        reply=Scenario,
        versioned_reply=True,
        statuses=(200, 201),
        example=examples.COMPARISON,
        parameter_examples={"id": examples.ID},
    )
)
async def put(call: Call) -> Reply:
    request = load(call.document.get("request", call.document), ComparisonRequest)
    # In a scenario as it was read, no path counts as stated: the service spelled out the defaults.
    saved, created = await scenarios.save(call.context, call.path["id"], request, precondition(call))
    return record_reply(saved, saved.version, created=created)


@route(
    operation_on(
        SCENARIOS,
        "reprice_{}",
        "/{id}/reprice",
        "Price a {} again, and show what moved",
        description="Adds a version, from the records as they now stand. `id@version` stays put.",
        method="POST",
        access="write",
        path_types={"id": Id},
        conditional=True,
        body=(RepriceRequest,),
        body_required=False,
        reply=Scenario,
        versioned_reply=True,
        errors=(409,),
        example={},
        parameter_examples={"id": examples.ID},
    )
)
async def reprice(call: Call) -> Reply:
    saved = await scenarios.reprice(
        call.context, call.path["id"], call.body(RepriceRequest).as_of, precondition(call)
    )
    return record_reply(saved, saved.version)


HANDLERS = [put, reprice]
