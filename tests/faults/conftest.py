import pytest

from tests.support.postgres import scratch_folder
from tests.support.service import ServiceProcess


@pytest.fixture
def folder():
    with scratch_folder() as made:
        yield made


@pytest.fixture
def serve(folder):
    """Starts `breakeven serve` and waits until it is ready. Each is stopped after the test."""
    services = []

    def start(*arguments, **variables):
        services.append(ServiceProcess(folder / f"log-{len(services)}", *arguments, **variables))
        return services[-1].wait_until_ready()

    yield start
    for service in services:
        service.stop()
