from breakeven.api.openapi import operations
from tests.fuzzing.run import KEY, answered, fuzz
from tests.support.service import running_service


def test_schemathesis_finds_no_fault_and_gets_past_the_refusals(database_url):
    with running_service(DATABASE_URL=database_url, BREAKEVEN_BOOTSTRAP_KEY=KEY) as service:
        runs = [
            fuzz(service, 1, "--max-examples", "6", "--phases", "examples,fuzzing,stateful"),
            fuzz(service, 2, "--max-examples", "40", "--phases", "fuzzing", "--include-tag", "computing"),
        ]
        counts = answered(service)
        log = service.log_file.read_text()
    for run in runs:
        assert run.returncode == 0, run.stdout[-20_000:] + run.stderr
    assert KEY not in log
    for operation in operations():
        by_status = {
            status: n for (*route, status), n in counts.items() if route == [operation.method, operation.path]
        }
        assert by_status, f"{operation.id} was never called"
        if operation.tag == "computing":
            assert by_status[200] >= max(10, by_status.get(422, 0)), (operation.id, by_status)
