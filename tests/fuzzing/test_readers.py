from collections import Counter

from tests.fuzzing import readers
from tests.fuzzing.reader_samples import SAMPLES

ROUNDS = 40


def test_every_sample_is_read_before_it_is_damaged():
    assert [sample for sample in SAMPLES if readers.outcome(sample) != "read"] == []


def test_a_damaged_sample_gives_valid_records_or_a_refusal():
    outcomes = Counter(map(readers.check, range(ROUNDS * len(SAMPLES))))
    assert min(outcomes["read"], outcomes["refused"]) > outcomes.total() / 5


def test_the_service_answers_a_damaged_sample_without_failing(api):
    for seed in range(len(SAMPLES)):
        readers.check_through(api, seed)
