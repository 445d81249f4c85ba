"""An import's work is bounded, and its failure is its own."""

import asyncio
import socket
import threading
from urllib.parse import urlsplit

import pytest

from breakeven.budget import Budget
from breakeven.errors import TooLargeError, UnavailableError
from breakeven.readers import dispatch
from breakeven.readers.files.allowance import Allowances
from breakeven.readers.options import HardwarePriceOptions
from breakeven.readers.prices import price_list, read_hardware
from breakeven.readers.upload import Upload
from breakeven.usecases import imports
from breakeven.usecases.pool import ComputePool
from tests.readers.saved_files import imported
from tests.readers.test_dispatch import GOOD
from tests.support import sparse_uploads


def test_empty_cells_between_full_ones_count_towards_the_limit():
    with pytest.raises(TooLargeError, match="counting empty ones"):
        imported("hardware-prices", sparse_uploads.hollow_rows(700))


def test_too_many_prices_are_refused_as_soon_as_the_count_is_passed(monkeypatch):
    monkeypatch.setattr(price_list, "_MAX_PRICES", 50)
    upload = Upload(sparse_uploads.prices(5000), HardwarePriceOptions())
    with pytest.raises(TooLargeError, match="at most 50 prices"):
        read_hardware([upload])
    assert Allowances().price_figures.left - upload.allowances.price_figures.left < 3 * 51


@pytest.mark.parametrize(("collection", "file"), GOOD, ids=range(len(GOOD)))
def test_no_reader_starts_once_its_caller_has_left(collection, file):
    budget = Budget()
    budget.cancel()
    with pytest.raises(UnavailableError):
        dispatch.read(
            collection,
            [file if isinstance(file, bytes) else file.encode()],
            dispatch.READERS[collection].options(),
            budget,
        )


def test_an_import_stops_and_stores_nothing_when_its_caller_leaves(api, monkeypatch):
    started, ended, outcomes = threading.Event(), threading.Event(), []

    def watched(*arguments):
        started.set()
        try:
            return dispatch.read(*arguments)
        except UnavailableError as error:
            outcomes.append(error)
            raise
        finally:
            ended.set()

    monkeypatch.setattr(imports, "read", watched)
    body, address = sparse_uploads.prices(20_000), urlsplit(api.url)
    head = (
        f"POST /v1/imports/hardware-prices HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {len(body)}"
    )
    with socket.create_connection((address.hostname, address.port)) as link:
        link.sendall(f"{head}\r\n\r\n".encode() + body)
        assert started.wait(30)
    assert ended.wait(60)
    assert len(outcomes) == 1
    assert api.ok("GET", "/v1/hardware-prices?provider=acme-7")["items"] == []


@pytest.mark.parametrize(
    ("failure", "seen"),
    [
        (MemoryError, UnavailableError),
        (StopIteration, RuntimeError),
        (SystemExit, RuntimeError),
        (KeyError, KeyError),
    ],
)
def test_any_failure_of_a_computation_reaches_its_request_and_frees_its_turn(failure, seen):
    def fail():
        raise failure

    async def twice():
        pool = ComputePool(threads=1, queue=0)
        with pytest.raises(seen):
            async with asyncio.timeout(30), pool.turn():
                await pool.run(fail)
        async with pool.turn():
            assert await pool.run(len, "ok") == 2
        pool.close()

    asyncio.run(twice())
