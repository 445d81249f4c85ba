"""Ways to damage a good file, for the tests of what a reader does with it."""

import json
import re

from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.dispatch import READERS
from tests.readers import saved_files

ODD_VALUES = (
    *(None, True, 0, -1, 1, 0.5, 1e-320, 1e15, 1e308, 10**40, float("inf"), float("nan")),
    *("", "inf", "x", "x" * 400, "\0", "\ud800", "{", "٣", "1e999", "0001-01-01", "9999-12-31"),
    *([], [[]], [None], [{}], ["x", 1], {}, {"a": {}}, {"base": []}, {"start_date": 1}),
)
NOT_NUMBERS = ("oops", ["oops"], {"oops": "oops"})
_NUMBER = re.compile(r"(?<![\w.@-])[0-9]+(?:\.[0-9]+)?(?![\w.-])")


def imported(collection, text, **options):
    """Read the text, with those of the options that the collection takes."""
    taken = READERS[collection].options.__struct_fields__
    return saved_files.imported(collection, text, **{k: v for k, v in options.items() if k in taken})


def read_or_none(collection, text, **options):
    """None for a refusal. Any other exception fails the test."""
    try:
        return imported(collection, text, **options)
    except (InvalidError, TooLargeError):
        return None


def as_text(file):
    return file if isinstance(file, str) else json.dumps(file)


def slots(value):
    """Each container in a JSON value, with each of its keys or indexes."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


def with_each_number_spoiled(file):
    """Copies of a text or a JSON value, each with one of its numbers replaced by something else."""
    if isinstance(file, str):
        for number in _NUMBER.finditer(file):
            yield f"{file[: number.start()]}oops{file[number.end() :]}"
        return
    file = json.loads(json.dumps(file))  # Parts that the sample shares become separate.
    for parent, key in list(slots(file)):
        if _NUMBER.fullmatch(str(value := parent[key])) or type(value) is float:
            for parent[key] in NOT_NUMBERS:
                yield json.dumps(file)
            parent[key] = value
