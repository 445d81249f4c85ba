"""Damage to a benchmark or a config may cost a figure or the file, but never gives a wrong figure."""

import pytest
from msgspec.structs import asdict

from tests.readers.benchmarks import samples
from tests.readers.damage import ODD_VALUES, as_text, imported, read_or_none, with_each_number_spoiled
from tests.readers.models.test_configs import SIZES

FILES = {
    **{name: ("profiles", file) for name, file in samples.SAME_RUN.items()},
    "aiperf csv": ("profiles", samples.AIPERF_CSV),
    "llama table": ("profiles", samples.llama_table()),
    "llama lines": ("profiles", samples.llama_record()),
    **{name: ("models", file) for name, (file, *_) in SIZES.items()},
}


def figures(reading):
    """Those of the only model, or of the only point."""
    [item] = reading.items
    [record] = item.curve.points if hasattr(item, "curve") else [item]
    return {name: value for name, value in asdict(record).items() if isinstance(value, int | float)}


@pytest.mark.parametrize("name", FILES)
def test_a_spoiled_number_never_changes_a_figure(name):
    collection, file = FILES[name]
    intact = figures(imported(collection, as_text(file), concurrency=4))
    refusals = 0
    for text in with_each_number_spoiled(file):
        if reading := read_or_none(collection, text, concurrency=4):
            assert figures(reading) == intact, text
        else:
            refusals += 1
    assert refusals


@pytest.mark.parametrize("name", [name for name, (_, file) in FILES.items() if isinstance(file, dict)])
def test_an_unknown_field_changes_nothing_whatever_it_holds(name):
    collection, file = FILES[name]
    intact = imported(collection, as_text(file))
    for value in ODD_VALUES:
        assert imported(collection, as_text({"remark": value} | file)).items == intact.items
