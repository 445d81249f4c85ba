import msgspec
import pytest

from breakeven.capacity.workload import Slo, TraceSummary, Workload
from breakeven.catalog.overrides import SloOverrides, WorkloadOverrides, overridden
from breakeven.errors import InvalidError

STORED = Workload(
    requests_per_s=5,
    input_tokens=1000,
    output_tokens=100,
    cache_read_tokens=400,
    peak_factor=2,
    slo=Slo(percentile=99, ttft_ms=500, tpot_ms=50),
    trace=TraceSummary(sha256="0" * 64, request_count=10, duration_s=2),
)


def changed(**fields):
    return overridden(STORED, msgspec.convert(fields, WorkloadOverrides))


def test_one_limit_changes_and_the_rest_of_the_workload_stays():
    slo = Slo(percentile=99, ttft_ms=1500, tpot_ms=50)
    assert changed(slo={"ttft_ms": 1500}) == msgspec.structs.replace(STORED, slo=slo)


def test_zero_is_a_change():
    assert changed(cache_read_tokens=0).cache_read_tokens == 0


def test_a_volume_of_another_kind_replaces_the_rate():
    assert changed(requests_per_month=2_628_000).mean_rate == 1
    assert changed(total_requests=7200, deadline_hours=1).peak_rate == 2


def test_new_lengths_replace_the_trace_and_a_new_rate_keeps_it():
    assert changed(output_tokens=200).trace is None
    assert changed(requests_per_s=9).trace == STORED.trace


def test_a_change_that_contradicts_the_workload_names_its_field():
    with pytest.raises(
        InvalidError, match=r"workload_overrides\.input_tokens: must cover the tokens that are read"
    ):
        changed(input_tokens=300)


@pytest.mark.parametrize(("overrides", "whole"), [(WorkloadOverrides, Workload), (SloOverrides, Slo)])
def test_an_override_has_the_bounds_of_its_field(overrides, whole):
    def bounds(shape, name):
        field = msgspec.json.schema(shape)["$defs"][shape.__name__]["properties"][name]
        field = field.get("anyOf", [field])[0]
        return [field.get(key) for key in ("type", "minimum", "maximum", "enum")]

    for name in overrides.__struct_fields__:
        assert bounds(overrides, name) == bounds(whole, name), name
