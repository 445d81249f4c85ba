"""Every operation, in the order that the docs page shows them."""

from breakeven.api.routes import computing, imports, records, reports, scenarios, service

HANDLERS = [
    *computing.HANDLERS,
    *imports.HANDLERS,
    *records.HANDLERS,
    *scenarios.HANDLERS,
    *reports.HANDLERS,
    *service.HANDLERS,
]
