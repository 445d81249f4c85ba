"""Every controller, in the order that the docs page shows them."""

from typing import get_args

from litestar import Controller

from breakeven.api.routes.computing import ComputingController
from breakeven.api.routes.deployments import DeploymentsController, UsageController
from breakeven.api.routes.imports import import_controller
from breakeven.api.routes.invoices import InvoicesController, VarianceController
from breakeven.api.routes.pages import PagesController
from breakeven.api.routes.records import records_controller
from breakeven.api.routes.reports import WorkbookController, report_controller
from breakeven.api.routes.scenarios import ScenariosController
from breakeven.api.routes.service import ServiceController
from breakeven.catalog.collections import COLLECTIONS, SCENARIOS
from breakeven.catalog.records import Importable
from breakeven.catalog.reports import REPORTS

CONTROLLERS: list[type[Controller]] = [
    ComputingController,
    *(import_controller(COLLECTIONS[name]) for name in get_args(Importable)),
    InvoicesController,
    *(records_controller(collection) for collection in COLLECTIONS.values() if collection is not SCENARIOS),
    DeploymentsController,
    ScenariosController,
    *(report_controller(name) for name in REPORTS),
    UsageController,
    VarianceController,
    WorkbookController,
    ServiceController,
    PagesController,
]
