import pytest

from breakeven.api.openapi import operations
from tests.fuzzing.run import KEY, answered, fuzz
from tests.support.service import running_service


@pytest.fixture(scope="module")
def answers(new_database):
    """Fuzzes a new service, and returns how each operation answered: counts by status."""
    with running_service(DATABASE_URL=new_database(), BREAKEVEN_BOOTSTRAP_KEY=KEY) as service:
        result = fuzz(service, 1, "examples,fuzzing,stateful", examples_each=10, examples_computing=40)
        assert result.returncode == 0, result.stdout[-20_000:] + result.stderr
        assert KEY not in service.log_file.read_text()
        counts = answered(service)
    return [
        (o, {status: n for (*route, status), n in counts.items() if route == [o.method, o.path]})
        for o in operations()
    ]


def test_schemathesis_finds_no_fault_in_any_operation(answers):
    assert [operation.id for operation, by_status in answers if not by_status] == []


def test_fuzzing_gets_past_the_refusals_and_into_the_computations(answers):
    reached = [by_status for operation, by_status in answers if operation.tag == "computing"]
    assert len(reached) == 5
    assert all(by_status[200] >= max(10, by_status.get(422, 0)) for by_status in reached), reached


def test_fuzzing_reaches_a_stored_deployment(answers):
    reached = {operation.id: by_status for operation, by_status in answers if operation.tag == "deployments"}
    for name in "add_observations", "get_deployment_status", "get_deployment_autoscaler":
        assert reached[name].get(200), reached
