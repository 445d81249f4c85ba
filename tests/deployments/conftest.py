import pytest

from tests.deployments.plain import NOVEMBER, PLAIN


@pytest.fixture
def status_of(api, new_id):
    """Stores PLAIN with these changes under `new_id`, sends the observations, and gives November's status."""

    def status_of(observations, **changes):
        api.ok("PUT", f"/v1/deployments/{new_id}", PLAIN | changes)
        api.ok("POST", f"/v1/deployments/{new_id}/observations", observations)
        return api.ok("GET", f"/v1/deployments/{new_id}/status?{NOVEMBER}")

    return status_of
