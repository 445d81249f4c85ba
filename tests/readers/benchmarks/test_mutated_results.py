"""Damage to a benchmark or a config may cost a figure or the file, but never gives a wrong figure."""

import random
import re

import pytest
from msgspec.structs import asdict

from breakeven import schemas
from tests.readers.benchmarks import samples
from tests.readers.damage import as_text, imported, read_or_none, with_each_number_spoiled, with_odd_values
from tests.readers.models.test_configs import SIZES

ROUNDS = 60
ODD_VALUES = (
    *(None, True, 0, -1, 1, 0.5, 1e-320, 1e15, 1e308, 10**40, float("inf"), float("nan")),
    *("", "inf", "x", "\0", "\ud800", "{", "٣", [], [[]], [None], ["x", 1], {}, {"a": {}}),
)
ODD_TEXTS = ("", "0", "-1", "1e999", "1e-320", "nan", "inf", "9" * 400, "x", '"', ",", "|", "\n", "{}", "1,5")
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


def mutated(file, generator):
    if isinstance(file, str):
        pieces = re.split(r"([\w.]+)", file)
        for _ in range(generator.randint(1, 3)):
            pieces[generator.randrange(len(pieces))] = generator.choice(ODD_TEXTS)
        text = "".join(pieces)
    else:
        text = with_odd_values(file, ODD_VALUES, generator)
    return text[: generator.randrange(len(text) + 1)] if generator.random() < 0.1 else text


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


@pytest.mark.parametrize("name", FILES)
def test_random_damage_gives_records_within_the_contract_or_a_refusal(name):
    collection, file = FILES[name]
    generator = random.Random(name)
    readings = [
        read_or_none(collection, mutated(file, generator), concurrency=generator.choice((None, 4)))
        for _ in range(ROUNDS)
    ]
    assert any(readings)
    assert not all(readings)
    for reading in filter(None, readings):
        for item in reading.items:
            schemas.check(item)
