import pytest

from tests.invoices.fleets import Fleet


@pytest.fixture
def fleet(api, new_id):
    return Fleet(api, new_id)
