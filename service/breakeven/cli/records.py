"""A record of the catalog, in a few words."""

from breakeven.values import Versioned
from breakeven.wording import count, figure


def holds(item: Versioned) -> str | None:
    from breakeven.capacity.profile import Accelerator, MeasuredCurve, Model
    from breakeven.capacity.workload import Workload
    from breakeven.catalog.deployment import Deployment
    from breakeven.catalog.records import ProfileRecord
    from breakeven.catalog.scenario import Scenario
    from breakeven.cost.billing import prices

    match item:
        case ProfileRecord(curve=MeasuredCurve(points=points)):
            return f"{count(len(points), 'point')}, {item.batching} batching"
        case ProfileRecord():
            return f"{item.curve.__struct_config__.tag}, {item.batching} batching"
        case Accelerator():
            return f"{figure(item.memory_gib)} GiB"
        case Deployment():
            return ", ".join(filter(None, [f"batch size {item.batch_size}", item.selector]))
        case Scenario():
            return f"{count(len(item.result.options), 'option')}, priced on {item.result.as_of}"
        case prices.OwnedHardware():
            return f"{count(item.gpus, 'GPU')}, owned, {item.currency} {item.purchase_price}"
        case prices.OnDemandHardware() | prices.SpotHardware() | prices.ReservedHardware():
            billing = item.__struct_config__.tag
            return f"{count(item.gpus, 'GPU')}, {billing}, {item.currency} {item.price_per_hour} an hour"
        case prices.HostedPrice():
            return f"{item.currency} {item.input_per_million} in, {item.output_per_million} out, a million"
        case Model():
            return f"{item.parameters:,} parameters, {item.kv_bytes_per_token:,} KV bytes a token"
        case Workload():
            lengths = f"{figure(item.input_tokens)} tokens in, {figure(item.output_tokens)} out"
            if item.assumptions:
                lengths += f"; assumed: {', '.join(item.assumptions)}"
            if item.total_requests is not None:
                return f"a job of {figure(item.total_requests)} requests, {lengths}"
            if item.requests_per_s is None:
                return f"{figure(item.requests_per_month)} requests a month, {lengths}"
            return f"{figure(item.requests_per_s)} requests/s, {lengths}"
    return None
