import contextlib
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from breakeven.local_postgres import running


@contextlib.contextmanager
def passable_folder():
    """A folder that the user who runs Postgres can pass through, unlike pytest's own."""
    folder = Path(tempfile.mkdtemp(prefix="breakeven-test-")).resolve()
    folder.chmod(0o711)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def scratch():
    with passable_folder() as folder:
        yield folder


@pytest.fixture(scope="session")
def pristine_data_dir():
    with passable_folder() as folder:
        with running(folder):
            pass
        yield folder


@pytest.fixture
def data_dir(scratch, pristine_data_dir):
    """A data folder that already has a cluster: a copy is quicker than initdb."""
    subprocess.run(["cp", "-Rp", pristine_data_dir, scratch / "data"], check=True)
    return scratch / "data"
