"""Whatever happens to a benchmark or a config, it reads within the contract or is clearly refused."""

import copy
import json
import random
import re

import pytest

from breakeven import readers, schemas
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.reading import ImportOptions
from tests.readers.benchmarks import samples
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


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def mutated(file, rng):
    if isinstance(file, str):
        pieces = re.split(r"([\w.]+)", file)
        for _ in range(rng.randint(1, 3)):
            pieces[rng.randrange(len(pieces))] = rng.choice(ODD_TEXTS)
        text = "".join(pieces)
    else:
        file = copy.deepcopy(file)
        places = list(slots(file))
        for parent, key in rng.sample(places, rng.randint(1, 3)):
            parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
            if isinstance(parent, dict) and rng.random() < 0.2:
                del parent[key]
        text = json.dumps(file)
    return (text[: rng.randrange(len(text) + 1)] if rng.random() < 0.1 else text).encode()


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_reads_within_bounds_or_is_refused(name):
    collection, file = FILES[name]
    rng, refused = random.Random(name), 0
    for _ in range(ROUNDS):
        options = ImportOptions(concurrency=rng.choice((None, 4)))
        try:
            reading = readers.read(collection, [mutated(file, rng)], options)
        except (InvalidError, TooLargeError) as error:
            refused += bool(str(error))
        else:
            for item in reading.items:
                schemas.check(item)
    assert refused
