import json
import typing

import pytest

from breakeven import schemas
from breakeven.api.routes.examples import FILES
from breakeven.catalog.records import Importable
from breakeven.errors import InvalidError
from tests.readers.saved_files import imported

STAMP = {"version": 3, "written_at": "2026-04-13T10:00:00Z", "written_by": "ci"}
WORKLOAD = {"id": "w", "requests_per_s": 2, "input_tokens": 9, "output_tokens": 9, "slo": None}


@pytest.mark.parametrize("collection", typing.get_args(Importable))
def test_what_a_list_returns_reads_back_as_the_same_records(collection):
    items = imported(collection, FILES[collection]).items
    listed = [json.loads(schemas.encode(item)) | STAMP for item in items]
    for document in {"items": listed, "next_cursor": None}, listed:
        reading = imported(collection, json.dumps(document, indent=1))
        assert (reading.format, reading.items) == ("breakeven", items)


@pytest.mark.parametrize("rate", [float("inf"), float("nan"), "\ud800"])
def test_what_json_should_not_hold_is_refused(rate):
    with pytest.raises(InvalidError):
        imported("hosted-prices", json.dumps({"id": "p", "input_per_million": rate, "output_per_million": 1}))


def test_a_record_states_the_fields_that_it_writes_out_even_as_null():
    reading = imported("workloads", json.dumps(WORKLOAD | STAMP))
    assert reading.stated_fields(reading.items[0]) == set(WORKLOAD)


@pytest.mark.parametrize(
    "damage", [{"input_tokens": -1}, {"steps": "many"}, {"id": "No Id"}, {"slo": {"x": 1}}]
)
def test_a_bad_record_is_skipped_and_alone_is_refused(damage):
    bad = WORKLOAD | {"id": "bad"} | damage
    reading = imported("workloads", json.dumps([WORKLOAD, bad]))
    assert ([item.id for item in reading.items], len(reading.skipped)) == (["w"], 1)
    with pytest.raises(InvalidError):
        imported("workloads", json.dumps(bad))


def test_one_page_of_a_longer_list_is_read_but_is_not_the_whole_truth():
    page = json.dumps({"items": [WORKLOAD | STAMP], "next_cursor": "w"})
    reading = imported("workloads", page)
    assert ([item.id for item in reading.items], reading.warnings[0].code) == (["w"], "pages_missing")
    with pytest.raises(InvalidError, match="`sync` would withdraw"):
        imported("workloads", page, sync=True, source="git")
