import asyncio
import signal
import uuid

import pytest
import structlog

from breakeven.cli.database import with_prepared
from tests.support.postgres import create_database, running_postgres
from tests.support.service import serving

# A shell starts a background job with SIGINT ignored, which the tests and their processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The app's lines go to pytest's log capture, apart from what the commands under test print.
structlog.configure(
    processors=[structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()],
    logger_factory=structlog.stdlib.LoggerFactory(),
)


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of test ids: a gzip or zip file holds the time, and workers must agree on the ids."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def postgres_url():
    with running_postgres() as url:
        yield url


@pytest.fixture(scope="session")
def new_database(postgres_url):
    """Makes databases that are migrated and hold the starter set."""
    template = create_database(postgres_url)
    with_prepared(template, lambda _: asyncio.sleep(0))
    return lambda: create_database(postgres_url, template)


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture
def empty_database_url(postgres_url):
    return create_database(postgres_url)


@pytest.fixture(scope="session")
def api(new_database):
    """A client of one open service that tests share, so write under `new_id`."""
    with serving(new_database()) as client:
        yield client


@pytest.fixture
def own_api(database_url):
    """A client of a service on `database_url`, for one test alone."""
    with serving(database_url) as client:
        yield client


@pytest.fixture
def new_id():
    return f"t{uuid.uuid4().hex}"
