"""A seeded fuzzer for the readers: `python -m tests.fuzzing.readers [CASES [FIRST_SEED]]`.

Each seed damages one sample in one way. The result must be records within the contract, or a refusal that
says why, and it must come quickly. The long run also sends what was read through a real service.
"""

import copy
import gzip
import json
import random
import re
import signal
import sys
import warnings
from collections import Counter
from contextlib import contextmanager
from datetime import date

from breakeven import schemas
from breakeven.cost.billing.prices import Quote
from breakeven.errors import InvalidError, TooLargeError
from breakeven.readers.dispatch import READERS, read
from breakeven.readers.traffic.bill import with_current_prices
from tests.fuzzing.reader_samples import SAMPLES, Sample
from tests.readers.damage import ODD_VALUES, slots
from tests.readers.prices.test_mutated_price_lists import main_prices
from tests.readers.traffic.test_todays_bill import PRICES
from tests.support.service import running_service

HANG_S = 20
"""Of processor time, for a file of a few kilobytes."""
SENT_SHARE = 0.05
ODD_WORDS = [
    word.encode()
    for word in (
        *(
            "",
            "0",
            "-1",
            "0.5",
            "1,5",
            "1,234",
            "1e12",
            "1e308",
            "1e-320",
            "1e999",
            "9" * 19,
            "9" * 400,
            "²",
            "٣",
        ),
        *(
            "NaN",
            "inf",
            "null",
            "true",
            "[]",
            "{}",
            '"',
            '""',
            '"\\ud800"',
            "\0",
            "\n",
            ",",
            ";",
            ":",
            "|",
            "x" * 400,
        ),
        *(
            "1776038400",
            "20260413",
            "9999-12-31",
            "1900-01-01",
            "2026-11",
            "24:00",
            "13 Apr 26",
            "×4",
            "3x",
            "1*",
        ),
        *(
            "€1",
            "¥1",
            "$1k",
            "5%",
            "2/s",
            "0 months",
            "999 years",
            "owned",
            "spot",
            "per term",
            "0x L4",
            "9999x H100",
        ),
    )
]
SIGNATURES = (b'{"', b"[[", b"\xff\xfe", b"PK\x03\x04", b"\x1f\x8b\x08", b"sep=;\n")
OPTIONS = (
    {"id": "x", "name": "X"},
    {"decimal_mark": "comma", "date_order": "mdy", "time_unit": "ms"},
    {"group_by": "model,team"},
    {"last_days": 1},
    {"valid_from": date(2026, 6, 1), "provider": "_"},
    {"gpus": 1024, "price_per": "gpu", "billing": "owned"},
    {"price_period": "term", "token_unit": "token"},
    {"parameters": 10**9},
)


def with_odd_words(data, generator):
    """Some words or numbers are replaced by odd ones, or by others of the file."""
    pieces = re.split(rb"([\w.]+)", data)
    for _ in range(generator.randint(1, 3)):
        pieces[generator.randrange(len(pieces))] = generator.choice(
            generator.choice([ODD_WORDS, ODD_WORDS, pieces])
        )
    return b"".join(pieces)


def with_odd_values(data, generator):
    """Some values of a JSON document are replaced or removed, so that it still parses."""
    try:
        document = json.loads(data)
    except ValueError:
        return with_odd_words(data, generator)
    places = list(slots(document))
    for parent, key in generator.sample(places, min(len(places), generator.choice((1, 1, 2, 3)))):
        parent[key] = copy.deepcopy(generator.choice(ODD_VALUES))
        if isinstance(parent, dict) and generator.random() < 0.2:
            del parent[key]
    return json.dumps(document).encode()


def with_lines_moved(data, generator):
    """Some lines are dropped or repeated, or a blank one is put in."""
    lines = data.split(b"\n")
    for _ in range(generator.randint(1, 3)):
        at = generator.randrange(len(lines))
        lines[at : at + generator.randint(0, 1)] = generator.choices([b"", *lines], k=generator.randint(1, 2))
    return b"\n".join(lines)


def with_bytes_spliced(data, generator):
    """A stretch is cut out, perhaps to the end, and noise or another stretch is put in its place."""
    start = generator.randrange(len(data) + 1)
    patch = generator.choice([b"", generator.randbytes(2), data[generator.randrange(len(data) + 1) :][:40]])
    return data[:start] + patch + data[start + generator.choice([0, 1, 5, 50, len(data)]) :]


def as_another_kind_of_file(data, generator):
    noise = generator.choice([generator.randbytes(99), b"".join(generator.choices(ODD_WORDS, k=20)), data])
    return generator.choice([bytes, gzip.compress])(generator.choice(SIGNATURES) + noise)


DAMAGES = {
    with_odd_words: 4,
    with_odd_values: 4,
    with_lines_moved: 2,
    with_bytes_spliced: 2,
    as_another_kind_of_file: 1,
}


def case(seed):
    """Consecutive seeds take the samples in turn."""
    generator = random.Random(seed)
    collection, files, options = SAMPLES[seed % len(SAMPLES)]
    [damage] = generator.choices(list(DAMAGES), list(DAMAGES.values()))
    files = [*files, *files[: generator.random() < 0.1]]
    damaged = generator.randrange(len(files))
    files[damaged] = damage(files[damaged], generator)
    options = options | (generator.choice(OPTIONS) if generator.random() < 0.4 else {})
    taken = READERS[collection].options.__struct_fields__
    return Sample(collection, tuple(files), {name: value for name, value in options.items() if name in taken})


@contextmanager
def without_hanging():
    def hang(*_):
        raise SystemExit(f"still reading after {HANG_S} s")  # No reader's `except Exception` swallows it.

    before = signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def outcome(sample):
    """`read` or `refused`. Anything else raises."""
    collection, files, options = sample
    with without_hanging(), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's overflows and divisions by zero
        try:
            reading = read(collection, files, READERS[collection].options(**options))
        except (InvalidError, TooLargeError) as refusal:
            reading, cause = None, refusal.detail
        if reading is None:
            assert len(cause.encode().split()) > 3, cause
            return "refused"
        reading = with_current_prices(reading, PRICES) if reading.usage else reading
    assert schemas.encode([reading.format, reading.skipped, reading.warnings])
    entries = {(item.id, getattr(item, "valid_from", None)) for item in reading.items}
    assert len(entries) == len(reading.items) > 0
    for item in reading.items:
        schemas.check(item)
        is_free = isinstance(item, Quote) and not any(
            (*main_prices(item), getattr(item, "per_1k_requests", 0))
        )
        assert not is_free, item
    return "read"


def check(seed):
    try:
        return outcome(case(seed))
    except BaseException as error:
        error.add_note(f"To repeat it: python -m tests.fuzzing.readers 1 {seed}\n{case(seed)}")
        raise


def check_through(client, seed):
    """A dry run also fits curves and resolves links, and its reply is held to the contract."""
    collection, files, options = case(seed)
    parameters = {name: str(value) for name, value in options.items()} | {"dry_run": "true"}
    reply = client.post(
        f"/v1/imports/{collection}", params=parameters, files=[("files", file) for file in files]
    )
    assert reply.status_code in (200, 413, 422), (seed, reply.text)


def main(cases=100_000, first_seed=0):
    outcomes = Counter()
    with running_service() as service:
        for seed in range(first_seed, first_seed + cases):
            outcomes[found := check(seed)] += 1
            if cases == 1 or (found == "read" and random.Random(-seed).random() < SENT_SHARE):
                check_through(service.client, seed)
                outcomes["also sent to the service"] += 1
    print(f"{cases:,} damaged copies of {len(SAMPLES)} samples passed: {dict(outcomes)}.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
