"""Sends the contract's examples to a service. Run as a program, it records the replies for the contract."""

import json

from breakeven import shipped
from breakeven.api.contract import JSON
from breakeven.api.routes import examples
from tests.support.service import running_service

ITEMS_SHOWN = 2


def example_replies(api):
    """The JSON that each operation answers to its example. Each must succeed on the starter set."""
    paths = json.loads(shipped.CONTRACT.read_bytes())["paths"]
    operations = [(m.upper(), path, spec) for path, methods in paths.items() for m, spec in methods.items()]
    operations.sort(key=lambda each: (["PUT", "POST", "GET", "DELETE"].index(each[0]), -len(each[1])))
    replies = {}
    for method, path, spec in operations:
        given = [p for p in spec.get("parameters", ()) if "example" in p]
        url = path.format(**{p["name"]: p["example"] for p in given})
        query = {p["name"]: p["example"] for p in given if p["in"] == "query"}
        content = spec.get("requestBody", {}).get("content", {})
        body, file = (content.get(kind, {}).get("example") for kind in (JSON, "application/octet-stream"))
        if spec["operationId"] in ("retire_hardware_price", "retire_hosted_price"):
            api.ok("PUT", url, examples.RECORDS[spec["tags"][0]])  # its only entry was just withdrawn
        if spec["operationId"] == "report_variance":
            store_an_invoiced_deployment(api, examples.ID, examples.ID)
        reply = api.request(method, url, params=query, json=body, content=file)
        assert reply.is_success, f"{spec['operationId']}: {reply.text}"
        if reply.headers.get("content-type") == JSON and path != "/openapi.json":
            replies[spec["operationId"]] = reply.json()
    return replies


def store_an_invoiced_deployment(api, name, scenario):
    """The example deployment, with the example invoice, and a stored example comparison as its plan."""
    plan = {"scenario": scenario, "option": examples.COMPARISON["self_hosted"][0]["name"]}
    fields = {"plan": plan, "invoice": {"tags": {"fleet": name}}}
    api.ok("PUT", f"/v1/deployments/{name}", examples.RECORDS["deployments"] | fields)
    api.ok("POST", f"/v1/deployments/{name}/observations", examples.OBSERVATIONS)
    api.ok("POST", "/v1/imports/invoices", content=examples.FILES["invoices"].replace(examples.ID, name))


def shortened(value):
    """Keep the first objects of each list. A list of numbers, such as an hourly shape, is one value."""
    if isinstance(value, dict):
        return {name: shortened(field) for name, field in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return [shortened(item) for item in value[:ITEMS_SHOWN]]
    return value


def main():
    with running_service() as service:
        replies = example_replies(service.client)
    lines = (f"{json.dumps(name)}: {json.dumps(shortened(replies[name]))}" for name in sorted(replies))
    examples.REPLIES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
