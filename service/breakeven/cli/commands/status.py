"""`breakeven status`."""

from datetime import datetime

import click

from breakeven.cli.client import Service, service_options
from breakeven.cli.deployments import period_options, show_status


@click.command()
@click.argument("deployment")
@period_options("30 days before --to by default.")
@service_options
def status(
    deployment: str, start: datetime | None, end: datetime | None, url: str, key: str | None, as_json: bool
) -> None:
    """Say what a running DEPLOYMENT costs, and how much more it can take."""
    show_status(Service(url, key, as_json), deployment, start, end)
