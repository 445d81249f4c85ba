"""A deployment with a plan and an invoice, whose figures can be worked out by hand."""

from datetime import UTC, datetime, timedelta

from tests.deployments.plain import LENGTHS, PLAIN
from tests.invoices.exports import OURS, as_csv, row

OPTION = {"name": "ours", "hardware": PLAIN["hardware"], "max_utilization": 0.5} | {
    "profile": PLAIN["profile"] | {"max_batch_size": 4}
}
"""A server safely serves 2 requests a second, for 3 an hour."""


def month_of(cost, hours, **columns):
    """The same servers on each of November's 30 days."""
    return [row(day, cost, hours, **columns) for day in range(1, 31)]


class Fleet:
    """Its id is also its tag, its billing account and its scenario's id, so tests can share a service."""

    def __init__(self, api, name):
        self.api, self.name = api, name

    def plan(self, option=None, deployment=None, **request):
        """By default four servers, which cost 288 a day."""
        usual = {"as_of": "2026-11-01", "workloads": [LENGTHS | {"requests_per_s": 8}]}
        body = usual | {"self_hosted": [OPTION | (option or {})]} | request
        saved = self.api.ok("PUT", f"/v1/scenarios/{self.name}", body)
        self.store(**{"plan": {"scenario": self.name, "option": "ours"}} | (deployment or {}))
        return saved["result"]

    def store(self, **fields):
        invoice = {"tags": {"fleet": self.name}} | fields.pop("invoice", {})
        self.api.ok("PUT", f"/v1/deployments/{self.name}", PLAIN | {"invoice": invoice} | fields)

    def observe(self, rates, month=11, **more):
        """One rate for each hour, from the start of the month."""
        first = datetime(2026, month, 1, tzinfo=UTC)
        windows = [
            LENGTHS
            | {"start": (first + timedelta(hours=hour)).isoformat(), "seconds": 3600, "replicas": 9}
            | {"requests": rate * 3600}
            | more
            for hour, rate in enumerate(rates)
        ]
        self.api.ok("POST", f"/v1/deployments/{self.name}/observations", {"windows": windows})

    def export(self, rows):
        own = [cells | {"BillingAccountId": self.name + cells["BillingAccountId"]} for cells in rows]
        return as_csv(own).replace(OURS["fleet"].encode(), self.name.encode())

    def bill(self, rows, **query):
        return self.api.ok("POST", "/v1/imports/invoices", content=self.export(rows), params=query)

    def rows(self, **query):
        return self.api.ok("GET", "/v1/reports/variance", params={"deployment": self.name, **query})

    def causes(self, month_start="2026-11-01"):
        return {
            r["cause"]: r["amount"] for r in self.rows() if r["month_start"] == month_start and r["amount"]
        }

    def detail(self, cause):
        return next(each["detail"] for each in self.rows() if each["cause"] == cause)
