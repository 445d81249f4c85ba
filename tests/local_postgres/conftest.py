import subprocess

import pytest

from breakeven.local_postgres import running
from tests.support.postgres import scratch_folder


@pytest.fixture
def scratch():
    with scratch_folder() as folder:
        yield folder.resolve()


@pytest.fixture(scope="session")
def pristine_data_dir():
    with scratch_folder() as folder:
        with running(folder):
            pass
        yield folder


@pytest.fixture
def data_dir(scratch, pristine_data_dir):
    """A data folder that already has a cluster: a copy is quicker than initdb."""
    subprocess.run(["cp", "-Rp", pristine_data_dir, scratch / "data"], check=True)
    return scratch / "data"
