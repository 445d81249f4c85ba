"""`breakeven autoscaler`."""

from datetime import datetime
from typing import Any

import click
import msgspec

from breakeven.cli.client import Service, record_path, service_options
from breakeven.cli.deployments import period_options, period_query
from breakeven.cli.flags import NUMBER, given
from breakeven.cli.printing import printable


@click.command()
@click.argument("deployment")
@click.option(
    "--target", metavar="NAME", help="The Kubernetes Deployment to scale: this one's id by default."
)
@click.option("--prometheus-url", metavar="URL", help="Prometheus's address from inside the cluster.")
@click.option("--tenant", help="The X-Scope-OrgID that Mimir or Cortex needs.")
@click.option("--scale-up-minutes", type=NUMBER, help="How long a replica takes to start: 10 by default.")
@period_options("The last 30 observed days by default.")
@service_options
def autoscaler(
    deployment: str,
    start: datetime | None,
    end: datetime | None,
    url: str,
    key: str | None,
    as_json: bool,
    **query: Any,
) -> None:
    """Print a KEDA ScaledObject that keeps DEPLOYMENT within its SLO, for `kubectl apply -f -`."""
    path = f"{record_path('deployments', deployment)}/autoscaler"
    reply = Service(url, key, as_json).get(path, **given(**query), **period_query(start, end))
    click.echo(reply.text if as_json else msgspec.json.format(reply.text))
    if not query["prometheus_url"]:
        address = reply.json()["spec"]["triggers"][0]["metadata"]["serverAddress"]
        click.echo(
            printable(f"It asks Prometheus at {address}. Name another with --prometheus-url."), err=True
        )
