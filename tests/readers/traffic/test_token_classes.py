"""Each provider's way of counting, read into an input that includes the cache and an output with
reasoning."""

import json

import pytest

from breakeven.errors import InvalidError
from tests.readers.benchmarks.samples import as_csv
from tests.readers.saved_files import imported

TIMES = ["2026-04-13T10:00:00Z", "2026-04-13T10:00:01Z", "2026-04-13T10:00:04Z"]


def lines(*records):
    """Three requests, or one for each record."""
    records = records * 3 if len(records) == 1 else records
    stamped = ({"timestamp": f"2026-04-13T10:00:{n * n:02}Z"} | each for n, each in enumerate(records))
    return "".join(json.dumps(record) + "\n" for record in stamped)


def table(**cells):
    return as_csv(["timestamp", *cells], *([time, *cells.values()] for time in TIMES))


def tokens(file, **options):
    [got] = imported("workloads", file, **options).items
    return got.input_tokens, got.cache_read_tokens, got.output_tokens, got.reasoning_tokens


def warnings(file, code):
    return [warning.detail for warning in imported("workloads", file).warnings if warning.code == code]


# Each is a prompt of 1,000 tokens, 300 of them cached, and an output of 500, 200 of them reasoning.
OPENAI = {
    "prompt_tokens": 1000,
    "completion_tokens": 500,
    "prompt_tokens_details": {"cached_tokens": 300},
    "completion_tokens_details": {"reasoning_tokens": 200},
}
GEMINI = {
    "promptTokenCount": 960,
    "toolUsePromptTokenCount": 40,
    "cachedContentTokenCount": 300,
    "candidatesTokenCount": 300,
    "thoughtsTokenCount": 200,
}
ANTHROPIC = {
    "input_tokens": 700,
    "cache_read_input_tokens": 300,
    "output_tokens": 500,
    "thinking_tokens": 200,
}
LANGFUSE = {"input": 700, "input_cached_tokens": 300, "output": 300, "output_reasoning_tokens": 200}
SAME_REQUEST = {
    "openai": lines({"response": {"body": {"usage": OPENAI}}}),
    "gemini": lines({"usageMetadata": GEMINI}),
    "gemini with its total": lines({"usageMetadata": GEMINI | {"totalTokenCount": 1500}}),
    "anthropic": lines({"message": {"usage": ANTHROPIC}}),
    "langfuse": lines({"input": "Hello", "output": {"role": "assistant"}, "usageDetails": LANGFUSE}),
    "langfuse's csv": table(input="Hello", usageDetails=json.dumps(LANGFUSE | {"total": 1500})),
    "litellm's csv": table(
        prompt_tokens=1000, completion_tokens=500, metadata=json.dumps({"usage_object": OPENAI})
    ),
    "langchain": lines(
        {
            "usage_metadata": {
                "input_tokens": 1000,
                "output_tokens": 500,
                "input_token_details": {"cache_read": 300},
                "output_token_details": {"reasoning": 200},
            }
        }
    ),
    "bedrock": lines(
        {
            "input": {"inputTokenCount": 700, "cacheReadInputTokenCount": 300},
            "output": {"outputTokenCount": 500, "reasoningTokenCount": 200},
        }
    ),
    "openrouter": table(tokens_prompt=1000, tokens_cached=300, tokens_completion=500, tokens_reasoning=200),
    "a gateway with three providers": lines(
        {"usage": OPENAI}, {"usage": ANTHROPIC}, {"usageMetadata": GEMINI}
    ),
}


@pytest.mark.parametrize("name", SAME_REQUEST)
def test_every_providers_way_of_counting_gives_the_same_request(name):
    reading = imported("workloads", SAME_REQUEST[name])
    assert tokens(SAME_REQUEST[name]) == (1000, 300, 500, 200)
    assert ({warning.code for warning in reading.warnings}, reading.skipped) == (
        {"few_requests", "under_a_day"},
        (),
    )


@pytest.mark.parametrize("input", [1000, 700])
@pytest.mark.parametrize("output", [500, 300])
@pytest.mark.parametrize(
    "titles", [("cached_tokens", "reasoning_tokens"), ("cache_read_input_tokens", "thoughts_tokens")]
)
def test_a_total_tells_what_is_inside_whatever_the_titles_suggest(input, output, titles):
    parts = dict(zip(titles, (300, 200), strict=True))
    assert tokens(table(input_tokens=input, output_tokens=output, total_tokens=1500, **parts)) == (
        1000,
        300,
        500,
        200,
    )


def test_a_total_that_leaves_the_cache_out_does_not_hide_it():
    file = table(input_tokens=10, cache_read_input_tokens=990, output_tokens=500, total_tokens=510)
    assert tokens(file) == (1000, 990, 500, 0)


def test_reasoning_that_is_often_above_the_output_is_added_to_it_in_every_row():
    rows = ({"isl": 9, "osl": output, "reasoning_tokens": 200} for output in (100, 300, 500))
    file = lines(*rows)
    assert tokens(file) == (9, 0, 500, 200)
    assert warnings(file, "reasoning_tokens_assumed")


def test_columns_for_input_with_and_without_cache_writes_add_up():
    cells = {
        "Input (w/ Cache Write)": 50,
        "Input (w/o Cache Write)": 650,
        "Cache Read": 300,
        "Output Tokens": 9,
    }
    [got] = imported("workloads", table(**cells)).items
    assert (got.input_tokens, got.cache_read_tokens, got.cache_write_tokens) == (1000, 300, 50)


@pytest.mark.parametrize("total", [{}, {"cache_creation_input_tokens": 900}])
def test_hour_long_cache_writes_are_part_of_the_writes(total):
    by_lifetime = {"ephemeral_5m_input_tokens": 600, "ephemeral_1h_input_tokens": 300}
    usage = {"input_tokens": 100, "output_tokens": 9, "cache_creation": by_lifetime} | total
    [got] = imported("workloads", lines({"usage": usage})).items
    assert (got.input_tokens, got.cache_write_tokens, got.cache_write_1h_tokens) == (1000, 900, 300)


def test_every_unread_field_that_counts_tokens_is_named_and_no_other():
    usage = {"input_tokens": 9, "output_tokens": 9, "details": {"audioTokens": 4, "image_tokens": 0}}
    others = {"max_tokens": 99, "time_to_first_token": 3, "tokens_per_s": 50, "api_token": "1a2b"}
    [detail] = warnings(lines({"usage": usage, "planning_tokens": 7} | others), "token_fields_not_read")
    assert "not read: 'planning_tokens', 'usage.details.audioTokens'." in detail


def test_a_total_that_the_parts_do_not_reach_is_pointed_out():
    file = table(prompt_tokens=100, completion_tokens=100, total_tokens=800)
    assert warnings(file, "token_fields_not_read")[0].startswith("75% of column 'total_tokens'")


def test_a_request_with_no_input_is_skipped_although_it_has_cached_tokens():
    reading = imported("workloads", lines(ANTHROPIC, ANTHROPIC | {"input_tokens": None}, ANTHROPIC))
    assert (reading.items[0].input_tokens, [each.where for each in reading.skipped]) == (1000, ["line 2"])


def test_a_bad_total_or_spend_costs_no_row():
    assert tokens(table(isl=9, osl=8, total_tokens="lots", cost="Included")) == (9, 0, 8, 0)


@pytest.mark.parametrize(
    ("file", "options"),
    [
        (table(input_tokens=90, output_tokens=0), {}),
        (table(input_tokens=90), {"output_tokens": 0}),
        (table(input_tokens=90, output_tokens=""), {"output_tokens": 0}),
        (table(model="text-embedding-3-small", input_tokens=90, output_tokens=""), {}),
        (table(model="text-embedding-3-small", input_tokens=90), {}),
        (lines({"data": [{"index": 0}], "usage": {"prompt_tokens": 90, "total_tokens": 90}}), {}),
        ("date,requests,total input tokens,total output tokens\n2026-04-13,2,180,0\n2026-04-14,1,90,0\n", {}),
    ],
)
def test_a_log_of_embeddings_has_no_output(file, options):
    assert tokens(file, **options) == (90, 0, 0, 0)


@pytest.mark.parametrize(
    "file",
    [
        table(input_tokens=90, answer_size=40),
        table(input_tokens=90, output_tokens=""),
        lines({"prompt_tokens": 90, "completion_tokens": None}),
        "date,requests,input_tokens,output_tokens\n2026-04-13,2,180,\n2026-04-14,1,90,\n",
    ],
)
def test_a_missing_or_blank_column_of_output_is_not_taken_for_embeddings(file):
    with pytest.raises(InvalidError, match=r"output_tokens: .*set the output tokens to 0"):
        tokens(file)


def test_among_chats_an_embedding_counts_and_a_chat_with_no_output_failed():
    calls = [("aembedding", 0), ("acompletion", 0), ("acompletion", 60)]
    file = lines(*({"call_type": kind, "prompt_tokens": 9, "completion_tokens": n} for kind, n in calls))
    reading = imported("workloads", file)
    assert (reading.items[0].output_tokens, [each.where for each in reading.skipped]) == (30, ["line 2"])
