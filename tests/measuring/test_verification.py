import pytest
from msgspec.structs import replace

from breakeven.capacity.workload import Slo
from breakeven.errors import InvalidError
from breakeven.measuring.exchange import Exchange
from breakeven.measuring.run import Run
from breakeven.measuring.verification import SloOutcome, judge, measured_ms, offer_peak
from tests.measuring.virtual import Engine, in_virtual_time, workload

HELD, MISSED, UNKNOWN = SloOutcome.HELD, SloOutcome.MISSED, SloOutcome.UNKNOWN


def offered(engine, traffic, share_of=1, seconds=40):
    run, taken = in_virtual_time(
        engine, traffic, seconds, lambda generator: offer_peak(generator, lambda step: None, share_of, 0)
    )
    assert taken <= seconds + 0.11
    return run


@pytest.mark.parametrize(
    ("engine", "fields", "outcome", "words"),
    [
        (Engine(slots=99), {"slo": Slo(ttft_ms=101, tpot_ms=91, latency_ms=1001, stall_ms=91)}, HELD, ""),
        (Engine(slots=99), {"slo": Slo(ttft_ms=99)}, MISSED, "100.0% of requests were over 99 ms in TTFT"),
        (Engine(slots=99), {"slo": Slo(tpot_ms=89)}, MISSED, "TPOT"),
        (Engine(slots=99), {"slo": Slo(stall_ms=89)}, MISSED, "stall"),
        # The first answer follows 5 tokens of reasoning: 100 + 5 × 90 ms.
        (Engine(slots=99), {"slo": Slo(first_answer_ms=551), "reasoning_tokens": 5}, HELD, ""),
        (Engine(slots=99), {"slo": Slo(first_answer_ms=549), "reasoning_tokens": 5}, MISSED, "first answer"),
        (Engine(slots=99), {"slo": Slo(latency_ms=3001), "kind": "agent", "steps": 3}, HELD, ""),
        (Engine(slots=99), {"slo": Slo(latency_ms=2999), "kind": "agent", "steps": 3}, MISSED, "latency"),
        (Engine(slots=99), {"slo": Slo(queue_ms=101)}, HELD, ""),
        (Engine(slots=99), {"slo": Slo(queue_ms=50)}, UNKNOWN, "cannot see queueing"),
        (Engine(), {"requests_per_s": 7}, HELD, ""),
        (Engine(), {"slo": Slo(ttft_ms=500), "peak_factor": 10}, MISSED, "TTFT"),
        (Engine(), {"slo": Slo(tpot_ms=100), "requests_per_s": 10}, MISSED, "queue kept growing"),
        (Engine(fails_every=10), {"slo": Slo(ttft_ms=5000)}, UNKNOWN, "HTTP 429"),
        (Engine(longest_answer=5), {"slo": Slo(ttft_ms=5000)}, UNKNOWN, "answers had 5 of the workload's 11"),
    ],
)
def test_the_verdict_follows_the_engines_known_times(engine, fields, outcome, words):
    traffic = workload(**fields)
    verdict = judge(offered(engine, traffic), traffic)
    assert verdict.outcome == outcome, verdict
    assert words in verdict.reason


@pytest.mark.parametrize(("share_of", "rate"), [(1, 12), (4, 3)])
def test_the_peak_is_offered_whole_or_as_one_replicas_share(share_of, rate):
    exchanges = offered(Engine(slots=99), workload(peak_factor=3), share_of).exchanges
    assert (len(exchanges) - 1) / (exchanges[-1].due - exchanges[0].due) == pytest.approx(rate)


def test_an_overloaded_server_is_said_to_complete_its_capacity():
    assert offered(Engine(), workload(requests_per_s=12), seconds=100).requests_per_s == pytest.approx(
        8, rel=0.1
    )


def test_too_few_requests_are_refused_with_a_time_that_would_do():
    traffic = workload(requests_per_s=0.8)
    with pytest.raises(InvalidError, match="--max-seconds") as raised:
        offered(Engine(), traffic)
    enough = int(str(raised.value).split()[-1])
    assert judge(offered(Engine(), traffic, seconds=enough), traffic).outcome == HELD


def run_of(ttfts_ms, *others, client_delay_ms=0):
    served = [
        Exchange(0, 0, ms / 1000, 1, input_tokens=50, output_tokens=11, succeeded=True) for ms in ttfts_ms
    ]
    return Run(exchanges=[*served, *others], ended=2, client_delay_ms=client_delay_ms, rate=1)


TTFT_200 = workload(slo=Slo(ttft_ms=200))
WAITING, JUST_SENT, FAILED = Exchange(due=1), Exchange(due=1.9), Exchange(0, failure="HTTP 500")


@pytest.mark.parametrize(
    ("run", "outcome"),
    [
        (run_of([100] * 95 + [300] * 5), HELD),
        (run_of([100] * 94 + [300] * 6), MISSED),
        (run_of([100] * 94, *[WAITING] * 6), MISSED),
        (run_of([100] * 94, *[JUST_SENT] * 6), UNKNOWN),
        (run_of([100] * 95 + [300] * 4, FAILED), HELD),
        (run_of([100] * 94 + [300] * 5, FAILED), UNKNOWN),
        (run_of([100] * 98, FAILED, FAILED), UNKNOWN),
        (run_of([100] * 30), HELD),
        (run_of([100] * 29), UNKNOWN),
        (run_of([300] * 100, client_delay_ms=49), MISSED),
        (run_of([300] * 100, client_delay_ms=51), UNKNOWN),
    ],
)
def test_five_in_a_hundred_may_miss_and_what_was_not_seen_proves_nothing(run, outcome):
    assert judge(run, TTFT_200).outcome == outcome


def test_a_higher_percentile_allows_fewer_misses():
    strict = replace(TTFT_200, slo=Slo(ttft_ms=200, percentile=99))
    assert [judge(run_of([100] * (100 - late) + [300] * late), strict).outcome for late in (1, 2)] == [
        HELD,
        MISSED,
    ]


def test_a_request_that_still_waits_is_shown_at_its_wait_and_a_failure_not_at_all():
    assert measured_ms(run_of([100], WAITING, FAILED), TTFT_200, "ttft_ms") == [100, 1000]
